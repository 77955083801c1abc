"""Whole databases, through the command line: python -m benchmarks.scaling [PART...]"""

import os
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import fmean

import soundfile
from threadpoolctl import threadpool_limits

import kervox
from benchmarks import feeding
from benchmarks.common import (
    SCRATCH,
    describe_machine,
    heading,
    make_corpus,
    row,
    shell_usage,
)

OUT, REPEATS = SCRATCH / "out", 3


def clear(*folders):
    for folder in folders:
        shutil.rmtree(folder)
    os.sync()


def enhance(corpus, workers=2, output=OUT):
    return shell_usage("enhance", corpus, output, "--workers", workers)


def sizes():
    heading("Corpus", "Time", "Speed", "Per hour, less start-up", "Client", "Worker", "Rerun")
    start_up = enhance(make_corpus("two", 2, 0.1)).seconds
    clear(OUT)
    # Nothing is removed in between, since ext4 is slow to make files just after removing many.
    for files, seconds in ((1, 3600), (1, 36_000), (10_000, 1), (100_000, 1)):
        corpus, audio = make_corpus(f"{files}-of-{seconds}", files, seconds), files * seconds
        first, again = (enhance(corpus, output=OUT / corpus.name) for _ in range(2))
        row(
            f"{files:,} of {seconds:,} s",
            f"{first.seconds:.1f} s",
            f"{audio / first.seconds:,.0f}x",
            f"{(first.seconds - start_up) / audio * 3600:.2f} s",
            f"{first.client_mb:.0f} MB",
            f"{first.worker_mb:.0f} MB",
            f"{again.seconds:.1f} s",
        )
    clear(OUT, *SCRATCH.glob("*-of-*"))


def plain_loop(paths):
    """Decode, compute and encode, and return the CPU seconds."""
    start = time.process_time()
    with threadpool_limits(1):
        for path in paths:
            samples, sr = soundfile.read(path, dtype="int16")
            soundfile.write(
                OUT / f"{os.getpid()}-{path.name}", kervox.enhance_array(samples, sr), sr
            )
    return time.process_time() - start


def plain_loops(paths, pool, count):
    """Return the mean CPU seconds of that many at once. Shared cores slow each other down."""
    OUT.mkdir()
    seconds = fmean(pool.map(plain_loop, [paths] * count))
    clear(OUT)
    return seconds


def workers():
    def once(corpus):
        figures = []
        for count in (1, 2):
            figures += enhance(corpus, count)[:2]
            clear(OUT)
            figures.append(plain_loops(sorted(corpus.iterdir()), pool, count))
        return figures

    heading(
        "Two hours in",
        "One worker",
        "Two",
        "Ratio",
        "The machine's own",
        "More CPU, on one",
        "On two",
    )
    with ProcessPoolExecutor(2, initializer=kervox.enhance_array, initargs=([0.0], 16000)) as pool:
        for files, seconds in ((720, 10), (1, 7200)):
            corpus = make_corpus("hours", files, seconds)
            runs = [once(corpus) for _ in range(REPEATS)]
            one, cpu_one, alone, two, cpu_two, paired = map(min, zip(*runs, strict=True))
            row(
                f"{files:,} of {seconds:,} s",
                *(f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}", f"{2 * alone / paired:.2f}"),
                *(f"{cpu_one / alone - 1:.0%}", f"{cpu_two / paired - 1:.0%}"),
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
