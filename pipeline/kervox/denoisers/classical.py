"""What the paper's two baselines share: 32 ms frames, and `kpca`'s estimate of the noise."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from kervox.arrays import Array
from kervox.denoisers.interface import Denoiser
from kervox.dsp.spans import within
from kervox.dsp.stft import Stft

_FLOOR_FRAMES = 4


@dataclass(frozen=True, kw_only=True)
class ClassicalDenoiser(Denoiser):
    """A method that treats each frame alone, given the noise's spectrum."""

    def stft(self, sr: int) -> Stft:
        return Stft(sr, 16)

    @property
    def reach(self) -> int:
        from kervox.dsp import noise_floor

        return noise_floor.reach(_FLOOR_FRAMES)

    def estimate_noise(self, frames: Array, first: int, wanted: range) -> Array:
        from kervox.dsp.noise_floor import noise_amplitude

        rows = np.arange(wanted.start, wanted.stop) // _FLOOR_FRAMES - first // _FLOOR_FRAMES
        noise = np.square(noise_amplitude(frames, first, _FLOOR_FRAMES), dtype=float)
        return self.noise_in(frames[within(wanted, first)], noise[rows])

    @abstractmethod
    def noise_in(self, frames: Array, noise: Array) -> Array:
        """Return what to subtract from (time, frequency) frames with this noise power."""
