"""How far masked speech is from the clean speech, and the gradient of that.

Frames are (clips, time, frequency) at 16 kHz, with the speech near unit power.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kervox.arrays import Array
from kervox.denoisers.learned.layout import HOP_MS, SR
from kervox.dsp.stft import Stft

_STFT = Stft(SR, HOP_MS)
_COMPRESSION, _PHASE_SHARE = 0.45, 0.2
_SPECTRAL_WEIGHT, _SNR_WEIGHT, _ENVELOPE_WEIGHT, _LOUDNESS_WEIGHT = 0.7, 0.02, 1.2, 0.35
# A bin's power 59 dB under the speech's mean.
_INAUDIBLE = 3e-4
_ENVELOPE_FRAMES, _ENVELOPE_STEP = 24, 8


def _bands(edges: Array) -> Array:
    """Return the (bins, bands) matrix that sums power between frequencies, less empty bands."""
    member = np.digitize(_STFT.frequencies, edges)[:, None] == np.arange(1, len(edges))
    sums: Array = member[:, member.any(axis=0)].astype(np.float32)
    return sums


_THIRD_OCTAVES = _bands(150 * 2 ** ((np.arange(16) - 0.5) / 3))
_HALF_BARKS = _bands(600 * np.sinh(np.arange(1, 45) / 13.2))


def loss_and_gradient(gains: Array, noisy: Array, clean: Array) -> tuple[float, Array]:
    """Return the loss averaged over clips, and its gradient by each bin's gain.

    It is taken on the resynthesised audio, since overlap-add changes masked frames.
    """
    heard = _STFT.analyse(_STFT.synthesise(gains * noisy))
    power, target = _inner(heard, heard) + _INAUDIBLE, _inner(clean, clean) + _INAUDIBLE
    loss, by_power, by_cross = _spectral(power, target, _inner(heard, clean))
    for weight, bands, term in (
        (_ENVELOPE_WEIGHT, _THIRD_OCTAVES, _envelope),
        (_LOUDNESS_WEIGHT, _HALF_BARKS, _loudness),
    ):
        value, by_band = term(power @ bands, target @ bands)
        loss += weight * value
        by_power += by_band @ (weight * bands.T)

    by_heard = heard * (2 * by_power) + clean * by_cross
    # Resynthesis is its own adjoint, except that the end bins have no mirror image.
    by_heard[..., [0, -1]] *= 2
    by_gains = _inner(_STFT.analyse(_STFT.synthesise(by_heard)), noisy)
    by_gains[..., [0, -1]] /= 2
    return loss / len(gains), by_gains / len(gains)


def curvature(gains: Array, noisy: Array) -> Array:
    """Return the Gauss-Newton curvature of the spectral term by each bin's log gain."""
    power = _inner(noisy, noisy) * gains**2 + _INAUDIBLE
    scale = 2 * _SPECTRAL_WEIGHT * _COMPRESSION**2 / power.size
    second: Array = scale * power**_COMPRESSION
    return second


def _inner(left: Array, right: Array) -> Array:
    products: Array = left.real * right.real + left.imag * right.imag
    return products


def _spectral(power: Array, target: Array, cross: Array) -> tuple[float, Array, Array]:
    """The distance between compressed spectra, and the log of the plain squared error."""
    size = power[0].size
    magnitude, wanted = power ** (_COMPRESSION / 2), target ** (_COMPRESSION / 2)
    excess, product = magnitude - wanted, magnitude * wanted
    per_cross = product / np.sqrt(power * target)
    aligned = cross * per_cross
    weight = _SPECTRAL_WEIGHT / size
    loss = weight * (np.vdot(excess, excess) + 2 * _PHASE_SHARE * (product - aligned).sum())
    by_power = _COMPRESSION * (excess * magnitude + _PHASE_SHARE * product)
    by_power += _PHASE_SHARE * (1 - _COMPRESSION) * aligned
    by_power *= weight / power
    by_cross = (-2 * _PHASE_SHARE * weight) * per_cross

    error = (power + target - 2 * cross).mean(axis=(1, 2), keepdims=True) + 0.3
    by_error = _SNR_WEIGHT / size / error
    loss += _SNR_WEIGHT * np.log(error).sum()
    return float(loss), by_power + by_error, by_cross - 2 * by_error


def _envelope(power: Array, target: Array) -> tuple[float, Array]:
    """One minus the correlation of band envelopes over 0.4 s of speech, as in STOI."""
    amplitude = np.sqrt(power)
    heard, wanted = (_windows(values) for values in (amplitude, np.sqrt(target)))
    spoken = _windows(target.sum(axis=2, keepdims=True)).mean(axis=3, keepdims=True) > 500
    heard, wanted = (values - values.mean(axis=3, keepdims=True) for values in (heard, wanted))
    energy = np.square(heard).sum(axis=3, keepdims=True) + 0.1
    scale = (energy * (np.square(wanted).sum(axis=3, keepdims=True) + 0.1)) ** -0.5
    correlation = scale * (heard * wanted).sum(axis=3, keepdims=True)
    weights = spoken / np.float32(correlation[0].size)

    by_windows = weights * (heard * (correlation / energy) - wanted * scale)
    by_amplitude = np.zeros_like(amplitude)
    for offset in range(_ENVELOPE_FRAMES):
        by_amplitude[:, offset::_ENVELOPE_STEP][:, : heard.shape[1]] += by_windows[..., offset]
    return float((weights * (1 - correlation)).sum()), by_amplitude / (2 * amplitude)


def _windows(values: Array) -> Array:
    return sliding_window_view(values, _ENVELOPE_FRAMES, axis=1)[:, ::_ENVELOPE_STEP]


def _loudness(power: Array, target: Array) -> tuple[float, Array]:
    """Audible differences in loudness, with the worst frames counting most."""
    power = power + 0.3
    loudness, wanted = power**0.23, (target + 0.3) ** 0.23
    excess = loudness - wanted
    audible = excess - np.clip(excess, -0.2 * wanted, 0.25 * wanted)
    frames = np.square(audible).mean(axis=2, keepdims=True)
    clips = (np.square(frames).mean(axis=1, keepdims=True) + 1e-6) ** 0.25
    by_loudness = frames / (clips**3 * power[0].size) * audible
    return float(clips.sum()), by_loudness * 0.23 * loudness / power
