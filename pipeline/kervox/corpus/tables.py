"""The CSV files that Kervox writes, in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence

from kervox.errors import UsageError
from kervox.storage.locations import Location

_FORMULA_STARTS = ("=", "+", "-", "@", " ", "\t", "\r")
_PATH_COLUMNS = ("path", "source")


def table_bytes(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    content = io.BytesIO()
    text = io.TextIOWrapper(content, "utf-8", "surrogateescape", newline="")
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(map(_as_text, columns, row) for row in rows)
    text.detach()
    return content.getvalue()


def read_table(path: Location, columns: Sequence[str]) -> list[dict[str, str]]:
    """Return these columns of a table that Kervox wrote."""
    text = path.read_bytes().decode("utf-8-sig", "surrogateescape")
    reader = csv.DictReader(io.StringIO(text, newline=""), restval="")
    if missing := [column for column in columns if column not in (reader.fieldnames or ())]:
        raise UsageError(f"{path}: it has no column {missing[0]!r}")
    return [{column: as_written(column, row[column]) for column in columns} for row in reader]


def as_written(column: str, cell: str) -> str:
    """Take off the guard against spreadsheets."""
    bare = cell.removeprefix(_guard(column))
    return bare if bare.startswith(_FORMULA_STARTS) else cell


def _guard(column: str) -> str:
    return "./" if column in _PATH_COLUMNS else "'"


def _as_text(column: str, cell: object) -> object:
    """Keep a spreadsheet from running the cell as a formula. A path stays a valid path."""
    if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS):
        return _guard(column) + cell
    return cell
