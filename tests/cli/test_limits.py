"""Input past a stated limit is refused under a cap on memory and CPU time."""

import gzip
import os
import resource
import subprocess

import pytest

from tests.builders import write
from tests.processes import command


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def patched_wav(path, offset, value):
    content = bytearray(write(path).read_bytes())
    content[offset : offset + len(value)] = value
    path.write_bytes(content)


def sparse(path):
    path.write_text("path\n")
    os.truncate(path, 2**32 + 1)


@pytest.mark.parametrize(
    ("name", "make", "status", "message"),
    [
        (
            "x.wav",
            lambda p: patched_wav(p, 24, (2**31 - 1).to_bytes(4, "little")),
            1,
            "sample rate",
        ),
        ("x.wav", lambda p: patched_wav(p, 22, (1000).to_bytes(2, "little")), 1, "1,000 channels"),
        ("x.wav", lambda p: patched_wav(p, 40, (2**32 - 99).to_bytes(4, "little")), 1, "truncated"),
        ("x.csv", sparse, 2, "at most 4 GiB"),
        ("x.csv.gz", lambda p: p.write_bytes(gzip.compress(b"a.wav\n" * 10**6) * 999), 2, "lines"),
        ("x.csv.gz", lambda p: p.write_bytes(gzip.compress(b"a" * 2**24) * 40), 2, "longer than"),
    ],
)
def test_it_is_refused(tmp_path, name, make, status, message):
    make(tmp_path / name)
    result = subprocess.run(
        command("enhance", tmp_path / name, tmp_path / "out"),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=cap,
        capture_output=True,
        text=True,
    )
    assert result.returncode == status
    assert result.stderr.startswith(f"Error: {tmp_path / name}")
    assert message in result.stderr
