"""A store's index: the arrays along `recording`, with a row for each channel of each segment."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

import numpy as np

from kervox.arrays import Array
from kervox.audio.formats import Access, AudioFormat, Header, check_limits
from kervox.corpus.cells import from_cells, hint_of, to_cells, with_type
from kervox.corpus.columns import Column, Columns, free_name, values
from kervox.corpus.names import escaped
from kervox.dsp.stft import Stft
from kervox.errors import RecordingError

INDEX_COLUMNS: dict[str, Any] = {
    "path": str,
    "speaker": str,
    "channel": "int64",
    "length": "int64",
    "offset": "int64",
    "container": str,
    "sample_format": str,
    "endian": str,
    "source_size": "int64",
    "source_mtime_ns": "int64",
}
# What a missing chunk of each type reads as. No stored value equals it.
MISSING: dict[Any, Any] = {str: "%", "int64": -(2**63)}
# Since version 2: a row's place in its table, and a fingerprint of its audio and its columns.
POSITION, DIGEST = "position", "digest"
_TAKEN = (*INDEX_COLUMNS, POSITION, DIGEST, "stft", "time", "frequency", "recording", "owner")
# zarr's strings are UTF-8, so other bytes of a name, and `%` itself, become `%XX`.
_NOT_IN_A_NAME, _NOT_IN_AN_ARRAYS_NAME = re.compile("[%\udc80-\udcff]"), re.compile(r"\W|^__")


def stored_name(name: str) -> str:
    return escaped(name, _NOT_IN_A_NAME)


def channel_frames(header: Header) -> list[range]:
    """Return where each channel of a stored recording lies on its group's time axis."""
    count = Stft(header.sr).frame_count(header.length)
    starts = range(header.offset, header.offset + count * header.channels, count)
    return [range(start, start + count) for start in starts]


def parse_index(columns: Mapping[str, Array], sr: int) -> Iterator[tuple[int, str, Header]]:
    """Yield each recording's first row, name and header. Damage raises ValueError."""
    rows = {name: np.atleast_1d(columns[name]).tolist() for name in INDEX_COLUMNS}
    for name, dtype in INDEX_COLUMNS.items():
        if MISSING[dtype] in rows[name]:
            raise ValueError(f"a chunk of {name} is missing")
    firsts = np.flatnonzero(columns["channel"] == 0).tolist()
    for first, following in zip(firsts, [*firsts[1:], len(rows["channel"])], strict=True):
        row = {name: column[first] for name, column in rows.items()}
        path = PurePosixPath(name := unquote(row["path"], errors="surrogateescape"))
        if not name or path.is_absolute() or ".." in path.parts or row["length"] < 0:
            raise ValueError(f"at path {name!r}")
        try:
            check_limits(sr, following - first)
        except RecordingError as error:
            raise ValueError(f"at path {name!r}: {error}") from None
        kind = AudioFormat(row["container"], row["sample_format"], row["endian"])
        shape = sr, following - first, row["length"]
        yield first, name, Header(kind, *shape, Access.STORE, row["offset"])


def table_arrays(columns: Columns) -> tuple[dict[str, Array], dict[str, list[str]]]:
    """Return a table's columns as arrays, and each array's column, hint and form.

    Numbers stay numbers, with NaN for a missing one. Everything else is text.
    """
    arrays, described = dict[str, Array](), {}
    for name, column in columns.items():
        cells, hint = values(column), hint_of(column)
        kinds, array_name = set(map(type, cells)), _NOT_IN_AN_ARRAYS_NAME.sub("_", name)
        if name in ("id", "speaker"):
            form, array = "name", np.array([*map(stored_name, to_cells(cells, hint))], object)
        elif kinds in ({float}, {bool}) or (kinds == {int} and max(map(abs, cells)) < 2**63):
            form, array = "number", np.array(cells)
        elif kinds == {float, type(None)}:
            form, array = "number", np.array(cells, float)
        elif kinds == {int, type(None)} and all(abs(cell or 0) < 2**53 for cell in cells):
            form, array = "integer", np.array(cells, float)
        else:
            text = (
                cell.encode(errors="backslashreplace").decode() for cell in to_cells(cells, hint)
            )
            form, array = "text", np.array(list(text), object)
        if not array_name or array_name in arrays or (array_name in _TAKEN and name != "speaker"):
            array_name = free_name(array_name, [*arrays, *columns])
        arrays[array_name], described[array_name] = array, [name, hint, form]
    return arrays, described


def table_column(cells: list[Any], hint: str, form: str) -> Column:
    """Undo `table_arrays` for one column."""
    if form == "name":
        cells = [unquote(cell, errors="surrogateescape") for cell in cells]
    if form in ("name", "text"):
        return from_cells(cells, hint)
    numbers = [None if c != c else int(c) if form == "integer" else c for c in cells]
    return with_type(numbers, hint)
