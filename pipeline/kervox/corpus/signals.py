"""One view of a recording, as samples or as frames, wherever it is kept."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from kervox.arrays import Array
from kervox.corpus.formats import AudioFormat
from kervox.corpus.reading import read_in_order, read_span, round_to_grid
from kervox.corpus.records import Access, Recording
from kervox.dsp.spans import excerpt, intersect, split, within
from kervox.dsp.stft import Stft
from kervox.errors import RecordingError

# A frame's rounding errors, relative to its peak.
_STFT_PRECISION = 5e-7
_STREAMED_SAMPLES = 2**19
MAX_WHOLE_SAMPLES = 2**28


class Signal(ABC):
    """Channels of equal length. Beyond its ends a signal is zero."""

    def __init__(self, sr: int, channels: int, length: int) -> None:
        self.sr, self.channels, self.length = sr, channels, length

    def samples(self, span: range) -> Array:
        """Return any span, shaped (channels, time). The result must not be changed."""
        held = intersect(span, range(self.length))
        if not held:
            return np.zeros((self.channels, len(span)), np.float32)
        return excerpt(self._read(held), held.start, span)

    def frames(self, stft: Stft, span: range) -> Array:
        """Return a span of its frames on that grid, shaped (channels, time, frequency)."""
        return stft.analyse(self.samples(stft.samples_under(span)))

    @abstractmethod
    def _read(self, span: range) -> Array: ...


class ArraySignal(Signal):
    def __init__(self, samples: Array, sr: int) -> None:
        super().__init__(sr, *samples.shape)
        self._samples = samples

    def _read(self, span: range) -> Array:
        return self._samples[:, within(span, 0)]


class FileSignal(Signal):
    def __init__(self, recording: Recording) -> None:
        super().__init__(recording.sr, recording.channels, recording.length)
        self._recording = recording

    def _read(self, span: range) -> Array:
        return read_span(self._recording, span)


class FrameSignal(Signal):
    """A signal kept as the store's frames, of which `read_frames` returns a span."""

    def __init__(
        self,
        read_frames: Callable[[range], Array],
        kind: AudioFormat,
        sr: int,
        channels: int,
        length: int,
    ) -> None:
        super().__init__(sr, channels, length)
        self._stft, self._read_frames, self._kind = Stft(sr), read_frames, kind
        self._held, self._frames = range(0), np.empty((channels, 0, 0), np.complex64)

    def frames(self, stft: Stft, span: range) -> Array:
        if stft != self._stft:
            return super().frames(stft, span)
        # A block's frames are asked for twice in a row: to denoise them, and for their samples.
        if intersect(span, self._held) != span:
            self._held, self._frames = span, self._read_frames(span)
        return self._frames[:, within(span, self._held.start)]

    def _read(self, span: range) -> Array:
        stft, frames = self._stft, self._stft.frames_over(span)
        samples = stft.synthesise(self.frames(stft, frames)).astype(self._kind.dtype, copy=False)
        # Undo the STFT's rounding, so that digital silence is exact again.
        if self._kind.bits is not None and self._kind.bits <= 16:
            round_to_grid(samples, self._kind)
        else:
            hops = samples.reshape(self.channels, -1, stft.hop_length)
            peaks = np.abs(hops).max(axis=2, keepdims=True)
            nearby = np.maximum(np.maximum(peaks[:, :-2], peaks[:, 2:]), peaks[:, 1:-1])
            hops[:, 1:-1][np.abs(hops[:, 1:-1]) <= _STFT_PRECISION * nearby] = 0
        return samples[:, within(span, stft.samples_under(frames).start)]


def open_signal(recording: Recording) -> Signal:
    """Return a signal that reads on demand. A stream is decoded whole, so it should be short."""
    if recording.access is Access.STORE:
        from kervox.corpus.store import open_stored

        return open_stored(recording)
    return FileSignal(recording) if recording.access is Access.SEEK else load_signal(recording)


def stream_samples(recording: Recording) -> Iterator[Array]:
    """Yield all of a file's or a stored recording's samples, in blocks."""
    if recording.access is not Access.STORE:
        return read_in_order(recording)
    return map(open_signal(recording).samples, split(range(recording.length), _STREAMED_SAMPLES))


def load_whole(recording: Recording) -> Array:
    """Return all the samples, (channels, time), for work that cannot be done in blocks."""
    if recording.samples > MAX_WHOLE_SAMPLES:
        raise RecordingError(f"it has more than {MAX_WHOLE_SAMPLES:,} samples; cut it into parts")
    signal = load_signal(recording)
    return signal.samples(range(signal.length))


def load_signal(recording: Recording) -> Signal:
    """Return a signal whose file, if it has one, is decoded just once."""
    if recording.access is Access.STORE:
        return open_signal(recording)
    blocks = list(read_in_order(recording)) or [np.zeros((recording.channels, 0), np.float32)]
    return ArraySignal(np.concatenate(blocks, axis=1), recording.sr)
