"""Training mixtures: recordings varied in speed, colour, room and level, with synthetic noise.

Everything is done on one long spectrum, where resampling and filtering are cheap.
"""

from collections.abc import Sequence

import numpy as np
import scipy.fft

from kervox.arrays import Array
from kervox.denoisers.learned import synthetic_noise as synthetic
from kervox.denoisers.learned.layout import SR
from kervox.denoisers.learned.synthetic_noise import log_uniform

LENGTH = 61440
# Sped-up audio is made from a longer excerpt.
LONGEST_EXCERPT = 100_000

_BINS = LENGTH // 2 + 1
# Filters are drawn on a coarser grid than the spectrum's.
_BINS_PER_POINT = 32
_HZ = np.arange(0, _BINS, _BINS_PER_POINT) * (SR / LENGTH)
_OCTAVES = np.log2(np.maximum(_HZ, 16) / 1000)
# Levels leave out what is below 65 Hz.
_FIRST_AUDIBLE_BIN = 250

_SOURCE_SHARES = {
    "recorded": 0.49,
    "clatter": 0.16,
    "steady": 0.12,
    "babble": 0.11,
    "hum": 0.06,
    "gusts": 0.06,
}


class Mixer:
    """Draws from excerpts at 16 kHz. A share `variety` of mixtures get changed or other noise."""

    def __init__(
        self, speech: Sequence[Array], noise: Sequence[Array], variety: float, seed: int
    ) -> None:
        self._speech, self._noise, self._variety = speech, noise, variety
        self._rng = np.random.default_rng(seed)

    def clips(self) -> tuple[Array, Array]:
        """Return speech at about unit power, and the noise to add to it, as (clips, time)."""
        pairs = np.stack([self._pair(number) for number in range(len(self._speech))], axis=1)
        for number in range(len(self._speech)):
            if self._chance(0.04):  # Digital silence.
                start = self._rng.integers(LENGTH)
                pairs[:, number, start : start + self._rng.integers(LENGTH // 2)] = 0
        # Short files give the model little context.
        pieces = self._rng.choice((1, 2, 4), p=(0.88, 0.06, 0.06))
        speech, noise = pairs.reshape(2, -1, LENGTH // pieces)
        return speech, noise

    def _pair(self, number: int) -> Array:
        rng = self._rng
        speech = self._voice(self._speech[number])
        if self._chance(self._variety):
            noise = self._scene()
        else:
            noise = _unit(self._played(self._noise[number % len(self._noise)], 1))
        ranges = ((-5, 20), (20, 40), (90, 90))
        noise *= _amplitude(-rng.uniform(*ranges[rng.choice(3, p=(0.8, 0.14, 0.06))]))
        if self._chance(0.16):
            channel = self._narrow_channel()
            speech *= channel
            noise *= channel if self._chance(0.85) else 1
        if self._chance(0.02):
            speech, noise = 0 * speech, _unit(noise) / 3
        pair: Array = scipy.fft.irfft(np.stack([speech, noise])) * (LENGTH / 2**0.5)
        rounding = rng.random(LENGTH, np.float32) - 0.5
        pair[1] += rounding * _amplitude(rng.uniform(-90, -50))
        return pair

    def _chance(self, probability: float) -> bool:
        return self._rng.random() < probability

    def _voice(self, excerpt: Array) -> Array:
        rng = self._rng
        if self._chance(0.25):  # A long pause.
            half, middle = rng.uniform(0.05, 0.35) * LENGTH, rng.uniform(0, len(excerpt))
            distance = np.abs(np.arange(len(excerpt), dtype=np.float32) - middle)
            excerpt = excerpt * np.clip((distance - half) / 400, 0, 1)
        spectrum = self._played(excerpt, rng.choice((1, 1.2, 1.55), p=(0.2, 0.62, 0.18)))
        colour = self._colour(rng.uniform(0, 7), rng.normal(0, 0.8))
        spectrum *= _fine(colour * _high_pass(log_uniform(20, 90, rng), 4))
        return _unit(self._in_room(spectrum, 0.15))

    def _scene(self) -> Array:
        rng = self._rng
        scene = _unit(self._source())
        for _ in range(rng.choice(3, p=(0.45, 0.4, 0.15))):
            scene += _unit(self._source()) * _amplitude(rng.uniform(-20, 0))
        scene = _unit(scene)
        if self._chance(0.3):
            shape = _low_pass(log_uniform(15, 120, rng), rng.uniform(1.5, 4))
            rumble = synthetic.white(4000, rng).view(np.complex64) * _fine(shape)[:2000]
            level = _amplitude(rng.uniform(-10, 22)) / np.linalg.norm(rumble)
            scene[:2000] += rumble * level
        return scene

    def _source(self) -> Array:
        rng = self._rng
        kind = rng.choice(list(_SOURCE_SHARES), p=list(_SOURCE_SHARES.values()))
        if kind == "recorded":
            excerpt = self._noise[int(rng.integers(len(self._noise)))]
            spectrum = self._played(excerpt[:: -1 if self._chance(0.2) else 1], 1.6)
            return spectrum * _fine(self._colour(rng.uniform(0, 7), rng.normal(0, 1.5)))
        if kind == "steady":
            spectrum = synthetic.white(2 * _BINS, rng).view(np.complex64)
            colour = self._colour(rng.uniform(0, 6), rng.uniform(-6, 2))
            return spectrum * _fine(colour) if self._chance(0.75) else spectrum
        if kind == "hum":
            return _spectrum(synthetic.hum(LENGTH, rng))
        if kind == "gusts":
            colour = self._colour(6, rng.uniform(-7, 2))
            return _spectrum(synthetic.gusts(LENGTH, rng)) * _fine(colour)
        if kind == "clatter":
            spectrum = _spectrum(synthetic.clatter(LENGTH, rng))
            return self._in_room(spectrum, 0.5) * _fine(self._colour(5, rng.uniform(-3, 2)))
        return self._in_room(self._babble(), 0.7) * _fine(self._colour(3, rng.uniform(-2, 1)))

    def _babble(self) -> Array:
        rng, crowd = self._rng, np.zeros(LONGEST_EXCERPT, np.float32)
        for talker in rng.integers(len(self._speech), size=rng.integers(4, 14)):
            voice = self._looped(self._speech[talker], LONGEST_EXCERPT)
            start = rng.integers(LONGEST_EXCERPT)
            crowd += np.roll(voice, start) * (rng.uniform(0.6, 1) / (voice.std() + 1e-20))
        return self._played(crowd, 1.25)

    def _played(self, excerpt: Array, most_change: float) -> Array:
        """Return the spectrum of the excerpt, played faster or slower by up to this factor."""
        length = LENGTH * log_uniform(1 / most_change, most_change, self._rng)
        return _spectrum(self._looped(excerpt, scipy.fft.next_fast_len(round(length), real=True)))

    def _looped(self, excerpt: Array, length: int) -> Array:
        if len(excerpt) < length:
            return np.resize(np.roll(excerpt, self._rng.integers(len(excerpt))), length)
        return excerpt[self._rng.integers(len(excerpt) - length + 1) :][:length]

    def _colour(self, ripple_db: float, db_per_octave: float) -> Array:
        knots = np.linspace(-5, 3, 9) + self._rng.uniform(-0.5, 0.5)
        ripple = np.interp(_OCTAVES, knots, self._rng.normal(0, ripple_db, len(knots)))
        gains: Array = 10 ** ((ripple + db_per_octave * _OCTAVES) / 20)
        return gains

    def _in_room(self, spectrum: Array, probability: float) -> Array:
        if self._chance(probability):
            spectrum *= scipy.fft.rfft(synthetic.room_response(self._rng), LENGTH)
        return spectrum

    def _narrow_channel(self) -> Array:
        rng = self._rng
        if self._chance(0.3):  # A codec, or a rate of 11 or 12 kHz.
            return _fine(_low_pass(rng.uniform(4500, 7600), 40))
        telephone = _low_pass(rng.uniform(3300, 3900), 24) * (_HZ < 4000)
        return _fine(telephone * _high_pass(rng.choice((20, 250)), 4))


def _amplitude(db: float) -> float:
    return float(10 ** (db / 20))


def _high_pass(hz: float, order: float) -> Array:
    gains: Array = (1 + (hz / np.maximum(_HZ, 1)) ** (2 * order)) ** -0.5
    return gains


def _low_pass(hz: float, order: float) -> Array:
    gains: Array = (1 + (_HZ / hz) ** (2 * order)) ** -0.5
    return gains


def _fine(gains: Array) -> Array:
    return np.repeat(gains.astype(np.float32), _BINS_PER_POINT)[:_BINS]


def _spectrum(samples: Array) -> Array:
    """Cutting or padding the spectrum to `_BINS` is what changes the speed."""
    spectrum = scipy.fft.rfft(samples.astype(np.float32, copy=False))[:_BINS]
    return np.pad(spectrum, (0, _BINS - len(spectrum)))


def _unit(spectrum: Array) -> Array:
    """Scale to unit audible energy. Mostly inaudible sound is held to 30 dB above that."""
    whole, audible = (float(np.linalg.norm(x)) for x in (spectrum, spectrum[_FIRST_AUDIBLE_BIN:]))
    return spectrum * (1 / max(audible, whole / 30, 1e-20))
