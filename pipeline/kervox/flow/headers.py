"""Reading the headers of a corpus's recordings, on the workers."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from kervox.audio.formats import Header
from kervox.corpus.segment import Segment, release_shards
from kervox.dsp.spans import batches
from kervox.flow.runner import Runner
from kervox.flow.tasks import Task, portable
from kervox.flow.work import Pack
from kervox.storage.locations import is_url, prefetch
from kervox.storage.remote import side_by_side

_MOST_PER_TASK, _HEADER_BYTES = 1000, 4096
# CPU seconds for a file's header, and for one in an object or a shard. Many recordings want a
# cluster for the work on them, so these are more than a header alone costs.
_COST, _SLOW_COST = 0.0005, 0.01


def read_headers(runner: Runner, segments: Iterable[Segment]) -> dict[tuple[str, str], Any]:
    """Return the header of each recording that has none yet, or the error that it gives."""
    unread = list({each.recording: each for each in segments if each.header is None}.values())
    headers, formats = dict[tuple[str, str], Any](), dict[Any, Any]()
    if not unread:
        return headers

    def task(pack: list[Segment]) -> Task:
        made = Task("read-headers", _probe_all, Pack(pack), uses_blas=False)
        made.then = partial(then, pack)
        return made

    def then(pack: list[Segment], result: list[Any] | Exception) -> Iterable[Task]:
        if isinstance(result, Exception) and len(pack) > 1:  # So that one fails alone.
            return [task([each]) for each in pack]
        for each, found in zip(
            pack, [result] if isinstance(result, Exception) else result, strict=True
        ):
            if isinstance(found, tuple):  # Equal formats are shared, and so pickled once.
                found = Header(formats.setdefault(found[0], found[0]), *found[1:])
            headers[each.recording] = found
        runner.progress.stage.files_done += len(pack)
        return ()

    is_slow = is_url(unread[0].path) or unread[0].member
    here = runner.is_brief(len(unread) * (_SLOW_COST if is_slow else _COST))
    size = min(_MOST_PER_TASK, 1 + len(unread) // (1 if here else 2 * runner.threads))
    runner.progress.begin("Reading headers", files=len(unread))
    runner.run(map(task, batches(unread, size)), here=here)
    return headers


def _probe_all(segments: Sequence[Segment]) -> list[Any]:
    def probe(segment: Segment) -> Any:
        try:
            return tuple(segment.probe())
        except Exception as error:
            return portable(error)

    if is_url(segments[0].path) and not segments[0].member:
        return side_by_side(probe, segments)
    prefetch({segment.path for segment in segments}, _HEADER_BYTES)
    headers = list(map(probe, segments))
    release_shards()
    return headers
