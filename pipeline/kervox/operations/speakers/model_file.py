"""A speaker model on disk, as zarr. docs/formats.md defines it.

Each enrolment adds an array of rows, and counts once the root's attributes list it. zarr replaces
those atomically, so a model is never seen half changed.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, fields
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
import zarr

from kervox.arrays import Array
from kervox.errors import UsageError
from kervox.speakers.background import Background
from kervox.speakers.calibration import Calibration
from kervox.speakers.features import Analyser
from kervox.speakers.gmm import Gmm
from kervox.speakers.model import Shared, SpeakerModel
from kervox.speakers.projection import Projection
from kervox.speakers.recipes import Recipe
from kervox.storage.locations import Location, status_of
from kervox.storage.zarr_stores import (
    CHECKSUM,
    EVERY_CHUNK,
    check_attributes,
    for_zarr,
    with_checksums,
)

VERSION = 2
VERSION_KEY = "kervox_model_version"
# One task makes this many speakers, and is the only writer of their chunk.
SPEAKERS_PER_CHUNK = 4

# None of these is ever all zeros, which is how a zeroed chunk shows in a model without checksums.
_NEVER_ZERO = ("scale", "basis", "kernel_variance", "coefficients", "weights", "means", "variances")


class _Attributes(msgspec.Struct):
    recipe: Recipe
    bandwidth: float
    trained_on: str
    enrolments: list[list[str]]
    calibration: dict[str, float] | None


def read_attributes(path: Location, *, checked: bool = True) -> dict[str, Any]:
    """Return a model's root attributes, after checking that this release can read it.

    A model that is only going to be replaced need not be `checked` for damage.
    """
    try:
        attributes: dict[str, Any] = json.loads((path / "zarr.json").read_bytes())["attributes"]
        version = attributes[VERSION_KEY]
    except (OSError, ValueError, KeyError, TypeError):
        cause = "not a Kervox speaker model" if path.exists() else "no such model"
        raise UsageError(f"{path}: {cause}") from None
    if version not in range(1, VERSION + 1):
        raise UsageError(f"{path}: its format version, {version}, needs a later Kervox")
    try:
        if checked and (version != 1 or "checksums" in attributes):
            check_attributes(attributes)
        elif checked:
            msgspec.convert(attributes, _Attributes)
    except ValueError as error:
        raise UsageError(f"{path}: the model is damaged: {error}") from None
    return attributes


def names_in(attributes: dict[str, Any]) -> list[str]:
    return [name for enrolment in attributes["enrolments"] for name in enrolment]


def load_model(path: Location) -> SpeakerModel:
    """Return the model, which each process keeps for as long as it is unchanged."""
    attributes = json.dumps(read_attributes(path))
    return _load(path.resolve(), attributes, status_of(path / "zarr.json"))


@lru_cache(maxsize=1)
def _load(path: Location, attributes_json: str, version: object) -> SpeakerModel:
    attributes = json.loads(attributes_json)

    def read(name: str) -> Array:
        try:
            values = np.asarray(zarr.open_array(for_zarr(path / name), mode="r")[...])
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        if np.isnan(values[..., :1]).any():
            raise ValueError(f"a chunk of {name} is missing")
        rows = values if name.startswith("speakers") else [values] * name.endswith(_NEVER_ZERO)
        if any(row.size and not row.any() for row in rows):
            raise ValueError(f"a chunk of {name} is zeroed")
        return values

    def read_fields(kind: Any, view: int) -> Any:
        return kind(*(read(f"view-{view}/{field.name}") for field in fields(kind)))

    try:
        recipe = Recipe.from_dict(attributes["recipe"])
        views = range(len(recipe.views))
        projections = [read_fields(Projection, view) for view in views]
        backgrounds = [
            Background(read_fields(Gmm, view), read(f"view-{view}/nuisance"), recipe.softening)
            for view in (views if recipe.adaptation else ())
        ]
        rows = [read(f"speakers-{number}") for number in range(len(attributes["enrolments"]))]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path}: the model is damaged: {error}") from None
    shared = Shared(Analyser(recipe, attributes["bandwidth"]), projections, backgrounds)
    parameters = rows[0] if len(rows) == 1 else np.concatenate(rows or [np.zeros((0, 0))])
    calibration = attributes["calibration"] and Calibration(**attributes["calibration"])
    return SpeakerModel(shared, names_in(attributes), parameters, calibration)


def create_model(path: Location, shared: Shared, trained_on: str) -> None:
    """Write a model without speakers. `trained_on` is a fingerprint of the corpus and recipe."""
    attributes = {
        VERSION_KEY: VERSION,
        "recipe": asdict(shared.analyser.recipe),
        "bandwidth": shared.analyser.bandwidth,
        "trained_on": trained_on,
        "enrolments": [],
        "calibration": None,
    }
    root = zarr.create_group(for_zarr(path), attributes=with_checksums(attributes))
    for view, projection in enumerate(shared.projections):
        arrays = asdict(projection)
        if shared.backgrounds:
            background = shared.backgrounds[view]
            arrays |= {**asdict(background.gmm), "nuisance": background.nuisance}
        for name, values in arrays.items():
            chunks = tuple(max(1, size) for size in values.shape)
            _create(root, f"view-{view}/{name}", values.shape, chunks, values.dtype)[...] = values


def begin_enrolment(path: Location, speakers: int, width: int) -> Location:
    """Make room for more speakers' rows, and return where they go."""
    name = f"speakers-{len(read_attributes(path)['enrolments'])}"
    root = zarr.open_group(for_zarr(path), mode="r+")
    _create(root, name, (speakers, width), (SPEAKERS_PER_CHUNK, width), np.float32)
    return path / name


def write_rows(rows_path: Location, first: int, rows: Array) -> None:
    array = zarr.open_array(for_zarr(rows_path), mode="r+").with_config(EVERY_CHUNK)
    array[first : first + len(rows)] = rows


def commit_enrolment(path: Location, names: Sequence[str]) -> None:
    update_attributes(path, enrolments=[*read_attributes(path)["enrolments"], list(names)])


def update_attributes(path: Location, **changes: Any) -> None:
    attributes = with_checksums(read_attributes(path) | {VERSION_KEY: VERSION} | changes)
    zarr.open_group(for_zarr(path), mode="r+").update_attributes(attributes)


def _create(
    root: zarr.Group, name: str, shape: tuple[int, ...], chunks: tuple[int, ...], dtype: Any
) -> Any:
    return root.create_array(
        name,
        shape=shape,
        chunks=chunks,
        dtype=dtype,
        compressors=CHECKSUM,
        fill_value=np.nan,
        overwrite=True,
        config=EVERY_CHUNK,
    )
