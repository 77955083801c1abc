"""The grid that the networks work on: frames of 16 ms, and cells of bins that share a gain."""

import numpy as np

from kervox.arrays import Array

# A bin is 31.25 Hz wide at every rate, so the bins of 16 kHz audio are the first of any other's.
SR, HOP_MS = 16000, 16
TREBLE_SR = 48000
# Up to 2 kHz each bin is a cell, so that harmonics are resolved.
CELL_EDGES = np.cumsum([0] + [1] * 64 + [2] * 32 + [4] * 32)
BINS, CELLS = int(CELL_EDGES[-1]), len(CELL_EDGES) - 1
# The same, and then the treble's cells from 8 to 24 kHz.
FULL_EDGES = np.append(CELL_EDGES, BINS + np.cumsum([8] * 16 + [16] * 8 + [32] * 8))
TREBLE_CELLS = len(FULL_EDGES) - len(CELL_EDGES)
BAND_CELLS = 16
BANDS = CELLS // BAND_CELLS
FEATURES = 3


def edges_for(bins: int) -> Array:
    """Return the edges of the cells that frames of so many bins need."""
    return FULL_EDGES if bins > BINS + 1 else CELL_EDGES
