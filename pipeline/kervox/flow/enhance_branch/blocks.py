"""The block function and the overlap-add reducer, which every way of enhancing goes through."""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from kervox.arrays import Array
from kervox.corpus.signals import Signal
from kervox.denoisers import Denoiser
from kervox.dsp.overlap_add import overlap_add
from kervox.dsp.silence import zero_runs
from kervox.dsp.spans import intersect, widen, within
from kervox.dsp.stft import Stft
from kervox.flow.scheduling.blas import one_blas_thread
from kervox.flow.scheduling.sizing import plan_blocks


@cache
def _keep_freed_memory() -> None:
    """Once it has freed a large array, glibc reuses smaller ones instead of mapping them anew."""
    np.empty(2**25 - 2**16, np.uint8)


def noise_of_block(signal: Signal, denoiser: Denoiser, block: range) -> Array:
    """Return a block of frames' share of the noise, on the samples under those frames."""
    _keep_freed_memory()
    stft = denoiser.stft(signal.sr)
    context = intersect(widen(block, denoiser.reach), range(stft.frame_count(signal.length)))
    channels = signal.frames(stft, context)
    with one_blas_thread():
        noise = [denoiser.estimate_noise(frames, context.start, block) for frames in channels]
    return np.stack([stft.synthesise(frames) for frames in noise])


def reassemble(signal: Signal, denoiser: Denoiser, noise: Iterable[Array]) -> Iterator[Array]:
    """Overlap-add the noise of all blocks, in order, and yield the signal without it."""
    start = 0
    for stretch in overlap_add(noise, denoiser.stft(signal.sr).hop_length, signal.length):
        span = range(start, start + stretch.shape[1])
        yield _subtract(signal, span, stretch, denoiser.amount)
        start = span.stop


def enhance_signal(
    signal: Signal, denoiser: Denoiser, block_seconds: float | None
) -> Iterator[Array]:
    """Yield the enhanced samples, computing one block after another."""
    blocks = plan_blocks(signal, denoiser, block_seconds)
    return reassemble(signal, denoiser, (noise_of_block(signal, denoiser, b) for b in blocks))


def enhance_span(signal: Signal, denoiser: Denoiser, span: range) -> Array:
    """Return a span of the enhanced samples, computed as one block."""
    stft = denoiser.stft(signal.sr)
    block = stft.frames_over(span)
    origin = stft.samples_under(block).start
    noise = noise_of_block(signal, denoiser, block)[:, within(span, origin)]
    return _subtract(signal, span, noise, denoiser.amount)


def _subtract(signal: Signal, span: range, noise: Array, amount: float) -> Array:
    """Subtracting from the samples themselves keeps their precision. Digital silence stays."""
    margin = Stft(signal.sr).frame_length
    around = signal.samples(widen(span, margin))
    for channel, samples in enumerate(around):
        for run in zero_runs(samples, margin):
            noise[channel, max(run.start - margin, 0) : max(run.stop - margin, 0)] = 0
    if amount != 1:
        noise *= amount
    enhanced: Array = around[:, margin:-margin] - noise
    return enhanced
