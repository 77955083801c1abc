"""`enhance_array`: samples in memory, in this process."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kervox.arrays import Array
from kervox.audio.formats import MAX_CHANNELS, check_limits
from kervox.audio.reading import check_finite
from kervox.audio.signal import Signal
from kervox.denoisers import make_denoiser
from kervox.dsp.spans import within
from kervox.errors import RecordingError, UsageError
from kervox.operations.denoising import check_block_seconds, enhance_span, plan_blocks


def enhance_array(
    samples: ArrayLike,
    sr: int,
    *,
    method: str | None = None,
    block_seconds: float | None = None,
    **settings: Any,
) -> Array:
    """Return the denoised samples, with the same shape and type.

    Parameters
    ----------
    samples
        Shaped (time,) or (channels, time). Floats are never clipped; signed integers are
        rounded and held to their range.
    sr
        The sample rate in Hz.
    method, block_seconds, **settings
        As for `enhance`.
    """
    denoiser = make_denoiser(method, **settings)
    check_block_seconds(block_seconds)
    noisy = np.asarray(samples)
    _check(noisy, sr)
    whole = noisy.dtype.kind == "i"
    full_scale = -float(np.iinfo(noisy.dtype).min) if whole else 1.0
    channels = np.atleast_2d(noisy).astype(np.result_type(noisy.dtype, np.float32), copy=False)

    signal = Signal.of(channels / full_scale if whole else channels, int(sr))
    enhanced = np.empty(channels.shape, noisy.dtype)
    for span in plan_blocks(denoiser, block_seconds, signal.sr, *channels.shape):
        block = enhance_span(signal, denoiser, span)
        if whole:
            block = np.clip(np.rint(block * full_scale), -full_scale, full_scale - 1)
        enhanced[:, within(span, 0)] = block
    return enhanced.reshape(noisy.shape)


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
