"""Reading the zarr store: its version, its index and its frames. docs/formats.md defines it."""

from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

import numpy as np
import zarr

from kervox.arrays import Array
from kervox.corpus.formats import AudioFormat
from kervox.corpus.records import Access, Recording, Source, check_limits
from kervox.corpus.signals import FrameSignal
from kervox.dsp.spans import intersect, within
from kervox.dsp.stft import Stft
from kervox.errors import RecordingError, UsageError
from kervox.storage.locations import Location, from_text, names_below, status_of
from kervox.storage.zarr_stores import for_zarr

VERSION = 1
VERSION_KEY = "kervox_store_version"

# The index has one row per channel of each recording.
INDEX_COLUMNS: dict[str, Any] = {
    "path": str,
    "speaker": str,
    "channel": "int64",
    "length": "int64",
    "offset": "int64",
    "container": str,
    "sample_format": str,
    "endian": str,
    "source_size": "int64",
    "source_mtime_ns": "int64",
}

# What a missing chunk of each type reads as. No stored value equals it.
MISSING: dict[Any, Any] = {str: "%", "int64": -(2**63)}


def open_root(store: Location) -> zarr.Group:
    """Open a store's root group, after checking that this release can read it."""
    try:
        root = zarr.open_group(for_zarr(store), mode="r")
    except (OSError, ValueError, KeyError) as error:
        raise UsageError(f"{store}: not a Kervox store ({error})") from None
    version = root.attrs.get(VERSION_KEY)
    if version is None:
        raise UsageError(f"{store}: a zarr group, but not a Kervox store")
    if version != VERSION:
        raise UsageError(f"{store}: its format version, {version}, needs a later Kervox")
    return root


def read_index(store: Location) -> list[Recording]:
    """Return a store's recordings in order of name."""
    store, recordings = store.resolve(), list[Recording]()
    for _, group in open_root(store).groups():
        try:
            columns = {name: np.asarray(group[name]) for name in INDEX_COLUMNS}
        except (KeyError, ValueError, RuntimeError) as error:
            raise UsageError(f"{store}: the index is damaged: {error}") from None
        recordings += parse_index(columns, int(str(group.attrs["sr"])), str(store))
    return sorted(recordings, key=lambda recording: recording.name)


def is_complete(store: Location) -> bool:
    """Tell whether every chunk of frames is there."""
    for rate, group in open_root(store).groups():
        frames: Any = group["stft"]
        wanted = {f"{number}/0" for number in range(frames.nchunks)}
        if not wanted <= names_below(store / rate / "stft" / "c"):
            return False
    return True


def parse_index(columns: Mapping[str, Array], sr: int, store: str) -> Iterator[Recording]:
    """Turn one group's index columns into its recordings, in the order stored."""
    rows = {name: columns[name].tolist() for name in INDEX_COLUMNS}
    for name, dtype in INDEX_COLUMNS.items():
        if MISSING[dtype] in rows[name]:
            raise UsageError(f"{store}: the index is damaged: a chunk of {name} is missing")
    firsts = np.flatnonzero(columns["channel"] == 0).tolist()
    for first, following in zip(firsts, [*firsts[1:], len(rows["channel"])], strict=True):
        row = {name: values[first] for name, values in rows.items()}
        name, speaker = (unquote(row[key], errors="surrogateescape") for key in ("path", "speaker"))
        path, channels = PurePosixPath(name), following - first
        if not name or path.is_absolute() or ".." in path.parts or row["length"] < 0:
            raise UsageError(f"{store}: the index is damaged at path {name!r}")
        try:
            check_limits(sr, channels)
        except RecordingError as error:
            raise UsageError(f"{store}: the index is damaged at path {name!r}: {error}") from None
        yield Recording(
            Source(name, store, speaker, row["source_size"], row["source_mtime_ns"]),
            store,
            Access.STORE,
            AudioFormat(row["container"], row["sample_format"], row["endian"]),
            sr,
            channels,
            row["length"],
            row["offset"],
        )


def channel_frames(recording: Recording) -> list[range]:
    """Return where each channel of a stored recording lies on its group's time axis."""
    count = Stft(recording.sr).frame_count(recording.length)
    starts = range(recording.offset, recording.offset + count * recording.channels, count)
    return [range(start, start + count) for start in starts]


def open_stored(recording: Recording, stft: Any = None) -> FrameSignal:
    """Return a stored recording's signal. `stft` stands in for its group's array of frames."""
    if stft is None:
        path = from_text(recording.path) / str(recording.sr) / "stft"
        stft = _open_array(path, status_of(path / "zarr.json"))
    read = partial(_read_frames, stft, channel_frames(recording))
    return FrameSignal(read, recording.format, recording.sr, recording.channels, recording.length)


def check_present(frames: Array) -> None:
    """Raise if any of these frames came from a missing chunk, which reads as NaN."""
    if np.isnan(frames[..., 0]).any():
        raise RecordingError("the store is damaged: a chunk of its frames is missing")


class _StoredFrames:
    """Keeps the last chunks read: short recordings share them, and each read reads them whole."""

    def __init__(self, path: Location) -> None:
        self._array: Any = zarr.open_array(for_zarr(path), mode="r")
        self._held: tuple[range, Array] = range(0), np.empty(0)

    def __getitem__(self, rows: slice) -> Array:
        (span, frames), wanted = self._held, range(rows.start, rows.stop)
        if intersect(wanted, span) != wanted or not span:
            size = self._array.chunks[0]
            span = range(wanted.start // size * size, -(-wanted.stop // size) * size)
            frames = np.asarray(self._array[within(span, 0)])
            if len(span) <= 2 * size and not np.isnan(frames[:, 0]).any():
                self._held = span, frames
        return frames[within(wanted, span.start)].copy()


@lru_cache(maxsize=8)
def _open_array(path: Location, version: object) -> _StoredFrames:
    return _StoredFrames(path)


def _read_frames(stft: Any, channels: list[range], span: range) -> Array:
    try:
        parts = [np.asarray(stft[c.start + span.start : c.start + span.stop]) for c in channels]
    except ValueError as error:
        raise RecordingError(f"the store is damaged: {error}") from None
    frames = np.stack(parts) if len(parts) > 1 else parts[0][None]
    check_present(frames)
    return frames
