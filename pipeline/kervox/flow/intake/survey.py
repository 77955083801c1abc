"""Reading the headers of a corpus's files, on the workers."""

from collections.abc import Callable, Sequence

from kervox.corpus.reading import probe
from kervox.corpus.records import Failure, Recording, Source
from kervox.flow.scheduling.runner import Runner, Task, attempt, for_each

_MOST_FILES_PER_TASK = 1000


def survey(
    sources: Sequence[Source],
    runner: Runner,
    examine: Callable[[Source], Recording] = probe,
    *,
    small: bool = False,
) -> tuple[list[Recording], list[Failure]]:
    """Return the recordings that `examine` accepts, in order of name, and the other files."""
    recordings, failures = list[Recording](), list[Failure]()

    def collect(source: Source, result: Recording | BaseException) -> None:
        if isinstance(result, Recording):
            recordings.append(result)
        else:
            failures.append(Failure.of(source.name, result))

    def task_for(batch: list[Source]) -> Task:
        return Task("survey", _examine_all, examine, batch)

    small = small or len(sources) <= (_MOST_FILES_PER_TASK if runner.is_solo else 1)
    size = min(_MOST_FILES_PER_TASK, 1 + len(sources) // (1 if small else 2 * runner.threads))
    batches = (list(sources[start : start + size]) for start in range(0, len(sources), size))
    runner.run((for_each(task_for, batch, collect) for batch in batches), small=small)
    return sorted(recordings, key=lambda recording: recording.source.name), failures


def _examine_all(
    examine: Callable[[Source], Recording], sources: list[Source]
) -> list[Recording | Exception]:
    return [attempt(examine, source) for source in sources]
