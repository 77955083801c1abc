"""Feeding tasks to Dask through a bounded window, or running them in this process."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from kervox.errors import KervoxError, UsageError, cause_of
from kervox.flow.clusters.checks import Needs
from kervox.flow.clusters.local import default_workers, local_cluster
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.progress import Progress
from kervox.flow.tasks import Task
from kervox.storage.locations import Location, PathLike

if TYPE_CHECKING:
    from distributed import Client

    from kervox.flow.clusters.link import Link

MAX_WORKERS = 100_000
MAX_LOCAL_WORKERS = 1024
# One task running on each thread, and one waiting.
_TASKS_PER_THREAD = 2
# Work of up to this many CPU seconds would end before a cluster had paid for its start.
_BRIEF_SECONDS, _BRIEF_SECONDS_ON_ONE_WORKER = 1.0, 3.0


class Runner(ExitStack):
    """Runs tasks on the caller's client, or on a cluster that is started when first needed.

    Commands add to `needs` what the workers have to reach, and to `preload` the modules that local
    workers should start with.
    """

    def __init__(
        self,
        *,
        workers: int | None = None,
        cluster: PathLike | None = None,
        client: "Client | None" = None,
        progress: bool = False,
    ) -> None:
        super().__init__()
        if client is not None and (workers, cluster) != (None, None):
            raise UsageError(
                "a client has its own workers, so it takes neither workers nor cluster"
            )
        self._workers, self._given, self._settings = workers, client, None
        self.progress, self.needs, self.preload = Progress(progress), Needs(), list[str]()
        if cluster is not None:
            from kervox.flow.clusters.reading import read_settings

            self._settings = read_settings(cluster)
        self._is_default = client is None and cluster is None
        self.is_local = client is None and (self._settings is None or self._settings.is_local)
        most = MAX_LOCAL_WORKERS if self.is_local else MAX_WORKERS
        if workers is not None and not (isinstance(workers, Integral) and 1 <= workers <= most):
            raise UsageError(f"workers must be from 1 to {most:,}, not {workers}")

    def __enter__(self) -> Self:
        self.enter_context(self.progress)
        return self

    @contextmanager
    def writing(self, workspace: Workspace, output: Location) -> Iterator[Workspace]:
        """Enter, holding a workspace that the workers write in."""
        with workspace.held(output), self:
            self.needs.write(workspace)
            yield workspace

    @property
    def threads(self) -> int:
        """The compute threads to size tasks for."""
        if self._is_default:
            return self._workers or default_workers()
        return min(self._link.threads, self._workers or MAX_WORKERS)

    def is_brief(self, cpu_seconds: float, *, shared: bool = False) -> bool:
        """Tell whether to do without a cluster. `shared` work gets any workers asked for."""
        if not self._is_default or "_link" in vars(self) or (shared and (self._workers or 0) > 1):
            return False
        if cpu_seconds <= _BRIEF_SECONDS:
            return True
        return cpu_seconds <= _BRIEF_SECONDS_ON_ONE_WORKER and self.threads == 1

    def options_for_commands(self) -> dict[str, Any]:
        """Return those that make a command run on this cluster, with the same progress."""
        return {"client": self._link.client, "progress": self.progress.shown}

    def gather(self, tasks: Iterable[Task], *, here: bool = False) -> list[Any]:
        """Return the results of tasks that all have to succeed, in order."""

        def checked(task: Task) -> Task:
            def check(result: Any) -> Iterable[Task]:
                if isinstance(result, KervoxError | OSError) and not isinstance(result, UsageError):
                    raise KervoxError(f"the {task.stage} stage failed: {cause_of(result)}")
                if isinstance(result, Exception):
                    raise result
                return ()

            task.then = check
            begun.append(task)
            return task

        begun: list[Task] = []
        self.run(map(checked, tasks), here=here)
        return [task.result for task in begun]

    def run(self, tasks: Iterable[Task], *, here: bool = False) -> None:
        """Run tasks, each of which comes after those that it depends on."""
        later, urgent = iter(tasks), deque[Task]()

        def take() -> Task | None:
            return urgent.popleft() if urgent else next(later, None)

        def finish(task: Task, result: Any) -> None:
            task.result, then = result, task.then
            del task.call, task.then  # They hold the task's rows.
            urgent.extend(then(result))

        if here:
            while task := take():
                self.progress.tick()
                finish(task, task.call(*(each.result for each in task.after)))
                self.progress.advance(task.seconds)
            return
        if (task := take()) is None:
            return
        # A task whose workers die may only have had a bad neighbour, so it is retried alone.
        link, suspects = self._link, list[Task]()
        try:
            link.submit(task)
            while True:
                while self._has_room(link) and (task := take()):
                    if any(each in suspects for each in task.after):
                        suspects.append(task)
                    else:
                        link.submit(task)
                if alone := not link.running:
                    if not suspects:
                        return
                    ready = next(t for t in suspects if not any(e in suspects for e in t.after))
                    suspects.remove(ready)
                    link.submit(ready)
                while (finished := link.next_finished()) is None and alone:
                    pass
                if finished is not None and finished.crashed and not alone:
                    suspects.append(finished.task)
                elif finished is not None:
                    finish(finished.task, finished.result)
        finally:
            link.abandon()

    def _has_room(self, link: "Link") -> bool:
        if self._workers is not None and not self.is_local:
            return link.running < self._workers  # The only way to hold a larger cluster to that.
        return link.running - link.waiting < _TASKS_PER_THREAD * self.threads

    @cached_property
    def _link(self) -> "Link":
        expected_threads, client = 0, self._given
        if self._settings is not None:
            from kervox.flow.clusters.launching import launch

            started = launch(self._settings, self._workers, self.preload)
            client, expected_threads = self.enter_context(started)
        elif client is None:
            client = self.enter_context(local_cluster(self.threads, preload=self.preload))
        from kervox.flow.clusters.link import DEFAULT_TIMEOUT, Link

        timeout = DEFAULT_TIMEOUT if self._settings is None else self._settings.seconds_to_wait
        needs = None if self.is_local else self.needs
        link = self.enter_context(Link(client, self.progress, needs, timeout, expected_threads))
        if self._given is None:
            for line in link.addresses():
                self.progress.note(line)
        link.wait_for_a_worker()
        return link
