"""Noises made from formulas, to cover what recordings do not."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from kervox.arrays import Array

_TABLE_LENGTH = 2**14


@dataclass(frozen=True)
class Synthesiser:
    """Makes random sounds of `length` samples."""

    sr: int
    length: int
    rng: np.random.Generator

    def log_uniform(self, low: float, high: float) -> float:
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def white(self, length: int | None = None) -> Array:
        return self.rng.standard_normal(self.length if length is None else length, np.float32)

    def wander(self, rate: float) -> Array:
        """Return a curve of unit variance that changes course `rate` times a second."""
        step = int(self.sr / rate)
        knots = self.white(self.length // step + 2)
        ramp = np.arange(step, dtype=np.float32) / step
        curve: Array = (knots[:-1, None] + np.diff(knots)[:, None] * ramp).ravel()[: self.length]
        return curve

    def harmonics(self, pitch: Array, amplitudes: Array) -> Array:
        """Return a tone that follows `pitch`, in Hz, with those harmonics that the rate holds."""
        kept = amplitudes[: max(1, int(self.sr / 2 / pitch.max()))]
        period = scipy.fft.irfft(np.append(0, kept).astype(np.complex64), _TABLE_LENGTH)
        places = (np.cumsum(pitch, dtype=float) * (_TABLE_LENGTH / self.sr)).astype(np.int64)
        tone: Array = (period / period.std())[places & (_TABLE_LENGTH - 1)]
        return tone

    def ragged(self, count: int) -> Array:
        """Return the complex amplitudes of a machine's harmonics, which no formants shape."""
        rng, orders = self.rng, np.arange(1, count + 1)
        amplitudes = orders ** -rng.uniform(0, 1.5) * np.exp(rng.normal(0, 1, count))
        if rng.random() < 0.3:  # Symmetric waves lack the even harmonics.
            amplitudes[1::2] *= rng.uniform(0, 0.3)
        phased: Array = amplitudes * np.exp(2j * np.pi * rng.random(count))
        return phased


def gusts(make: Synthesiser) -> Array:
    """Return hiss that swells and fades."""
    swell = make.wander(make.log_uniform(0.5, 12)) * make.rng.uniform(0.2, 1)
    noise: Array = make.white() * np.exp(swell)
    return noise


def hum(make: Synthesiser) -> Array:
    """Return the steady harmonics of the mains, a motor or a beeper."""
    highest = 0.49 * make.sr
    others = make.log_uniform(30, 400), make.log_uniform(400, 0.9 * highest)
    pitch = make.rng.choice([50, 60, 100, 120, *others])
    count = max(1, int(make.log_uniform(max(pitch, 300), highest) / pitch))
    amplitudes = make.ragged(count)
    if pitch < 130 and make.rng.random() < 0.4:  # A buzz: one sharp pulse in each period.
        amplitudes = np.arange(1.0, count + 1) ** -make.rng.uniform(0.3, 2)
    tone = make.harmonics(pitch * (1 + 5e-4 * make.wander(0.5)), amplitudes)
    if pitch > 400 and make.rng.random() < 0.5:
        tone *= make.wander(make.log_uniform(2, 10)) > 0.3
    return tone


def engine(make: Synthesiser) -> Array:
    """Return firing pulses whose rate drifts, with hiss that they modulate."""
    drift = make.log_uniform(0.003, 0.2) * make.wander(make.log_uniform(0.2, 2))
    pitch = make.log_uniform(12, 130) * np.exp(drift)
    tone = make.harmonics(pitch, make.ragged(int(make.log_uniform(12, 150))))
    noise: Array = tone + make.log_uniform(0.03, 0.7) * make.white() * (1 + 0.5 * tone)
    return noise


def clatter(make: Synthesiser) -> Array:
    """Return knocks on a few objects, each with a click and ringing modes: keys, cups, doors."""
    rng, length, seconds = make.rng, make.length, make.length / make.sr
    noise = np.zeros(2 * length, np.float32)
    for _ in range(rng.integers(1, 5)):
        decay = make.log_uniform(0.002, 0.1)
        time = np.arange(min(int(6 * decay * make.sr), length), dtype=np.float32) / make.sr
        knock = make.white(len(time)) * np.exp(-time / (decay * make.log_uniform(0.05, 1)))
        for _ in range(rng.integers(6)):
            mode = np.sin(2 * np.pi * make.log_uniform(100, 0.47 * make.sr) * time)
            knock += rng.random() * mode * np.exp(-time / (decay * rng.uniform(0.3, 1)))
        count = 1 + rng.poisson(seconds * make.log_uniform(0.25, 6))
        for start in rng.integers(length, size=count):
            noise[start : start + len(knock)] += knock * np.exp(rng.normal(0, 0.6))
    return noise[:length]


def tune(make: Synthesiser) -> Array:
    """Return a few instruments that play exact notes on a beat, so that music is not singing."""
    rng, music = make.rng, np.zeros(make.length, np.float32)
    beat, key = int(make.sr * make.log_uniform(0.1, 0.5)), make.log_uniform(55, 110)
    for _ in range(rng.integers(1, 5)):
        length, count = beat * rng.choice((1, 1, 2, 4, 8)), int(make.log_uniform(1, 60))
        notes = make.length // length + 1
        semitones = 12 * rng.integers(4) + rng.choice((0, 2, 4, 5, 7, 9, 11, 12), notes)
        pitch = np.repeat(key * 2 ** (semitones / 12), length)[: make.length]
        time = np.arange(length, dtype=np.float32) / make.sr
        rise, fall = make.log_uniform(0.002, 0.1), make.log_uniform(0.08, 5)
        shape = np.minimum(time / rise, 1) * np.exp(-time / fall)
        levels = np.outer(rng.uniform(0.5, 1, notes) * (rng.random(notes) < 0.85), shape)
        music += make.harmonics(pitch, make.ragged(count)) * levels.ravel()[: make.length]
    return music


def room_response(make: Synthesiser) -> Array:
    """Return a direct sound followed by a decaying tail."""
    count = int(0.8 * make.log_uniform(0.15, 1.0) * make.sr)
    response = make.white(count) * np.logspace(0, -2.4, count, dtype=np.float32)
    response[: int(make.rng.uniform(0.002, 0.02) * make.sr)] = 0
    response *= 10 ** (make.rng.uniform(-15, 3) / 20) / np.linalg.norm(response)
    response[0] = 1
    return response
