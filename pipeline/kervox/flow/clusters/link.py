"""One run's use of a Dask client: tasks out, results back, and a watch on the cluster."""

import importlib.metadata
import json
import pickle
import queue
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, Self

from distributed import Client, Future, KilledWorker, as_completed, get_worker

from kervox.errors import ClusterError, RecordingError
from kervox.flow.clusters import dashboard
from kervox.flow.clusters.checks import Needs
from kervox.flow.progress import Progress
from kervox.flow.tasks import Task

DEFAULT_TIMEOUT = 60.0
_SECONDS_BETWEEN_LOOKS = 1.0
_LOST = "the connection to the scheduler was lost; the same command resumes"


class Finished(NamedTuple):
    task: Task
    result: Any
    crashed: bool = False


class Link:
    """Checks that remote workers can reach the paths in `needs`. Local workers have None."""

    def __init__(
        self,
        client: Client,
        progress: Progress,
        needs: Needs | None,
        timeout: float,
        expected_threads: int,
    ) -> None:
        self.client, self._progress, self._needs = client, progress, needs
        self._timeout, self._expected_threads = timeout, expected_threads
        self._version = None if needs is None else importlib.metadata.version("kervox")
        self._name, self._entry = uuid.uuid4().hex, _entry_point()
        self._running: dict[Future[Any], Task] = {}
        self._futures: dict[Task, Future[Any]] = {}
        self._finished = as_completed(loop=client.loop, with_results=True, raise_errors=False)
        self._dependent = set[Task]()
        self._workers: dict[str, int] = {}
        self._checked, self._lost, self._has_page = b"", False, False
        self._looked = self._last_staffed = time.monotonic()

    def __enter__(self) -> Self:
        with suppress(Exception):  # A scheduler without Kervox, or one that runs no client's code.
            self._has_page = self.client.run_on_scheduler(dashboard.add_page)
        return self

    def __exit__(self, error_type: object, *details: object) -> None:
        self._progress.end()
        if not self._lost:
            with suppress(Exception):
                self._tell_page("stopped" if error_type else "finished")

    @property
    def running(self) -> int:
        return len(self._running)

    @property
    def waiting(self) -> int:
        """How many of the running tasks Dask is holding back for their dependencies."""
        return sum(any(each in self._futures for each in task.after) for task in self._dependent)

    @property
    def threads(self) -> int:
        """Those that the cluster has, or is on its way to having."""
        return max(1, self._expected_threads, sum(self._workers.values()))

    def addresses(self) -> list[str]:
        link = self.client.dashboard_link
        if not self._has_page:
            return [f"Dashboard: {link}", "This scheduler cannot show Kervox's page."]
        return [f"Dashboard: {link}", f"Kervox's page: {link.rpartition('/')[0]}/{dashboard.PAGE}"]

    def wait_for_a_worker(self) -> None:
        self._look()
        if not self._workers:
            self._progress.note(f"Waiting up to {self._timeout:g} s for a worker.")
        while not self._workers:
            time.sleep(0.2)
            self._look()

    def submit(self, task: Task) -> None:
        self._check_workers()
        if not self._running:  # An adaptive cluster may have shrunk to nothing in the meantime.
            self._last_staffed = time.monotonic()
        payload = pickle.dumps((_perform, self._needs, task.call), pickle.HIGHEST_PROTOCOL)
        key = f"{task.stage}-{uuid.uuid4().hex}"
        # What a dependency leaves is in files, so only its error matters to the task.
        failed = [("", each.result) for each in task.after if isinstance(each.result, Exception)]
        earlier = [self._futures[each] for each in task.after if each in self._futures]
        self._check_connection()
        future = self.client.submit(self._entry, self._version, payload, *failed, *earlier, key=key)
        self._running[future], self._futures[task] = task, future
        self._dependent.update([task] if earlier else [])
        self._finished.add(future)

    def next_finished(self) -> Finished | None:
        """Wait for a task to end. Return nothing if workers join first, since they need tasks."""
        threads = self.threads
        while self.threads <= threads:
            self._progress.tick()
            if time.monotonic() - self._looked >= _SECONDS_BETWEEN_LOOKS:
                self._look()
            with suppress(queue.Empty):
                future, outcome = self._finished.queue.get(timeout=_SECONDS_BETWEEN_LOOKS / 4)
                if future in self._running:
                    return self._unpack(future, outcome)
        return None

    def abandon(self) -> None:
        """Drop what is still running. Dask cancels a task when its future is released."""
        self._futures.clear()
        self._dependent.clear()
        while self._running:
            self._running.popitem()[0].release()

    def _unpack(self, future: "Future[Any]", outcome: Any) -> Finished:
        del self._futures[task := self._running.pop(future)]
        self._dependent.discard(task)
        if isinstance(outcome, BaseException):
            self._lost = True
            raise ClusterError(_LOST)
        if len(outcome) == 3:  # Dask's form of an exception.
            if isinstance(outcome[1], KilledWorker):
                return Finished(task, RecordingError("it crashes the worker that takes it"), True)
            raise ClusterError(f"a worker {outcome[1]}") from outcome[1]
        worker, result = outcome
        self._progress.advance(task.seconds, worker)
        return Finished(task, result)

    def _check_workers(self) -> None:
        """Ask all present workers at once. Each task asks again, for those that join later."""
        payload = pickle.dumps((_perform, self._needs, None))
        if self._needs is None or payload == self._checked:
            return
        answers = self._ask(self.client.run, self._entry, self._version, payload, on_error="return")
        for worker, answer in sorted(answers.items()):
            # One that has just died is Dask's to replace.
            if isinstance(answer, Exception) and not isinstance(answer, OSError):
                raise ClusterError(f"the worker at {worker} {answer}")
        self._checked = payload

    def _look(self) -> None:
        self._looked = now = time.monotonic()
        self._workers = self._ask(self.client.nthreads, callback_timeout=DEFAULT_TIMEOUT)
        if self._workers:
            self._last_staffed = now
        elif now - self._last_staffed > self._timeout:
            raise ClusterError(
                f"there has been no worker for {self._timeout:g} s; see timeout in cluster.yaml"
            )
        self._tell_page("running")

    def _tell_page(self, state: str) -> None:
        if self._has_page:
            run = {"state": state, "time": time.time(), **self._progress.snapshot([*self._workers])}
            self._ask(self.client.set_metadata, [dashboard.PAGE, self._name], json.dumps(run))

    def _check_connection(self) -> None:
        if self.client.status != "running":
            self._lost = True
            raise ClusterError(_LOST)

    def _ask(self, question: Callable[..., Any], *args: Any, **options: Any) -> Any:
        self._check_connection()
        try:
            return question(*args, **options)
        except OSError:
            self._lost = True
            raise ClusterError(_LOST) from None


def _perform(needs: Needs | None, call: Any, *earlier: tuple[str, Any]) -> tuple[str, Any] | None:
    if needs is not None:
        needs.check()
    return call and (get_worker().address, call(*(result for _, result in earlier)))


def _entry_point() -> Callable[..., Any]:
    """Return a function that is sent as code, so the scheduler needs no Kervox to pass it on."""

    def kervox_task(version: str | None, payload: bytes, *earlier: Any) -> Any:
        if version is not None:
            try:
                found = importlib.metadata.version("kervox")
            except importlib.metadata.PackageNotFoundError:
                raise RuntimeError("does not have Kervox installed") from None
            if found != version:
                raise RuntimeError(f"has Kervox {found}, but this is {version}")
        function, *arguments = pickle.loads(payload)
        return function(*arguments, *earlier)

    return kervox_task
