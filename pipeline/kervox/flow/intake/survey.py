"""Reading the headers of a corpus's files, on the workers."""

from collections.abc import Callable, Sequence
from functools import partial

from kervox.corpus.records import Failure, Recording, Source
from kervox.dsp.spans import batches
from kervox.flow.scheduling.outcomes import process
from kervox.flow.scheduling.runner import Runner
from kervox.flow.scheduling.tasks import attempt, attempt_each
from kervox.storage.locations import is_url, prefetch
from kervox.storage.remote import side_by_side

_MOST_FILES_PER_TASK = 1000
_HEADER_BYTES = 4096


def survey(
    sources: Sequence[Source], runner: Runner, examine: Callable[[Source], Recording], small: bool
) -> tuple[list[Recording], list[Failure]]:
    if not sources:
        return [], []
    small = small or len(sources) <= (_MOST_FILES_PER_TASK if runner.is_solo else 1)
    size = min(_MOST_FILES_PER_TASK, 1 + len(sources) // (1 if small else 2 * runner.threads))
    packs = batches(sources, size)
    runner.progress.begin("Reading headers", files=len(sources))
    outcomes = process(runner, "read-headers", partial(_examine_all, examine), packs, small=small)
    outcomes.done.sort(key=lambda pair: pair[0].name)
    # A worker returns copies. Sharing the originals halves the memory per file.
    formats = {recording.format: recording.format for _, recording in outcomes.done}
    recordings = [
        Recording(
            source,
            source.path if r.path == source.path else r.path,
            r.access,
            formats[r.format],
            *r[4:],
        )
        for source, r in outcomes.done
    ]
    return recordings, outcomes.failures


def _examine_all(
    examine: Callable[[Source], Recording], sources: list[Source]
) -> list[Recording | Exception]:
    if is_url(sources[0].path):
        return side_by_side(partial(attempt, examine), sources)
    prefetch((source.path for source in sources), _HEADER_BYTES)
    return attempt_each(examine, sources)
