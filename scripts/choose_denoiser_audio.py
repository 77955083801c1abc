"""Write the manifests that the shipped denoisers are fitted on.

python scripts/choose_denoiser_audio.py GATHERED DATA OUT

GATHERED is the folder that tools/gather.py filled, and DATA the folder of real audio. Crowd
recordings are often noisy, so only the cleanest are kept. Some languages, one singer and a quarter
of the music are left out, for tests.
"""

import csv
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import soundfile
import soxr

import kervox

SR = 16000
HELD_OUT_LANGUAGES = {"el", "fi", "hi", "ka", "ky", "lt", "mt", "sl", "ta", "th", "vi", "zh-HK"}
STUDIO_VOICES = ("flemishguy", "kathleen", "kerstin", "nathalie")
LENGTH_POWERS = {"speech": 1, "noise": 0.6, "vowels": 0.6, "rooms": 0}


def files(*folders):
    paths = (path for folder in folders for path in sorted(folder.rglob("*")))
    return [path for path in paths if path.suffix in (".wav", ".flac", ".mp3", ".ogg")]


def groups(gathered, data):
    """Yield each group's kind, files and share of the draws, and its least SNR and range in dB."""
    speech, noise, vowels = (gathered / "train" / kind for kind in ("speech", "noise", "vowels"))
    crowd = [p for p in files(speech / "common-voice") if HELD_OUT_LANGUAGES.isdisjoint(p.parts)]
    music = [path for number, path in enumerate(files(gathered / "train/music")) if number % 4]
    yield "speech", crowd, 0.3, (30, 44)
    yield "speech", files(speech / "common-voice-en"), 0.4, (30, 44)
    yield "speech", files(*(speech / voice for voice in STUDIO_VOICES)), 0.1, (30, 0)
    yield "speech", files(speech / "librispeech"), 0.12, (31, 0)
    yield "speech", files(data / "speech/train"), 0.08, (27, 0)
    yield "noise", files(data / "noise/train"), 0.65, None
    yield "noise", files(noise / "berklee"), 0.28, None
    yield "noise", files(noise / "nature", noise / "noixer"), 0.13, None
    yield "noise", files(noise / "esc10"), 0.12, None
    yield "noise", files(noise / "percussion"), 0.04, None
    yield "noise", music, 0.07, None
    yield "vowels", files(vowels / "karoryfer"), 0.6, None
    yield "vowels", files(vowels / "berklee"), 0.4, None
    yield "rooms", files(gathered / "train/rooms"), 1, None


def clean_span(path, least_snr, least_range):
    """Return the seconds that hold a clip's speech, or None if it is not clean.

    The rest often holds the click that began or ended the recording.
    """
    samples, sr = soundfile.read(path, always_2d=True)
    if len(samples) < 1.5 * sr or np.abs(samples).max() >= 1.05:
        return None
    samples = soxr.resample(samples[:, 0], sr, SR)
    power = samples[: len(samples) // 512 * 512].reshape(-1, 512).var(axis=1)
    if len(sounding := power[power > 1e-11]) < 20:
        return None
    quiet, loud = np.percentile(sounding, (8, 95))
    if loud < quiet * 10 ** (least_range / 10):
        return None
    kept = kervox.enhance_array(samples, SR)
    spoken = np.flatnonzero(np.convolve(power > loud / 300, np.ones(5), "same") == 5) * 512 / SR
    if not len(spoken) or kept.var() < (samples - kept).var() * 10 ** (least_snr / 10):
        return None
    return max(spoken[0] - 0.36, 0), min(spoken[-1] + 0.4, len(samples) / SR)


def main(gathered, data, out):
    tables = {kind: [("path", "start", "end", "sampling_weight")] for kind in LENGTH_POWERS}
    with ProcessPoolExecutor() as pool:
        for kind, paths, share, least in groups(gathered, data):
            if least:
                limits = ([limit] * len(paths) for limit in least)
                spans = pool.map(clean_span, paths, *limits, chunksize=32)
            else:
                lengths = (soundfile.info(path).duration for path in paths)
                spans = (length > 0.3 * (kind != "rooms") and (0, length) for length in lengths)
            rows = [(path, *span) for path, span in zip(paths, spans, strict=True) if span]
            total = sum((end - start) ** LENGTH_POWERS[kind] for _, start, end in rows)
            tables[kind] += [(*row, share / total) for row in rows]
    out.mkdir(parents=True, exist_ok=True)
    for kind, rows in tables.items():
        with (out / f"{kind}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
