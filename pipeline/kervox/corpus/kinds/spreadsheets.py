"""CSV and TSV as people and spreadsheets save them, and lists without a header."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from kervox.audio.formats import MEDIA_SUFFIXES
from kervox.corpus.cells import FULL_TEXT, TEXT, from_cells, hint_of, to_cells
from kervox.corpus.columns import (
    LINE,
    Columns,
    from_batches,
    in_batches,
    in_lists,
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
_AUDIO = tuple(MEDIA_SUFFIXES)
_PATH_COLUMNS = ("path", "source")
# A table with one of these sets of columns is Kervox's, so its guards against formulas come off.
_OWN_COLUMNS = (
    {"id", "start", "end", "channel"},
    {"source", "status", "cause"},
    {"reason", "nearest"},
    {"reason", "pesq"},
)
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
    header_line = top[above - 1]
    names = [name.strip().strip('"') for name in _split(header_line, separator)]
    roles = {column_for(role, names): role for role in ("path", "id", "speaker", "text")}
    plain_names = list(map(plain_name, names))
    for name in (plain_name(n) for n, role in roles.items() if n and role in ("path", "speaker")):
        if plain_names.count(name) > 1:
            raise UsageError(f"{manifest}: it has two columns named {name}")
    is_padded = f"{separator} " in header_line
    is_own = any(own <= set(names) for own in _OWN_COLUMNS)
    is_bare = has_markup = False
    if separator != ",":
        is_bare, has_markup = _quoting(lines, above, separator)
        has_markup &= is_bare and "client_id" not in names  # Common Voice's quotes are text.

    def tidied(name: str, cells: Sequence[str]) -> Sequence[str]:
        is_label = not is_own and roles.get(name) in ("path", "id", "speaker")
        if is_padded or (is_label and roles[name] != "path"):
            cells = [cell.strip() for cell in cells]
        if has_markup or (is_label and roles[name] == "path"):
            cells = _unquoted(cells)
        return _unguarded(name, cells) if is_own else cells

    if is_bare:
        rows = _bare_rows(lines, above, separator)
    else:
        rows = _quoted_rows(manifest, lines, above, separator, is_padded)
    columns = _gather(manifest, names, rows, tidied)
    for name in list(visible(columns)):
        hint = notes.get("types", {}).get(name, TEXT if name in roles else None)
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
    rows = _bare_rows(lines, 0, separator)
    columns = _gather(
        manifest, names, rows, lambda n, cells: _unquoted(cells) if n == "path" else cells
    )
    if "path" in columns:
        return columns
    ids = values(columns["id"])
    return {"path": [f"wavs/{id_}.wav" for id_ in ids], "speaker": [None] * len(ids), **columns}


def _quoting(lines: Lines, above: int, separator: str) -> tuple[bool, bool]:
    """Tell whether each line is a row, and whether all cells that open a quote also close it.

    Transcripts in TSV have unpaired quotes, which must neither join lines nor be taken off.
    """
    body = islice(lines, above - 1, None)
    width, is_markup = len(next(body).split(separator)), True
    for cells in (line.rstrip("\r\n").split(separator) for line in body if '"' in line):
        if len(cells) != width:
            return False, True
        is_markup &= all(_QUOTED.fullmatch(cell) for cell in cells if cell[:1] == '"')
    return True, is_markup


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


def _gather(
    manifest: Location,
    names: list[str],
    rows: Iterable[list[Any]],
    tidied: Callable[[str, Any], Sequence[str]],
) -> Columns:
    """Make columns of rows, each of which ends with its line's number."""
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

    def batch_of(some: list[list[Any]]) -> Columns:
        *cells, numbers = zip(*some, strict=True)
        pairs = zip(headings, cells, strict=True)
        return {n: [cell or None for cell in tidied(n, own)] for n, own in pairs} | {
            LINE: list(numbers)
        }

    headings = unique(name or f"column_{n}" for n, name in enumerate(names, 1))
    usual_limit = csv.field_size_limit(MAX_LINE_BYTES)
    try:
        columns = from_batches(map(batch_of, in_lists(fitted())))
    finally:
        csv.field_size_limit(usual_limit)
    if not columns:
        raise UsageError(f"{manifest}: it lists no recordings")
    nameless = {heading for heading, name in zip(headings, names, strict=False) if not name}
    return {
        n: c
        for n, c in columns.items()
        if n not in nameless or any(cell and cell.strip() for cell in values(c))
    }


def _unquoted(cells: Sequence[str]) -> list[str]:
    return [
        c[1:-1].replace('""', '"') if c[:1] == '"' and _QUOTED.fullmatch(c) else c for c in cells
    ]


def _unguarded(name: str, cells: Sequence[str]) -> list[str]:
    guard = "./" if name in _PATH_COLUMNS else "'"
    if guard not in "".join(cells):
        return list(cells)
    size = len(guard)
    return [c[size:] if c[:size] == guard and _FORMULA.match(c, size) else c for c in cells]


def csv_bytes(columns: Columns, separator: str = ",") -> Iterator[bytes]:
    """Yield a table in which no spreadsheet runs a cell as a formula. A path stays a valid path."""
    hints = {name: hint_of(column) for name, column in columns.items()}

    def guarded(name: str, cells: list[str]) -> list[str]:
        guard = "./" if name in _PATH_COLUMNS else "'"
        return [guard + c if c[:1] in _RISKY_STARTS and _FORMULA.match(c) else c for c in cells]

    def encoded(columns: list[list[Any]], quoting: Any = csv.QUOTE_MINIMAL) -> bytes:
        writer = csv.writer(
            text := io.StringIO(), delimiter=separator, lineterminator="\n", quoting=quoting
        )
        writer.writerows(zip(*columns, strict=True))
        content = text.getvalue().encode(errors="surrogateescape")
        # The csv module leaves a lone carriage return unquoted, which would end its row.
        return encoded(columns, csv.QUOTE_ALL) if b"\r" in content and not quoting else content

    def cells(name: str, column: list[Any]) -> list[Any]:
        is_text = hints[name] in (TEXT, FULL_TEXT)
        if not is_text and set(map(type, column)) <= {int, float, type(None)}:
            return column
        return guarded(name, to_cells(column, hints[name]))

    yield encoded([[name] for name in guarded("", list(columns))])
    for batch in in_batches(columns):
        yield encoded(list(map(cells, batch, batch.values())))
