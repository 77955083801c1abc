"""`segment` beside Silero VAD, and the SNR that it gives: python -m benchmarks.detection"""

from collections import defaultdict
from functools import cache

import numpy as np
import silero_vad
import soundfile
import soxr
from threadpoolctl import threadpool_limits

import kervox
from benchmarks.cases import field_noises
from benchmarks.common import (
    SCRATCH,
    SR,
    data,
    describe_machine,
    heading,
    make_corpus,
    noisy_speech,
    row,
    sets,
    shell_seconds,
    timed,
    training_audio,
)
from kervox.dsp.mixing import add_noise

TICKS = 100


def ours(samples):
    return [(each.start, each.end) for each in kervox.segment(samples, SR).rows]


@cache
def _silero():
    """Its fastest form, which takes a whole file in one call on one thread."""
    return silero_vad.load_silero_vad(sequence=True)


def silero(samples):
    found = silero_vad.get_speech_timestamps_sequence(samples.astype(np.float32), _silero())
    return [(each["start"] / SR, each["end"] / SR) for each in found]


DETECTORS = {"Kervox": ours, "Silero": silero}


def read(path):
    samples, sr = soundfile.read(path, dtype="float32", always_2d=True, frames=60 * 48000)
    return soxr.resample(samples[:, 0], sr, SR)


def marked(spans, samples):
    ticks = np.zeros(len(samples) * TICKS // SR, bool)
    for start, end in spans:
        ticks[round(start * TICKS) : round(end * TICKS)] = True
    return ticks


def labelled(folder, rttm):
    """Return each recording's samples, and whether anyone speaks in each tick."""
    turns = defaultdict(list)
    for _, name, _, start, duration, *_ in map(str.split, rttm.read_text().splitlines()):
        turns[name].append((float(start), float(start) + float(duration)))
    audio = {name: soundfile.read(next(folder.glob(f"{name}.*")))[0] for name in turns}
    return [(audio[name], marked(spans, audio[name])) for name, spans in turns.items()]


def f1(detect, recordings):
    found = np.concatenate([marked(detect(samples), samples) for samples, _ in recordings])
    truth = np.concatenate([ticks for _, ticks in recordings])
    return f"{2 * (found & truth).sum() / (found.sum() + truth.sum()):.3f}"


def accuracy():
    talks = labelled(sets() / "talks/audio", sets() / "talks/reference.rttm")
    noises, cases = list(field_noises().values()), {"`talks`": talks}
    for snr in (10, 5, 0):
        cases[f"`talks`, with more noise at {snr} dB"] = [
            (add_noise(x, np.resize(noises[(n + 3) % len(noises)], len(x)), snr), ticks)
            for n, (x, ticks) in enumerate(talks)
        ]
    cases["`meetings`"] = labelled(data("meetings"), data("meetings/reference.rttm"))
    heading("F1", *DETECTORS)
    for label, recordings in cases.items():
        row(label, *(f1(detect, recordings) for detect in DETECTORS.values()))


def false_alarms():
    music = sorted(training_audio("train/music").rglob("*.*"))
    heading("Taken for speech", *DETECTORS)
    for label, paths in {
        "`noise/dev`": data("noise/dev").glob("*.flac"),
        "`noise/dev48`": data("noise/dev48").glob("*.ogg"),
        "Music that is kept out of training": music[::4],
    }.items():
        sounds = list(map(read, sorted(paths)))
        ticks = ([marked(detect(x), x) for x in sounds] for detect in DETECTORS.values())
        row(label, *(f"{np.concatenate(each).mean():.1%}" for each in ticks))


def snr_error():
    heading("SNR of", "Mean error")
    for name in ("real", "fullband"):
        errors = []
        for path in sorted((sets() / name / "clean").iterdir()):
            (clean, sr), (noisy, _) = map(
                soundfile.read, (path, sets() / name / "noisy" / path.name)
            )
            truth = 10 * np.log10(clean.var() / (noisy - clean).var())
            errors.append(abs(kervox.detect_speech(noisy, sr).snr() - truth))
        row(f"`{name}`", f"{np.mean(errors):.1f} dB")


def speed():
    heading("Speed on one core", *DETECTORS, "Ratio")
    for seconds, repeats in ((10, 30), (600, 5)):
        samples = noisy_speech(seconds).astype(np.float32)
        times = [[timed(each, samples)[1] for each in DETECTORS.values()] for _ in range(repeats)]
        fast, slow = np.median(times, axis=0)
        rates = (f"{seconds / time:,.0f}x" for time in (fast, slow))
        row(f"{seconds} s in memory", *rates, f"{slow / fast:.1f}")
    corpus = make_corpus("hours", 1, 7200)
    seconds = shell_seconds("segment", corpus, "--output", SCRATCH / "rows.csv", "--workers", 1)
    row("Two hours, from the shell", f"{7200 / seconds:,.0f}x", "", "")


def main():
    describe_machine()
    accuracy()
    false_alarms()
    snr_error()
    with threadpool_limits(1):
        speed()


if __name__ == "__main__":
    main()
