"""The learned model's shape. A change here needs a new model format version."""

from typing import NamedTuple, TypeAlias

import numpy as np

from kervox.arrays import Array

# A model is its named float32 arrays, as `shapes` lists them.
Model: TypeAlias = dict[str, Array]

SR, HOP_MS = 16000, 16
# The bins, of 31.25 Hz, that share a gain: single ones up to 2 kHz, where harmonics are resolved.
CELL_EDGES = np.cumsum([0] + [1] * 64 + [2] * 32 + [4] * 32)
BINS, CELLS = int(CELL_EDGES[-1]), len(CELL_EDGES) - 1
BANDS = 8
BAND_CELLS = CELLS // BANDS
FEATURES = 3
CHANNELS = 32
PREIMAGE_BASIS_SIZE = 48


class Stage(NamedTuple):
    """One kernel machine. Its patch is the state at `taps`, as (frames, bands) from the centre."""

    name: str
    bands: int
    taps: tuple[tuple[int, int], ...]
    dimensions: int
    basis_size: int

    @property
    def width(self) -> int:
        return BANDS * CHANNELS // self.bands


def _local(name: str, spacing: int) -> Stage:
    """Looks at a band and its neighbours, with one basis for all bands."""
    return Stage(name, BANDS, ((0, 0), (-spacing, 0), (spacing, 0), (0, -1), (0, 1)), 32, 32)


def _wide(name: str, spacing: int) -> Stage:
    """Looks at the whole spectrum."""
    return Stage(name, 1, tuple((spacing * step, 0) for step in range(-2, 3)), 64, 96)


# Each stage's kind, and the frames between its taps.
_PLAN = (
    *((_local, 1), (_local, 2), (_wide, 1)),
    *((_local, 4), (_wide, 4)),
    *((_local, 8), (_local, 1), (_wide, 12)),
    *((_local, 2), (_local, 1), (_local, 1)),
)
STAGES = tuple(kind(f"stage{number}", spacing) for number, (kind, spacing) in enumerate(_PLAN))
# The frames on each side that the stages see, together.
STAGE_REACH = sum(max(frames for frames, _ in stage.taps) for stage in STAGES)


def shapes() -> dict[str, tuple[int, ...]]:
    """Return the name and shape of each of a model's arrays."""
    named: dict[str, tuple[int, ...]] = {
        "input": (FEATURES * BAND_CELLS, CHANNELS),
        "bias": (BANDS * CHANNELS,),
    }
    for stage in STAGES:
        points = stage.bands * stage.dimensions
        named |= {
            f"{stage.name}.metric": (stage.width, stage.dimensions),
            f"{stage.name}.taps": (len(stage.taps), points),
            f"{stage.name}.centre": (points,),
            f"{stage.name}.basis": (stage.dimensions, stage.basis_size),
            f"{stage.name}.coefficients": (stage.basis_size, stage.width),
        }
    return named | {
        "output": (CHANNELS, BAND_CELLS),
        "direct": (CELLS,),
        "preimage.basis": (BANDS, STAGES[-1].dimensions, PREIMAGE_BASIS_SIZE),
        "preimage.weights": (BANDS, PREIMAGE_BASIS_SIZE, BAND_CELLS),
    }


def blank() -> Model:
    return {name: np.zeros(shape, np.float32) for name, shape in shapes().items()}
