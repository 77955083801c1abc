"""JSON Lines with an object per row: NeMo's manifests, Hugging Face's metadata, and others."""

from collections.abc import Iterator

from kervox.corpus.cells import json_lines, with_type
from kervox.corpus.columns import (
    LINE,
    Columns,
    Row,
    from_rows,
    get,
    in_lists,
    making_way,
    rows_of,
    visible,
)
from kervox.corpus.kinds.interface import Listing
from kervox.corpus.kinds.recordings import covers_recording
from kervox.corpus.notes import read_notes
from kervox.corpus.standard import MEASURED, PLACE, column_for, standardised
from kervox.corpus.text_files import json_items, line_error
from kervox.errors import UsageError
from kervox.storage.locations import Location

_KINDS = {"audio_filepath": "nemo", "file_name": "audiofolder"}


def read_json_table(manifest: Location, encoding: str | None) -> Listing:
    def rows() -> Iterator[Row]:
        for number, row in json_items(manifest, encoding):
            if not isinstance(row, dict):
                raise line_error(manifest, number, "expected one JSON object on each line")
            row[LINE] = number
            yield row

    columns, notes = from_rows(rows()), read_notes(manifest)
    for name in notes.get("types", {}).keys() & columns.keys():
        columns[name] = with_type(columns[name], notes["types"][name])
    return listing_of_table(columns, manifest, notes)


def listing_of_table(columns: Columns, manifest: Location, notes: Row) -> Listing:
    """Tell a table's kind by the name of its column of paths."""
    if not columns:
        raise UsageError(f"{manifest}: it lists no recordings")
    path = next((name for name in _KINDS if name in columns), column_for("path", visible(columns)))
    if path is None:
        raise UsageError(f"{manifest}: it has no field named path, audio_filepath or file_name")
    if path == "file_name":
        columns = without_spans(columns, path)
    kind = _KINDS.get(path, "csv")
    return Listing(standardised(columns, path), kind, manifest.parent, [manifest], notes)


def without_spans(columns: Columns, path: str) -> Columns:
    """In an audio folder with a row per file, times tell where the clips once came from."""
    paths = get(columns, path)
    if len(set(paths)) < len(paths):
        return columns
    while name := next(filter(None, (column_for(role, columns) for role in PLACE[2:])), None):
        columns = making_way(columns, [name])
    return columns


def json_bytes(columns: Columns, *, sparse: bool = False) -> Iterator[bytes]:
    """Yield an object for each row. If `sparse`, missing values are left out."""
    for rows in in_lists(rows_of(columns)):
        if sparse:
            rows = [{name: v for name, v in row.items() if v is not None} for row in rows]
        yield json_lines(rows)


def nemo_bytes(columns: Columns) -> Iterator[bytes]:
    """Yield NeMo's manifest, which needs each row's duration."""
    starts = zip(get(columns, "start"), covers_recording(columns), strict=True)
    own = {
        "audio_filepath": columns["path"],
        "offset": [None if is_whole else start or 0.0 for start, is_whole in starts],
        "duration": columns["duration"],
    }
    others = {n: c for n, c in visible(columns).items() if n not in (*PLACE[:4], *MEASURED)}
    return json_bytes(own | making_way(others, own), sparse=True)


def embedded_columns(columns: Columns, own: tuple[str, ...]) -> Columns:
    """Return the columns that go beside a row's own audio, with the `own` names left free."""
    kept = {n: c for n, c in visible(columns).items() if n not in (*PLACE, *MEASURED[1:])}
    return making_way(kept, own)
