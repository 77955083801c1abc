"""Berouti, Schwartz and Makhoul's spectral subtraction: over-subtraction with a spectral floor."""

from dataclasses import dataclass

import numpy as np

from kervox.arrays import Array
from kervox.denoisers.classical import ClassicalDenoiser
from kervox.denoisers.interface import setting

# The over-subtraction falls by 3 as a frame's SNR rises by 20 dB.
_SLOPE, _SNR_RANGE = 3 / 20, (-5, 20)


@dataclass(frozen=True, kw_only=True)
class SpecsubDenoiser(ClassicalDenoiser):
    """The settings of `--method specsub`."""

    oversubtraction: float = setting(
        4.0, "The multiple of the noise's power that is subtracted at 0 dB SNR.", least=0, most=100
    )
    spectral_floor: float = setting(
        0.02, "The fraction of the noise's power that is left as a floor.", least=0, most=1
    )

    @property
    def cost(self) -> float:
        return 0.02

    def noise_in(self, frames: Array, noise: Array) -> Array:
        power = np.square(np.abs(frames), dtype=float) + 1e-300
        snr_db = 10 * np.log10(power.sum(axis=1) / noise.sum(axis=1))
        multiple = np.maximum(self.oversubtraction - _SLOPE * np.clip(snr_db, *_SNR_RANGE), 0)
        kept = np.maximum(power - multiple[:, None] * noise, self.spectral_floor * noise)
        removed: Array = frames * (1 - np.sqrt(np.minimum(kept, power) / power)).astype(np.float32)
        return removed
