"""The short-time Fourier transform: half-overlapping frames with a sine window."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import as_strided

from kervox.arrays import Array


@cache
def sine_window(length: int) -> Array:
    """Its squares overlap to 1, so weighted overlap-add needs no further division."""
    return np.sin(np.pi * (np.arange(length) + 0.5) / length).astype(np.float32)


@dataclass(frozen=True)
class Stft:
    """The frame grid at one sample rate. Frame t is centred on sample t * hop_length.

    Samples are shaped (..., time) and frames (..., time, frequency). The default hop is the
    store's.
    """

    sr: int
    hop_ms: int = 8

    @property
    def hop_length(self) -> int:
        """The hop at the nearest whole kHz, which keeps the FFT's factors small."""
        return self.hop_ms * max(1, (self.sr + 500) // 1000)

    @property
    def frame_length(self) -> int:
        return 2 * self.hop_length

    @property
    def bins(self) -> int:
        return self.hop_length + 1

    @property
    def frequencies(self) -> Array:
        """Each bin's frequency in Hz."""
        return np.fft.rfftfreq(self.frame_length, 1 / self.sr)

    def frame_count(self, length: int) -> int:
        """Return how many frames it takes to cover each of `length` samples twice."""
        return -(-length // self.hop_length) + 1

    def samples_under(self, frames: range) -> range:
        """Return the samples that these frames touch. It begins a hop before sample 0."""
        return range((frames.start - 1) * self.hop_length, frames.stop * self.hop_length)

    def frames_over(self, samples: range) -> range:
        """Return the frames that touch these samples."""
        return range(samples.start // self.hop_length, self.frame_count(samples.stop))

    def analyse(self, samples: Array) -> Array:
        """Return the complex64 frames of the samples that `samples_under` names."""
        import scipy.fft  # Late: a client that only plans never needs it.

        *outer, step = samples.strides
        shape = *samples.shape[:-1], max(0, samples.shape[-1] // self.hop_length - 1)
        strides = *outer, self.hop_length * step, step
        windows = as_strided(samples, (*shape, self.frame_length), strides, writeable=False)
        windowed = np.multiply(windows, sine_window(self.frame_length), dtype=np.float32)
        frames: Array = scipy.fft.rfft(windowed)
        return frames

    def synthesise(self, frames: Array) -> Array:
        """Return the frames' weighted overlap-add, on the samples that `samples_under` names.

        The first and last hops lack the share of the neighbouring frames.
        """
        import scipy.fft

        hop = self.hop_length
        windowed = scipy.fft.irfft(frames, self.frame_length)
        windowed *= sine_window(self.frame_length)
        *leading, count, _ = windowed.shape
        hops = np.empty((*leading, count + 1, hop), windowed.dtype)
        hops[..., 0, :], hops[..., -1, :] = windowed[..., 0, :hop], windowed[..., -1, hop:]
        np.add(windowed[..., 1:, :hop], windowed[..., :-1, hop:], out=hops[..., 1:-1, :])
        return hops.reshape(*leading, -1)
