"""A recording's samples, read on demand in flat memory, wherever they are kept."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import numpy as np

from kervox.arrays import Array
from kervox.dsp.spans import excerpt, intersect, split, within
from kervox.dsp.stft import Stft
from kervox.errors import RecordingError

# Yields blocks shaped (channels, time), from the sample that it is given to the signal's end.
Stream: TypeAlias = Callable[[int], Iterator[Array]]

# A signal of up to this many samples stays in memory once it has been read.
MAX_SAMPLES_AT_ONCE = 2**23
BLOCK_SAMPLES = 2**19
# Decoding a gap shorter than this costs less than seeking over it.
_SHORTEST_SEEK = 2**15


class Signal:
    """Channels of equal length. Beyond its ends a signal is zero.

    `read` returns any span within the signal, shaped (channels, time).
    """

    def __init__(self, read: Callable[[range], Array], sr: int, channels: int, length: int) -> None:
        self._read, self.sr, self.channels, self.length = read, sr, channels, length

    @staticmethod
    def of(samples: Array, sr: int) -> "Signal":
        return Signal(lambda span: samples[:, within(span, 0)], sr, *samples.shape)

    @staticmethod
    def streamed(
        stream: Stream, sr: int, channels: int, length: int, *, seeks: bool = False, keeps: int = 0
    ) -> "Signal":
        """Read from a stream, which starts only at 0 unless it `seeks`.

        A long signal `keeps` that many samples per channel behind the last span that was read.
        """
        most = MAX_SAMPLES_AT_ONCE // channels
        window = _Window(stream, seeks, length if length <= most else min(keeps, most))
        return Signal(window.read, sr, channels, length)

    def samples(self, span: range) -> Array:
        """Return any span, shaped (channels, time). The result must not be changed."""
        held = intersect(span, range(self.length))
        if not held:
            return np.zeros((self.channels, len(span)), np.float32)
        return excerpt(self._read(held), held.start, span)

    def blocks(self) -> Iterator[Array]:
        """Yield all of the samples, in order."""
        return map(self.samples, split(range(self.length), BLOCK_SAMPLES // self.channels))

    def frames(self, stft: Stft, span: range) -> Iterable[Array]:
        """Yield a span of each channel's frames on that grid, shaped (time, frequency)."""
        return map(stft.analyse, self.samples(stft.samples_under(span)))

    def crop(self, span: range, channel: int | None = None) -> "Signal":
        """Return a span as a signal of its own, with one channel or all."""
        if len(span) == self.length and (channel is None or self.channels == 1):
            return self
        rows = slice(None) if channel is None else slice(channel, channel + 1)

        def read(part: range) -> Array:
            return self.samples(range(span.start + part.start, span.start + part.stop))[rows]

        return Signal(read, self.sr, self.channels if channel is None else 1, len(span))

    def scaled(self, gain: float) -> "Signal":
        return Signal(lambda span: gain * self.samples(span), self.sr, self.channels, self.length)

    def mono(self) -> "Signal":
        """Return the mean of the channels."""
        if self.channels == 1:
            return self
        return Signal(
            lambda span: self.samples(span).mean(0, keepdims=True), self.sr, 1, self.length
        )

    def resampled(self, sr: int) -> "Signal":
        if sr == self.sr:
            return self

        def stream(start: int) -> Iterator[Array]:
            return resampled(self.blocks(), self.sr, sr, self.channels)

        return Signal.streamed(stream, sr, self.channels, round(self.length * sr / self.sr))


def resampled(blocks: Iterable[Array], sr: int, new_sr: int, channels: int) -> Iterator[Array]:
    """Yield blocks at another rate. Their length is the nearest to the same duration."""
    if new_sr == sr:
        yield from blocks
        return
    import soxr

    resampler, taken, given = soxr.ResampleStream(sr, new_sr, channels), 0, 0
    for block in blocks:
        new = resampler.resample_chunk(np.ascontiguousarray(block.T, np.float32)).T
        taken, given = taken + block.shape[1], given + new.shape[1]
        yield new
    last = resampler.resample_chunk(np.zeros((0, channels), np.float32), last=True).T
    yield excerpt(last, 0, range(round(taken * new_sr / sr) - given))


class _Window:
    """The latest blocks of a stream, so that spans which are read in order are decoded once."""

    def __init__(self, stream: Stream, seeks: bool, history: int) -> None:
        self._stream, self._seeks, self._history = stream, seeks, history
        self._rest: Iterator[Array] | None = None
        self._blocks, self._start, self._stop = deque[Array](), 0, 0

    def read(self, span: range) -> Array:
        far_ahead = self._seeks and span.start > self._stop + _SHORTEST_SEEK
        if self._rest is None or span.start < self._start or far_ahead:
            self._start = self._stop = span.start if self._seeks else 0
            self._blocks, self._rest = deque(), self._stream(self._start)
        # After an error the stream is spent, and the next span has to start it again.
        rest, self._rest, blocks = self._rest, None, self._blocks
        while self._stop < span.stop:
            while blocks and self._start + blocks[0].shape[1] <= span.start - self._history:
                self._start += blocks.popleft().shape[1]
            if (block := next(rest, None)) is None:
                raise RecordingError(f"truncated: it ends after {self._stop:,} samples")
            blocks.append(block)
            self._stop += block.shape[1]
        self._rest, parts, stop = rest, [], self._stop
        for block in reversed(blocks):
            start = stop - block.shape[1]
            if start < span.stop:
                parts.append(block[:, max(span.start - start, 0) : span.stop - start])
            if (stop := start) <= span.start:
                break
        return parts[0] if len(parts) == 1 else np.concatenate(parts[::-1], axis=1)
