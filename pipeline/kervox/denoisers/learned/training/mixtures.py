"""Training mixtures: recordings varied in speed, colour, room and level, with synthetic sounds.

Everything is done on one long spectrum, where resampling and filtering are cheap.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
import scipy.fft

from kervox.arrays import Array
from kervox.denoisers.learned.training import synthetic_noise, synthetic_voices
from kervox.denoisers.learned.training.synthetic_noise import Synthesiser

BATCH_SECONDS = 16.384
# How many clips a batch is mixed as, how many pieces each is then cut into, and how often.
_LAYOUTS = {(2, 1): 0.3, (4, 1): 0.54, (4, 2): 0.12, (4, 4): 0.04}
_SNR_RANGES = {(-5, 21): 0.8, (21, 42): 0.14, (90, 90): 0.06}
_VOICE_SHARES = {"speech": 0.87, "vowel": 0.035, "held": 0.065, "laugh": 0.012, "whisper": 0.018}
_SOURCE_SHARES = {
    "recorded": 0.6,
    "clatter": 0.07,
    "steady": 0.1,
    "babble": 0.11,
    "hum": 0.035,
    "engine": 0.02,
    "gusts": 0.04,
    "tune": 0.025,
}
# Filters are drawn on a coarser grid than the spectrum's.
_BINS_PER_POINT = 32
# Levels leave out what is below this frequency.
_LOWEST_AUDIBLE_HZ = 65

# Returns up to so many samples from a recording that it chooses.
Draw: TypeAlias = Callable[[int, np.random.Generator], Array]
Choice = TypeVar("Choice")


class Sounds(NamedTuple):
    """The recordings to mix. `rooms` are impulse responses."""

    speech: Draw
    noise: Draw
    vowels: Draw | None = None
    rooms: Draw | None = None


class Scenes(NamedTuple):
    """A share `variety` of mixtures get changed or other noise, and `voiceless` get no voice."""

    sr: int
    variety: float
    voiceless: float = 0.02


class Mixer:
    """Makes one batch of clips."""

    def __init__(self, sounds: Sounds, scenes: Scenes, rng: np.random.Generator) -> None:
        self._sounds, self._scenes, self._rng = sounds, scenes, rng
        self._clips, self._pieces = self._one_of(_LAYOUTS)
        self._length = round(BATCH_SECONDS * scenes.sr / self._clips)
        self._make = Synthesiser(scenes.sr, self._length, rng)
        self._bins, self._bin_hz = self._length // 2 + 1, scenes.sr / self._length
        self._hz = np.arange(0, self._bins, _BINS_PER_POINT) * self._bin_hz
        self._octaves = np.log2(np.maximum(self._hz, 16) / 1000)

    def clips(self) -> tuple[Array, Array]:
        """Return voices at about unit power, and the noise to add to them, as (clips, time)."""
        pairs = np.stack([self._pair() for _ in range(self._clips)], axis=1)
        for number in range(self._clips):
            if self._chance(0.03):  # Digital silence.
                start = self._rng.integers(self._length)
                pairs[:, number, start : start + self._rng.integers(self._length // 2)] = 0
        voices, noise = pairs.reshape(2, -1, self._length // self._pieces)
        return voices, noise

    def _pair(self) -> Array:
        rng, voice = self._rng, self._voice()
        if self._chance(self._scenes.variety):
            noise = self._scene()
        else:
            noise = self._unit(self._played(self._sounds.noise, 1))
        noise *= _amplitude(-rng.uniform(*self._one_of(_SNR_RANGES)))
        if self._chance(self._scenes.voiceless):
            voice, noise = 0 * voice, self._unit(noise) / 3
        if self._chance(0.16 if self._scenes.sr <= 16000 else 0.35):
            channel = self._narrow_channel()
            voice *= channel
            noise *= channel if self._chance(0.85) else 1
        pair: Array = scipy.fft.irfft(np.stack([voice, noise])) * (self._length / 2**0.5)
        rounding = rng.random(self._length, np.float32) - 0.5
        pair[1] += rounding * _amplitude(rng.uniform(-90, -50))
        return pair

    def _chance(self, probability: float) -> bool:
        return self._rng.random() < probability

    def _one_of(self, shares: dict[Choice, float]) -> Choice:
        return list(shares)[self._rng.choice(len(shares), p=list(shares.values()))]

    def _voice(self) -> Array:
        rng, make, kind = self._rng, self._make, self._one_of(_VOICE_SHARES)
        if kind == "vowel" and self._sounds.vowels is not None:
            spectrum = self._played(self._sounds.vowels, 1.5, self._with_pause)
        elif kind in ("vowel", "held", "laugh"):
            sound = synthetic_voices.laughter if kind == "laugh" else synthetic_voices.held_vowel
            spectrum = self._spectrum(sound(make, self._sounds.speech(make.sr, rng)))
        elif kind == "whisper":
            spectrum = self._played(
                self._sounds.speech, 1.2, lambda speech: synthetic_voices.whispered(speech, make)
            )
        else:  # Faster speech stands in for children's.
            change = self._one_of({1: 0.3, 1.15: 0.55, 1.55: 0.15})
            spectrum = self._played(self._sounds.speech, change, self._with_pause)
        colour = self._colour(rng.uniform(0, 5), rng.normal(0, 0.8))
        spectrum *= self._fine(colour * self._high_pass(make.log_uniform(20, 90), 4))
        return self._unit(self._in_room(spectrum, 0.12))

    def _with_pause(self, samples: Array) -> Array:
        if not self._chance(0.22):
            return samples
        half, middle = self._rng.uniform((0.05, 0), (0.35, 1)) * len(samples)
        distance = np.abs(np.arange(len(samples), dtype=np.float32) - np.float32(middle))
        paused: Array = samples * np.clip(
            (distance - np.float32(half)) * (40 / self._make.sr), 0, 1
        )
        return paused

    def _scene(self) -> Array:
        rng = self._rng
        scene = self._unit(self._source())
        for _ in range(self._one_of({0: 0.45, 1: 0.4, 2: 0.15})):
            scene += self._unit(self._source()) * _amplitude(rng.uniform(-20, 0))
        scene = self._unit(scene)
        if self._chance(0.25):
            bins = int(500 / self._bin_hz)
            shape = self._low_pass(self._make.log_uniform(15, 120), rng.uniform(1.5, 4))
            rumble = self._make.white(2 * bins).view(np.complex64) * self._fine(shape)[:bins]
            scene[:bins] += rumble * (_amplitude(rng.uniform(-10, 20)) / np.linalg.norm(rumble))
        return scene

    def _source(self) -> Array:
        rng, make, kind = self._rng, self._make, self._one_of(_SOURCE_SHARES)
        if kind == "recorded":
            step = -1 if self._chance(0.15) else 1
            spectrum = self._played(self._sounds.noise, 1.5, lambda samples: samples[::step])
            colour = self._colour(rng.uniform(0, 7), rng.normal(-0.3, 1.5))
            return self._in_room(spectrum, 0.15) * self._fine(colour)
        if kind == "steady":
            spectrum = make.white(2 * self._bins).view(np.complex64)
            colour = self._colour(rng.uniform(0, 6), rng.uniform(-6, 2))
            return spectrum * self._fine(colour) if self._chance(0.75) else spectrum
        if kind == "hum":
            return self._spectrum(synthetic_noise.hum(make))
        if kind == "tune":
            spectrum = self._in_room(self._spectrum(synthetic_noise.tune(make)), 0.5)
            ripple, tilt = 3, rng.uniform(-2, 1)
        elif kind == "babble":
            spectrum, ripple, tilt = self._in_room(self._babble(), 0.8), 3, rng.uniform(-3, 1)
        elif kind == "clatter":
            spectrum = self._in_room(self._spectrum(synthetic_noise.clatter(make)), 0.5)
            ripple, tilt = 5, rng.uniform(-3, 2)
        else:
            sound = synthetic_noise.engine if kind == "engine" else synthetic_noise.gusts
            spectrum, ripple, tilt = self._spectrum(sound(make)), 6, rng.uniform(-7, 2)
        return spectrum * self._fine(self._colour(ripple, tilt))

    def _babble(self) -> Array:
        def crowd(length: int, rng: np.random.Generator) -> Array:
            sums = np.zeros(length, np.float32)
            for _ in range(rng.integers(4, 14)):
                voice = self._looped(self._sounds.speech, length)
                sums += voice * (rng.uniform(0.6, 1) / (np.linalg.norm(voice) + 1e-20))
            return sums

        return self._played(crowd, 1.2)

    def _played(
        self, draw: Draw, most_change: float, alter: Callable[[Array], Array] = np.asarray
    ) -> Array:
        """Return the spectrum of an excerpt, played faster or slower by up to this factor."""
        length = self._length * self._make.log_uniform(1 / most_change, most_change)
        samples = self._looped(draw, scipy.fft.next_fast_len(round(length), real=True))
        return self._spectrum(alter(samples))

    def _looped(self, draw: Draw, length: int) -> Array:
        """Repeat a short recording, with or without gaps, from a random place in it."""
        excerpt = draw(length, self._rng)
        if len(excerpt) >= length:
            return excerpt
        gap = self._rng.integers(self._make.sr) * self._chance(0.5)
        cycle = np.concatenate([excerpt, np.zeros(gap, np.float32)])
        return np.resize(np.roll(cycle, self._rng.integers(len(cycle))), length)

    def _colour(self, ripple_db: float, db_per_octave: float) -> Array:
        knots = np.linspace(-5, 5, 11) + self._rng.uniform(-0.5, 0.5)
        ripple = np.interp(self._octaves, knots, self._rng.normal(0, ripple_db, len(knots)))
        gains: Array = 10 ** ((ripple + db_per_octave * self._octaves) / 20)
        return gains

    def _in_room(self, spectrum: Array, probability: float) -> Array:
        if not self._chance(probability):
            return spectrum
        if self._sounds.rooms is not None and self._chance(0.6):
            response = self._sounds.rooms(self._length, self._rng)[: self._make.sr]
        else:
            response = synthetic_noise.room_response(self._make)
        spectrum *= scipy.fft.rfft(response, self._length)
        return spectrum

    def _narrow_channel(self) -> Array:
        rng = self._rng
        if self._scenes.sr > 16000:  # A codec, or a rate from 22 to 44 kHz.
            return self._fine(self._low_pass(rng.uniform(9000, 22000), 40))
        if self._chance(0.4):  # A codec, or a rate of 11 or 12 kHz.
            return self._fine(self._low_pass(rng.uniform(4500, 7900), 40))
        telephone = self._low_pass(rng.uniform(3300, 3900), 24) * (self._hz < 4000)
        return self._fine(telephone * self._high_pass(rng.choice((20, 250)), 4))

    def _high_pass(self, hz: float, order: float) -> Array:
        gains: Array = (1 + (hz / np.maximum(self._hz, 1)) ** (2 * order)) ** -0.5
        return gains

    def _low_pass(self, hz: float, order: float) -> Array:
        gains: Array = (1 + (self._hz / hz) ** (2 * order)) ** -0.5
        return gains

    def _fine(self, gains: Array) -> Array:
        # Denormal numbers would slow every later step.
        kept = np.where(gains > 1e-9, gains, 0).astype(np.float32)
        return np.repeat(kept, _BINS_PER_POINT)[: self._bins]

    def _spectrum(self, samples: Array) -> Array:
        """Cutting or padding the spectrum to a clip's bins is what changes the speed."""
        spectrum = scipy.fft.rfft(samples.astype(np.float32, copy=False))[: self._bins]
        return np.concatenate([spectrum, np.zeros(self._bins - len(spectrum), np.complex64)])

    def _unit(self, spectrum: Array) -> Array:
        """Scale to unit audible energy. Mostly inaudible sound is held to 30 dB above that."""
        parts, first = spectrum.view(np.float32), 2 * int(_LOWEST_AUDIBLE_HZ / self._bin_hz)
        whole, audible = (float(np.linalg.norm(each)) for each in (parts, parts[first:]))
        return spectrum * (1 / max(audible, whole / 30, 1e-20))


def _amplitude(db: float) -> float:
    return float(10 ** (db / 20))
