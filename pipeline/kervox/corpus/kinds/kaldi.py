"""Kaldi's data folder: `wav.scp`, and a file per column beside it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import unquote

from kervox.audio.reading import probe
from kervox.corpus.cells import FULL_TEXT, TEXT, from_cells, from_json, hint_of, to_cells, to_json
from kervox.corpus.columns import (
    CAUSE,
    LINE,
    Columns,
    compact,
    free_name,
    from_rows,
    get,
    in_lists,
    texts,
    values,
    visible,
)
from kervox.corpus.kinds.interface import Files, Listing
from kervox.corpus.kinds.pipes import channel_pipe, understood
from kervox.corpus.kinds.recordings import covers_recording, recording_ids
from kervox.corpus.names import escaped, unique
from kervox.corpus.notes import read_notes
from kervox.corpus.standard import MEASURED, PLACE, standardised
from kervox.corpus.text_files import Lines, line_error
from kervox.errors import RecordingError, UsageError
from kervox.storage.locations import Location, children, open_bytes

WAV_SCP = "wav.scp"
# Holds, as JSON, the values that Kaldi's lines cannot: those with line breaks, or spaces in a key.
_EXACT = "exact"
_FILES = {"speaker": "utt2spk", "text": "text", "duration": "utt2dur"}
_NOT_COLUMNS = ("spk2utt", "utt2num_frames", "utt2num_samples")
_UNSAFE_IN_NAMES = re.compile(r"[\0-\x20/\\%.]")
_NOT_IN_A_KEY = re.compile(r"[\s\0-\x20]")
_NOT_IN_A_LINE = re.compile(r"[\0-\x08\n-\x1f\x85\u2028\u2029]")


def read_kaldi(manifest: Location, encoding: str | None, find: Callable[[str], str]) -> Listing:
    """`find` gives a path's file, whose header tells whether a side of a call is a channel."""
    folder, notes = manifest.parent, read_notes(manifest)
    present = {path.name: path for path in children(folder) if path.is_file()}
    files = [manifest]

    def table(name: str) -> dict[str, str]:
        files.extend([present[name]] if name in present else [])
        return {k: v for _, k, v in _entries(present[name], encoding)} if name in present else {}

    recordings = _recordings(manifest, encoding, table("reco2file_and_channel"), find)
    if "segments" in present:
        files.append(present["segments"])
        columns = _segments(present["segments"], encoding, recordings)
    else:
        paths, channels, lines = map(list, zip(*recordings.values(), strict=True))
        columns = {"id": list(recordings), "path": paths, "channel": channels, LINE: lines}
    keys, cells = (
        values(columns["id"]),
        {name: file for name, file in _FILES.items() if file in present},
    )
    for file in sorted(present.keys() - {*_FILES.values(), *_NOT_COLUMNS}):
        if re.fullmatch(r"(utt|spk)2[^.]+", file):
            name = unquote(file[4:], errors="surrogateescape")
            cells[free_name(name, cells) if name in (*cells, *columns, *PLACE) else name] = file

    speakers: list[Any]
    exact, speakers = _exact_values(table(_EXACT)), list(map(table("utt2spk").get, keys))
    for name, file in {"id": "", **cells}.items():
        by_key = table(file) if file not in ("", "utt2spk") else None
        if by_key is None:
            column = speakers if file else keys
        else:
            column = list(map(by_key.get, speakers if file.startswith("spk2") else keys))
        if fixes := exact.get(name):  # A line that was edited since stays as it was edited.
            pairs = zip(keys, column, strict=True)
            column = [fixes[k][1] if k in fixes and fixes[k][0] == c else c for k, c in pairs]
        is_label = name in ("id", "speaker", "text")
        column = from_cells(column, notes.get("types", {}).get(name, TEXT if is_label else None))
        columns[name] = compact(column) if isinstance(column, list) else column
    return Listing(standardised(columns, "path"), "kaldi", folder, files, notes)


def _entries(file: Location, encoding: str | None) -> Iterator[tuple[int, str, str]]:
    """Yield each key once, with its line and its value."""
    seen: dict[str, int] = {}
    for number, line in enumerate(Lines(file, encoding or read_notes(file).get("encoding")), 1):
        if parts := line.split(maxsplit=1):
            key, value = parts[0], parts[1].rstrip() if len(parts) > 1 else ""
            if key not in seen:
                seen[key] = hash(value)
                yield number, key, value
            elif seen[key] != hash(value):
                raise line_error(file, number, f"an earlier line gives {key} another value")


def _recordings(
    manifest: Location, encoding: str | None, sides: dict[str, str], find: Callable[[str], str]
) -> dict[str, tuple[str, int | None, int]]:
    recordings = {}
    for number, key, path in _entries(manifest, encoding):
        channel = None
        if not path:
            raise line_error(manifest, number, "expected a key, a space and a value")
        if path.endswith("|") or path.startswith("|"):
            path, channel = understood(path, manifest, number)
        elif re.search(r"\.ark:\d+$", path):
            raise line_error(manifest, number, "it is in an archive; give the audio's path")
        if channel is None and key in sides:
            with suppress(RecordingError, OSError):  # A file that holds one side is taken whole.
                if probe(partial(open_bytes, find(path))).channels == 2:
                    channel = {"A": 0, "1": 0, "B": 1, "2": 1}.get(sides[key][-1:].upper())
        recordings[key] = path, channel, number
    if not recordings:
        raise UsageError(f"{manifest}: it lists no recordings")
    return recordings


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
    return columns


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

    def fitted(name: str, cells: list[str], fit: list[str]) -> list[str]:
        if cells != fit:
            for key, cell, written in zip(keys, cells, fit, strict=True):
                if cell != written:
                    exact[key][name] = [written, cell]
        return fit

    def column_file(name: str) -> Iterator[bytes]:
        hint, column = hint_of(columns[name]), values(columns[name])
        cells = to_cells(column, hint)
        fit = fitted(name, cells, [c.strip() if c.isprintable() else _as_line(c) for c in cells])
        wanted = order if hint == FULL_TEXT else (row for row in order if column[row] is not None)
        yield from lines((keys[row], fit[row]) for row in wanted)

    fitted("id", ids, keys)
    # Kaldi's way to say that the speaker is unknown is to repeat the utterance's key.
    named = texts(columns, "speaker")
    speakers = [_as_key(name) or key for name, key in zip(named, keys, strict=True)]
    fitted("speaker", named, speakers)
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
    given = recording_ids(columns, sources)
    names = dict(zip(given, unique(map(_as_key, given.values())), strict=True))
    starts, ends = get(columns, "start"), get(columns, "end")
    spans = ((keys[r], f"{names[sources[r]]} {starts[r] or 0.0} {ends[r] or -1}") for r in order)
    recordings = sorted((name, source) for source, name in names.items())
    return {WAV_SCP: lines(recordings), "segments": lines(spans)}


def _as_key(text: str) -> str:
    return text if text.isprintable() and " " not in text else _NOT_IN_A_KEY.sub("_", text)


def _as_line(text: str) -> str:
    return _NOT_IN_A_LINE.sub(" ", text).strip()
