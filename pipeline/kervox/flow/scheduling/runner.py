"""Feeding tasks to Dask through a bounded window, or running them in this process."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from kervox.corpus.records import Failure
from kervox.errors import KervoxError, UsageError
from kervox.flow.clusters.checks import Needs
from kervox.flow.clusters.local import default_workers, local_cluster
from kervox.flow.scheduling.progress import Progress
from kervox.flow.scheduling.tasks import Agenda, Job, Slot, Task
from kervox.storage.locations import Location, PathLike

if TYPE_CHECKING:
    from distributed import Client

    from kervox.flow.clusters.link import Link
    from kervox.flow.outputs.workspace import Workspace

MAX_WORKERS = 100_000
MAX_LOCAL_WORKERS = 1024
# One task running on each thread, and one waiting.
_TASKS_PER_THREAD = 2


class Runner(ExitStack):
    """Runs jobs on the caller's client, or on a cluster that is started when first needed.

    Commands add to `needs` what the workers have to reach.
    """

    def __init__(
        self, workers: int | None, cluster: PathLike | None, client: "Client | None", progress: bool
    ) -> None:
        super().__init__()
        if client is not None and (workers, cluster) != (None, None):
            raise UsageError(
                "a client has its own workers, so it takes neither workers nor cluster"
            )
        self._workers, self._given, self._settings = workers, client, None
        self.progress, self.needs = Progress(progress), Needs()
        if cluster is not None:
            from kervox.flow.clusters.settings import read_settings

            self._settings = read_settings(cluster)
        self._is_local = client is None and (self._settings is None or self._settings.is_local)
        most = MAX_LOCAL_WORKERS if self._is_local else MAX_WORKERS
        if workers is not None and not (isinstance(workers, Integral) and 1 <= workers <= most):
            raise UsageError(f"workers must be from 1 to {most:,}, not {workers}")

    def __enter__(self) -> Self:
        self.enter_context(self.progress)
        return self

    @contextmanager
    def writing(self, workspace: "Workspace", output: Location) -> Iterator[None]:
        """Enter, holding a workspace that the workers write in."""
        with workspace.held(output), self:
            self.needs.write(workspace)
            yield

    @property
    def is_default(self) -> bool:
        """Whether the user has named no cluster, so that a small job may do without one."""
        return self._given is None and self._settings is None

    @property
    def is_solo(self) -> bool:
        return self.is_default and self.threads == 1

    @property
    def threads(self) -> int:
        """The compute threads to size tasks for."""
        if self.is_default:
            return self._workers or default_workers()
        return min(self._link.threads, self._workers or MAX_WORKERS)

    def options_for_commands(self) -> dict[str, Any]:
        """Return those that make a command run on this cluster, with the same progress."""
        return {"client": self._link.client, "progress": self.progress.shown}

    def run(self, jobs: Iterable[Job], *, small: bool = False) -> None:
        """Run jobs to their ends. `small` ones are not worth starting a cluster for."""
        agenda = Agenda(jobs)
        if small and self.is_default:
            while slot := agenda.take():
                self.progress.tick()
                result = slot.task()
                self.progress.advance(slot.task.seconds)
                agenda.finish(slot, result)
        elif first := agenda.take():
            self._run_on_dask(agenda, first)

    def map(self, tasks: Iterable[Task]) -> list[Any]:
        """Return the results of tasks that all have to succeed, in order."""
        work, results = list(tasks), list[Any]()

        def job() -> Job:
            results.extend((yield work))

        self.run([job()])
        for task, result in zip(work, results, strict=True):
            if isinstance(result, BaseException):
                cause = Failure.of(task.stage, result).cause
                raise KervoxError(f"the {task.stage} stage failed: {cause}") from result
        return results

    def _run_on_dask(self, agenda: Agenda, first: Slot) -> None:
        """A task whose workers die may only have had a bad neighbour, so it is retried alone."""
        link, suspects = self._link, list[Slot]()
        try:
            link.submit(first)
            while True:
                while link.running < self._window and (slot := agenda.take()):
                    link.submit(slot)
                if not link.running:
                    if not suspects:
                        return
                    link.submit(suspects.pop())
                    while (finished := link.next_finished()) is None:
                        pass
                    agenda.finish(finished.slot, finished.result)
                elif finished := link.next_finished():
                    if finished.crashed:
                        suspects.append(finished.slot)
                    else:
                        agenda.finish(finished.slot, finished.result)
        finally:
            link.abandon()

    @property
    def _window(self) -> int:
        if self._workers is not None and not self._is_local:
            return self._workers  # The only way to hold a larger cluster to that many threads.
        return _TASKS_PER_THREAD * self.threads

    @cached_property
    def _link(self) -> "Link":
        expected_threads, client = 0, self._given
        if self._settings is not None:
            from kervox.flow.clusters.launching import launch

            client, expected_threads = self.enter_context(launch(self._settings, self._workers))
        elif client is None:
            client = self.enter_context(local_cluster(self.threads))
        from kervox.flow.clusters.link import DEFAULT_TIMEOUT, Link

        timeout = DEFAULT_TIMEOUT if self._settings is None else self._settings.seconds_to_wait
        needs = None if self._is_local else self.needs
        link = self.enter_context(Link(client, self.progress, needs, timeout, expected_threads))
        if self._given is None:
            for line in link.addresses():
                self.progress.note(line)
        link.wait_for_a_worker()
        return link
