"""Making segments of rows: each file's size and time, and why a row cannot be honoured."""

import errno
import math
import os
import stat
from collections import Counter
from typing import Any

from kervox.corpus.assembly import names_of
from kervox.corpus.columns import CAUSE, LINE, Columns, get, texts, without_collections
from kervox.corpus.kinds.shards import is_clip
from kervox.corpus.segment import Segment
from kervox.errors import cause_of
from kervox.storage.locations import WORK_FOLDER, from_text, is_url, local_status
from kervox.storage.remote import RemotePath, Status, side_by_side

_LONGEST_SECONDS = 1e9


def statuses(paths: list[str], folder: str | None) -> dict[str, Status | str]:
    """Return each file's status, or the cause if it has none. A `folder` holds them all."""
    if folder is not None and is_url(folder) and len(paths) > 1:  # One listing answers for all.
        listed = {f"{folder}/{name}": each for name, each in RemotePath(folder).files().items()}
        return {path: listed.get(path) or os.strerror(errno.ENOENT) for path in paths}
    each: Any = side_by_side if paths and is_url(paths[0]) else map
    return dict(zip(paths, each(_status, paths), strict=True))


def _status(path: str) -> Status | str:
    try:
        if "://" in path and is_url(path):
            return RemotePath(path).status()
        status = os.stat(path)
    except (OSError, ValueError) as error:
        return cause_of(error)
    # Opening a pipe would hang.
    return local_status(status) if stat.S_ISREG(status.st_mode) else "not a regular file"


@without_collections()
def make_segments(
    columns: Columns, base: str, folder: str | None
) -> tuple[list[Segment], set[Any]]:
    """Return a segment for each row, and the identities of the files that they are in."""
    paths, members, names = get(columns, "path"), texts(columns, "member"), names_of(columns, base)
    stores = {p for p, m in zip(paths, members, strict=True) if m and not is_clip(p, m)}
    known, stored = (
        statuses([p for p in dict.fromkeys(paths) if p not in stores], folder),
        dict[tuple[str, str], Any](),
    )
    for store in stores:
        from kervox.corpus.store import read_stamps

        stored |= {(store, name): stamp for name, stamp in read_stamps(from_text(store)).items()}
    rows_per_name, segments = Counter(names), []
    others = (get(columns, name) for name in ("start", "end", "channel", CAUSE, LINE))
    for id_, name, path, member, start, end, channel, cause, line in zip(
        texts(columns, "id"), names, paths, members, *others, strict=True
    ):
        size, mtime_ns, header = 0, 0, None
        if path in stores:
            size, mtime_ns, header = stored.get((path, member), (0, 0, None))
            cause = cause or (None if header else f"{path} does not hold it")
        elif isinstance(status := known[path], str):
            cause = cause or (f"line {line}: {path}: {status}" if line else status)
        else:
            size, mtime_ns, _ = status
        start, end = 0.0 if start != start else start or 0.0, None if end != end else end
        label = name if rows_per_name[name] == 1 and path.startswith(base) else id_
        cause = cause or _fault(name, start, end, channel)
        place = start, end, channel, size, mtime_ns
        segments.append(Segment(id_, label, name, path, member, *place, cause, header))  # type: ignore[arg-type]
    return segments, {each.identity for each in known.values() if not isinstance(each, str)}


def _fault(name: str, start: float, end: float | None, channel: int | None) -> str:
    if not 0 <= start < _LONGEST_SECONDS:
        return f"it starts at {start:g} s"
    if end is not None and not (start < end < _LONGEST_SECONDS or start == end == 0):
        return (
            f"it ends at {end:g} s, and starts at {start:g} s"
            if math.isfinite(end)
            else "it never ends"
        )
    if channel is not None and channel < 0:
        return f"it names channel {channel}"
    if (name[:1] in "./" or "/." in name or "//" in name) and any(
        part in ("", ".", "..") or part.startswith(WORK_FOLDER) for part in name.split("/")
    ):
        return "no output can be named after its path"
    return ""
