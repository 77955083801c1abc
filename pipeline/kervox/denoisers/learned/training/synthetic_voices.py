"""Voices that read speech lacks: held vowels, song and laughter from formulas, and whispers."""

import numpy as np
import scipy.fft
import scipy.ndimage

from kervox.arrays import Array
from kervox.denoisers.learned.training.synthetic_noise import Synthesiser
from kervox.dsp.stft import Stft

# The first three formants of an adult's a, e, i, o, u, ae and neutral vowel, in Hz.
_VOWELS = np.array(
    [
        (730, 1090, 2440),
        (530, 1840, 2480),
        (270, 2290, 3010),
        (570, 840, 2410),
        (300, 870, 2240),
        (660, 1720, 2410),
        (500, 1500, 2500),
    ]
)


def held_vowel(make: Synthesiser, speech: Array) -> Array:
    """Return one vowel, on a steady pitch or sung, for a part of the time or all of it."""
    rng, time = make.rng, np.arange(make.length, dtype=np.float32) / make.sr
    vibrato = make.log_uniform(0.002, 0.05) * np.sin(2 * np.pi * rng.uniform(4, 7) * time)
    melody = make.log_uniform(0.001, 0.04) * make.wander(make.log_uniform(0.5, 4))
    if rng.random() < 0.3:
        notes = np.rint(2 * make.wander(rng.uniform(0.5, 2))) * (np.log(2) / 6)
        melody += scipy.ndimage.uniform_filter1d(notes, make.sr // 15)
    bend = melody + vibrato * (rng.random() < 0.7)
    loudness = np.exp(make.log_uniform(0.01, 0.25) * make.wander(2))
    if rng.random() < 0.55:
        middle, half = rng.uniform(0, time[-1]), rng.uniform(0.7, 3.5)
        loudness *= np.clip((half - np.abs(time - middle)) / make.log_uniform(0.005, 0.3), 0, 1)
    return _phonation(make, speech, bend, loudness, loudness * make.log_uniform(0.002, 0.15))


def laughter(make: Synthesiser, speech: Array) -> Array:
    """Return bouts of breathy calls, about five a second, that fall in pitch and level."""
    rng, time = make.rng, np.arange(make.length, dtype=np.float32) / make.sr
    calls = 2 * np.pi * rng.uniform(3.5, 6.5) * time + 0.5 * make.wander(2)
    bout = (time / rng.uniform(1.2, 3) + rng.random()) % 1
    fading = np.clip(8 * (0.8 - bout), 0, 1) * np.exp(-rng.uniform(0, 2) * bout)
    voicing = np.maximum(np.sin(calls) - rng.uniform(-0.3, 0.4), 0) * fading
    breath = (1 + np.sin(calls + 1)) * fading * make.log_uniform(0.03, 0.5)
    bend = 0.3 - rng.uniform(0, 0.5) * bout + 0.1 * np.sin(calls) + 0.05 * make.wander(8)
    return _phonation(make, speech, bend, voicing, breath)


def whispered(speech: Array, make: Synthesiser) -> Array:
    """Return noise shaped by the speech's formants, with little below 500 Hz."""
    stft = Stft(make.sr)
    hz = stft.frequencies.astype(np.float32)
    envelope = scipy.ndimage.uniform_filter1d(np.abs(stft.analyse(speech)) ** 2, 5)
    tilt = hz**2 / (hz**2 + make.rng.uniform(500, 1200) ** 2)
    shape = np.maximum(envelope, 0) ** make.rng.uniform(0.4, 0.5) * tilt
    return stft.synthesise(stft.analyse(make.white(len(speech))) * shape)


def _phonation(
    make: Synthesiser, speech: Array, bend: Array, voicing: Array, breath: Array
) -> Array:
    """Pass glottal pulses and breath through a vocal tract. `bend` is the log pitch's course.

    The tract is either a formula's, or that of a loud moment in the speech.
    """
    rng, base = make.rng, make.log_uniform(68, 520)
    jitter = make.log_uniform(0.0005, 0.015) * make.wander(base / 2)
    pitch, is_real = base * np.exp(np.clip(bend, -0.7, 0.7) + jitter), rng.random() < 0.55
    slope = rng.uniform(0, 0.7) if is_real else rng.uniform(0.2, 1.5)
    pulses = make.harmonics(pitch, np.arange(1.0, 400) ** -slope)
    pulses *= 1 + make.log_uniform(0.003, 0.1) * make.wander(base / 2)
    source = scipy.fft.rfft((pulses * voicing + make.white() * breath).astype(np.float32))
    hz = np.linspace(0, make.sr / 2, len(source), dtype=np.float32)
    source *= _measured_tract(make, speech, hz) if is_real else _formants(make, base, hz)
    voice: Array = scipy.fft.irfft(source, make.length)
    return voice


def _formants(make: Synthesiser, pitch: float, hz: Array) -> Array:
    rng, response = make.rng, np.ones_like(hz)
    centres = np.append(_VOWELS[rng.integers(len(_VOWELS))], np.arange(3500, 8000, 1000))
    centres = centres * rng.uniform(0.92, 1.1) * (pitch / 110) ** 0.18
    for centre in (centres * rng.uniform(0.92, 1.08, len(centres)))[: rng.choice((2, 3, 4, 5, 8))]:
        ratio, damping = hz / float(centre), float(rng.uniform(0.7, 1.8) * (50 / centre + 0.035))
        response /= np.sqrt(np.square(1 - np.square(ratio)) + np.square(damping * ratio))
    return response + make.log_uniform(1e-4, 0.1)


def _measured_tract(make: Synthesiser, speech: Array, hz: Array) -> Array:
    stft = Stft(make.sr, 16)
    power = np.abs(stft.analyse(np.resize(speech, make.sr))) ** 2
    loud = np.argsort(power[:, 3:40].sum(axis=1))[-make.rng.integers(1, 10)]
    envelope = scipy.ndimage.gaussian_filter1d(power[loud], 2.5) ** 0.5 + 1e-20
    response: Array = np.interp(hz, stft.frequencies, envelope / envelope.max()).astype(np.float32)
    return response
