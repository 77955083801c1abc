"""Columns that come from recordings' headers, for work on the table alone."""

from typing import Any

from kervox.audio.formats import Access, Header
from kervox.corpus.columns import CAUSE, LENGTH, Columns, get, take, texts
from kervox.corpus.names import unique
from kervox.corpus.segment import Segment, release_shards
from kervox.errors import RecordingError, cause_of
from kervox.storage.locations import is_url
from kervox.storage.remote import side_by_side


def is_known(columns: Columns, name: str) -> bool:
    column = columns.get(name, [None])
    return None not in column if isinstance(column, list) else not column.null_count


def _headers(segments: list[Segment]) -> list[Header | str]:
    """Return each segment's header, with its recording's exact length, or why it has none."""

    def read(segment: Segment) -> Header | str:
        try:
            if (header := segment.probe()).access is Access.ESTIMATED:
                return header._replace(length=segment.open_recording().length)
        except (RecordingError, OSError) as error:
            return cause_of(error)
        return header

    recordings = {segment.recording: segment for segment in segments if not segment.cause}
    is_remote = any(is_url(path) and not member for path, member in list(recordings)[:1])
    each: Any = side_by_side if is_remote else map
    headers = dict(zip(recordings, each(read, recordings.values()), strict=True))
    release_shards()
    return [segment.cause or headers[segment.recording] for segment in segments]


def with_measures(columns: Columns, segments: list[Segment]) -> Columns:
    """Add `duration`, `sample_rate` and `channels`. A row that has none gets a cause."""
    rows: list[tuple[Any, ...]] = []
    for segment, header in zip(segments, _headers(segments), strict=True):
        if isinstance(header, str):
            rows.append((None, None, None, None, header))
        else:
            seconds = min(header.length / header.sr, segment.end or float("inf")) - segment.start
            rows.append((round(seconds, 9), header.sr, header.channels, header.length, None))
    names = "duration", "sample_rate", "channels", LENGTH, CAUSE
    return columns | dict(zip(names, map(list, zip(*rows, strict=True)), strict=False))


def separate_channels(columns: Columns, segments: list[Segment]) -> Columns:
    """Make a row of each channel of every row that has several."""
    rows, channels, ids = list[int](), list[int | None](), list[str]()
    given = zip(segments, _headers(segments), texts(columns, "id"), strict=True)
    for row, (segment, header, id_) in enumerate(given):
        count = 1 if segment.channel is not None or isinstance(header, str) else header.channels
        rows += [row] * count
        channels += range(count) if count > 1 else [segment.channel]
        ids += [f"{id_}-ch{number}" for number in range(count)] if count > 1 else [id_]
    if len(rows) == len(get(columns, "id")):
        return columns
    return take(columns, rows) | {"id": unique(ids), "channel": channels}
