"""Each fault, for each command, ends in the same bytes as an undisturbed run."""

import os
import random
import resource
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

import kervox
from kervox.flow.clusters.local import local_cluster
from tests.builders import audio_tree, noisy, voices, write
from tests.clusters import saboteur
from tests.clusters.parts import address_file, scheduler, worker
from tests.processes import LOOPBACK, free_port, kervox_process, wait_until

SETTINGS = {"enhance": {}, "ingest": {}, "run": {"recipe": "paper"}}
LONG_SECONDS = 300
HEADER_TASKS = 4
PRELOAD = "--preload", saboteur.__file__


def let_begin(log, count):
    """Return the process of that task, once it has begun. Later ones wait, so the run goes on."""
    log.hold_after(count)
    return wait_until(lambda: log.tasks()[count - 1 :])[0][2]


@dataclass
class Job:
    name: str
    corpus: Path
    cluster: Path
    expected: dict
    tasks: int

    def call(self, output, **options):
        function = getattr(kervox, self.name)
        return function(
            self.corpus, output, **{"cluster": self.cluster, **SETTINGS[self.name], **options}
        )

    def start(self, output, cluster=None):
        flags = [f"--{key}={value}" for key, value in SETTINGS[self.name].items()]
        return kervox_process(
            self.name, self.corpus, output, *flags, "--cluster", cluster or self.cluster
        )

    def moments(self, count):
        """Return seeded numbers of tasks to let begin, past the reading of headers."""
        return random.Random(self.name).sample(range(HEADER_TASKS + 1, self.tasks - 1), count)

    def check_finishes(self, output, **options):
        assert self.call(output, **options).failures == []
        assert audio_tree(output) == self.expected


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERVOX_TEST_LOG", str(tmp_path_factory.mktemp("log") / "tasks"))
        yield saboteur.Log()


@pytest.fixture(scope="module")
def client(log):
    with local_cluster(2, {"preload": saboteur.__file__}) as client:
        yield client


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    root = voices(tmp_path_factory.mktemp("in"), range(1, 7))
    write(root / "john/long.wav", noisy(LONG_SECONDS, snr_db=30))
    return root


@pytest.fixture(scope="module", params=SETTINGS)
def job(request, corpus, client, log, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    job = Job(request.param, corpus, address_file(folder, client.scheduler.address), {}, 0)
    log.clear()
    job.call(folder / "out")
    job.expected, job.tasks = audio_tree(folder / "out"), len(log.tasks())
    return job


@pytest.fixture
def out(tmp_path, client, log):
    """An output's place, once the workers are back and have ended what a killed client left."""
    log.release()
    client.wait_for_workers(2)
    wait_until(
        lambda: not any(client.run(lambda dask_worker: dask_worker.state.executing_count).values())
    )
    log.clear()
    return tmp_path / "out"


def test_a_worker_is_killed(job, out, log):
    with job.start(out) as process:
        os.kill(let_begin(log, *job.moments(1)), signal.SIGKILL)
        log.release()
        assert process.wait() == 0, process.stderr.read()
    assert audio_tree(out) == job.expected


def test_the_client_is_killed_or_interrupted(job, out, log):
    for moment, stop in zip(job.moments(2), (signal.SIGKILL, signal.SIGINT), strict=True):
        out = out.with_name(stop.name)
        log.clear()
        with job.start(out) as process:
            let_begin(log, moment)
            process.send_signal(stop)
            assert "Traceback" not in process.stderr.read()
            assert process.wait() in (130, -signal.SIGKILL)
        log.release()
        assert audio_tree(out).items() <= job.expected.items()
        job.check_finishes(out)


def test_a_worker_joins_late(job, out, log, client):
    with job.start(out) as process:
        let_begin(log, HEADER_TASKS)
        wait_until(lambda: len(log.tasks()) == HEADER_TASKS + 2)
        with worker(client.scheduler.address, *PRELOAD) as late:
            wait_until(lambda: log.tasks()[-1][2] == late.pid)
            log.release()
            assert process.wait() == 0
    assert audio_tree(out) == job.expected


def test_the_scheduler_is_killed(job, out, log):
    cluster = address_file(out.parent, address := f"tcp://{LOOPBACK}:{(port := free_port())}")
    with (
        scheduler(port, "--no-dashboard") as victim,
        worker(address, *PRELOAD),
        job.start(out, cluster) as process,
    ):
        let_begin(log, random.Random(job.name).randint(3, 6))
        victim.kill()
        assert "the connection to the scheduler was lost" in process.stderr.read()
        assert process.wait() == 1
    log.release()
    assert audio_tree(out).items() <= job.expected.items()
    job.check_finishes(out)


def test_a_file_that_crashes_its_worker_fails_alone(job, out, tmp_path):
    poison = write(job.corpus / "cori/poison.wav", sr=saboteur.POISONED_RATE)
    try:
        failures = job.call(out).failures
    finally:
        poison.unlink()
    assert failures == [("cori/poison.wav", "it crashes the worker that takes it")]
    changed = {name for name, _ in audio_tree(out).items() ^ job.expected.items()}
    assert changed <= {"manifest.csv", "enhanced/manifest.csv", "speakers.zarr/zarr.json"}
    job.check_finishes(out)


def test_a_full_disk(job, out, client):
    workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
    usual = workers[0].rlimit(resource.RLIMIT_FSIZE)
    try:
        for each in workers:
            each.rlimit(resource.RLIMIT_FSIZE, (120_000, usual[1]))
        with job.start(out) as process:
            assert "File too large" in process.stderr.read()
            assert process.wait() == 1
    finally:
        for each in workers:
            each.rlimit(resource.RLIMIT_FSIZE, usual)
    sounds = {item for item in audio_tree(out).items() if item[0].endswith(".wav")}
    assert sounds <= job.expected.items()
    job.check_finishes(out)


def test_a_second_run_is_refused(job, out, log):
    with job.start(out) as process:
        let_begin(log, 1)
        with pytest.raises(kervox.UsageError, match="another run is writing there"):
            job.call(out)
        log.release()
        assert process.wait() == 0
    assert audio_tree(out) == job.expected


def test_a_long_file_goes_on_where_it_was_killed(job, out, log):
    def seconds_begun():
        return sum(s for stage, s, _ in log.tasks() if stage in ("denoise-blocks", "analyse"))

    with job.start(out) as process:
        let_begin(log, HEADER_TASKS + 3)
        wait_until(lambda: len(log.tasks()) == HEADER_TASKS + 5)
        process.kill()
    log.clear()
    job.check_finishes(out)
    assert 0 < seconds_begun() < LONG_SECONDS - 50


@pytest.mark.parametrize("name", ["enhance", "run"])
def test_a_missing_chunk_is_an_error_until_ingest_mends_it(name, tmp_path, client):
    corpus, store = voices(tmp_path / "in", range(1, 5)), tmp_path / "store.zarr"
    function, options = getattr(kervox, name), {"client": client, **SETTINGS[name]}
    kervox.ingest(corpus, store, client=client)
    function(shutil.copytree(store, tmp_path / "whole"), tmp_path / "expected", **options)
    (store / "16000/stft/c/1/0").unlink()

    failures = function(store, tmp_path / "out", **options).failures
    assert "the store is damaged: a chunk of its frames is missing" in dict(failures).values()
    assert kervox.ingest(corpus, store, client=client).done == 12
    assert function(store, tmp_path / "out", **options).failures == []
    assert audio_tree(tmp_path / "out") == audio_tree(tmp_path / "expected")

    (store / "16000/length/c/0").unlink()
    with pytest.raises(kervox.UsageError, match="a chunk of length is missing"):
        function(store, tmp_path / "other", **options)
