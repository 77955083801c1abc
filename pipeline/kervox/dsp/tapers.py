"""Windows for smoothing over time."""

from functools import cache

import numpy as np

from kervox.arrays import Array


@cache
def hann_taper(reach: int) -> Array:
    """Return the 2 * reach + 1 weights that lie between a Hann window's zeros. Do not change it."""
    return np.hanning(2 * reach + 3)[1:-1]
