"""From what a reader listed to a corpus's columns: absolute paths, speakers and unique ids."""

import sys
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np

from kervox.corpus.cells import to_json
from kervox.corpus.columns import (
    LINE,
    Columns,
    are_distinct,
    column_of,
    compact,
    get,
    in_batches,
    making_way,
    row_count,
    rows_of,
    take,
    texts,
    visible,
)
from kervox.corpus.kinds.folders import suffix_of
from kervox.corpus.kinds.shards import is_clip
from kervox.corpus.names import file_stem, make_ids, unique
from kervox.corpus.paths import name_below, speaker_of
from kervox.corpus.standard import as_floats, seconds_column
from kervox.errors import UsageError

_FIRST = ("id", "path", "member", "start", "end", "channel", "speaker", "text")


def row_error(columns: Columns, source: str, row: int, problem: str) -> UsageError:
    line = get(columns, LINE)[row]
    return UsageError(f"{source}, {f'line {line}' if line else f'row {row + 1}'}: {problem}")


def found_paths(columns: Columns, source: str, find: Callable[[str], str]) -> list[str]:
    """Return each row's absolute path. Neighbouring rows of one file share one string."""
    paths: list[str] = []
    for batch in in_batches({"path": columns["path"]}):
        found = dict[Any, str]()
        for path in batch["path"]:
            try:
                if not isinstance(path, str) or not path.strip():
                    raise ValueError(
                        f"its path is {'not text' if str(path or '').strip() else 'empty'}"
                    )
                paths.append(found.get(path) or found.setdefault(path, find(path)))
            except ValueError as error:
                raise row_error(columns, source, len(paths), str(error)) from None
    return paths


def names_of(columns: Columns, base: str) -> list[str]:
    """Return each row's recording below `base`. One in a shard is named after its row's id."""
    paths = get(columns, "path")
    below = {path: name_below(path, base) for path in dict.fromkeys(paths)}
    if "member" not in columns:
        return list(map(below.__getitem__, paths))
    rows = zip(paths, texts(columns, "member"), texts(columns, "id"), strict=True)
    names, in_shards = list[str](), dict[tuple[str, str], str]()
    for path, member, id_ in rows:
        if is_clip(path, member):
            name = file_stem(id_ or member) + suffix_of(member)
            names.append(in_shards.setdefault((path, member), name))
        else:
            names.append(member or below[path])
    return names


def completed(columns: Columns, base: str, speaker_level: int | None, source: str) -> Columns:
    """Add what the table lacks. Without a `speaker_level`, folders name no speakers."""
    columns = _with_ids(columns, base, source)
    if speaker_level is not None:
        speakers = [speaker_of(name, speaker_level) for name in names_of(columns, base)]
        columns["speaker"] = [name and sys.intern(name) for name in speakers]
    elif isinstance(columns.get("speaker"), list):
        columns["speaker"] = _composed(columns["speaker"], get(columns, "path"))
    if "end" in columns:
        spans = as_floats(columns["end"]) - np.nan_to_num(as_floats(column_of(columns, "start")))
        given = as_floats(column_of(columns, "duration"))
        columns["duration"] = seconds_column(np.where(np.isnan(spans), given, spans))
    return {name: columns[name] for name in _FIRST if name in columns} | columns


def _composed(speakers: list[Any], paths: list[str]) -> list[Any]:
    """One speaker may be typed with composed accents or without. A folder's name stays as it is."""
    return [
        unicodedata.normalize("NFC", name) if isinstance(name, str) and name not in path else name
        for name, path in zip(speakers, paths, strict=True)
    ]


def _with_ids(columns: Columns, base: str, source: str) -> Columns:
    """Drop rows that repeat another exactly. Ids that still repeat are kept under another name."""
    if "id" in columns and are_distinct(columns["id"]):
        return dict(columns)
    ids, names = texts(columns, "id"), names_of(columns, base)
    made = make_ids(names, *(get(columns, name) for name in ("start", "end", "channel")))
    if not are_distinct(made):  # Ids are made of the audio's place, so only then can rows repeat.
        rows = _without_repeats(columns, source, made)
        columns, made, ids = take(columns, rows), [made[r] for r in rows], [ids[r] for r in rows]
    given = [id_ for id_ in ids if id_]
    if len(set(given)) < len(given):
        columns, ids = making_way(columns, ["id"]), [""] * len(ids)
    return columns | {"id": compact(unique(own or new for own, new in zip(ids, made, strict=True)))}


def _without_repeats(columns: Columns, source: str, places: list[Any]) -> list[int]:
    seen, speakers, rows = set[bytes](), dict[Any, Any](), []
    labels = {name: column for name, column in visible(columns).items() if name != "path"}
    described = rows_of(labels) if labels else [{}] * row_count(columns)
    for number, (row, place) in enumerate(zip(described, places, strict=True)):
        if speakers.setdefault(place, row.get("speaker")) != row.get("speaker") and "id" not in row:
            raise row_error(
                columns, source, number, "an earlier row gives its audio another speaker"
            )
        if (content := to_json([place, row])) not in seen:
            seen.add(content)
            rows.append(number)
    return rows
