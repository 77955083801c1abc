"""Making noise, and adding it to speech."""

import numpy as np
import scipy

from kervox.arrays import Array


def coloured_noise(length: int, slope: float, rng: np.random.Generator) -> Array:
    """Return Gaussian noise whose power goes as frequency ** -slope: 0 is white, 1 pink."""
    if slope == 0:
        return rng.standard_normal(length)
    size = scipy.fft.next_fast_len(length, real=True)
    # Flat at the very bottom, so that inaudible drift does not take most of the power.
    shape = np.maximum(np.fft.rfftfreq(size), 1 / 320) ** (-slope / 2)
    return np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * shape, size)[:length]


def add_noise(speech: Array, noise: Array, snr_db: float) -> Array:
    """Return the mixture at an SNR taken over the whole signal."""
    gain = np.sqrt(np.sum(speech**2) / np.sum(noise**2)) * 10 ** (-snr_db / 20)
    mixture: Array = speech + gain * noise
    return mixture
