"""What the benchmarks share: the data, the judge, timed commands and the machine's description."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import soundfile
from threadpoolctl import threadpool_info

SR = 16000
_SCRATCH = TemporaryDirectory(prefix="kervox-bench-")
SCRATCH = Path(_SCRATCH.name)


def data(folder=""):
    if "KERVOX_DATA" not in os.environ:
        sys.exit("Set KERVOX_DATA to the folder of real audio, which has tools/ beside it.")
    return Path(os.environ["KERVOX_DATA"]).resolve() / folder


def _tool(name, *arguments):
    script = data().parent / "tools" / name
    return subprocess.check_output([sys.executable, script, *arguments])


@cache
def sets():
    _tool("make_sets.py", SCRATCH / "sets")
    return SCRATCH / "sets"


def judge(clean, processed):
    scores = json.loads(_tool("judge.py", "quality", clean, processed))
    return f"{scores['pesq']:.2f} / {scores['stoi']:.3f} / {scores['si_sdr']:.1f}"


def judge_speakers(table):
    """Return the per cent wrong in each condition."""
    return json.loads(_tool("judge.py", "speakers", table))


def noisy_speech(seconds):
    """The `real` set's noisy audio, end to end and repeated."""
    parts = [soundfile.read(path)[0] for path in sorted((sets() / "real/noisy").iterdir())]
    return np.resize(np.concatenate(parts), round(seconds * SR))


def make_corpus(name, files, seconds, suffix=".wav"):
    folder, samples = SCRATCH / name, noisy_speech(max(seconds, 350))
    folder.mkdir()
    length = round(seconds * SR)
    for number in range(files):
        start = number * length % (len(samples) - length + 1)
        soundfile.write(folder / f"{number}{suffix}", samples[start : start + length], SR)
    os.sync()  # Or the disk would still be busy with it while a run is timed.
    return folder


def timed(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - start


def _command(arguments):
    return [sys.executable, "-m", "kervox", *map(str, arguments), "--quiet"]


def shell_seconds(*arguments):
    """Time a `kervox` command from start to exit."""
    return timed(subprocess.check_output, _command(arguments))[1]


def peak_megabytes(*arguments):
    """Return the largest resident size that any process of a `kervox` command reaches."""
    peak = 0
    with psutil.Popen(_command(arguments), stdout=subprocess.DEVNULL) as client:
        while client.poll() is None:
            with suppress(psutil.Error):
                family = [client, *client.children(recursive=True)]
                peak = max(peak, *(process.memory_info().rss for process in family))
            time.sleep(0.02)
    assert client.returncode == 0
    return peak / 1e6


def describe_machine():
    blas = next(library for library in threadpool_info() if library["user_api"] == "blas")
    print(
        f"{os.cpu_count()} cores, Python {sys.version.split()[0]}, NumPy {np.__version__}, "
        f"{blas['internal_api']} {blas['version']} ({blas.get('architecture')} kernel), "
        "one BLAS thread per worker"
    )


def heading(*columns):
    print()
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
