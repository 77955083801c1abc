"""Reading Lhotse's cuts, or its recordings with their supervisions. A supervision is a row."""

from collections.abc import Iterator
from typing import Any

import msgspec

from kervox.corpus.cells import from_json, with_type
from kervox.corpus.columns import (
    CAUSE,
    FEATURES,
    LENGTH,
    LINE,
    Row,
    free_name,
    from_rows,
)
from kervox.corpus.kinds.interface import Listing
from kervox.corpus.kinds.pipes import understood
from kervox.corpus.notes import read_notes
from kervox.corpus.standard import MEASURED, PLACE, as_floats, seconds_column
from kervox.corpus.text_files import json_items, line_error
from kervox.errors import UsageError
from kervox.storage.locations import Location

LABELS = ("text", "speaker", "language", "gender", "alignment")
IDS = ("id", "recording_id", "supervision_id", "cut_id")
_OWN = frozenset((*PLACE, *MEASURED, *IDS, *LABELS))


class _Source(msgspec.Struct, gc=False):
    type: str
    channels: list[int]
    source: Any


class _Supervision(msgspec.Struct, gc=False):
    id: str | int | None = None
    recording_id: str | int | None = None
    start: float = 0.0
    duration: float | None = None
    channel: int | list[int] | None = None
    text: Any = None
    speaker: Any = None
    language: Any = None
    gender: Any = None
    custom: dict[str, Any] | None = None
    alignment: dict[str, list[Any]] | None = None


class _Item(msgspec.Struct, gc=False):
    """A recording, which has `sources`, or a cut."""

    id: str | int | None = None
    start: float = 0.0
    duration: float | None = None
    channel: int | list[int] | None = None
    supervisions: list[_Supervision] = []
    recording: "_Item | None" = None
    custom: dict[str, Any] | None = None
    features: dict[str, Any] | None = None
    sources: list[_Source] = []
    sampling_rate: int | None = None
    num_samples: int | None = None
    transforms: list[dict[str, Any]] | None = None
    type: str = "item"


def _parser(kind: Any) -> Any:
    decode = msgspec.json.Decoder(kind).decode

    def parse(line: bytes) -> Any:
        try:
            return decode(line)
        except ValueError:
            return msgspec.convert(from_json(line), kind)

    return parse


def read_lhotse(manifest: Location, encoding: str | None) -> Listing:
    """`manifest` holds cuts, or is either of a pair of recordings and supervisions."""
    recordings = manifest.parent / manifest.name.replace("supervisions", "recordings")
    supervisions = manifest.parent / recordings.name.replace("recordings", "supervisions")
    if not recordings.exists():
        raise UsageError(f"{manifest}: supervisions need their recordings, in {recordings.name}")
    files, cut_fields, notes = [recordings], set[str](), read_notes(recordings)
    items = json_items(recordings, encoding, _parser(_Item))
    if supervisions.name != recordings.name and supervisions.exists():
        files.append(supervisions)
        rows = _supervised(recordings, supervisions, dict(items), encoding)
    else:
        rows = (row for line, item in items for row in _rows(recordings, line, item, cut_fields))
    if not (columns := from_rows(rows)):
        raise UsageError(f"{manifest}: it lists no recordings")
    for name in ("start", "end"):
        columns[name] = seconds_column(as_floats(columns[name]))
    for name, hint in notes.get("types", {}).items():
        if name in columns and name != "id":
            columns[name] = with_type(columns[name], hint)
    return Listing(
        columns, "lhotse", manifest.parent, files, notes | {"cut_fields": sorted(cut_fields)}
    )


def _supervised(
    manifest: Location, supervisions: Location, items: dict[int, _Item], encoding: str | None
) -> Iterator[Row]:
    """Yield the rows of each supervision, and then of each recording that has none."""
    by_id, supervised = {item.id: (line, item) for line, item in items.items()}, set()
    for number, turn in json_items(supervisions, encoding, _parser(_Supervision)):
        if turn.recording_id not in by_id:
            raise line_error(supervisions, number, f"there is no recording {turn.recording_id}")
        line, recording = by_id[turn.recording_id]
        supervised.add(line)
        cut = _Item(turn.id or recording.id, supervisions=[turn], recording=recording)
        yield from _rows(manifest, line, cut, set())
    for line in [line for line in items if line not in supervised]:
        yield from _rows(manifest, line, items[line], set())


def _rows(manifest: Location, line: int, cut: _Item, cut_fields: set[str]) -> list[Row]:
    recording = cut.recording or cut
    if not recording.sources:
        if cut.id is None or not cut.type.endswith("Cut"):
            raise line_error(manifest, line, "expected a Lhotse recording or cut")
        cause = f"it is a {cut.type} without one recording; save its audio with Lhotse first"
        return [{"id": cut.id, "path": manifest.name, "start": None, "end": None, CAUSE: cause}]
    rows, turns = [], cut.supervisions or [_Supervision()]
    for turn in turns:
        start, stop = max(turn.start, 0.0), cut.duration
        if turn.duration is not None and (stop is None or turn.start + turn.duration < stop):
            stop = turn.start + turn.duration
        row: Row = {
            "id": cut.id if len(turns) == 1 else turn.id,
            "path": None,
            "start": cut.start + start,
            "end": None if stop is None else cut.start + stop,
            "channel": None,
            "sample_rate": recording.sampling_rate,
            "channels": None,
            LENGTH: recording.num_samples,
            LINE: line,
        }
        _add_labels(row, cut, turn, recording, cut_fields)
        if recording.transforms:
            _check_transforms(row, recording.transforms)
        wanted = cut.channel if turn.channel is None else turn.channel
        places = _places(manifest, line, recording.sources, wanted)
        for number, path, channel, channels in places:
            own = row if len(places) == 1 else row | {"id": f"{row['id']}-ch{number}"}
            own["path"], own["channel"], own["channels"] = path, channel, channels
            rows.append(own)
        if not places or not isinstance(places[0][1], str):
            rows[len(rows) - len(places) :] = [
                row | {"path": manifest.name, CAUSE: "its channel is in no file of its recording"}
            ]
    return rows


def _add_labels(
    row: Row, cut: _Item, turn: _Supervision, recording: _Item, cut_fields: set[str]
) -> None:
    if turn.text is not None:
        row["text"] = turn.text
    if turn.speaker is not None:
        row["speaker"] = turn.speaker
    if turn.language is not None:
        row["language"] = turn.language
    if turn.gender is not None:
        row["gender"] = turn.gender
    if recording.id != row["id"]:
        row["recording_id"] = recording.id
    if turn.id != row["id"] and turn.id is not None:
        row["supervision_id"] = turn.id
    if cut.id != row["id"]:
        row["cut_id"] = cut.id
    if turn.alignment:
        row["alignment"] = shifted(turn.alignment, -row["start"])
    if cut.features:
        row[FEATURES] = cut.features
    for custom in (turn.custom, cut.custom):
        for name, value in custom.items() if custom else ():
            is_taken = name in row or (name in _OWN and name not in (*LABELS, "cut_id"))
            row[name := free_name(name, row) if is_taken else name] = value
            if custom is cut.custom:
                cut_fields.add(name)


def _check_transforms(row: Row, transforms: list[dict[str, Any]]) -> None:
    """Times are in seconds, so only resampling leaves a row's audio as the file has it."""
    row["sample_rate"] = row[LENGTH] = None
    for name in {str(transform.get("name")) for transform in transforms} - {"Resample"}:
        row[CAUSE] = f"Lhotse applies {name} to it; save its audio with Lhotse first"


def _places(
    manifest: Location, line: int, sources: list[_Source], wanted: int | list[int] | None
) -> list[tuple[int, Any, int | None, int | None]]:
    """Return Lhotse's number, the file, the channel in it and its count, for each row to make."""
    places: list[tuple[int, Any, int | None, int | None]] = []
    for source in sources:
        path, picked, held = source.source, None, source.channels
        count: int | None = len(held)
        if source.type == "command":
            path, picked = understood(str(path), manifest, line)
            count = count if picked is None else None
        elif source.type not in ("file", "url"):
            path = None
        chosen = held if wanted is None else wanted if isinstance(wanted, list) else [wanted]
        if chosen == held or set(held) <= set(chosen):
            places.append((held[0] if held else 0, path, picked, count))
        else:
            places += [(n, path, held.index(n), count) for n in chosen if n in held]
    return places


def shifted(alignment: dict[str, list[Any]], seconds: float) -> dict[str, list[Any]]:
    """Lhotse times words from the recording's start. The table times them from the row's."""

    def moved(item: Any) -> Any:
        if isinstance(item, dict):
            return item | {"start": round(item["start"] + seconds, 8)}
        return [item[0], round(item[1] + seconds, 8), *item[2:]]

    return {kind: list(map(moved, items)) for kind, items in alignment.items()}
