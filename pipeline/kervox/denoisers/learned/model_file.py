"""A fitted denoiser on disk: an uncompressed `.npz` of plain arrays. docs/formats.md defines it."""

import hashlib
import io
import json
import zipfile
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kervox.denoisers.learned import architectures, version_1
from kervox.denoisers.learned.model import ROLES, Floors, Model
from kervox.errors import UsageError
from kervox.kernels.network.architecture import Architecture, Network, Weights
from kervox.storage.locations import Location, PathLike, locate, status_of

SHIPPED = {size: Path(__file__).with_name(f"{size}.npz") for size in architectures.GAINS}
VERSION = 2
_VERSION_KEY, _ARCHITECTURE_KEY = "kervox_denoiser_version", "architecture"
_MOST_BYTES = 2**28


class Loaded(NamedTuple):
    """`digest` changes when any array does. `products` counts the gains' for one frame."""

    model: Model
    digest: str
    products: float


def find(model: PathLike | None) -> Location:
    """Return a model's file. The text `default` or `large` names a shipped one."""
    if model is None or (isinstance(model, str) and model in SHIPPED):
        return SHIPPED[model or "default"]
    return locate(model).resolve()


def to_bytes(model: Model) -> bytes:
    """Return a model's file. Half precision halves it, and changes nothing that can be heard."""
    networks = model.networks
    arrays = {
        f"{role}/{name}": values.astype(np.float16 if np.abs(values).max() < 6e4 else np.float32)
        for role, network in networks.items()
        for name, values in network.weights.items()
    }
    shapes = {role: network.architecture.as_plain() for role, network in networks.items()}
    arrays |= {_ARCHITECTURE_KEY: np.array(json.dumps(shapes).encode())}
    return pack_arrays(arrays | {"floors": np.array(model.floors, np.float32)})


def pack_arrays(arrays: Weights) -> bytes:
    """Return the file of any named arrays, such as a fit's checkpoint."""
    named: dict[str, Any] = {_VERSION_KEY: VERSION, **arrays}
    np.savez(buffer := io.BytesIO(), **named)
    return buffer.getvalue()


def read_arrays(path: Location) -> tuple[int, Weights]:
    """Return a file's format version, and whichever arrays `pack_arrays` was given."""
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
    if (version := arrays.pop(_VERSION_KEY).tolist()) not in (1, VERSION):
        raise UsageError(f"{path}: its format version, {version}, needs a later Kervox")
    return version, arrays


def load(path: Location) -> Loaded:
    """Return the model, which each process keeps while the file is unchanged. Do not change it."""
    try:
        status = status_of(path)
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(f"{path}: no such model; Kervox has {' and '.join(SHIPPED)}") from None
    return _load(path, status)


@lru_cache(maxsize=4)
def _load(path: Location, status: object) -> Loaded:
    version, arrays = read_arrays(path)
    try:
        if version == 1:
            gains = version_1.migrate(_checked(arrays, version_1.shapes()))
            model = load(SHIPPED["default"]).model._replace(gains=gains, floors=Floors())
        else:
            plain = json.loads(arrays[_ARCHITECTURE_KEY].item())
            networks = {role: _network(role, plain[role], arrays) for role in ROLES}
            floors = _checked(arrays, {"floors": (len(Floors()),)})["floors"]
            if floors.min() < 0 or floors.sum() > 1:
                raise ValueError("its floors are out of range")
            model = Model(**networks, floors=Floors(*floors.tolist()))
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise UsageError(f"{path}: the model is damaged: {problem}") from None
    digest = hashlib.sha256(repr(model.floors).encode())
    for architecture, weights in model.networks.values():
        digest.update(repr(architecture).encode())
        for values in weights.values():
            digest.update(values.data)
    count = sum(values.size for values in model.gains.weights.values())
    return Loaded(model, digest.hexdigest(), count / model.gains.architecture.stride)


def _network(role: str, plain: Any, arrays: Weights) -> Network:
    architecture, usual = Architecture.from_plain(plain), architectures.shipped("default")[role]
    if any(getattr(architecture, n) != getattr(usual, n) for n in ("bands", "inputs", "outputs")):
        raise ValueError(f"its {role} network is for other features")
    return Network(architecture, _checked(arrays, architecture.shapes(), f"{role}/"))


def _checked(arrays: Weights, shapes: dict[str, tuple[int, ...]], prefix: str = "") -> Weights:
    weights = Weights()
    for name, shape in shapes.items():
        values = arrays.get(prefix + name, np.zeros(0))
        is_valid = values.shape == shape and values.dtype in (np.float16, np.float32)
        if not (is_valid and np.isfinite(values := values.astype(np.float32, order="C")).all()):
            raise ValueError(f"{prefix}{name} is missing or invalid")
        weights[name] = values
    return weights
