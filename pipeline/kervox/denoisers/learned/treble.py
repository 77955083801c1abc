"""Gains above 8 kHz, where the model has heard nothing.

A cell keeps what stands above its noise floor, for as long as the model finds speech just below.
"""

import numpy as np

from kervox.arrays import Array
from kervox.denoisers.learned.layout import BINS, CELLS

_CELL_BINS = 8
# The cells from 4 to 8 kHz.
_GUIDES = slice(CELLS - 32, CELLS)
_OVERSUBTRACTION = 1.5
_LEAST_GAIN = 0.03


def treble_edges(bins: int) -> Array:
    """Return the upper edges of the cells beyond the model's. The last bin needs none."""
    if bins <= BINS + 1:
        return np.zeros(0, int)
    return np.append(np.arange(BINS + _CELL_BINS, bins - _CELL_BINS // 2, _CELL_BINS), bins)


def treble_gains(gains: Array, total: Array, floor: Array) -> Array:
    """`gains` are the model's. `total` and `floor` are the powers of all cells."""
    guide = total[:, _GUIDES]
    speech = (guide * gains[:, _GUIDES]).sum(axis=1) / guide.sum(axis=1)
    power, noise = _smoothed(total[:, CELLS:]), _smoothed(floor[:, CELLS:])
    above_floor = np.maximum(1 - _OVERSUBTRACTION * noise / power, _LEAST_GAIN)
    treble: Array = above_floor * np.minimum(1.5 * speech, 1)[:, None]
    return treble


def _smoothed(values: Array) -> Array:
    """Sum over neighbouring frames and cells, so that no chance peak rings as a tone."""
    padded = np.pad(values, 1, mode="edge")
    in_time = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    sums: Array = in_time[:, :-2] + in_time[:, 1:-1] + in_time[:, 2:]
    return sums
