"""Manifests and conversion, beside Lhotse: python -m benchmarks.corpora [manifests|cutting]

Each system runs in a process of its own, and is timed from start to exit.
"""

import gzip
import json
import os
import random
import shutil
import sys

import soundfile
import soxr

from benchmarks.common import (
    SCRATCH,
    SR,
    describe_machine,
    heading,
    noisy_speech,
    row,
    shell_usage,
    usage_of,
)

SEGMENTS, WORKERS, OUT = 1_000_000, 2, SCRATCH / "out"
WORDS = ["THE", "OF", "AND", "TO", "A", "IN", "THAT", "HE", "WAS", "WHICH", "LITTLE", "BEFORE"]

KERVOX = (
    "import kervox, sys; kervox.Corpus.read(sys.argv[1]).keep('duration > 2').write(sys.argv[2])"
)
CONVERT = "import kervox, sys; kervox.Corpus.read(sys.argv[1]).write(sys.argv[2], sys.argv[3])"
LHOTSE = """
import lhotse, sys
lhotse.load_manifest_lazy(sys.argv[1]).filter(lambda cut: cut.duration > 2).to_file(sys.argv[2])
"""
LHOTSE_CUTTING = f"""
import lhotse, sys
cuts = lhotse.load_manifest(sys.argv[1]).resample(16000)
cuts = cuts.save_audios(sys.argv[2], format="flac", num_jobs={WORKERS}, progress_bar=False)
cuts.to_file(sys.argv[2] + "/cuts.jsonl.gz")
"""


def cut(name, path, start, duration, samples, sr, rng):
    turn = {"id": name, "recording_id": path.stem, "start": 0.0, "duration": duration, "channel": 0}
    turn |= {
        "text": " ".join(rng.choices(WORDS, k=22)),
        "speaker": path.stem[:-2],
        "language": "en",
    }
    source = {"type": "file", "channels": [0], "source": str(path)}
    recording = {"id": path.stem, "sources": [source], "sampling_rate": sr, "channel_ids": [0]}
    recording |= {"num_samples": samples, "duration": samples / sr}
    own = {"id": name, "start": start, "duration": duration, "channel": 0}
    return json.dumps(own | {"supervisions": [turn], "recording": recording, "type": "MonoCut"})


def write_cuts(manifest, paths, per_recording, sr):
    """Write cuts of 1 to 9 s, one every 10 s."""
    rng = random.Random(0)
    with gzip.open(manifest, "wt", compresslevel=1) as file:
        for path in paths:
            for number in range(per_recording):
                span = 10.0 * number, round(rng.uniform(1, 9), 2)
                line = cut(
                    f"{path.stem}-{number:04}", path, *span, 10 * per_recording * sr, sr, rng
                )
                print(line, file=file)
    return manifest


def python(script, *arguments):
    return usage_of([sys.executable, "-c", script, *map(str, arguments)])


def manifests():
    heading("1,000,000 segments", "Kervox", "Memory", "Lhotse", "Ratio")
    for per_recording in (1, 100):
        paths = (
            SCRATCH / f"audio/{n // 1000}/{n:07}.flac" for n in range(SEGMENTS // per_recording)
        )
        cuts = write_cuts(SCRATCH / "cuts.jsonl.gz", paths, per_recording, SR)
        ours = python(KERVOX, cuts, SCRATCH / f"ours-{per_recording}.jsonl.gz")
        theirs = python(LHOTSE, cuts, SCRATCH / "theirs.jsonl.gz").seconds
        label = f"Lhotse's cuts, {per_recording} per recording"
        row(
            label,
            f"{ours.seconds:.1f} s",
            ours.largest,
            f"{theirs:.0f} s",
            f"{theirs / ours.seconds:.1f}",
        )
    for kind, name in {"csv": "table.csv", "nemo": "nemo.jsonl", "kaldi": "kaldi"}.items():
        python(CONVERT, cuts, SCRATCH / name, kind)
        ours = python(KERVOX, SCRATCH / name, SCRATCH / f"kept-{name}")
        row(f"The same as `{kind}`", f"{ours.seconds:.1f} s", ours.largest, "", "")


def cutting():
    heading("Cut, to 16 kHz FLAC", "Kervox", "Largest process", "Lhotse", "Ratio")
    cases = (
        ("wav", 48000, 36, 60),
        ("flac", 44100, 2000, 1),
        ("flac", 44100, 2, 1000),
        ("mp3", 44100, 18, 120),
    )
    for suffix, sr, recordings, per_recording in cases:
        (folder := SCRATCH / f"{suffix}-{recordings}").mkdir()
        speech, paths = soxr.resample(noisy_speech(600), SR, sr).clip(-1, 1), []
        for number in range(recordings):
            paths.append(folder / f"{number:05}.{suffix}")
            if number and per_recording > 1:
                shutil.copy(paths[0], paths[-1])
                continue
            with soundfile.SoundFile(paths[-1], "w", sr, 1) as file:
                for step in range(number, number + per_recording):
                    file.write(speech[step % 60 * 10 * sr :][: 10 * sr])
        cuts = write_cuts(folder / "cuts.jsonl.gz", paths, per_recording, sr)
        os.sync()
        options = "--cut", "--rate", SR, "--audio-format", "flac", "--workers", WORKERS
        ours = shell_usage("export", cuts, OUT / f"ours-{folder.name}", *options)
        theirs = python(LHOTSE_CUTTING, cuts, OUT / f"theirs-{folder.name}").seconds
        label = f"{recordings:,} {suffix.upper()} at {sr / 1000:g} kHz, {per_recording:,} each"
        row(
            label,
            f"{ours.seconds:.1f} s",
            ours.largest,
            f"{theirs:.1f} s",
            f"{theirs / ours.seconds:.1f}",
        )


if __name__ == "__main__":
    describe_machine()
    for part in sys.argv[1:] or ("manifests", "cutting"):
        {"manifests": manifests, "cutting": cutting}[part]()
