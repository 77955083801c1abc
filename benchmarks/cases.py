"""Voices, microphones, rooms and noises unlike the training set's, as clean and noisy pairs.

The noise and rooms are made here by other formulas than those of training.
"""

from itertools import cycle
from pathlib import Path

import numpy as np
import scipy.signal
import soundfile
import soxr

import kervox
from benchmarks.common import SR, data
from kervox.dsp.mixing import add_noise, coloured_noise

MIDDLING = (2.5, 7.5, 12.5, 17.5, 5)


def _joined(paths):
    parts = [soxr.resample(*soundfile.read(path), SR) for path in sorted(paths)]
    return np.concatenate(parts)[: 8 * SR]


def readers():
    """Sixteen LibriSpeech readers who are not in `speech/train`."""
    return [_joined(folder.iterdir()) for folder in sorted(data("cross-chapter/enrol").iterdir())]


def headsets():
    folders = sorted(path for path in data("an4").iterdir() if path.is_dir())
    return [_joined(folder.glob("*.flac")) for folder in folders[::4]]


def studio():
    """The demo's synthetic voices, which have no noise floor of their own."""
    corpus = Path(kervox.__file__).parent / "evaluate/demo_corpus"
    return [_joined([path]) for path in sorted(corpus.rglob("*.flac"))]


def field_noises():
    return {path.stem: soundfile.read(path)[0] for path in sorted(data("noise/dev").iterdir())}


def _filtered(samples, order, band, kind):
    return scipy.signal.sosfilt(
        scipy.signal.butter(order, band, kind, fs=SR, output="sos"), samples
    )


def hum(mains, rng):
    time = np.arange(20 * SR) / SR
    phase = 2 * np.pi * np.cumsum(mains + 0.05 * np.sin(time)) / SR
    buzz = np.tanh(4 * np.sin(phase) + 1)
    return buzz - buzz.mean() + 0.003 * rng.standard_normal(len(time))


def _reverberant(speech, rng):
    """A room of 0.6 s, with sparse early reflections, at about the critical distance."""
    time = np.arange(int(0.6 * SR)) / SR
    echoes = rng.standard_normal(len(time)) * (rng.random(len(time)) < (time / 0.08) ** 2)
    tail = _filtered(echoes * 10 ** (-5 * time), 1, 4000, "low")
    response = np.append(1, tail / np.linalg.norm(tail))
    return scipy.signal.fftconvolve(speech, response)[: len(speech)]


def _telephone(samples):
    return soxr.resample(_filtered(samples, 4, (300, 3400), "band"), SR, 8000)


def write_pairs(folder, voices, noises, snrs, rng, sr=SR):
    for part in ("clean", "noisy"):
        (folder / part).mkdir(parents=True)
    for number, (speech, noise, snr) in enumerate(zip(voices, cycle(noises), cycle(snrs))):
        noise = np.resize(np.roll(noise, -rng.integers(len(noise))), len(speech))
        noisy = add_noise(speech, noise, snr)
        gain = 0.7 / np.abs(noisy).max()
        soundfile.write(folder / f"clean/{number:02}.wav", gain * speech, sr)
        soundfile.write(folder / f"noisy/{number:02}.wav", gain * noisy, sr)
    return folder


def make_cases(root):
    """Write each case below `root`, and return their folders by name."""
    rng = np.random.default_rng(0)
    field = field_noises()
    voices, noises = readers(), list(field.values())
    rumble = _filtered(coloured_noise(20 * SR, 2, rng), 2, 120, "low")
    cases = {
        "Other readers": (voices, noises, MIDDLING),
        "Studio voices": (studio(), noises, MIDDLING),
        "Headsets (AN4)": (headsets(), noises, MIDDLING),
        "Telephone, 8 kHz": (map(_telephone, voices), map(_telephone, noises), MIDDLING),
        "Reverberation": ([_reverberant(voice, rng) for voice in voices], noises, MIDDLING),
        "Rumble": (voices, [rumble], (-10, -5, 0)),
        "Mains hum": (voices, [hum(50, rng), hum(60, rng)], (-5, 0, 5)),
        "Clatter": (voices, [field["keyboard_2"]], (0, 5, 10)),
        "Low SNR": (voices, noises, (-5, 0, -2.5)),
        "High SNR": (voices, noises, (25, 30, 35)),
    }
    return {
        name: write_pairs(root / name, *case, rng, 8000 if "8 kHz" in name else SR)
        for name, case in cases.items()
    }
