"""A fitted denoiser on disk: an uncompressed `.npz` of plain arrays. docs/formats.md defines it."""

import hashlib
import io
import zipfile
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kervox.denoisers.learned.layout import Model, shapes
from kervox.errors import UsageError
from kervox.storage.locations import Location, status_of

SHIPPED = Path(__file__).with_name("shipped.npz")
VERSION = 1
_VERSION_KEY = "kervox_denoiser_version"
_MOST_BYTES = 2**26


class Loaded(NamedTuple):
    """`digest` changes when any of the arrays does."""

    model: Model
    digest: str


def to_bytes(arrays: Model) -> bytes:
    named: dict[str, Any] = {_VERSION_KEY: VERSION, **arrays}
    np.savez(buffer := io.BytesIO(), **named)
    return buffer.getvalue()


def read_arrays(path: Location) -> Model:
    """Return whichever arrays `to_bytes` was given."""
    too_large = UsageError(f"{path}: it holds more than {_MOST_BYTES >> 20} MB")
    try:
        if status_of(path).size > _MOST_BYTES:
            raise too_large
        content = path.read_bytes()
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = archive.namelist()
            if f"{_VERSION_KEY}.npy" not in names:
                raise UsageError(f"{path}: not a Kervox denoiser")
            if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                raise too_large
        with np.load(io.BytesIO(content), allow_pickle=False) as stored:
            arrays = dict(stored)
    except UsageError:
        raise
    except IsADirectoryError:
        raise UsageError(f"{path}: a folder, not a denoiser from fit-denoiser") from None
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except (zipfile.BadZipFile, ValueError, EOFError, MemoryError) as error:
        raise UsageError(f"{path}: not a Kervox denoiser, or a damaged one: {error}") from None
    if (version := arrays.pop(_VERSION_KEY).tolist()) != VERSION:
        raise UsageError(f"{path}: its format version, {version}, needs a later Kervox")
    return arrays


def load(path: Location) -> Loaded:
    """Return the model, which each process keeps while the file is unchanged. Do not change it."""
    try:
        status = status_of(path)
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(f"{path}: no such model") from None
    return _load(path, status)


@lru_cache(maxsize=4)
def _load(path: Location, version: object) -> Loaded:
    arrays, digest = read_arrays(path), hashlib.sha256()
    for name, shape in shapes().items():
        values = arrays.get(name, np.zeros(0))
        if values.shape != shape or values.dtype != np.float32 or not np.isfinite(values).all():
            raise UsageError(f"{path}: the model is damaged: {name} is missing or invalid")
        digest.update(values.tobytes())
    return Loaded({name: arrays[name] for name in shapes()}, digest.hexdigest())
