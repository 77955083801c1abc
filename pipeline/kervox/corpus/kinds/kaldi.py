"""Kaldi's data folder: `wav.scp`, and a file per column beside it."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any
from urllib.parse import unquote

from kervox.audio.reading import probe
from kervox.corpus.cells import TEXT, from_cells, from_json, hint_of, to_cells, to_json
from kervox.corpus.columns import (
    CAUSE,
    LINE,
    Columns,
    are_distinct,
    column_of,
    free_name,
    from_rows,
    get,
    in_batches,
    in_lists,
    rows_of,
    take,
    texts,
    values,
    visible,
)
from kervox.corpus.kinds.arks import clip_at
from kervox.corpus.kinds.interface import Files, Listing
from kervox.corpus.kinds.pipes import channel_pipe, understood
from kervox.corpus.kinds.recordings import covers_recording, recording_ids
from kervox.corpus.names import escaped, unique
from kervox.corpus.notes import read_notes
from kervox.corpus.standard import MEASURED, PLACE, standardised
from kervox.corpus.text_files import Lines, line_error
from kervox.errors import RecordingError, UsageError
from kervox.storage.locations import Location, children, locate, open_bytes

WAV_SCP = "wav.scp"
# Holds, as JSON, the values that Kaldi's lines cannot: those with line breaks, or spaces in a key.
_EXACT = "exact"
_FILES = {"speaker": "utt2spk", "text": "text", "duration": "utt2dur"}
_NOT_COLUMNS = ("spk2utt", "utt2num_frames", "utt2num_samples")
_IN_AN_ARK = re.compile(r"(.*\.ark):(\d+)")
_UNSAFE_IN_NAMES = re.compile(r"[\0-\x20/\\%.]")
_NOT_IN_A_KEY = re.compile(r"[\s\0-\x20]")
_NOT_IN_A_LINE = re.compile(r"[\0-\x08\n-\x1f\x85\u2028\u2029]")


def read_kaldi(manifest: Location, encoding: str | None, find: Callable[[str], str]) -> Listing:
    """`find` gives a path's file, whose header tells whether a side of a call is a channel."""
    folder, notes = manifest.parent, read_notes(manifest)
    present = {path.name: path for path in children(folder) if path.is_file()}
    files, encoding = [manifest], encoding or notes.get("encoding")

    def table(name: str) -> dict[str, str]:
        return {k: v for _, k, v in _entries(present[name], encoding)} if name in present else {}

    recordings = _recordings(manifest, encoding, table("reco2file_and_channel"), find)
    if "segments" in present:
        files.append(present["segments"])
        present.pop("utt2dur", None)  # The segments' times say the same.
        columns = _segments(present["segments"], encoding, recordings)
    else:
        paths, channels, lines = map(list, zip(*recordings.values(), strict=True))
        columns = {"id": list(recordings), "path": paths, "channel": channels, LINE: lines}
    files += [present[name] for name in present if _is_column_file(name) or name == _EXACT]
    in_arks = any(
        _IN_AN_ARK.fullmatch(path) for path, _, _ in recordings.values() if ".ark:" in path
    )
    del recordings
    _add_columns(columns, present, encoding, notes.get("types", {}), _exact_values(table(_EXACT)))
    if in_arks:
        found = [(path, _IN_AN_ARK.fullmatch(path)) for path in values(columns["path"])]
        columns["path"] = [entry[1] if entry else path for path, entry in found]
        columns["member"] = [entry and entry[2] for _, entry in found]
    return Listing(standardised(columns, "path"), "kaldi", folder, files, notes)


def _is_column_file(name: str) -> bool:
    return name == "text" or (
        name not in _NOT_COLUMNS and bool(re.fullmatch(r"(utt|spk)2[^.]+", name))
    )


def _add_columns(
    columns: Columns,
    present: dict[str, Location],
    encoding: str | None,
    hints: dict[str, str],
    exact: dict[str, Any],
) -> None:
    """Add a column for `text` and for each `utt2*` and `spk2*` file."""
    keys = values(columns["id"])
    rows, usual = dict(zip(keys, count())), {file: name for name, file in _FILES.items()}

    def add(name: str, cells: list[Any]) -> None:
        for key, (written, value) in exact.get(name, {}).items():
            if (
                key in rows and cells[rows[key]] == written
            ):  # An edited line stays as it was edited.
                cells[rows[key]] = value
        is_label = name in ("id", "speaker", "text")
        columns[name] = from_cells(cells, hints.get(name, TEXT if is_label else None))

    speakers: list[Any] = [None] * len(keys)
    for file in sorted(
        filter(_is_column_file, present), key=lambda file: (file != "utt2spk", file)
    ):
        name = usual.get(file) or unquote(file[4:], errors="surrogateescape")
        entries, cells = _entries(present[file], encoding), list[Any]([None]) * len(keys)
        if file.startswith("spk2"):
            cells = list(map({key: value for _, key, value in entries}.get, speakers))
        for number, key, value in entries:
            if (row := rows.get(key)) is not None:
                if cells[row] not in (None, value):
                    raise line_error(
                        present[file], number, f"an earlier line gives {key} another value"
                    )
                cells[row] = sys.intern(value) if file == "utt2spk" else value
        speakers = list(cells) if file == "utt2spk" else speakers
        add(free_name(name, columns) if name in (*columns, *PLACE) else name, cells)
    add("id", keys)


def _entries(file: Location, encoding: str | None) -> Iterator[tuple[int, str, str]]:
    """Yield each line's number, key and value."""
    for number, line in enumerate(Lines(file, encoding), 1):
        if parts := line.split(maxsplit=1):
            yield number, parts[0], parts[1].rstrip() if len(parts) > 1 else ""


def _recordings(
    manifest: Location, encoding: str | None, sides: dict[str, str], find: Callable[[str], str]
) -> dict[str, tuple[str, int | None, int]]:
    recordings: dict[str, tuple[str, int | None, int]] = {}
    for number, key, path in _entries(manifest, encoding):
        channel = None
        if not path:
            raise line_error(manifest, number, "expected a key, a space and a value")
        if path.endswith("|") or path.startswith("|"):
            path, channel = understood(path, manifest, number)
        elif not recordings and (entry := _IN_AN_ARK.fullmatch(path)):
            is_there = locate(ark := find(entry[1])).exists()
            if not (is_there and clip_at(ark, int(entry[2]))):
                problem = "holds no audio" if is_there else "is not there; see --root"
                raise line_error(manifest, number, f"it is in an archive that {problem}")
        if channel is None and key in sides:
            side = {"A": 0, "1": 0, "B": 1, "2": 1}.get(sides[key][-1:].upper())
            channel = side if _channels(path, find) == 2 else None
        elif channel == 0 and _channels(path, find) == 1:
            channel = None
        if recordings.setdefault(key, (path, channel, number))[:2] != (path, channel):
            raise line_error(manifest, number, f"an earlier line gives {key} another value")
    if not recordings:
        raise UsageError(f"{manifest}: it lists no recordings")
    return recordings


def _channels(path: str, find: Callable[[str], str]) -> int | None:
    """A file that holds one side of a call is taken whole, so its header has to be read."""
    with suppress(RecordingError, OSError):
        return probe(partial(open_bytes, find(path))).channels
    return None


def _segments(file: Location, encoding: str | None, recordings: dict[str, Any]) -> Columns:
    def rows() -> Iterator[dict[str, Any]]:
        for number, key, value in _entries(file, encoding):
            try:
                recording, start, end, *channel = value.split()
                path, side, line = recordings.get(recording) or (recording, None, number)
                row = {"id": key, "path": path, "start": float(start), "end": float(end)}
                row["channel"] = int(channel[0]) if channel else side
            except ValueError:
                raise line_error(
                    file, number, "expected a key, a recording and two times"
                ) from None
            row["recording_id"], row[LINE] = recording, line
            if end in ("-1", "-1.0"):
                row["end"] = None
            if recording not in recordings:
                row[CAUSE] = f"{WAV_SCP} has no recording {recording}"
            yield row

    if not (columns := from_rows(rows())):
        raise UsageError(f"{file}: it lists no segments")
    if are_distinct(columns["id"]):
        return columns
    first: dict[str, tuple[Any, int]] = {}
    for number, row in enumerate(rows_of(columns)):
        if first.setdefault(row["id"], (row, number))[0] != row:
            raise UsageError(f"{file}: two of its lines give {row['id']} different values")
    return take(columns, [number for _, number in first.values()])


def _exact_values(table: dict[str, str]) -> dict[str, dict[str, list[Any]]]:
    """Return, by column and key, each value as Kaldi's file has it and as it really is."""
    exact: dict[str, dict[str, list[Any]]] = defaultdict(dict)
    for key, text in table.items():
        with suppress(ValueError, AttributeError):
            for name, pair in from_json(text).items():
                exact[name][key] = pair
    return exact


def kaldi_files(columns: Columns) -> Files:
    """Return a data folder's files, each sorted by key as Kaldi wants."""
    ids = texts(columns, "id")
    keys = unique(_as_key(id_) for id_ in ids)
    order = sorted(range(len(keys)), key=keys.__getitem__)
    exact: dict[str, dict[str, Any]] = defaultdict(dict)

    def lines(pairs: Iterable[tuple[str, str]]) -> Iterator[bytes]:
        for some in in_lists(pairs):
            yield "".join([f"{k} {v}\n" for k, v in some]).encode(errors="surrogateescape")

    def fitted(name: str, own: list[str], cells: list[str], fit: list[str]) -> list[str]:
        if cells != fit:
            for key, cell, written in zip(own, cells, fit, strict=True):
                if cell != written:
                    exact[key][name] = [written, cell]
        return fit

    def column_file(name: str) -> Iterator[bytes]:
        hint, column = hint_of(columns[name]), take({"": columns[name]}, order)
        for rows, batch in zip(in_lists(order), in_batches(column), strict=True):
            own, cells = [keys[row] for row in rows], to_cells(batch[""], hint)
            fit = [cell.strip() if cell.isprintable() else _as_line(cell) for cell in cells]
            written = zip(own, fitted(name, own, cells, fit), batch[""], strict=True)
            yield from lines((key, cell) for key, cell, value in written if value is not None)

    fitted("id", keys, ids, keys)
    # Kaldi's way to say that the speaker is unknown is to repeat the utterance's key.
    named = list(map(sys.intern, texts(columns, "speaker")))
    speakers = [_as_key(name) or key for name, key in zip(named, keys, strict=True)]
    fitted("speaker", keys, named, speakers)
    utterances = defaultdict(list)
    for row in order:
        utterances[speakers[row]].append(keys[row])
    files: Files = {
        **_audio_files(columns, keys, order, lines),
        "utt2spk": lines((keys[row], speakers[row]) for row in order),
        "spk2utt": lines((name, " ".join(utterances[name])) for name in sorted(utterances)),
    }
    own = {*PLACE, "id", "speaker", *MEASURED[1:], *(["recording_id"] * ("segments" in files))}
    genders = set(zip(speakers, get(columns, "gender"), strict=True)) if "gender" in columns else ()
    if len(genders) == len(utterances) and all(gender in ("m", "f") for _, gender in genders):
        files["spk2gender"] = lines(sorted(genders))
        own.add("gender")
    for name in [name for name in visible(columns) if name not in own]:
        file = f"utt2{escaped(name, _UNSAFE_IN_NAMES)}"
        if file in (*_FILES.values(), *_NOT_COLUMNS):  # The reader undoes the escape.
            file = f"utt2%{ord(name[0]):02X}{name[1:]}"
        files[_FILES.get(name, file)] = column_file(name)

    def exact_file() -> Iterator[bytes]:
        yield from lines((key, to_json(exact[key]).decode()) for key in sorted(exact))

    return files | {_EXACT: exact_file()}  # Last, since writing the others fills it.


def _audio_files(
    columns: Columns, keys: list[str], order: list[int], lines: Callable[..., Iterator[bytes]]
) -> Files:
    paths, channels = get(columns, "path"), get(columns, "channel")
    if broken := next((path for path in set(paths) if "\n" in path or "\r" in path), None):
        raise UsageError(f"{broken!r}: {WAV_SCP} cannot hold a path with a line break")
    # A path that ends in a bar would be run.
    sources = [
        path
        if channel is None and not path.rstrip().endswith("|")
        else channel_pipe(path, channel or 0)
        for path, channel in zip(paths, channels, strict=True)
    ]
    if all(covers_recording(columns)) and max(Counter(sources).values()) == 1:
        return {WAV_SCP: lines((keys[row], sources[row]) for row in order)}
    names = recording_ids(columns, sources)
    if not all(name == _as_key(name) for name in names.values()):
        names = dict(zip(names, unique(map(_as_key, names.values())), strict=True))
    times = in_batches(take({name: column_of(columns, name) for name in ("start", "end")}, order))
    spans = (
        (keys[row], f"{names[sources[row]]} {start or 0.0} {end or -1}")
        for rows, batch in zip(in_lists(order), times, strict=True)
        for row, start, end in zip(rows, *batch.values(), strict=True)
    )
    recordings = ((names[source], source) for source in sorted(names, key=names.__getitem__))
    return {WAV_SCP: lines(recordings), "segments": lines(spans)}


def _as_key(text: str) -> str:
    return text if text.isprintable() and " " not in text else _NOT_IN_A_KEY.sub("_", text)


def _as_line(text: str) -> str:
    return _NOT_IN_A_LINE.sub(" ", text).strip()
