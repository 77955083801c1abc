"""Whole runs in their own processes: what they listen on, and how they end."""

import os
import resource
import signal
import subprocess
import sys
import urllib.request
from contextlib import contextmanager

import pytest

import kervox
from tests.builders import audio_tree, noisy, small_corpus, write
from tests.processes import command, family_of, kervox_process, wait_until

# Slow enough to be caught in mid-run.
SETTINGS = ["--patch-step", "1", "--workers", "2"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    root = tmp_path_factory.mktemp("in")
    for number in range(12):
        write(root / f"{number}.wav", noisy(2, number))
    return root


@pytest.fixture(scope="module")
def undisturbed(corpus, tmp_path_factory):
    output = tmp_path_factory.mktemp("out")
    kervox.enhance(corpus, output, patch_step=1)
    return audio_tree(output)


@contextmanager
def in_mid_run(corpus, output):
    """Yield the client and all of its processes, and then wait for them to end."""
    with kervox_process("enhance", corpus, output, *SETTINGS) as client:
        wait_until(lambda: any(output.glob("*.wav")))
        family = family_of(client)
        yield client, family
        client.communicate()


def test_it_listens_on_loopback_only_and_serves_the_dashboard(corpus, tmp_path):
    with in_mid_run(corpus, tmp_path) as (client, family):
        sockets = [s for p in family for s in p.net_connections() if s.status == "LISTEN"]
        address = client.stderr.readline().removeprefix("Dashboard: ").strip()
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
        assert address.startswith("http://127.0.0.1:")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(address) as page:
            assert b"Dask" in page.read()
    assert client.returncode == 0


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes_to_the_same_result(corpus, undisturbed, tmp_path, stop):
    with in_mid_run(corpus, tmp_path) as (client, family):
        for process in family if stop == signal.SIGINT else family[:1]:
            process.send_signal(stop)
        assert "Traceback" not in client.stderr.read()
    finished = audio_tree(tmp_path)
    assert finished.items() < undisturbed.items()
    result = kervox.enhance(corpus, tmp_path, patch_step=1)
    assert (result.up_to_date, result.failures) == (len(finished), [])
    assert audio_tree(tmp_path) == undisturbed


@pytest.mark.parametrize("name", ["out.wav", "out.flac"])
def test_a_failed_write_gives_its_cause_and_leaves_nothing(tmp_path, name):
    source = write(tmp_path / "in.wav", noisy(10))
    kervox.enhance(source, tmp_path / name)
    limit = (tmp_path / name).stat().st_size - 10
    (tmp_path / name).unlink()
    result = subprocess.run(
        command("enhance", source, tmp_path / name),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, "File too large" in result.stderr) == (1, True)
    assert list(tmp_path.iterdir()) == [source]


def test_a_script_needs_no_main_guard(tmp_path):
    small_corpus(tmp_path / "in")
    (tmp_path / "script.py").write_text("import kervox\nprint(kervox.enhance('in', 'out').done)")
    result = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (result.stdout, result.stderr) == ("3\n", "")


def test_help_loads_nothing_heavy():
    code = "import sys, kervox.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "click" in loaded.split()
    assert not {"dask", "numba", "scipy", "sklearn", "xarray"} & set(loaded.split())


def test_a_decoders_notes_do_not_reach_the_terminal(tmp_path):
    # C libraries write straight to the file descriptor.
    script = (
        "import os, kervox.__main__, kervox.audio.sndfile as decoder; describe = decoder.describe; "
        "decoder.describe = lambda *given: os.write(2, b'Note') and describe(*given); "
        "kervox.__main__.console()"
    )
    paths = write(tmp_path / "in.mp3", noisy(3)), tmp_path / "out.flac"
    arguments = [sys.executable, "-c", script, "enhance", *paths, "--quiet", "--overwrite"]
    hushed, asked_for = (
        subprocess.run(arguments, env=os.environ | extra, capture_output=True, check=True).stderr
        for extra in ({}, {"PYTHONWARNINGS": "default"})
    )
    assert (hushed, bool(asked_for)) == (b"", True)
