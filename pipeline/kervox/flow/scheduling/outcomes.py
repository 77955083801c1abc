"""Work that gives a result or a failure for each file."""

from collections.abc import Callable, Iterable
from typing import Any, Generic, Protocol, TypeVar

from kervox.corpus.records import Failure
from kervox.errors import UsageError
from kervox.flow.scheduling.progress import Progress
from kervox.flow.scheduling.runner import Runner
from kervox.flow.scheduling.tasks import Job, Task


class Audio(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def seconds(self) -> float: ...


Item = TypeVar("Item", bound=Audio)


class Outcomes(Generic[Item]):
    """The items that are done, each with its result, and the others. Both show as progress."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self.done, self.failures = list[tuple[Item, Any]](), list[Failure]()

    def add(self, item: Item, result: Any) -> None:
        if isinstance(result, UsageError):  # A model or a setting is at fault, not the file.
            raise result
        if isinstance(result, BaseException):
            self.failures.append(Failure.of(item.name, result))
            self._progress.fail(self.failures[-1:])
        else:
            self.done.append((item, result))
        self._progress.stage.files_done += 1

    def of_pack(self, stage: str, work: Callable[[list[Item]], list[Any]], pack: list[Item]) -> Job:
        """Run `work`, which gives a result or an exception per item.

        If the task as a whole fails, each item gets a task of its own, so that one fails alone.
        """
        (results,) = yield [Task(stage, work, pack, seconds=sum(item.seconds for item in pack))]
        if isinstance(results, BaseException):
            singles = (
                (yield [Task(stage, work, [item]) for item in pack]) if pack[1:] else [results]
            )
            results = [each if isinstance(each, BaseException) else each[0] for each in singles]
        for item, result in zip(pack, results, strict=True):
            self.add(item, result)


def process(
    runner: Runner,
    stage: str,
    work: Callable[[list[Item]], list[Any]],
    packs: Iterable[list[Item]],
    *,
    small: bool = False,
) -> Outcomes[Item]:
    """Run `work` on each pack, as a task."""
    outcomes = Outcomes[Item](runner.progress)
    runner.run((outcomes.of_pack(stage, work, pack) for pack in packs), small=small)
    return outcomes
