"""Speech, noise and corpora for tests."""

import csv
import os
from functools import cache

import numpy as np
import soundfile
import soxr

from kervox.corpus.segment import release_shards
from kervox.dsp.mixing import add_noise
from kervox.evaluate.demonstration import DEMO_CORPUS

SR = 16000
VOICES = ["cori", "john", "ljspeech"]


@cache
def _all_speech():
    return np.concatenate([soundfile.read(p)[0] for p in sorted(DEMO_CORPUS.glob("*/*.flac"))])


def speech(seconds=2.0, seed=0):
    return np.resize(np.roll(_all_speech(), -50_000 * seed), round(seconds * SR))


def noisy(seconds=2.0, seed=0, snr_db=5):
    clean = speech(seconds, seed)
    return add_noise(clean, np.random.default_rng(seed).standard_normal(len(clean)), snr_db)


def wideband_speech(seconds, sr):
    """Speech whose band from 4 to 8 kHz is repeated from 8 to 12 kHz."""
    spectrum = np.fft.rfft(speech(seconds))
    return np.fft.irfft(np.append(spectrum, spectrum[len(spectrum) // 2 :]), seconds * sr) * sr / SR


def write(path, samples=None, sr=SR, subtype=None, **options):
    """Write samples shaped (time,) or (channels, time)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    samples = noisy(0.5) if samples is None else samples
    soundfile.write(os.fsencode(path), samples.T, sr, subtype, **options)
    return path


def read(path):
    return soundfile.read(os.fsencode(path))[0].T


def small_corpus(root):
    write(root / "ann/one.wav", noisy(1.0, 1))
    write(root / "ann/two.flac", noisy(1.5, 2))
    write(root / "bob/one.wav", np.stack([noisy(2.5, 3), noisy(2.5, 4)]), 44100, "PCM_24")
    return root


def manifest(output):
    with (output / "manifest.csv").open(encoding="utf-8", errors="surrogateescape") as file:
        return {row["source"]: row for row in csv.DictReader(file)}


def audio_tree(root):
    """Map each visible file's name to its bytes."""
    names = (path.relative_to(root) for path in root.rglob("*") if path.is_file())
    return {n.as_posix(): (root / n).read_bytes() for n in names if ".kervox" not in str(n)}


def voices(root, sentences, sr=SR):
    """Write some of the embedded corpus's sentences, in a folder per voice."""
    for voice in VOICES:
        for number in sentences:
            samples = soxr.resample(read(DEMO_CORPUS / f"{voice}/{number}.flac"), SR, sr)
            write(root / f"{voice}/{number}.wav", samples, sr)
    return root


def conversation(root, sr=SR):
    """Write a call with a voice on each channel, and a talk by all three. Return their turns.

    Each turn is a dict of a manifest's columns, with its `samples` beside them.
    """
    sentences = {v: [read(DEMO_CORPUS / f"{v}/{n}.flac") for n in range(1, 9)] for v in VOICES}
    turns, talk = [], []
    for number in range(12):
        voice, start = VOICES[number % 3], sum(map(len, talk))
        talk.append(samples := sentences[voice][number // 3])
        span = {"start": start / sr, "end": (start + len(samples)) / sr, "channel": None}
        turns.append(
            {
                "id": f"talk-{number:02}",
                "path": "talk.flac",
                **span,
                "speaker": voice,
                "samples": samples,
            }
        )
    write(root / "talk.flac", np.concatenate(talk), sr)
    sides = [np.concatenate(sentences[voice][4:6])[: 5 * sr] for voice in VOICES[:2]]
    write(root / "call.wav", np.stack(sides), sr)
    for channel, side in enumerate(sides):
        span = {"start": 0.5, "end": 4.5, "channel": channel, "speaker": VOICES[channel]}
        turns.append(
            {
                "id": f"call-{channel}",
                "path": "call.wav",
                **span,
                "samples": side[sr // 2 : -sr // 2],
            }
        )
    for turn in turns:
        turn["text"] = f"Turn {turn['id']}"
    return turns


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        names = [name for name in rows[0] if name != "samples"]
        writer = csv.DictWriter(file, names, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def audio_by_id(corpus):
    """Return the samples of each row of a corpus."""
    signals = {segment.id: segment.open() for segment in corpus.segments}
    audio = {id_: each.samples(range(each.length)).squeeze() for id_, each in signals.items()}
    release_shards()
    return audio
