"""How far masked speech is from the clean speech, and the gradient of that.

Frames are (clips, time, frequency), with the speech near unit power. Losses are summed over clips.
"""

import numpy as np

from kervox.arrays import Array
from kervox.compiling import compiled
from kervox.denoisers.learned.cells import HOP_MS, SR
from kervox.denoisers.learned.spreading import scaled
from kervox.denoisers.learned.training import perception
from kervox.dsp.stft import Stft

_STFT = Stft(SR, HOP_MS)
_PHASE_SHARE = 0.2
_SPECTRAL_WEIGHT, _SNR_WEIGHT = 0.55, 0.1
# Lost speech counts this many times as much as noise that is left.
_REMOVAL_WEIGHT = 1.3
_BAND_TERMS = (
    (3.0, perception.THIRD_OCTAVES, perception.envelope_loss),
    (0.32, perception.BARK_BANDS, perception.disturbance_loss),
    (0.17, perception.BARK_BANDS, perception.gap_loss),
)
# A bin's power 59 dB under the speech's mean.
_INAUDIBLE = 3e-4


def loss_and_gradient(gains: Array, noisy: Array, clean: Array) -> tuple[float, Array]:
    """Return the loss at 16 kHz, and its gradient by each bin's gain.

    It is taken on the resynthesised audio, since overlap-add changes masked frames.
    """
    heard = _STFT.analyse(_STFT.synthesise(scaled(noisy, gains)))
    power, target, cross = inner(heard, heard), inner(clean, clean), inner(heard, clean)
    loss, by_power, by_cross = spectral(power, target, cross)

    size = power[0].size
    error = (power + target - 2 * cross).mean(axis=(1, 2), keepdims=True) + 0.3
    loss += _SNR_WEIGHT * float(np.log(error).sum())
    by_power += _SNR_WEIGHT / size / error
    by_cross -= 2 * _SNR_WEIGHT / size / error

    for weight, bands, term in _BAND_TERMS:
        value, by_band = term(power @ bands + _INAUDIBLE, target @ bands + _INAUDIBLE)
        loss += weight * value
        by_power += by_band.astype(np.float32, copy=False) @ (weight * bands.T)

    by_heard = by_frames(heard, clean, by_power, by_cross)
    # Resynthesis is its own adjoint, except that the end bins have no mirror image.
    by_heard[..., [0, -1]] *= 2
    by_gains = inner(_STFT.analyse(_STFT.synthesise(by_heard)), noisy)
    by_gains[..., [0, -1]] /= 2
    return loss, by_gains


def spectral(power: Array, target: Array, cross: Array) -> tuple[float, Array, Array]:
    """Return the distance between compressed spectra, and its gradients by `power` and `cross`."""
    by_power, by_cross = np.empty_like(power), np.empty_like(power)
    flat = (values.reshape(-1) for values in (power, target, cross, by_power, by_cross))
    return _spectral(_SPECTRAL_WEIGHT / power[0].size, *flat), by_power, by_cross


def inner(left: Array, right: Array) -> Array:
    """Return the real part of each bin times the conjugate of the other's."""
    return _inner(_parts(left), _parts(right)).reshape(left.shape)


def by_frames(heard: Array, clean: Array, by_power: Array, by_cross: Array) -> Array:
    """Return the gradient by `heard`, from those by its power and its product with `clean`."""
    parts = _combine(_parts(heard), _parts(clean), by_power.reshape(-1), by_cross.reshape(-1))
    return parts.view(np.complex64).reshape(heard.shape)


def _parts(frames: Array) -> Array:
    return np.ascontiguousarray(frames).reshape(-1).view(np.float32)


@compiled
def _inner(left: Array, right: Array) -> Array:
    products = np.empty(len(left) // 2, np.float32)
    for i in range(len(products)):
        products[i] = left[2 * i] * right[2 * i] + left[2 * i + 1] * right[2 * i + 1]
    return products


@compiled
def _combine(heard: Array, clean: Array, by_power: Array, by_cross: Array) -> Array:
    parts = np.empty_like(heard)
    for i in range(len(by_power)):
        twice = by_power[i] + by_power[i]
        parts[2 * i] = heard[2 * i] * twice + clean[2 * i] * by_cross[i]
        parts[2 * i + 1] = heard[2 * i + 1] * twice + clean[2 * i + 1] * by_cross[i]
    return parts


@compiled
def _spectral(
    weight: float,
    power: Array,
    target: Array,
    cross: Array,
    by_power: Array,
    by_cross: Array,
) -> float:
    """Magnitudes are compressed to their square roots."""
    least, phase, half = np.float32(_INAUDIBLE), np.float32(_PHASE_SHARE), np.float32(0.5)
    scale, heavier, total = np.float32(weight), np.float32(_REMOVAL_WEIGHT), np.float32(0)
    for i in range(len(power)):
        heard, wanted = np.sqrt(np.sqrt(power[i] + least)), np.sqrt(np.sqrt(target[i] + least))
        excess, product = heard - wanted, heard * wanted
        weighted = excess * (heavier if excess < 0 else np.float32(1))
        aligned = cross[i] / product
        total += weighted * excess + (phase + phase) * (product - aligned)
        slope = weighted * heard + phase * (product + aligned)
        by_power[i] = half * scale * slope / (power[i] + least)
        by_cross[i] = -(phase + phase) * scale / product
    return float(total) * weight
