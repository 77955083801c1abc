"""Checks on samples that a caller passes as an array."""

from numbers import Real

import numpy as np

from kervox.arrays import Array
from kervox.audio.formats import MAX_CHANNELS, check_limits
from kervox.audio.reading import check_finite
from kervox.audio.signal import Signal
from kervox.errors import RecordingError, UsageError


def full_scale(samples: Array) -> float:
    return -float(np.iinfo(samples.dtype).min) if samples.dtype.kind == "i" else 1.0


def signal_of(samples: Array, sr: int) -> Signal:
    """Return samples shaped (time,) or (channels, time) as floats, with full scale at 1."""
    _check(samples, sr)
    channels = np.atleast_2d(samples).astype(np.result_type(samples.dtype, np.float32), copy=False)
    is_whole = samples.dtype.kind == "i"
    return Signal.of(channels / full_scale(samples) if is_whole else channels, int(sr))


def _check(samples: Array, sr: int) -> None:
    if samples.dtype.kind != "f" and samples.dtype not in (np.int8, np.int16, np.int32):
        raise UsageError(f"samples must be floats, int16 or int32, not {samples.dtype}")
    channels, length = np.atleast_2d(samples).shape[-2:]
    transposed = channels > MAX_CHANNELS or (channels > 8 and 0 < length < channels)
    if samples.ndim not in (1, 2) or transposed:
        raise UsageError(
            f"samples must be shaped (time,) or (channels, time), with at most {MAX_CHANNELS} "
            f"channels, not {samples.shape}; transpose a (time, channels) array"
        )
    if not isinstance(sr, Real) or not float(sr).is_integer():
        raise UsageError(f"sr must be a whole number of Hz, not {sr!r}")
    try:
        check_limits(int(sr), channels)
        check_finite(samples)
    except RecordingError as error:
        raise UsageError(f"samples: {error}") from None
