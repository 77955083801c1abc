"""`enhance_array`: samples in memory, in this process."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kervox.arrays import Array
from kervox.denoisers import make_denoiser
from kervox.dsp.spans import within
from kervox.operations.denoising import check_block_seconds, enhance_span, plan_blocks
from kervox.operations.in_memory import full_scale, signal_of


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
    signal = signal_of(noisy, sr)
    enhanced = np.empty((signal.channels, signal.length), noisy.dtype)
    for span in plan_blocks(denoiser, block_seconds, signal.sr, *enhanced.shape):
        block = enhance_span(signal, denoiser, span)
        if noisy.dtype.kind == "i":
            scale = full_scale(noisy)
            block = np.clip(np.rint(block * scale), -scale, scale - 1)
        enhanced[:, within(span, 0)] = block
    return enhanced.reshape(noisy.shape)
