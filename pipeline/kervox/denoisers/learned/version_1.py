"""The migration of version 1 files, which hold one network of a fixed shape for 16 kHz."""

import numpy as np

from kervox.arrays import Array
from kervox.denoisers.learned.cells import BAND_CELLS, BANDS, CELLS, FEATURES
from kervox.kernels.network.architecture import (
    Architecture,
    Network,
    Weights,
    blank,
    local_stage,
    wide_stage,
)

_CHANNELS, _RIDGE_BASIS_SIZE = 32, 48
_SPACINGS, _WIDE = (1, 2, 1, 4, 4, 8, 1, 12, 2, 1, 1), (2, 4, 7)
_STAGES = tuple(
    wide_stage(f"stage{number}", spacing, 64, 96)
    if number in _WIDE
    else local_stage(f"stage{number}", spacing, 32, 32)
    for number, spacing in enumerate(_SPACINGS)
)
_STORED = Architecture(BANDS, FEATURES * BAND_CELLS, BAND_CELLS, _CHANNELS, 1, _STAGES)
_LAST = _STAGES[-1]._replace(basis_size=_STAGES[-1].basis_size + _RIDGE_BASIS_SIZE)
_MIGRATED = _STORED._replace(
    outputs=2 * BAND_CELLS, channels=_CHANNELS + BAND_CELLS, stages=(*_STAGES[:-1], _LAST)
)


def shapes() -> dict[str, tuple[int, ...]]:
    """Return the name and shape of each array of a version 1 file. All bands share its matrices."""
    named = {
        name: shape[1:] if len(shape) == 3 else shape
        for name, shape in _STORED.shapes().items()
        if not name.endswith(".bias")
    }
    for stage in _STAGES:
        named[f"{stage.name}.centre"] = named[f"{stage.name}.taps"][1:]
    return named | {
        "bias": (BANDS * _CHANNELS,),
        "direct": (CELLS,),
        "preimage.basis": (BANDS, _LAST.dimensions, _RIDGE_BASIS_SIZE),
        "preimage.weights": (BANDS, _RIDGE_BASIS_SIZE, BAND_CELLS),
    }


def migrate(stored: Weights) -> Network:
    """Return a network that gives the same gains.

    Each band's ridge regression shares the last stage's points, so it becomes more of that
    stage's basis, and more channels carry its result to the logits.
    """
    weights = (network := blank(_MIGRATED)).weights

    def by_band(values: Array, machines: int) -> Array:
        """View (machines, rows, width) with an axis for the bands of a machine."""
        return values.reshape(machines, values.shape[1], BANDS // machines, -1)

    weights["input"][..., :_CHANNELS] = stored["input"]
    weights["input.bias"][:, :_CHANNELS] = stored["bias"].reshape(BANDS, -1)
    for stage in _STAGES:
        name, size, machines = stage.name, stage.basis_size, _STORED.machines(stage)
        metric = weights[f"{name}.metric"].reshape(BANDS, -1, stage.dimensions)
        metric[:, :_CHANNELS] = stored[f"{name}.metric"].reshape(-1, _CHANNELS, stage.dimensions)
        weights[f"{name}.taps"][:] = stored[f"{name}.taps"]
        weights[f"{name}.centre"][:] = stored[f"{name}.centre"].reshape(machines, -1)
        weights[f"{name}.basis"][..., :size] = stored[f"{name}.basis"]
        coefficients = by_band(weights[f"{name}.coefficients"], machines)
        coefficients[:, :size, :, :_CHANNELS] = stored[f"{name}.coefficients"].reshape(
            size, -1, _CHANNELS
        )
    ridge = slice(-_RIDGE_BASIS_SIZE, None)
    weights[f"{_LAST.name}.basis"][..., ridge] = stored["preimage.basis"]
    weights[f"{_LAST.name}.coefficients"][:, ridge, _CHANNELS:] = stored["preimage.weights"]
    weights["output"][..., :BAND_CELLS] = np.vstack([stored["output"], np.eye(BAND_CELLS)])
    weights["output.bias"][:, BAND_CELLS:] = stored["direct"].reshape(BANDS, -1)
    return network
