"""A recording's constant offset, which gains would turn into audible noise. It is left alone."""

import numpy as np

from kervox.arrays import Array
from kervox.denoisers.learned.features import local_mean

OFFSET_REACH = 32


def without_offset(frames: Array) -> Array:
    """Return (time, frequency) frames less their local mean sample. Silent ones stay silent."""
    sounding = frames[:, 0] != 0
    offset = local_mean(frames[:, 0].real, sounding, OFFSET_REACH) * sounding
    # A constant's spectrum under the sine window, relative to its first bin.
    length = 2 * (frames.shape[1] - 1)
    leakage = np.fft.rfft(np.sin(np.pi * (np.arange(length) + 0.5) / length))
    leakage = (leakage / leakage[0]).astype(np.complex64)
    steady: Array = np.outer(-offset.astype(np.float32), leakage)
    steady += frames
    return steady
