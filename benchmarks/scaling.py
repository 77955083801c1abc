"""Whole databases, through the command line: python -m benchmarks.scaling [PART...]"""

import os
import shutil
import sys

import soundfile
from threadpoolctl import threadpool_limits

import kervox
from benchmarks import feeding
from benchmarks.common import (
    SCRATCH,
    busy_seconds,
    describe_machine,
    heading,
    make_corpus,
    row,
    shell_usage,
)

OUT, REPEATS = SCRATCH / "out", 5


def clear(*folders):
    for folder in folders:
        shutil.rmtree(folder)
    os.sync()


def enhance(corpus, workers=2):
    return shell_usage("enhance", corpus, OUT, "--workers", workers)


def sizes():
    heading("Corpus", "Time", "Speed", "Per hour, less start-up", "Client", "Worker", "Rerun")
    start_up = enhance(make_corpus("two", 2, 0.1)).seconds
    clear(OUT)
    for files, seconds in ((10_000, 1), (100_000, 1), (1, 3600), (1, 36_000)):
        corpus, audio = make_corpus("sized", files, seconds), files * seconds
        first, again = enhance(corpus), enhance(corpus)
        row(
            f"{files:,} of {seconds:,} s",
            f"{first.seconds:.1f} s",
            f"{audio / first.seconds:,.0f}x",
            f"{(first.seconds - start_up) / audio * 3600:.2f} s",
            f"{first.client_mb:.0f} MB",
            f"{first.worker_mb:.0f} MB",
            f"{again.seconds:.1f} s",
        )
        clear(corpus, OUT)


def bare_cpu_seconds(corpus):
    """Decode, compute and encode in a plain loop, with everything loaded."""
    OUT.mkdir()
    start = busy_seconds()
    with threadpool_limits(1):
        for path in corpus.iterdir():
            samples, sr = soundfile.read(path, dtype="int16")
            soundfile.write(OUT / path.name, kervox.enhance_array(samples, sr), sr)
    seconds = busy_seconds() - start
    clear(OUT)
    return seconds


def workers():
    def once(corpus, count):
        usage = enhance(corpus, count)
        clear(OUT)
        return usage

    heading("Two hours in", "One worker", "Two", "Ratio", "CPU on two", "Plain loop", "Overhead")
    for files, seconds in ((720, 10), (1, 7200)):
        corpus = make_corpus("hours", files, seconds)
        runs = [
            (once(corpus, 1), once(corpus, 2), bare_cpu_seconds(corpus)) for _ in range(REPEATS)
        ]
        figures = ((one.seconds, two.seconds, two.cpu_seconds, bare) for one, two, bare in runs)
        one, two, cpu, bare = map(min, zip(*figures, strict=True))
        row(
            f"{files:,} of {seconds:,} s",
            *(f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}"),
            *(f"{cpu:.1f} s", f"{bare:.1f} s", f"{cpu / bare - 1:.0%}"),
        )
        clear(corpus)


def main():
    describe_machine()
    enhance(make_corpus("warm-up", 2, 1))
    clear(OUT)
    parts = {"workers": workers, "sizes": sizes, "feeding": feeding.projection}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
