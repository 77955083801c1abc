"""CSV and TSV as people and spreadsheets save them, and plain lists of paths."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from kervox.corpus.formats import AUDIO_SUFFIXES
from kervox.corpus.manifests.lines import Mention, line_error, numbered_lines
from kervox.corpus.tables import as_written
from kervox.errors import UsageError
from kervox.storage.locations import Location

# In order of preference, as `_column_name` gives them.
_PATH_COLUMNS = (
    *("path", "filepath", "audiopath", "audiofilepath", "wavpath", "wavfilename"),
    *("filename", "file", "audiofile", "wav", "audio"),
)
_SPEAKER_COLUMNS = ("speaker", "speakerid", "speakername", "spkid", "spk", "clientid")
_SEPARATORS = ",\t;|"
_MOST_LINES_ABOVE_HEADER = 100


def read_spreadsheet(manifest: Location) -> Iterator[Mention]:
    lines = numbered_lines(manifest)
    top = list(islice(lines, _MOST_LINES_ABOVE_HEADER + 1))
    if header := _find_header(top):
        number, separator, columns = header
        return _mentions(manifest, columns, _rows(manifest, chain(top[number:], lines), separator))
    first = next((line.strip() for _, line in top if line.strip()), "")
    if not first.lower().strip('"').endswith(tuple(AUDIO_SUFFIXES)):
        raise UsageError(f"{manifest}: it has no header with a column named path")
    return _mentions(manifest, ["path"], _rows(manifest, chain(top, lines), "\t"))


def _column_name(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def _find_header(top: list[tuple[int, str]]) -> tuple[int, str, list[str]] | None:
    """A title may be a word such as `Audio`, so the line that names the most columns wins."""
    best, most = None, 0
    for number, line in top:
        if best and any(suffix in line.lower() for suffix in AUDIO_SUFFIXES):
            break
        separator = max(_SEPARATORS, key=line.count)
        columns = [_column_name(cell) for cell in line.split(separator)]
        named = len(set(columns) - {""})
        if named >= most and not set(columns).isdisjoint(_PATH_COLUMNS):
            best, most = (number, separator, columns), named
    return best


def _rows(
    manifest: Location, lines: Iterable[tuple[int, str]], separator: str
) -> Iterator[tuple[int, list[str]]]:
    if separator == "\t":  # Transcripts in TSV have unpaired quotes, which must not join lines.
        for number, line in lines:
            cells = line.rstrip("\r\n").split("\t")
            yield (
                number,
                [c[1:-1].replace('""', '"') if c[:1] == c[-1:] == '"' else c for c in cells],
            )
        return
    numbers: list[int] = []

    def counted() -> Iterator[str]:
        for number, line in lines:
            numbers.append(number)
            yield re.sub(r'"[ \t]+(?=[\r\n]*$)', '"', line)

    try:
        for cells in csv.reader(counted(), delimiter=separator, skipinitialspace=True, strict=True):
            yield numbers[0], cells
            numbers.clear()
    except csv.Error as error:
        raise line_error(manifest, numbers[0], f"check its quotes: {error}") from None


def _mentions(
    manifest: Location, columns: list[str], rows: Iterable[tuple[int, list[str]]]
) -> Iterator[Mention]:
    path, speaker = (
        next((name for name in known if name in columns), None)
        for known in (_PATH_COLUMNS, _SPEAKER_COLUMNS)
    )
    for name in (path, speaker):
        if name and columns.count(name) > 1:
            raise UsageError(f"{manifest}: it has two columns named {name}")
    is_common_voice = speaker == "clientid" and (manifest.parent / "clips").is_dir()
    for number, cells in rows:
        row = dict(zip(columns, cells, strict=False))
        given = row.get(str(path), "")
        is_header = len(given) < 20 and _column_name(given) == path
        if is_header or not "".join(cells).strip() or cells[0].startswith("# "):
            continue
        if "".join(cells[len(columns) :]).strip():
            raise line_error(
                manifest, number, "it has more cells than the header; check its quotes"
            )
        if not given.strip():
            if row.get("status") == "failed":  # In Kervox's own manifest.
                continue
            raise line_error(manifest, number, "its path is empty")
        if is_common_voice and "/" not in given:
            given = f"clips/{given}"
        yield Mention(
            number, given, speaker and as_written("speaker", row.get(speaker, "").strip())
        )
