"""A recording's constant offset, which gains would turn into audible noise. It is left alone."""

from functools import cache

import numpy as np

from kervox.arrays import Array
from kervox.compiling import compiled
from kervox.denoisers.learned.features import local_mean
from kervox.dsp.stft import sine_window

OFFSET_REACH = 32


def without_offset(frames: Array) -> Array:
    """Return (time, frequency) frames less their local mean sample. Silent ones stay silent."""
    sounding = frames[:, 0] != 0
    offset = local_mean(frames[:, 0].real, sounding, OFFSET_REACH) * sounding
    parts, leakage = np.ascontiguousarray(frames).view(np.float32), _leakage(frames.shape[1])
    return _subtract(parts, offset.astype(np.float32), leakage.view(np.float32)).view(np.complex64)


@compiled
def _subtract(parts: Array, offset: Array, leakage: Array) -> Array:
    steady = np.empty_like(parts)
    for t in range(len(parts)):
        row, result, level = parts[t], steady[t], offset[t]
        for i in range(len(leakage)):
            result[i] = row[i] - level * leakage[i]
    return steady


@cache
def _leakage(bins: int) -> Array:
    """Return a constant's spectrum, relative to its first bin."""
    spectrum = np.fft.rfft(sine_window(2 * (bins - 1)).astype(float))
    leakage: Array = (spectrum / spectrum[0]).astype(np.complex64)
    return leakage
