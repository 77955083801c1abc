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

# Each job's command, and its settings. A command that writes a file puts it in the folder OUT.
JOBS = {
    "enhance": ("enhance IN OUT", {}),
    "ingest": ("ingest IN OUT", {}),
    "run": ("run IN OUT", {"recipe": "paper"}),
    "export": ("export IN OUT", {"rate": 24000, "loudness": -30}),
    "parquet": ("enhance IN OUT", {"format": "parquet"}),
    "webdataset": ("export IN OUT", {"format": "webdataset", "rate": 8000}),
    "mix": ("mix IN OUT", {"noise": "pink", "snr": 5}),
    "train": ("train IN OUT", {"recipe": "paper"}),
    "identify": ("identify MODEL IN", {"output": "OUT/who.csv"}),
    "segment": ("segment IN", {"output": "OUT/speech.csv"}),
    "score": ("score LOW LOW", {"output": "OUT/scores.csv"}),
}
# CI runs the first four jobs. `make test-faults` runs the others too.
MORE = [pytest.param(name, marks=pytest.mark.faults) for name in list(JOBS)[4:]]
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
    seconds: float = 0

    def words(self, output):
        """Return the command's name, its paths and its settings."""
        (name, *paths), settings = JOBS[self.name][0].split(), JOBS[self.name][1]
        places = {"IN": self.corpus, "OUT": output, "MODEL": self.corpus.with_name("model")}
        places["LOW"] = self.corpus.with_name("low")
        table = {"output": output / settings["output"][4:]} if "output" in settings else {}
        return name, [places[path] for path in paths], settings | table

    def call(self, output, **options):
        name, paths, settings = self.words(output)
        return getattr(kervox, name)(*paths, **{"cluster": self.cluster, **settings, **options})

    def start(self, output, cluster=None):
        name, paths, settings = self.words(output)
        flags = [f"--{key}={value}" for key, value in settings.items()]
        return kervox_process(name, *paths, *flags, "--cluster", cluster or self.cluster)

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
def corpus(tmp_path_factory, client, log):
    """Beside it lie a model, and a copy at a rate so low that it is quick to score."""
    root = voices(tmp_path_factory.mktemp("faults") / "in", range(1, 7))
    log.clear()
    kervox.train(root, root.with_name("model"), recipe="paper", client=client)
    write(root / "john/long.wav", noisy(LONG_SECONDS, snr_db=30))
    for number in range(6):  # So that the quickest commands have several tasks too.
        write(root / f"cori/medium-{number}.wav", noisy(70, number, snr_db=30))
    kervox.export(root, root.with_name("low"), rate=7000, client=client)
    return root


@pytest.fixture(scope="module", params=[*list(JOBS)[:4], *MORE])
def job(request, corpus, client, log, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    job = Job(request.param, corpus, address_file(folder, client.scheduler.address), {}, 0)
    log.clear()
    job.call(folder / "out")
    job.expected, job.tasks = audio_tree(folder / "out"), len(log.tasks())
    job.seconds = sum(seconds for _, seconds, _ in log.tasks())
    return job


@pytest.fixture
def out(tmp_path, client, log):
    """An output's place, once the workers are back and have ended what a killed client left."""
    log.release()
    client.wait_for_workers(2, timeout=40)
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
    folder = job.corpus.with_name("low") if job.name == "score" else job.corpus
    poison = write(folder / "cori/poison.wav", sr=saboteur.POISONED_RATE)
    try:
        failures = job.call(out).failures
    finally:
        poison.unlink()
    assert failures == [("cori/poison.wav", "it crashes the worker that takes it")]
    changed = {name for name, _ in audio_tree(out).items() ^ job.expected.items()}
    assert all(name.endswith(("manifest.csv", "zarr.json")) for name in changed)
    job.check_finishes(out, overwrite=job.name == "train")


def test_a_full_disk(job, out, client):
    workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
    if "output" in JOBS[job.name][1]:  # The client writes a table.
        workers = []
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        for each in workers:
            each.rlimit(resource.RLIMIT_FSIZE, (120_000, usual[1]))
        with job.start(out) as process:
            if not workers:
                process.rlimit(resource.RLIMIT_FSIZE, (700, usual[1]))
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


def test_a_killed_run_does_not_repeat_its_finished_tasks(job, out, log):
    """In those that cut the long file into blocks, that file goes on where it was."""

    def seconds_begun():
        return sum(seconds for _, seconds, _ in log.tasks())

    with job.start(out) as process:
        let_begin(log, HEADER_TASKS + 3)
        wait_until(lambda: len(log.tasks()) == HEADER_TASKS + 5)
        if "output" in JOBS[job.name][1]:  # A table's rows are journaled as they come back.
            wait_until(lambda: any(path.is_file() for path in out.glob(".kervox*/*/*/*")))
        process.kill()
    log.clear()
    job.check_finishes(out)
    assert 0 < seconds_begun() < job.seconds - 5


@pytest.mark.parametrize("name", ["enhance", "run"])
def test_a_missing_chunk_is_an_error_until_ingest_mends_it(name, tmp_path, client):
    corpus, store = voices(tmp_path / "in", range(1, 5)), tmp_path / "store.zarr"
    function, options = getattr(kervox, name), {"client": client, **JOBS[name][1]}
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
