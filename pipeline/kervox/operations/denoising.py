"""The block function, which every way of enhancing goes through."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain

import numpy as np

from kervox.arrays import Array
from kervox.audio.signal import Signal
from kervox.denoisers import Denoiser
from kervox.dsp.silence import zero_runs
from kervox.dsp.spans import intersect, split, widen, within
from kervox.dsp.stft import Stft
from kervox.errors import UsageError
from kervox.flow.blas import one_blas_thread

# A block holds at most this many samples, counting the one channel that is being worked on twice.
# A slow method's block takes at most this many CPU seconds.
_BLOCK_SAMPLES, _BLOCK_CPU_SECONDS = 3 * 2**20, 1.0
_SHORTEST_BLOCK_SECONDS, _LONGEST_BLOCK_SECONDS = 2.0, 60.0


def check_block_seconds(block_seconds: float | None) -> None:
    if block_seconds is not None and not 0.01 <= block_seconds <= 3600:
        raise UsageError(f"block_seconds must be from 0.01 to 3600, not {block_seconds}")


def plan_blocks(
    denoiser: Denoiser, seconds: float | None, sr: int, channels: int, length: int
) -> list[range]:
    """Return each block's samples. The workers have no say, so any cluster can resume a file."""
    return list(split(range(length), _block_length(denoiser, seconds, sr, channels)))


def _block_length(denoiser: Denoiser, seconds: float | None, sr: int, channels: int) -> int:
    if seconds is None:
        in_time = 1e6 * _BLOCK_CPU_SECONDS / denoiser.cost / channels
        seconds = min(_BLOCK_SAMPLES / (channels + 1), in_time) / sr
        seconds = min(max(seconds, _SHORTEST_BLOCK_SECONDS), _LONGEST_BLOCK_SECONDS)
    hop = denoiser.stft(sr).hop_length
    return hop * max(1, round(seconds * sr / hop))


@cache
def keep_freed_memory() -> None:
    """Once it has freed a large array, glibc reuses smaller ones instead of mapping them anew."""
    np.empty(2**25 - 2**16, np.uint8)


def noise_of_block(signal: Signal, denoiser: Denoiser, block: range) -> Array:
    """Return the overlap-add of the noise in a block of frames, on the samples under them."""
    keep_freed_memory()
    stft = denoiser.stft(signal.sr)
    context = intersect(widen(block, denoiser.reach), range(stft.frame_count(signal.length)))
    with one_blas_thread():
        noise = [
            stft.synthesise(denoiser.estimate_noise(frames, context.start, block))
            for frames in signal.frames(stft, context)
        ]
    return np.stack(noise) if len(noise) > 1 else noise[0][None]


def enhance_span(signal: Signal, denoiser: Denoiser, span: range) -> Array:
    """Return a span of the enhanced samples, computed as one block.

    Subtracting from the samples themselves keeps their precision. Digital silence stays.
    """
    stft, margin = denoiser.stft(signal.sr), Stft(signal.sr).frame_length
    block = stft.frames_over(span)
    noise = noise_of_block(signal, denoiser, block)[
        :, within(span, stft.samples_under(block).start)
    ]
    around = signal.samples(widen(span, margin))
    for channel, samples in enumerate(around):
        for run in zero_runs(samples, margin):
            noise[channel, max(run.start - margin, 0) : max(run.stop - margin, 0)] = 0
    if denoiser.amount != 1:
        noise *= denoiser.amount
    enhanced: Array = around[:, margin:-margin] - noise
    return enhanced


def enhance_stream(
    blocks: Iterable[Array], denoiser: Denoiser, seconds: float | None, sr: int, channels: int
) -> Iterator[Array]:
    """Yield the same blocks as a file would give, each as soon as all within its reach has come."""
    size = _block_length(denoiser, seconds, sr, channels)
    margin = (denoiser.reach + 2) * denoiser.stft(sr).hop_length + Stft(sr).frame_length
    held, origin, start, length = list[Array](), 0, 0, 0

    def read(span: range) -> Array:
        return held[0][:, within(span, origin)]

    for block in chain(blocks, [None]):
        if block is not None:
            held.append(block)
            length += block.shape[1]
        while start < length and (block is None or start + size + margin <= length):
            held[:] = [np.concatenate(held, axis=1)]
            span = range(start, start := min(start + size, length))
            yield enhance_span(Signal(read, sr, channels, length), denoiser, span)
            kept = max(0, start - margin)
            held[0], origin = held[0][:, kept - origin :], kept
