"""What the benchmarks share: the data, the judge, timed commands and the machine's description."""

import json
import os
import re
import select
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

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


def training_audio(folder):
    if "KERVOX_AUDIO" not in os.environ:
        sys.exit("Set KERVOX_AUDIO to the folder that tools/gather.py filled.")
    return Path(os.environ["KERVOX_AUDIO"]).resolve() / folder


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
    """Write them a thousand to a folder, if there are more."""
    folder, samples, length = SCRATCH / name, noisy_speech(700), round(seconds * SR)
    half = len(samples) // 2
    for number in range(files):
        path = folder / (str(number // 1000) if files > 1000 else "") / f"{number}{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        with soundfile.SoundFile(path, "w", SR, 1) as file:
            for done in range(0, length, half):
                file.write(samples[number * length % half :][: min(half, length - done)])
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


class Usage(NamedTuple):
    """CPU seconds are the whole machine's. Memory is each process's peak, in MB."""

    seconds: float
    cpu_seconds: float
    client_mb: float
    worker_mb: float

    @property
    def largest(self):
        return f"{max(self.client_mb, self.worker_mb):.0f} MB"


def busy_seconds():
    times = psutil.cpu_times()
    return times.user + times.system


def _peak_mb(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1e3


def usage_of(arguments):
    """Run a program to its end."""
    start, busy, peaks = time.perf_counter(), busy_seconds(), {}
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    with psutil.Popen(arguments, stdout=subprocess.DEVNULL, env=one_thread) as client:
        ended = os.pidfd_open(client.pid)
        while not select.select([ended], [], [], 0.05)[0]:
            with suppress(psutil.Error, OSError, TypeError):
                peaks |= {p.pid: _peak_mb(p) for p in (client, *client.children(recursive=True))}
        os.close(ended)
    seconds, busy = time.perf_counter() - start, busy_seconds() - busy
    assert client.returncode == 0, arguments
    return Usage(seconds, busy, peaks.pop(client.pid, 0), max(peaks.values(), default=0))


def shell_usage(*arguments):
    return usage_of(_command(arguments))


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
