"""What each of the three networks is fitted to, on one batch of mixtures."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.ndimage

from kervox.arrays import Array
from kervox.denoisers.learned import features, heads
from kervox.denoisers.learned.cells import (
    BANDS,
    BINS,
    CELLS,
    FULL_EDGES,
    HOP_MS,
    edges_for,
)
from kervox.denoisers.learned.gains import lower_logits
from kervox.denoisers.learned.spreading import onto_cells, spread
from kervox.denoisers.learned.training import loss
from kervox.denoisers.learned.training.mixtures import Mixer, Scenes, Sounds
from kervox.dsp.stft import Stft
from kervox.kernels.network.architecture import Network

_CONTINUITY_WEIGHT = 2e-3
_PRESENCE_WEIGHT, _SHARE_COMPRESSION, _SNR_WEIGHT = 2, 0.25, 0.2
# The SNR need not be right below -15 dB or above 35 dB.
_LEAST_PARTS = np.array([3e-2, 3e-4]).reshape(2, 1, 1, 1)
# A frame is speech within these ratios of the voice's mean power and of its quiet frames'.
_LEAST_SPEECH, _OVER_FLOOR, _SURELY_SPEECH = 10**-2.6, 6, 10**-1.6
# Pauses shorter than this many frames are part of the speech, and shorter sounds are not speech.
_PAUSE_FRAMES, _SOUND_FRAMES = 13, 3


class Batch(NamedTuple):
    """Frames shaped (clips, time, frequency), and the noisy ones' features."""

    clean: Array
    noisy: Array
    features: Array


class Objective(NamedTuple):
    """A network's inputs, and the function from its outputs to the loss and its gradient."""

    inputs: Array
    score: Callable[[Array], tuple[float, Array]]


def make_batch(sounds: Sounds, scenes: Scenes, rng: np.random.Generator) -> Batch:
    stft, (voices, noise) = Stft(scenes.sr, HOP_MS), Mixer(sounds, scenes, rng).clips()
    ends = (0, 0), (stft.hop_length, stft.hop_length)
    # Scaled so that a bin has the same power at every rate.
    scale = BINS / stft.hop_length
    clean, noisy = (stft.analyse(np.pad(each * scale, ends)) for each in (voices, voices + noise))
    edges = edges_for(stft.bins)
    described = [features.describe(features.measure(clip, 0, edges)) for clip in noisy]
    return Batch(clean, noisy, np.stack(described))


def gains_objective(batch: Batch) -> Objective:
    snr, clips = heads.band_snr(batch.features), len(batch.clean)

    def score(outputs: Array) -> tuple[float, Array]:
        gains = heads.logistic(heads.logits_of(outputs, snr))
        value, by_bins = loss.loss_and_gradient(spread(gains, BINS + 1), batch.noisy, batch.clean)
        by_logits = onto_cells(by_bins) * (gains * (1 - gains) / clips)
        return value / clips, heads.by_outputs(by_logits, snr)

    return Objective(heads.band_inputs(batch.features), score)


def treble_objective(batch: Batch, below: Network) -> Objective:
    """Fit the bins above 8 kHz, given the network that gives the gains `below` them."""
    lower = lower_logits(below, batch.features)
    snr, clips = heads.treble_snr(batch.features), len(batch.clean)
    noisy, clean = batch.noisy[..., BINS:], batch.clean[..., BINS:]
    pairs = (noisy, noisy), (clean, clean), (noisy, clean)
    power, target, cross = (loss.inner(*pair) for pair in pairs)
    # In pauses, noise that goes on across 8 kHz should be lowered alike on both sides.
    amplitude = features.cell_amplitude(batch.noisy, FULL_EDGES) + 1e-6
    ratio = amplitude[..., CELLS - 8 : CELLS].mean(axis=-1, keepdims=True) / amplitude[..., CELLS:]
    is_pause = ~_is_speech(features.band_powers(batch.clean))[..., None]
    stiffness = np.minimum(ratio, 1) ** 2 * is_pause * (_CONTINUITY_WEIGHT / ratio[0].size)

    def score(outputs: Array) -> tuple[float, Array]:
        own_part = heads.logits_of(outputs, snr)
        gains = heads.logistic(heads.with_treble(lower, own_part))
        per_bin = spread(gains, batch.noisy.shape[-1])
        upper = per_bin[..., BINS:]
        value, by_power, by_cross = loss.spectral(power * upper**2, target, cross * upper)
        by_bins = np.zeros_like(per_bin)
        by_bins[..., BINS:] = 2 * by_power * power * upper + by_cross * cross
        by_own = (onto_cells(by_bins) * gains * (1 - gains))[..., CELLS:] * heads.TREBLE_FADE
        value += float((stiffness * own_part**2).sum())
        return value / clips, heads.by_outputs((by_own + 2 * stiffness * own_part) / clips, snr)

    return Objective(heads.treble_inputs(batch.features, lower), score)


def speech_objective(batch: Batch) -> Objective:
    """Fit each frame's probability of speech, and the share of each band's power that is speech."""
    parts = batch.clean, batch.noisy - batch.clean, batch.noisy
    voice, noise, heard = map(features.band_powers, parts)
    is_speech = _is_speech(voice)
    wanted = np.stack([voice, noise]) / (voice + noise + 1e-12)
    weights = heard**_SHARE_COMPRESSION
    weights /= len(heard) * weights.sum(axis=(1, 2), keepdims=True) + 1e-12
    least = _LEAST_PARTS * heard.sum(axis=(1, 2), keepdims=True) + 1e-12

    def part_sums(shares: Array) -> Array:
        sums: Array = (shares * heard).sum(axis=(2, 3), keepdims=True) + least
        return sums

    def score(outputs: Array) -> tuple[float, Array]:
        presence, share = heads.speech_logits(outputs, batch.features)
        log_shares = -np.logaddexp(0, np.stack([-share, share]))
        shares = np.exp(log_shares)
        # A clip's SNR is right when both of its parts' sums are, in dB.
        errors = np.log((sums := part_sums(shares)) / part_sums(wanted))
        surprise = np.logaddexp(0, np.where(is_speech, -presence, presence))
        value = _PRESENCE_WEIGHT * surprise.mean()
        value -= (weights * wanted * log_shares).sum()
        value += _SNR_WEIGHT * np.hypot(errors, 0.2).sum() / len(heard)

        by_sums = _SNR_WEIGHT * errors / np.hypot(errors, 0.2) / sums / len(heard)
        by_outputs = np.empty_like(outputs)
        by_presence = (heads.logistic(presence) - is_speech) / (BANDS * presence.size)
        by_outputs[..., 0] = _PRESENCE_WEIGHT * by_presence[..., None]
        by_outputs[..., 1] = weights * (shares[0] * wanted[1] - shares[1] * wanted[0])
        by_outputs[..., 1] += (by_sums[0] - by_sums[1]) * heard * shares[0] * shares[1]
        return float(value), by_outputs

    return Objective(heads.band_inputs(batch.features), score)


def _is_speech(voice: Array) -> Array:
    """Label the frames of clean voices, from their powers by band."""
    power = voice.sum(axis=-1) / BINS**2
    quiet = np.array([np.percentile(np.append(clip[clip > 1e-7], 1), 8) for clip in power])
    is_loud = power > np.clip(_OVER_FLOOR * quiet, _LEAST_SPEECH, _SURELY_SPEECH)[:, None]
    sounds = scipy.ndimage.grey_opening(is_loud, (1, _SOUND_FRAMES))
    labels: Array = scipy.ndimage.grey_closing(sounds, (1, _PAUSE_FRAMES))
    return labels
