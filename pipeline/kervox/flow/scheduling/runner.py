"""Feeding tasks to Dask through a bounded window, or running them in this process."""

import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

from kervox.errors import KervoxError, RecordingError, UsageError
from kervox.flow.clusters.local import local_cluster
from kervox.flow.scheduling.blas import one_blas_thread
from kervox.flow.scheduling.progress import Progress

if TYPE_CHECKING:
    from distributed import Client, Future

Result = TypeVar("Result")

MAX_WORKERS = 1024
# One task running on each thread, and one waiting.
_TASKS_PER_THREAD = 2


class Task:
    """A call for a worker. `stage` names it on the dashboard; `seconds` is the audio it does.

    Dask sees only a callable, so it does not search or hash the arguments.
    """

    def __init__(
        self, stage: str, function: Callable[..., Any], *args: Any, seconds: float = 0.0
    ) -> None:
        self.stage, self.seconds, self._call = stage, seconds, partial(function, *args)

    def __call__(self) -> Any:
        try:
            with one_blas_thread():
                return self._call()
        except Exception as error:
            return error.with_traceback(None)


def attempt(function: Callable[..., Result], *args: Any) -> Result | Exception:
    """Return the result for one file, or the error that a bad file or a full disk gave."""
    try:
        return function(*args)
    except (RecordingError, OSError) as error:
        return error.with_traceback(None)


# A job yields tasks that can run side by side, and is sent their results once all are done.
# A task that raised, or whose worker died, has the exception as its result.
Job: TypeAlias = Generator[list[Task], list[Any], None]


@dataclass
class _Step:
    job: Job
    results: list[Any]
    unfinished: int


class Runner(ExitStack):
    """Runs jobs on the caller's client, or on a local cluster started when first needed."""

    def __init__(self, client: "Client | None", workers: int | None, progress: Progress) -> None:
        super().__init__()
        if client is not None and workers is not None:
            raise UsageError("give workers or a client, not both: the client has its own workers")
        if workers is not None and not (
            isinstance(workers, Integral) and 1 <= workers <= MAX_WORKERS
        ):
            raise UsageError(f"workers must be from 1 to {MAX_WORKERS}, not {workers}")
        self._given, self._workers, self.progress = client, workers, progress

    def __enter__(self) -> Self:
        self.enter_context(self.progress)
        return self

    @cached_property
    def threads(self) -> int:
        if self._given is not None:
            return max(1, sum(self._given.nthreads().values()))
        if self._workers is not None:
            return self._workers
        from dask.system import CPU_COUNT

        return int(CPU_COUNT)

    @property
    def is_solo(self) -> bool:
        """Whether a cluster would be our own, with one worker."""
        return self._given is None and self.threads == 1

    @cached_property
    def client(self) -> "Client":
        if self._given is not None:
            return self._given
        client = self.enter_context(local_cluster(self.threads))
        self.progress.note(f"Dashboard: {client.dashboard_link}")
        return client

    def options_for_commands(self) -> dict[str, Any]:
        """Return those that make a command run on this cluster, with the same progress."""
        return {"client": self.client, "progress": self.progress.shown}

    def run(self, jobs: Iterable[Job], *, small: bool = False) -> None:
        """Run jobs to their ends. `small` ones are not worth starting a cluster for."""
        if small and self._given is None:
            for job in jobs:
                ready = _advance(job, None)
                while ready:
                    step, position, task = ready.pop(0)
                    ready += self._finish(step, position, task, task())
        else:
            self._run_on_dask(iter(jobs))

    def map(self, tasks: Iterable[Task]) -> list[Any]:
        """Return the results of tasks that all have to succeed, in order."""
        work, results = list(tasks), list[Any]()

        def job() -> Job:
            results.extend((yield work))

        self.run([job()])
        for task, result in zip(work, results, strict=True):
            if isinstance(result, BaseException):
                raise KervoxError(f"the {task.stage} stage failed: {result!r}") from result
        return results

    def _run_on_dask(self, jobs: Iterator[Job]) -> None:
        ready: deque[_Slot] = deque()
        running: dict[Future[Any], _Slot] = {}
        finished = None
        try:
            while True:
                while len(running) < _TASKS_PER_THREAD * self.threads:
                    if not ready:
                        if (job := next(jobs, None)) is None:
                            break
                        ready.extend(_advance(job, None))
                        continue
                    task = ready[0][2]
                    future = self.client.submit(task, key=f"{task.stage}-{uuid.uuid4().hex}")
                    running[future] = ready.popleft()
                    if finished is None:
                        from distributed import as_completed

                        finished = as_completed(loop=self.client.loop)
                    finished.add(future)
                if finished is None or not running:
                    return
                future = next(finished)
                result = future.exception() if future.status == "error" else future.result()
                # Ahead of new work, so that files are finished and their scratch space freed.
                ready.extendleft(reversed(self._finish(*running.pop(future), result)))
        finally:
            if running:
                self.client.cancel(list(running))

    def _finish(self, step: _Step, position: int, task: Task, result: Any) -> "list[_Slot]":
        self.progress.advance(task.seconds)
        step.results[position] = result
        step.unfinished -= 1
        return [] if step.unfinished else _advance(step.job, step.results)


_Slot: TypeAlias = tuple[_Step, int, Task]


def _advance(job: Job, results: list[Any] | None) -> list[_Slot]:
    """Resume a job until it has tasks to run, or ends."""
    try:
        tasks = next(job) if results is None else job.send(results)
        while not tasks:
            tasks = job.send([])
    except StopIteration:
        return []
    step = _Step(job, [None] * len(tasks), len(tasks))
    return [(step, position, task) for position, task in enumerate(tasks)]


def for_each(
    task_for: Callable[[list[Any]], Task],
    items: list[Any],
    collect: Callable[[Any, Any], None],
) -> Job:
    """Run a task that gives one result per item, and hand each pair to `collect`.

    If the task as a whole fails, its items are tried one by one, so that one fails alone.
    """
    (results,) = yield [task_for(items)]
    if not isinstance(results, BaseException):
        for item, result in zip(items, results, strict=True):
            collect(item, result)
    elif len(items) == 1:
        collect(items[0], results)
    else:
        for item in items:
            yield from for_each(task_for, [item], collect)
