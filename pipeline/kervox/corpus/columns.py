"""Named columns of equal length, in which None is a missing value.

A column is a list, or an Arrow array if it is long or came with a type of its own. So a folder of
recordings never waits for Arrow to load, and a million rows stay compact.
"""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np

from kervox.dsp.spans import split

Column: TypeAlias = Any
Columns: TypeAlias = dict[str, Column]
Row: TypeAlias = dict[str, Any]

# So few that their objects stay in the processor's cache from one pass over them to the next.
ROWS_AT_ONCE = 500
# Loading Arrow takes as much memory as it saves on this many rows.
_LONG = 150_000
_ARROW_TYPES: dict[Any, str] = {str: "string", int: "int64", float: "double", bool: "bool"}

# Kervox's own notes on a row, which are never written: why it cannot be honoured, its line in the
# manifest, its recording's samples per channel, and Lhotse's features of that recording.
CAUSE, LINE, LENGTH, FEATURES = "\0cause", "\0line", "\0length", "\0features"


def values(column: Column) -> list[Any]:
    return column if isinstance(column, list) else list(column.to_pylist())


def row_count(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def column_of(columns: Columns, name: str) -> Column:
    """Return a column as it is kept. It is all missing if there is no such column."""
    return columns[name] if name in columns else [None] * row_count(columns)


def get(columns: Columns, name: str) -> list[Any]:
    return values(column_of(columns, name))


def texts(columns: Columns, name: str) -> list[str]:
    """Return a column's values as text, in which a missing one is empty."""
    return ["" if value is None else str(value) for value in get(columns, name)]


def are_distinct(column: Column) -> bool:
    """Tell whether a column's values, as text, are all there and all different."""
    batches = (batch[""] for batch in in_batches({"": column}))
    cells = ("" if value is None else str(value) for batch in batches for value in batch)
    hashes = np.sort(np.fromiter(map(hash, chain([""], cells)), np.int64))
    return bool(np.diff(hashes).all())


def visible(columns: Columns) -> Columns:
    return {name: column for name, column in columns.items() if not name.startswith("\0")}


def free_name(name: str, taken: Iterable[str]) -> str:
    """Return the name for an input column whose own name means something else to Kervox."""
    taken = set(taken)
    while (name := f"input_{name}") in taken:
        pass
    return name


def making_way(columns: Columns, names: Iterable[str]) -> Columns:
    """Rename the columns that have one of these names."""
    names = set(names)
    return {free_name(n, columns) if n in names else n: column for n, column in columns.items()}


def compact(column: Column, *, is_long: bool = False) -> Column:
    """Return a list of one plain type as an Arrow array, if it is long or part of a long column."""
    if not isinstance(column, list) or not (is_long or len(column) > _LONG):
        return column
    kinds = set(map(type, column)) - {type(None)}
    if len(kinds) <= 1 and (name := _ARROW_TYPES.get(kinds.pop()) if kinds else "null"):
        import pyarrow

        with suppress(UnicodeError, OverflowError):
            return pyarrow.chunked_array(list(in_lists(column)), pyarrow.type_for_alias(name))
    return column


def mapped(column: Column, function: Callable[[list[Any]], Column]) -> Column:
    """Return what a function makes of a column, to which it is given a few rows at a time."""
    return from_batches({"": function(batch[""])} for batch in in_batches({"": column})).get("", [])


def take(columns: Columns, rows: Sequence[int]) -> Columns:
    indices, mask = np.asarray(rows, np.int64), np.zeros(row_count(columns), bool)
    mask[indices] = True
    # Arrow joins a column's chunks to take from it, but not to filter it.
    filters = len(rows) > ROWS_AT_ONCE and bool((np.diff(indices) > 0).all())

    def taken(column: Column) -> Column:
        if isinstance(column, list):
            return [column[row] for row in rows]
        return column.filter(mask) if filters else column.take(indices)

    return {name: taken(column) for name, column in columns.items()}


def concatenate(parts: Sequence[Columns]) -> Columns:
    """Join tables end to end. A column that a table lacks is missing in its rows."""
    if len(parts) == 1:
        return parts[0]
    return {name: _joined(parts, name) for name in dict.fromkeys(chain.from_iterable(parts))}


def _joined(parts: Sequence[Columns], name: str) -> Column:
    if any(not isinstance(part.get(name, []), list) for part in parts):
        import pyarrow

        with suppress(pyarrow.ArrowException, UnicodeError, OverflowError):
            pieces = [part[name] if name in part else get(part, name) for part in parts]
            arrays = [pyarrow.chunked_array([p]) if isinstance(p, list) else p for p in pieces]
            kinds = {array.type for array in arrays} - {pyarrow.null()} or {pyarrow.null()}
            if len(kinds) == 1:
                kind = kinds.pop()
                return pyarrow.chunked_array([c for a in arrays for c in a.cast(kind).chunks], kind)
    return list(chain.from_iterable(get(part, name) for part in parts))


def from_batches(batches: Iterable[Columns]) -> Columns:
    parts, rows, compacted = list[Columns](), 0, 0
    with without_collections():
        for batch in batches:
            parts.append(batch)
            if (rows := rows + row_count(batch)) > _LONG:
                for part in parts[compacted:]:
                    part.update({name: compact(c, is_long=True) for name, c in part.items()})
                compacted = len(parts)
        return concatenate(parts)


def from_rows(rows: Iterable[Row]) -> Columns:
    def batch_of(some: list[Row]) -> dict[str, list[Any]]:
        names = some[0].keys() | set().union(*some)
        order = some[0] if len(names) == len(some[0]) else dict.fromkeys(chain.from_iterable(some))
        return {name: [row.get(name) for row in some] for name in order}

    return from_batches(map(batch_of, in_lists(rows)))


def in_lists(items: Iterable[Any]) -> Iterator[list[Any]]:
    items = iter(items)
    while some := list(islice(items, ROWS_AT_ONCE)):
        yield some


def in_batches(columns: Columns) -> Iterator[dict[str, list[Any]]]:
    """Yield the table a few rows at a time, so that its values are never all objects at once."""
    if any(not isinstance(column, list) for column in columns.values()):
        import pyarrow

        pyarrow.default_memory_pool().release_unused()  # Python cannot reuse what Arrow has freed.
    for span in split(range(row_count(columns)), ROWS_AT_ONCE):
        yield {name: values(c[span.start : span.stop]) for name, c in columns.items()}


def rows_of(columns: Columns) -> Iterator[Row]:
    for batch in in_batches(columns):
        yield from (dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True))


@contextmanager
def without_collections() -> Iterator[None]:
    """Rows hold no cycles, and looking for some takes a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
