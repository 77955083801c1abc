"""A table as the files of a manifest of any kind."""

from collections.abc import Iterable, Iterator

from kervox.corpus.cells import FULL_TEXT, TEXT, hint_of
from kervox.corpus.columns import Column, Columns, get, in_batches, visible
from kervox.corpus.kinds.interface import Files
from kervox.corpus.kinds.json_tables import embedded_columns, json_bytes, nemo_bytes
from kervox.corpus.kinds.kaldi import WAV_SCP, kaldi_files
from kervox.corpus.kinds.lhotse_writing import lhotse_bytes
from kervox.corpus.kinds.spreadsheets import csv_bytes
from kervox.corpus.notes import TRAVELLING, Notes, notes_bytes, notes_name
from kervox.corpus.standard import MEASURED, OF_THE_RUN, PLACE
from kervox.errors import UsageError

_KNOWN_TYPES = (*PLACE, *MEASURED, *OF_THE_RUN)


def manifest_files(columns: Columns, kind: str, name: str, notes: Notes) -> Files:
    """Return the manifest `name` with its notes, if it needs any, and Kaldi's other files.

    A `csv` table is written as JSON Lines or Parquet if its name says so.
    """
    plain = name.lower().removesuffix(".gz")
    if kind != "csv" and "member" in columns and any(get(columns, "member")):
        raise UsageError(f"a {kind} manifest cannot name audio in a shard or store; use export")
    files: Files
    if kind == "kaldi":
        folder = name.removesuffix(WAV_SCP)
        files = {folder + file: content for file, content in kaldi_files(columns).items()}
    elif kind == "lhotse":
        files = {name: lhotse_bytes(columns, notes.get("cut_fields", []))}
    elif kind == "nemo":
        files = {name: nemo_bytes(columns)}
    elif kind == "audiofolder":
        others = embedded_columns(columns, ("file_name", "audio"))
        files = {name: json_bytes({"file_name": columns["path"], **others})}
    elif plain.endswith(".parquet"):
        from kervox.corpus.kinds.parquet import parquet_bytes

        files = {name: parquet_bytes(visible(columns))}
    elif plain.endswith((".jsonl", ".ndjson", ".json")):
        files = {name: json_bytes(visible(columns))}
    else:
        files = {
            name: csv_bytes(visible(columns), "\t" if plain.endswith((".tsv", ".tab")) else ",")
        }
    if name.lower().endswith(".gz"):
        files[name] = _zipped(files[name])
    return files | notes_file(columns, name, notes)


def notes_file(columns: Columns, name: str, notes: Notes) -> Files:
    """Return the notes on a manifest, or nothing if it reads back the same without them."""
    hints = {n: hint_of(c) for n, c in visible(columns).items() if n not in _KNOWN_TYPES}
    for label in ("id", "speaker", "text"):
        is_plain = hints.get(label) == FULL_TEXT and (
            label != "text" or not _has_empty(columns[label])
        )
        if hints.get(label) == TEXT or is_plain:
            del hints[label]
    kept = {key: notes[key] for key in (*TRAVELLING, "root", "plain") if notes.get(key)}
    if not all(map(_is_utf8, (columns.get(n) for n in ("path", "source", "id", "speaker")))):
        kept["encoding"] = "utf-8"
    return {notes_name(name): [notes_bytes({"types": hints, **kept})]} if hints or kept else {}


def _has_empty(column: Column) -> bool:
    return any("" in batch[""] for batch in in_batches({"": column}))


def _is_utf8(column: object) -> bool:
    """A file's name may hold any bytes, which would make its manifest seem Windows-1252."""
    try:
        for cell in column if isinstance(column, list) else ():
            if isinstance(cell, str) and not cell.isascii():
                cell.encode()
    except UnicodeError:
        return False
    return True


def _zipped(pieces: Iterable[bytes]) -> Iterator[bytes]:
    from isal import isal_zlib

    compressor = isal_zlib.compressobj(wbits=31)
    yield from map(compressor.compress, pieces)
    yield compressor.flush()
