"""Every command and public function, small and large: python -m benchmarks.sweep [PART...]

The large corpus is unlike those that Kervox was tuned on. Each call has a process of its own.
"""

import shutil
import sys
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile
import soxr

import kervox
from benchmarks import in_process
from benchmarks.common import (
    SCRATCH,
    SR,
    data,
    describe_machine,
    heading,
    row,
    sets,
    shell_usage,
    usage_of,
)

# Each speaker's files take these in turn: suffix, rate, channels and sample format.
KINDS = [
    (".mp3", 44100, 2, None),
    (".flac", 48000, 1, "PCM_24"),
    (".wav", 22050, 2, "PCM_16"),
    (".ogg", 32000, 1, None),
    (".wav", 24000, 1, "FLOAT"),
]
TINY_FILES, TINY_SECONDS = 3000, 0.3


def make_corpora():
    """Return one short file, the `cross` set's speakers in other formats, and tiny files."""
    kinds, paths = cycle(KINDS), sorted(sets().glob("cross/enrol/*/*.wav"))
    for path in paths + sorted(sets().glob("cross/test/clean/*/*.wav")):
        suffix, sr, channels, subtype = next(kinds)
        samples = soxr.resample(soundfile.read(path)[0], SR, sr)[:, None] * [0.9, 0.6][:channels]
        target = SCRATCH / "mixed" / path.parent.name / f"{path.parts[-3]}-{path.stem}{suffix}"
        target.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(target, samples, sr, subtype)
    speech = soxr.resample(np.concatenate([soundfile.read(p)[0] for p in paths[:30]]), SR, 22050)
    (SCRATCH / "tiny").mkdir()
    for number in range(TINY_FILES):
        start = number * 997 % (len(speech) - 22050)
        clip = speech[start : start + round(22050 * TINY_SECONDS)]
        soundfile.write(SCRATCH / f"tiny/{number}.wav", clip, 22050)
    return (
        Path(shutil.copy(min(SCRATCH.glob("mixed/*/*.mp3")), SCRATCH / "one.mp3")),
        SCRATCH / "mixed",
        SCRATCH / "tiny",
    )


def seconds_in(corpus):
    files = [corpus] if corpus.is_file() else [p for p in corpus.rglob("*") if p.is_file()]
    return len(files), sum(soundfile.info(path).duration for path in files)


def python_usage(code):
    return usage_of([sys.executable, "-c", code])


def peer_usage(name, *arguments):
    texts = ", ".join(f"Path({str(argument)!r})" for argument in arguments)
    return python_usage(f"from benchmarks.sweep_peers import *; {name}({texts})")


def report(label, usage, peer=None):
    ratio = [f"{peer.seconds:.1f} s", f"{peer.seconds / usage.seconds:.1f}"] if peer else ["", ""]
    row(label, f"{usage.seconds:.2f} s", usage.largest, *ratio)


def on_corpus(corpus, model):
    out, (files, seconds) = SCRATCH / f"from-{corpus.stem}", seconds_in(corpus)
    enhanced = out / ("enhanced.flac" if corpus.is_file() else "enhanced")
    heading(
        f"{corpus.name}: {files:,} file(s), {seconds:,.0f} s",
        "Time",
        "Largest process",
        "Peer",
        "Ratio",
    )
    report(
        "`enhance`",
        shell_usage("enhance", corpus, enhanced),
        peer_usage("enhance", corpus, out / "a"),
    )
    report(
        "`ingest`",
        shell_usage("ingest", corpus, out / "s.zarr"),
        peer_usage("ingest", corpus, out / "b"),
    )
    report("`enhance`, from the store", shell_usage("enhance", out / "s.zarr", out / "stored"))
    mixed = shell_usage("mix", corpus, out / "mixed", "--noise", "pink", "--snr", 5)
    report("`mix`", mixed)
    report("`score`", shell_usage("score", corpus, enhanced), peer_usage("score", corpus, enhanced))
    report("`identify`", shell_usage("identify", model, corpus))
    speaker = min(path.name for path in (SCRATCH / "mixed").iterdir())
    report("`verify`", shell_usage("verify", model, speaker, corpus))
    report("`run --speakers`", shell_usage("run", corpus, out / "run", "--speakers", model))
    report("`report`", shell_usage("report", out / "run"))
    opened = f"import kervox; tree = kervox.open_store({str(out / 's.zarr')!r})"
    report("`open_store`", python_usage(opened))
    first = "kervox.waveform(tree, str(tree.leaves[0]['path'].values[0]))"
    report("and `waveform`", python_usage(f"{opened}; {first}"))
    power = "[abs(g['stft']).mean().compute() for g in kervox.enhance_dataset(tree).leaves]"
    report("and `enhance_dataset`, computed", python_usage(f"{opened}; {power}"))
    shutil.rmtree(out)


def commands():
    one, mixed, tiny = make_corpora()
    model = SCRATCH / "model"
    shell_usage("demo", SCRATCH / "warm-up")
    heading("Command", "Time", "Largest process", "Peer", "Ratio")
    report("`--help`", usage_of([sys.executable, "-m", "kervox", "--help"]))
    report("`demo`", shell_usage("demo", SCRATCH / "demo"))
    report("`train`, mixed", shell_usage("train", mixed, model))
    report("`run`, mixed", shell_usage("run", mixed, SCRATCH / "run"))
    more = shutil.copytree(model, SCRATCH / "more")
    report("`enrol`, 3 speakers", shell_usage("enrol", more, kervox.DEMO_CORPUS))
    fit = "fit-denoiser", mixed, data("noise/train"), SCRATCH / "denoiser", "--hours", 1
    report("`fit-denoiser --hours 1`, mixed", shell_usage(*fit))
    (SCRATCH / "few").mkdir()
    shutil.copy(one, SCRATCH / "few")
    for name, corpus in {
        "preimage": [],
        "enhancement": [SCRATCH / "few"],
        "speakers": [mixed],
    }.items():
        report(
            f"`reproduce {name}`",
            shell_usage("reproduce", name, *corpus, "--output", SCRATCH / name),
        )
    for corpus in (one, mixed, tiny):
        on_corpus(corpus, model)


def main():
    describe_machine()
    parts = {"commands": commands, "arrays": in_process.arrays, "estimators": in_process.estimators}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
