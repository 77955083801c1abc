"""Hu and Loizou's generalised subspace method, which is the paper's "linear PCA".

The speech's and the noise's covariances are diagonalised together, and each direction gets a
gain from its SNR. Both are symmetric Toeplitz matrices, so the even and odd parts of a vector
are two separate problems of half the size.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kervox.arrays import Array
from kervox.denoisers.classical import ClassicalDenoiser
from kervox.denoisers.interface import setting

# Vectors are an eighth of a frame, 4 ms, but no longer than they are at 32 kHz.
_HALVES_PER_FRAME, _LONGEST_HALF = 16, 64
_DB_PER_MULTIPLIER, _SNR_RANGE = 6.25, (-5, 20)
_FRAMES_AT_ONCE = 64


@dataclass(frozen=True, kw_only=True)
class SubspaceDenoiser(ClassicalDenoiser):
    """The settings of `--method subspace`."""

    multiplier: float = setting(
        4.2, "The Lagrange multiplier mu at 0 dB SNR. More removes more.", least=0.1, most=100
    )

    @property
    def cost(self) -> float:
        return 1.0

    def noise_in(self, frames: Array, noise: Array) -> Array:
        parts = (slice(i, i + _FRAMES_AT_ONCE) for i in range(0, len(frames), _FRAMES_AT_ONCE))
        return np.concatenate([self._noise_in_part(frames[part], noise[part]) for part in parts])

    def _noise_in_part(self, frames: Array, noise: Array) -> Array:
        length = 2 * (frames.shape[1] - 1)
        half = min(length // _HALVES_PER_FRAME, _LONGEST_HALF)
        # The small white floor keeps a band-limited noise's covariance invertible.
        noise = noise + 1e-9 * noise.mean(axis=1, keepdims=True)
        colouring = np.linalg.cholesky(_covariances(noise, half))
        whitening = np.linalg.inv(colouring)
        noisy = _covariances(np.square(np.abs(frames), dtype=float), half)
        ratios, directions = np.linalg.eigh(whitening @ noisy @ whitening.mT)

        speech = np.maximum(ratios - 1, 0)
        snr_db = 10 * np.log10(speech.mean(axis=(1, 2), keepdims=True) + 1e-9)
        mu = self.multiplier - np.clip(snr_db, *_SNR_RANGE) / _DB_PER_MULTIPLIER
        gains = speech / (speech + np.maximum(mu, min(self.multiplier, 1)))
        filters = colouring @ (directions * gains[..., None, :]) @ directions.mT @ whitening
        samples = np.fft.irfft(frames.astype(complex))
        removed: Array = np.fft.rfft(samples - _filtered(samples, filters))
        return removed.astype(np.complex64)


def _covariances(power: Array, half: int) -> Array:
    """Return those of vectors' even and odd parts, shaped (time, 2, half, half)."""
    correlation, lags = np.fft.irfft(power), np.arange(half)
    direct = correlation[:, np.abs(lags[:, None] - lags)]
    mirrored = correlation[:, 2 * half - 1 - lags[:, None] - lags]
    return np.stack([direct + mirrored, direct - mirrored], axis=1)


def _filtered(samples: Array, filters: Array) -> Array:
    """Filter each frame's half-overlapping vectors, and overlap-add them under a Hann window."""
    half, length = filters.shape[-1], samples.shape[1]
    padded = np.pad(samples, ((0, 0), (half, half + -length % half)))
    vectors = sliding_window_view(padded, 2 * half, axis=1)[:, ::half]
    front, back = vectors[..., :half], vectors[..., : half - 1 : -1]
    parts = np.stack([front + back, front - back], axis=1) @ filters.mT / 2
    rising = np.sin(np.pi * (np.arange(half) + 0.5) / (2 * half)) ** 2
    fronts, backs = (parts[:, 0] + parts[:, 1]) * rising, (parts[:, 0] - parts[:, 1]) * rising
    joined: Array = fronts[:, 1:] + backs[:, :-1, ::-1]
    return joined.reshape(len(samples), -1)[:, :length]
