"""Tasks for workers, and the jobs that order them."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

from kervox.errors import RecordingError
from kervox.flow.scheduling.blas import one_blas_thread

Result = TypeVar("Result")


class Task:
    """A call for a worker. `stage` names it on the dashboard; `seconds` is the audio it does."""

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


def attempt_each(
    function: Callable[[Any], Result], items: Iterable[Any]
) -> list[Result | Exception]:
    return [attempt(function, item) for item in items]


# A job yields tasks that can run side by side, and is sent their results once all are done.
# A task that raised, or that kills its workers, has the exception as its result.
Job: TypeAlias = Generator[list[Task], list[Any], None]


@dataclass
class _Step:
    job: Job
    results: list[Any]
    unfinished: int


class Slot(NamedTuple):
    """A task, and where its result goes."""

    task: Task
    step: _Step
    position: int


class Agenda:
    """The tasks that can run now. A job is begun only when no earlier one has any."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._jobs, self._ready = iter(jobs), deque[Slot]()

    def take(self) -> Slot | None:
        while not self._ready:
            if (job := next(self._jobs, None)) is None:
                return None
            self._advance(job, None)
        return self._ready.popleft()

    def finish(self, slot: Slot, result: Any) -> None:
        slot.step.results[slot.position] = result
        slot.step.unfinished -= 1
        if not slot.step.unfinished:
            self._advance(slot.step.job, slot.step.results)

    def _advance(self, job: Job, results: list[Any] | None) -> None:
        try:
            tasks = next(job) if results is None else job.send(results)
            while not tasks:
                tasks = job.send([])
        except StopIteration:
            return
        step = _Step(job, [None] * len(tasks), len(tasks))
        # Ahead of other work, so that files are finished and their scratch space freed.
        self._ready.extendleft(reversed([Slot(task, step, n) for n, task in enumerate(tasks)]))
