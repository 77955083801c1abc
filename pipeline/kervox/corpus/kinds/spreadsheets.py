"""CSV and TSV as people and spreadsheets save them, and lists without a header."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from kervox.audio.formats import AUDIO_SUFFIXES
from kervox.corpus.cells import FULL_TEXT, TEXT, from_cells, hint_of, to_cells
from kervox.corpus.columns import (
    LINE,
    Columns,
    from_batches,
    in_batches,
    in_lists,
    mapped,
    values,
    visible,
)
from kervox.corpus.kinds.interface import Listing
from kervox.corpus.kinds.json_tables import listing_of_table
from kervox.corpus.names import unique
from kervox.corpus.notes import read_notes
from kervox.corpus.standard import ALIASES, column_for, plain_name, standardised
from kervox.corpus.text_files import MAX_LINE_BYTES, Lines, line_error
from kervox.errors import UsageError
from kervox.storage.locations import Location

_SEPARATORS = ",\t;|"
_MOST_LINES_ABOVE_HEADER = 100
_AUDIO = tuple(AUDIO_SUFFIXES)
_PATH_COLUMNS = ("path", "source")
# A table with one of these sets of columns is Kervox's, so its guards against spreadsheets come off.
_OWN_COLUMNS = ({"id", "start", "end", "channel"}, {"source", "status", "cause"}, {"reason"})
_FORMULA = re.compile(r"'*(?![+-]?\d[\d.]*(e[+-]?\d+)?\Z)[=+\-@ \t\r]")
_RISKY_STARTS = frozenset("'=+-@ \t\r")
_QUOTED = re.compile(r'"[^"]*(""[^"]*)*"')
# VITS's lists, by their number of cells.
_LIST_COLUMNS = {
    2: ["path", "text"],
    3: ["path", "speaker", "text"],
    4: ["path", "speaker", "language", "text"],
}


def read_spreadsheet(manifest: Location, encoding: str | None) -> Listing:
    notes, columns = read_notes(manifest), read_cells(manifest, encoding)
    if "file_name" in columns and manifest.stem == "metadata":
        return listing_of_table(columns, manifest, notes)
    path = column_for("path", columns) or ""
    if "client_id" in columns and (manifest.parent / "clips").is_dir():  # Common Voice.
        columns[path] = [p if "/" in (p or "/") else f"clips/{p}" for p in values(columns[path])]
    return Listing(standardised(columns, path), "csv", manifest.parent, [manifest], notes)


def read_cells(manifest: Location, encoding: str | None = None) -> Columns:
    """Return a table that has a column of paths, under its own names, with numbers as numbers."""
    notes = read_notes(manifest)
    lines = Lines(manifest, encoding or notes.get("encoding"))
    top = list(islice(lines, _MOST_LINES_ABOVE_HEADER + 1))
    if (header := _find_header(top)) is None:
        return _read_list(manifest, lines, top)
    above, separator = header
    names = [name.strip().strip('"') for name in _split(top[above - 1], separator)]
    for role in ("path", "speaker"):
        if (name := column_for(role, names)) and [*map(plain_name, names)].count(
            plain_name(name)
        ) > 1:
            raise UsageError(f"{manifest}: it has two columns named {plain_name(name)}")
    padded, is_own = (
        f"{separator} " in top[above - 1],
        any(own <= set(names) for own in _OWN_COLUMNS),
    )
    if separator != "," and not is_own and _is_a_row_per_line(lines, above, separator):
        columns = _gather(manifest, names, _bare_rows(lines, above, separator))
        if "client_id" not in names and _quotes_are_markup(columns):
            columns = {n: c if n == LINE else mapped(c, _unquoted) for n, c in columns.items()}
    else:
        columns = _gather(manifest, names, _quoted_rows(manifest, lines, above, separator, padded))

    labels = {column_for(role, columns): role for role in ("path", "id", "speaker", "text")}

    def tidied(name: str, role: str | None, cells: list[str]) -> list[str]:
        if is_own:
            cells = _unguarded(name, cells)
        elif padded or role in ("id", "speaker"):
            cells = [cell.strip() for cell in cells]
        return _unquoted(cells) if role == "path" and not is_own else cells

    for name in list(visible(columns)):
        hint = notes.get("types", {}).get(name, TEXT if name in labels else None)
        columns[name] = mapped(columns[name], partial(tidied, name, labels.get(name)))
        columns[name] = from_cells(columns[name], hint)
    return columns


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _find_header(top: list[str]) -> tuple[int, str] | None:
    """A title may be a word such as `Audio`, so the line that names the most columns wins."""
    best, most = None, 0
    for number, line in enumerate(top, 1):
        if best and any(suffix in line.lower() for suffix in _AUDIO):
            break
        separator = max(_SEPARATORS, key=line.count)
        names = {plain_name(cell) for cell in line.split(separator)} - {""}
        if len(names) > most - (most < 2) and not names.isdisjoint(ALIASES["path"]):
            best, most = (number, separator), len(names)
    return best


def _read_list(manifest: Location, lines: Lines, top: list[str]) -> Columns:
    """Read paths alone, VITS's `path|speaker|text`, or LJSpeech's `id|text|normalised text`."""
    first = next((line.strip() for line in top if line.strip() and line[0] != "#"), "").split("|")
    if first[0].lower().strip('"').endswith(_AUDIO):
        names, separator = _LIST_COLUMNS.get(len(first), ["path"]), "|" if first[1:] else "\t"
    elif len(first) in (2, 3) and (manifest.parent / "wavs").is_dir():
        names, separator = ["id", "text", "normalized_text"][: len(first)], "|"
    else:
        raise UsageError(f"{manifest}: it has no header with a column named path")
    columns = _gather(manifest, names, _bare_rows(lines, 0, separator))
    if "path" in columns:
        return columns | {"path": mapped(columns["path"], _unquoted)}
    ids = values(columns["id"])
    return {"path": [f"wavs/{id_}.wav" for id_ in ids], "speaker": [None] * len(ids), **columns}


def _is_a_row_per_line(lines: Lines, above: int, separator: str) -> bool:
    """Transcripts in TSV have unpaired quotes, which must not join lines."""
    body = (line for line in islice(lines, above - 1, None) if '"' in line or separator in line)
    cells = next(body, "").count(separator)
    return all(line.count(separator) == cells for line in body if '"' in line)


def _bare_rows(lines: Lines, above: int, separator: str) -> Iterator[list[Any]]:
    rows = csv.reader(islice(lines, above, None), delimiter=separator, quoting=csv.QUOTE_NONE)
    return ([*cells, number] for number, cells in enumerate(rows, above + 1))


def _quoted_rows(
    manifest: Location, lines: Lines, above: int, separator: str, padded: bool
) -> Iterator[list[Any]]:
    body: Iterable[str] = islice(lines, above, None)
    if padded or next(islice(lines, above - 1, None)).rstrip("\r\n").endswith(" "):
        body = (re.sub(r'"[ \t]+(?=[\r\n]*$)', '"', line) for line in body)
    rows, number = csv.reader(body, delimiter=separator, skipinitialspace=padded, strict=True), 0
    try:
        for cells in rows:
            yield [*cells, above + number + 1]
            number = rows.line_num
    except csv.Error as error:
        raise line_error(manifest, above + number + 1, f"check its quotes: {error}") from None


def _gather(manifest: Location, names: list[str], rows: Iterable[list[Any]]) -> Columns:
    """Make columns of rows, each of which ends with its line's number."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    width, key = len(names), names.index(column_for("path", names) or "id")

    def fitted() -> Iterator[list[Any]]:
        for row in rows:
            if len(row) != width + 1 or row[key] in ("", names[key]) or row[0][:1] in "# ":
                *cells, number = row
                cells += [""] * (width - len(cells))
                is_note = cells[0].startswith("#") and not cells[0].lower().endswith(_AUDIO)
                is_note &= not "".join(cells[1:]).strip() or len(row) != width + 1
                if is_note or cells[key].strip() == names[key] or not "".join(cells).strip():
                    continue
                if "".join(cells[width:]).strip():
                    problem = "it has more cells than the header; check its quotes"
                    raise line_error(manifest, number, problem)
                row = [*cells[:width], number]
            yield row

    headings = [*unique(name or f"column_{n}" for n, name in enumerate(names, 1)), LINE]
    batches = (zip(*some, strict=True) for some in in_lists(fitted()))
    columns = from_batches(dict(zip(headings, map(list, each), strict=True)) for each in batches)
    if not columns:
        raise UsageError(f"{manifest}: it lists no recordings")
    nameless = {heading for heading, name in zip(headings, names, strict=False) if not name}
    return {n: c for n, c in columns.items() if n not in nameless or any(map(str.strip, values(c)))}


def _quotes_are_markup(columns: Columns) -> bool:
    """Tell whether every cell that opens with a quote is quoted as a spreadsheet would."""
    batches = in_batches(visible(columns))
    cells = (cell for batch in batches for column in batch.values() for cell in column)
    return all(_QUOTED.fullmatch(cell) for cell in cells if cell[:1] == '"')


def _unquoted(cells: list[str]) -> list[str]:
    return [
        c[1:-1].replace('""', '"') if c[:1] == '"' and _QUOTED.fullmatch(c) else c for c in cells
    ]


def _unguarded(name: str, cells: list[str]) -> list[str]:
    guard = "./" if name in _PATH_COLUMNS else "'"
    size = len(guard)
    return [c[size:] if c[:size] == guard and _FORMULA.match(c, size) else c for c in cells]


def csv_bytes(columns: Columns, separator: str = ",") -> Iterator[bytes]:
    """Yield a table in which no spreadsheet runs a cell as a formula. A path stays a valid path."""
    hints = {name: hint_of(column) for name, column in columns.items()}

    def guarded(name: str, cells: list[str]) -> list[str]:
        guard = "./" if name in _PATH_COLUMNS else "'"
        return [guard + c if c[:1] in _RISKY_STARTS and _FORMULA.match(c) else c for c in cells]

    def encoded(rows: Iterable[Iterable[Any]]) -> bytes:
        csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(rows)
        return text.getvalue().encode(errors="surrogateescape")

    def cells(name: str, column: list[Any]) -> list[Any]:
        is_text = hints[name] in (TEXT, FULL_TEXT)
        if not is_text and set(map(type, column)) <= {int, float, type(None)}:
            return column
        return guarded(name, to_cells(column, hints[name]))

    yield encoded([guarded("", list(columns))])
    for batch in in_batches(columns):
        yield encoded(zip(*map(cells, batch, batch.values()), strict=True))
