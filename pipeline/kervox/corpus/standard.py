"""Giving a table's columns the names and types that Kervox knows them by."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from kervox.corpus.columns import (
    CAUSE,
    Column,
    Columns,
    compact,
    get,
    making_way,
    mapped,
    row_count,
    take,
    values,
    visible,
)

# The names that each column goes by, in order of preference and as `plain_name` gives them.
ALIASES = {
    "path": (
        *("path", "filepath", "audiopath", "audiofilepath", "wavpath", "wavfilename"),
        *("filename", "file", "audiofile", "wav", "audio"),
    ),
    "id": ("id", "uttid", "utteranceid", "segmentid"),
    "speaker": ("speaker", "speakerid", "speakername", "spkid", "spk", "clientid"),
    "text": ("text", "transcript", "transcription", "sentence", "normalizedtext"),
    "start": ("start", "starttime", "begintime", "offset"),
    "end": ("end", "endtime"),
    "duration": ("duration",),
    "channel": ("channel",),
}
# These say where a row's audio is. In a shard they can only mean something else.
PLACE = ("path", "member", "start", "end", "channel")
# Kervox measures these anew when it writes audio.
MEASURED = ("duration", "sample_rate", "channels")
# These tell of the run that wrote a manifest, and not of the corpus.
OF_THE_RUN = ("source", "status", "cause", "clipped")
_SIDES = {"a": 0, "b": 1, "l": 0, "r": 1, "left": 0, "right": 1}


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def column_for(role: str, names: Any) -> str | None:
    """Return which of a table's columns plays that role, if any."""
    if role in names:
        return role
    by_plain_name = {plain_name(name): name for name in reversed(list(names))}
    return next((by_plain_name[alias] for alias in ALIASES[role] if alias in by_plain_name), None)


def with_labels(columns: Columns) -> Columns:
    """Add `id`, `speaker` and `text`. A column that had another word for one stays too."""
    for role in ("id", "speaker", "text"):
        if (name := column_for(role, visible(columns))) is not None:
            columns = {**columns, role: columns[name]}
            if name != role and plain_name(name) == role:
                del columns[name]
    return columns


def standardised(columns: Columns, path: str) -> Columns:
    """Return a table of any origin with Kervox's columns. `path` names its column of files."""
    if is_manifest_of_a_run(columns):
        columns = _finished_rows(columns)
    else:
        columns = (
            columns if "id" in columns and "channel" in columns else making_way(columns, ["member"])
        )
    paths, columns = columns[path], {name: c for name, c in columns.items() if name != path}
    columns = {"path": paths, **with_labels(making_way(columns, ["path"]))}
    for role in ("start", "end", "duration", "channel"):
        name = column_for(role, visible(columns))
        if name is not None and not (role == "start" and "noise" in columns and name == "offset"):
            _convert(columns, name, role, _channel if role == "channel" else _seconds)
    if "start" in columns and "end" not in columns and "duration" in columns:
        # Without a start, a duration only describes the file, and is often rounded.
        columns["end"] = seconds_column(
            as_floats(columns["start"]) + as_floats(columns["duration"])
        )
    return columns


def _finished_rows(manifest: Columns) -> Columns:
    done = [row for row, status in enumerate(get(manifest, "status")) if status != "failed"]
    return manifest if len(done) == row_count(manifest) else take(manifest, done)


def is_manifest_of_a_run(columns: Columns) -> bool:
    return {*OF_THE_RUN, *MEASURED} <= columns.keys()


def without_run(columns: Columns) -> Columns:
    """Leave out what Kervox's own manifest says of the run that wrote it."""
    own = OF_THE_RUN if is_manifest_of_a_run(columns) else ()
    return {name: column for name, column in columns.items() if name not in own}


def _convert(columns: Columns, name: str, role: str, parse: Callable[[Any], Any]) -> None:
    """Parse a column in place. A cell that is not understood fails its row."""
    cells, kinds = values(columns[name]), {int, type(None), *([float] * (role != "channel"))}
    if set(map(type, cells)) <= kinds:
        column = columns.pop(name)
        columns[role] = (
            column if role in ("channel", "duration") else seconds_column(as_floats(column))
        )
        return
    parsed, causes, understood = list[Any](), get(columns, CAUSE), False
    for row, cell in enumerate(cells):
        try:
            parsed.append(None if cell is None or cell == "" else parse(cell))
            understood |= parsed[-1] is not None
        except (ValueError, TypeError):
            parsed.append(None)
            if role != "duration" or ("end" not in columns and "start" in columns):
                causes[row] = f"its {name}, {cell!r}, is not understood"
    if any(cells) and not understood and role in ("channel", "duration"):
        renamed = making_way(columns, [role])  # It means something else, such as a TV channel.
        columns.clear()
        columns.update(renamed)
        return
    del columns[name]
    columns[role] = compact(parsed)
    if any(causes):
        columns[CAUSE] = causes


def _seconds(cell: Any) -> float | None:
    """Take a number, with a point or a comma, or hours:minutes:seconds."""
    if hasattr(cell, "total_seconds"):
        return float(cell.total_seconds())
    with suppress(ValueError):
        return None if math.isnan(seconds := float(cell)) else seconds
    parts = reversed(str(cell).replace(",", ".").split(":"))
    return sum(float(part) * 60.0**place for place, part in enumerate(parts))


def _channel(cell: Any) -> int | None:
    if (side := _SIDES.get(str(cell).strip().lower())) is not None:
        return side
    if math.isnan(number := float(cell)):
        return None
    if not number.is_integer():
        raise ValueError(cell)
    return int(number)


def as_floats(column: Column) -> Any:
    """Return a column of numbers as an array, in which a missing one is NaN."""
    return np.array(column if isinstance(column, list) else column.to_numpy(), float)


def seconds_column(seconds: Any) -> Column:
    """Return an array of times as a column, rounded so that sums do not show float noise."""
    return mapped(seconds.round(9).tolist(), lambda some: [None if t != t else t for t in some])
