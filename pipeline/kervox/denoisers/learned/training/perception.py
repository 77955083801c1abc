"""Losses on band powers, shaped (clips, time, bands), after two models of hearing.

Each function returns the loss summed over clips, and its gradient by the heard power.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kervox.arrays import Array
from kervox.denoisers.learned.cells import HOP_MS, SR
from kervox.dsp.stft import Stft

_HZ = Stft(SR, HOP_MS).frequencies
_ENVELOPE_FRAMES, _ENVELOPE_STEP = 24, 8
_SYLLABLE_FRAMES, _SYLLABLE_STEP = 20, 10


def _members(edges: Array) -> Array:
    """Return the (bins, bands) matrix that sums power between frequencies, less empty bands."""
    member = np.digitize(_HZ, edges)[:, None] == np.arange(1, len(edges))
    sums: Array = member[:, member.any(axis=0)].astype(np.float32)
    return sums


THIRD_OCTAVES = _members(150 * 2 ** ((np.arange(16) - 0.5) / 3))

_IN_BARK_BAND = _members(16 + 600 * np.sinh(np.linspace(0, 1, 50) ** 1.12 * 3.285))
_CENTRES = _HZ @ _IN_BARK_BAND / _IN_BARK_BAND.sum(axis=0)
# A bin's width in Bark is the slope of 6.5 asinh(f / 600).
_WIDTHS = ((6.5 * _HZ[1] / np.hypot(_HZ, 600)) @ _IN_BARK_BAND).astype(np.float32)
_BARKS = float(_WIDTHS.sum())
# Power per Bark, through a high-pass filter at 100 Hz.
BARK_BANDS = (_IN_BARK_BAND / _WIDTHS * (_HZ**4 / (_HZ**4 + 1e8))[:, None]).astype(np.float32)
_LEVEL_WIDTHS = _WIDTHS * ((_CENTRES > 350) & (_CENTRES < 3250))
_LISTENING_LEVEL = 8e8
_THRESHOLD = (10 ** (np.minimum(2.7 * (_CENTRES / 1000) ** -1.2 - 7, 60) / 10)).astype(np.float32)
_ZWICKER = 0.23
# Power per Bark about 40 dB under that of the speech's strongest bands.
_WEAKEST_SPEECH = 1.0


def envelope_loss(power: Array, target: Array) -> tuple[float, Array]:
    """One minus the correlation of band envelopes over 0.4 s of speech, as in STOI."""

    def windows(values: Array) -> Array:
        return _windows(values, _ENVELOPE_FRAMES, _ENVELOPE_STEP)

    amplitude = np.sqrt(power)
    heard, wanted = (windows(values) for values in (amplitude, np.sqrt(target)))
    spoken = windows(target.sum(axis=2, keepdims=True)).mean(axis=3, keepdims=True) > 500
    heard, wanted = (values - values.mean(axis=3, keepdims=True) for values in (heard, wanted))
    energy = np.square(heard).sum(axis=3, keepdims=True) + 0.1
    scale = (energy * (np.square(wanted).sum(axis=3, keepdims=True) + 0.1)) ** -0.5
    correlation = scale * (heard * wanted).sum(axis=3, keepdims=True)
    weights = spoken / np.float32(correlation[0].size)

    by_windows = weights * (heard * (correlation / energy) - wanted * scale)
    by_amplitude = _onto_frames(by_windows, power.shape[1], _ENVELOPE_STEP)
    return float((weights * (1 - correlation)).sum()), by_amplitude / (2 * amplitude)


def disturbance_loss(power: Array, target: Array) -> tuple[float, Array]:
    """Audible differences in loudness, after the outline of PESQ (Rix et al., 2001).

    Slow changes of gain are forgiven, added sound counts for more than lost sound, and the worst
    syllables count most.
    """
    level = (target @ _LEVEL_WIDTHS).mean(axis=1)[:, None, None]
    scale = _LISTENING_LEVEL / np.maximum(level, 1000)
    power, target = power * scale, target * scale
    heard_sum, wanted_sum = (each.sum(axis=2, keepdims=True) + 5e3 for each in (power, target))
    ratio = wanted_sum / heard_sum
    gain = np.clip(ratio, 3e-4, 5)
    heard = power * gain

    loudness, wanted = (0.187 * (each + _THRESHOLD) ** _ZWICKER for each in (heard, target))
    excess, masked = loudness - wanted, 0.25 * np.minimum(loudness, wanted)
    disturbance = np.maximum(np.abs(excess) - masked, 0) * _WIDTHS
    by_loudness = np.where(excess > 0, 1, np.float32(-1.25)) * (disturbance > 0) * _WIDTHS
    asymmetry = ((heard + 50) / (target + 50)) ** 1.2
    factor = np.clip(2 * asymmetry - 4, 0, np.minimum(asymmetry, 12))
    by_factor = np.where(asymmetry < 4, np.float32(2), 1) * ((asymmetry > 2) & (asymmetry < 12))

    emphasis = ((wanted_sum + 1e5) / 1e7) ** -0.04
    spread = np.sqrt(_BARKS * np.square(disturbance).sum(axis=2, keepdims=True) + 1e-6)
    added = (disturbance * factor).sum(axis=2, keepdims=True)
    plain, by_spread = _over_time(spread * emphasis)
    skewed, by_added = _over_time(added * emphasis)
    by_spread *= 0.1 * emphasis * _BARKS / spread
    by_added *= 0.031 * emphasis

    by_heard = (by_spread * disturbance + by_added * factor) * by_loudness
    by_heard *= _ZWICKER * loudness / (heard + _THRESHOLD)
    by_heard += by_added * disturbance * by_factor * 1.2 * asymmetry / (heard + 50)
    through_gain = (by_heard * heard).sum(axis=2, keepdims=True) * (gain == ratio) / heard_sum
    # Listeners' scores level off for very good and very bad audio.
    badness = 0.5 + 0.5 * np.tanh(0.68 * (0.1 * plain + 0.031 * skewed - 1.6))
    by_total = 4 * 1.36 * badness * (1 - badness)
    return float(4 * badness.sum()), (by_heard * gain - through_gain) * (scale * by_total[..., 0])


def gap_loss(power: Array, target: Array) -> tuple[float, Array]:
    """The squared log of how far each band falls short of the speech in it.

    Recognisers read log spectra, and are hurt more by holes in weak speech than by noise.
    """
    shortfall = np.maximum(np.log((target + _WEAKEST_SPEECH) / (power + _WEAKEST_SPEECH)), 0)
    by_power = -2 / power[0].size * shortfall / (power + _WEAKEST_SPEECH)
    return float(np.vdot(shortfall, shortfall)) / power[0].size, by_power


def _over_time(frames: Array) -> tuple[Array, Array]:
    """Saturate each frame's value, take the 6-norm within syllables, and the 2-norm over them."""
    bounded = np.tanh(frames / 60)
    values = _windows(60 * bounded + 1e-2, _SYLLABLE_FRAMES, _SYLLABLE_STEP)
    fifth = np.square(np.square(values)) * values
    syllables = (fifth * values).mean(axis=3, keepdims=True) ** (1 / 6)
    clips = np.sqrt(np.square(syllables).mean(axis=1, keepdims=True) + 0.25)
    by_values = fifth / (syllables**4 * clips * values[0].size)
    by_frames = _onto_frames(by_values, frames.shape[1], _SYLLABLE_STEP)
    return clips, by_frames * (1 - np.square(bounded))


def _windows(values: Array, frames: int, step: int) -> Array:
    return sliding_window_view(values, frames, axis=1)[:, ::step]


def _onto_frames(by_windows: Array, frames: int, step: int) -> Array:
    """The adjoint of `_windows`."""
    clips, count, bands, length = by_windows.shape
    sums = np.zeros((clips, frames, bands), np.float32)
    for offset in range(length):
        sums[:, offset::step][:, :count] += by_windows[..., offset]
    return sums
