"""Noises made from formulas, to cover what a few recordings cannot. All are at 16 kHz."""

import numpy as np
import scipy.fft

from kervox.arrays import Array
from kervox.denoisers.learned.layout import SR


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def white(length: int, rng: np.random.Generator) -> Array:
    return rng.standard_normal(length, np.float32)


def wander(length: int, rate: float, rng: np.random.Generator) -> Array:
    """Return a curve of unit variance that changes course `rate` times a second."""
    step = int(SR / rate)
    knots = white(length // step + 2, rng)
    ramp = np.arange(step, dtype=np.float32) / step
    curve: Array = (knots[:-1, None] + np.diff(knots)[:, None] * ramp).ravel()[:length]
    return curve


def gusts(length: int, rng: np.random.Generator) -> Array:
    """Return hiss that swells and fades."""
    swell = wander(length, log_uniform(0.5, 12, rng), rng) * rng.uniform(0.2, 1)
    noise: Array = white(length, rng) * np.exp(swell)
    return noise


def hum(length: int, rng: np.random.Generator) -> Array:
    """Return steady harmonics, of the mains or of a motor."""
    pitch = rng.choice([50, 60, 100, 120, log_uniform(30, 400, rng), log_uniform(400, 7000, rng)])
    orders = np.arange(1, int(log_uniform(max(pitch, 300), 7900, rng) / pitch) + 1)
    amplitudes = orders ** -rng.uniform(0, 1.5) * np.exp(rng.normal(0, 1, len(orders)))
    spectrum = np.zeros(length // 2 + 1, np.complex64)
    phases = np.exp(2j * np.pi * rng.random(len(orders)))
    spectrum[np.rint(orders * pitch * length / SR).astype(int)] = amplitudes * phases
    noise: Array = scipy.fft.irfft(spectrum, length)
    return noise


def clatter(length: int, rng: np.random.Generator) -> Array:
    """Return knocks on a few objects, each with a click and ringing modes: keys, cups, doors."""
    noise = np.zeros(2 * length, np.float32)
    for _ in range(rng.integers(1, 5)):
        decay = log_uniform(0.002, 0.1, rng)
        time = np.arange(min(int(6 * decay * SR), length), dtype=np.float32) / SR
        knock = white(len(time), rng) * np.exp(-time / (decay * log_uniform(0.05, 1, rng)))
        for _ in range(rng.integers(6)):
            mode = np.sin(2 * np.pi * log_uniform(100, 7500, rng) * time)
            knock += rng.random() * mode * np.exp(-time / (decay * rng.uniform(0.3, 1)))
        for start in rng.integers(length, size=1 + rng.poisson(log_uniform(1, 25, rng))):
            noise[start : start + len(knock)] += knock * np.exp(rng.normal(0, 0.6))
    return noise[:length]


def room_response(rng: np.random.Generator) -> Array:
    """Return a direct sound followed by a decaying tail."""
    seconds_to_60_db, delay = log_uniform(0.15, 1.0, rng), rng.integers(30, 300)
    count = int(0.8 * seconds_to_60_db * SR)
    response = white(count, rng) * np.logspace(0, -2.4, count, dtype=np.float32)
    response[:delay] = 0
    response *= 10 ** (rng.uniform(-15, 3) / 20) / np.linalg.norm(response)
    response[0] = 1
    return response
