"""CSV files in which users' text stays text."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from kervox.errors import UsageError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_PATH_COLUMNS = ("path", "source")


def write_rows(file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(map(_as_text, columns, row) for row in rows)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="surrogateescape") as file:
        write_rows(file, columns, rows)


def read_table(path: Path, columns: Sequence[str]) -> list[dict[str, str]]:
    """Return these columns of a table that `write_table` wrote."""
    with path.open(newline="", encoding="utf-8-sig", errors="surrogateescape") as file:
        reader = csv.DictReader(file, restval="")
        if missing := [column for column in columns if column not in (reader.fieldnames or ())]:
            raise UsageError(f"{path}: it has no column {missing[0]!r}")
        return [{column: _as_written(column, row[column]) for column in columns} for row in reader]


def _guard(column: str) -> str:
    return "./" if column in _PATH_COLUMNS else "'"


def _as_written(column: str, cell: str) -> str:
    bare = cell.removeprefix(_guard(column))
    return bare if bare.startswith(_FORMULA_STARTS) else cell


def _as_text(column: str, cell: object) -> object:
    """Keep a spreadsheet from running the cell as a formula. A path stays a valid path."""
    if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS):
        return _guard(column) + cell
    return cell
