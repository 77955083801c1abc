"""The default denoiser keeps every kind of voice, and covers the whole band."""

import numpy as np
import pytest
import scipy.signal
import soxr

from kervox import enhance_array
from kervox.dsp.mixing import add_noise
from kervox.measures.ratios import snr
from tests.builders import SR, read, speech, wideband_speech

WIDE_SR = 48000
FORMANTS = {"a": (700, 1220, 2600), "i": (310, 2200, 2960), "u": (350, 900, 2300)}
sizes = pytest.mark.parametrize("model", ["default", "large"])


def through_tract(source, formants):
    for hz in (*formants, 3400):
        radius = np.exp(-np.pi * (60 + hz / 25) / SR)
        poles = [1, -2 * radius * np.cos(2 * np.pi * hz / SR), radius**2]
        source = scipy.signal.lfilter([sum(poles)], poles, source)
    return 0.05 * source / source.std()


def vowel(name, pitch, seconds, bend=0.0):
    """A sawtooth with a slight tremor through resonators, which is not how training makes one."""
    rng, time = np.random.default_rng(0), np.arange(seconds * SR) / SR
    tremor = 0.008 * np.sin(33 * time) + 0.004 * np.sin(7 * time)
    phase = 2 * np.pi * np.cumsum(pitch * (1 + tremor + bend)) / SR
    pulses = sum(np.sin(n * phase) / n for n in range(1, int(5000 / pitch)))
    return through_tract(pulses + 0.02 * rng.standard_normal(len(time)), FORMANTS[name])


def laugh():
    time = np.arange(3 * SR) / SR
    calls = np.maximum(np.sin(31 * time), 0) * np.exp(-time / 2)
    breath = through_tract(np.random.default_rng(1).standard_normal(len(time)), FORMANTS["a"])
    return calls * vowel("a", 280, 3, 0.15 * calls - 0.08 * time) + 0.3 * breath * calls**0.3


def whisper():
    _, _, frames = scipy.signal.stft(np.diff(speech(5)), nperseg=96)
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(frames.shape))
    return scipy.signal.istft(np.abs(frames) * phases)[1]


VOICES = {
    "a low a": lambda: vowel("a", 110, 3),
    "a long i": lambda: vowel("i", 210, 12),
    "a high u": lambda: vowel("u", 390, 5),
    "song": lambda: vowel("a", 260, 6, np.repeat([0, 0.12, 0.26, 0.5, 0.33, 0], SR)),
    "laughter": laugh,
    "whisper": whisper,
    "child": lambda: soxr.resample(speech(6, 1), 1.45 * SR, SR),
}


def kept_db(voice, heard, model, sr=SR):
    return 20 * np.log10(enhance_array(heard, sr, model=model) @ voice / (voice @ voice))


@sizes
@pytest.mark.parametrize("name", VOICES)
def test_a_voice_stays_within_3_db(name, model):
    for voice in (VOICES[name](), np.pad(VOICES[name](), SR)):
        hiss = np.random.default_rng(0).standard_normal(len(voice))
        for heard in (voice, add_noise(voice, hiss, 15)):
            assert kept_db(voice, heard, model) > -3


@sizes
def test_the_held_vowel_that_0_1_0_erased_stays(data, model):
    voice = read(data / "awkward/held-vowel.flac")
    assert kept_db(voice, voice, model) > -3


@sizes
@pytest.mark.parametrize("pitch", [50, 60, 100, 120, 27])
def test_hum_and_engines_go(pitch, model):
    rng, time = np.random.default_rng(pitch), np.arange(8 * SR) / SR
    drift = 0.5 * np.sin(time) if pitch < 50 else 0
    buzz = np.tanh(3 * np.sin(2 * np.pi * pitch * time + 9 * drift) + 1)
    buzz = 0.05 * (buzz - buzz.mean() + 0.01 * rng.standard_normal(len(time)))
    assert enhance_array(buzz, SR, model=model).std() < buzz.std() / 10
    assert snr(speech(8), enhance_array(add_noise(speech(8), buzz, 0), SR, model=model)) > 10


def treble_of(samples):
    sections = scipy.signal.butter(10, 8500, "high", fs=WIDE_SR, output="sos")
    return scipy.signal.sosfiltfilt(sections, samples)


@sizes
def test_what_is_left_of_the_noise_has_no_step_at_8_khz(model):
    clean = np.tile(np.pad(wideband_speech(3, WIDE_SR), (0, 3 * WIDE_SR)), 2)
    heard = add_noise(clean, np.random.default_rng(0).standard_normal(len(clean)), 10)
    pause = enhance_array(heard, WIDE_SR, model=model)[int(3.3 * WIDE_SR) : int(5.7 * WIDE_SR)]
    hz, density = scipy.signal.welch(pause, WIDE_SR, nperseg=1024)
    below, above = (density[abs(hz - middle) < 500].mean() for middle in (7500, 8500))
    assert abs(10 * np.log10(above / below)) < 4


def test_real_speech_stays_above_8_khz_and_clicks_go(data):
    voices = [read(path) for path in sorted((data / "speech/dev48").glob("*.mp3"))[:8]]
    clean, rng = np.concatenate([each / each.std() for each in voices]), np.random.default_rng(0)
    kept = treble_of(enhance_array(clean, WIDE_SR))
    assert snr(treble_of(clean), kept) > 9

    clicks = np.convolve(rng.random(len(clean)) < 4e-5, rng.standard_normal(100))[: len(clean)]
    heard = add_noise(clean, clicks, 10)
    before, after = (treble_of(x - clean).std() for x in (heard, enhance_array(heard, WIDE_SR)))
    assert after < before / 3
