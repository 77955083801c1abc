"""Writing Lhotse's cuts, one for each row."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from kervox.corpus.cells import json_lines
from kervox.corpus.columns import FEATURES, LENGTH, Columns, get, in_batches, values, visible
from kervox.corpus.kinds.lhotse import IDS, LABELS, shifted
from kervox.corpus.kinds.recordings import recording_ids
from kervox.corpus.standard import MEASURED, PLACE, as_floats
from kervox.storage.locations import is_url


# Structs are made, encoded and freed in half the time of dicts.
class _Source(msgspec.Struct, gc=False):
    type: str
    channels: list[int]
    source: str


class _Recording(msgspec.Struct, gc=False):
    id: str
    sources: tuple[_Source]
    sampling_rate: int
    num_samples: int
    duration: float
    channel_ids: list[int]


class _Supervision(msgspec.Struct, gc=False, omit_defaults=True):
    id: str
    recording_id: str
    start: float
    duration: float
    channel: int | list[int]
    text: Any = None
    speaker: Any = None
    language: Any = None
    gender: Any = None
    alignment: Any = None
    custom: Any = None


class _Cut(msgspec.Struct, gc=False, omit_defaults=True):
    id: str
    start: float
    duration: float
    channel: int | list[int]
    supervisions: tuple[_Supervision]
    recording: _Recording
    type: str
    custom: Any = None
    features: Any = None


def lhotse_bytes(columns: Columns, cut_fields: list[str]) -> Iterator[bytes]:
    """Yield a cut for each row, which needs its recording's rate, channels and length."""
    names = recording_ids(columns, get(columns, "path"))
    is_alignment = "alignment" in columns and all(
        isinstance(value, dict | None) for value in values(columns["alignment"])
    )
    labels = [n for n in LABELS if n in columns and (n != "alignment" or is_alignment)]
    custom = [n for n in visible(columns) if n not in {*PLACE, *MEASURED, *IDS[:3], *labels}]
    own, of_cuts = ([n for n in custom if (n in cut_fields) == side] for side in (False, True))
    nothing, channel_lists = repeat(None), dict[int, list[int]]()

    def customs(batch: Columns, names: list[str]) -> Any:
        rows = zip(*(batch[name] for name in names), strict=True)
        made = ({n: v for n, v in zip(names, row, strict=True) if v is not None} for row in rows)
        return (each or None for each in made) if names else nothing

    def recording(path: str, count: int, rate: int, length: int) -> _Recording:
        held = channel_lists.get(count) or channel_lists.setdefault(count, list(range(count)))
        source = _Source("url" if "://" in path and is_url(path) else "file", held, path)
        return _Recording(names[path], (source,), rate, length, length / rate, held)

    for batch in in_batches({n: c for n, c in columns.items() if n != "duration"}):
        seconds = as_floats(batch[LENGTH]) / as_floats(batch["sample_rate"])
        times = np.nan_to_num(as_floats(get(batch, "start")))
        durations = (np.fmin(as_floats(get(batch, "end")), seconds) - times).round(9).tolist()
        ids, starts = list(map(str, batch["id"])), times.tolist()
        shapes = (batch[name] for name in ("path", "channels", "sample_rate", LENGTH))
        recordings = list(map(recording, *shapes))
        channels = [
            each.channel_ids if channel is None and len(each.channel_ids) > 1 else channel or 0
            for channel, each in zip(get(batch, "channel"), recordings, strict=True)
        ]
        if is_alignment:
            pairs = zip(batch["alignment"], starts, strict=True)
            batch["alignment"] = [words and shifted(words, start) for words, start in pairs]
        given = zip(get(batch, "supervision_id"), ids, strict=True)
        turns = map(
            _Supervision,
            [str(turn) if turn else id_ for turn, id_ in given],
            [each.id for each in recordings],
            *(repeat(0.0), durations, channels),
            *(batch[name] if name in labels else nothing for name in LABELS),
            customs(batch, own),
        )
        kinds = ["MultiCut" if isinstance(channel, list) else "MonoCut" for channel in channels]
        places = ids, starts, durations, channels, zip(turns, strict=True), recordings, kinds
        extras = customs(batch, of_cuts), batch.get(FEATURES, nothing)
        yield json_lines(list(map(_Cut, *places, *extras)))
