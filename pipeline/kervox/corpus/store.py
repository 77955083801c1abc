"""Reading the zarr store: its version, its table and its frames. docs/formats.md defines it."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import numpy as np
import zarr

from kervox.arrays import Array
from kervox.audio.formats import Header
from kervox.audio.reading import round_to_grid
from kervox.audio.signal import Signal
from kervox.corpus.cells import TEXT
from kervox.corpus.columns import Columns
from kervox.corpus.store_index import (
    DIGEST,
    INDEX_COLUMNS,
    POSITION,
    channel_frames,
    parse_index,
    table_column,
)
from kervox.dsp.spans import intersect, within
from kervox.dsp.stft import Stft
from kervox.errors import RecordingError, UsageError
from kervox.storage.locations import Location, from_text, status_of
from kervox.storage.zarr_stores import check_attributes, for_zarr

VERSION = 2
VERSION_KEY = "kervox_store_version"
# A frame's rounding errors, relative to its peak.
_STFT_PRECISION = 5e-7


class DamagedStoreError(UsageError):
    """A store's index or attributes cannot be trusted. `ingest` builds it again."""


@contextmanager
def damage_named(store: object, part: str = "the index") -> Iterator[None]:
    try:
        yield
    except (KeyError, ValueError, RuntimeError, TypeError, IndexError) as error:
        if isinstance(error, UsageError):
            raise
        raise DamagedStoreError(f"{store}: {part} is damaged: {error}; ingest repairs it") from None


def open_groups(store: Location) -> dict[str, Any]:
    """Return a store's group for each rate, after checking its version and its attributes."""
    try:
        root = zarr.open_group(for_zarr(store), mode="r")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{store}: not a Kervox store ({error})") from None
    version = root.attrs.get(VERSION_KEY)
    if version is None:
        raise UsageError(f"{store}: a zarr group, but not a Kervox store")
    if version not in range(1, VERSION + 1):
        raise UsageError(f"{store}: its format version, {version}, needs a later Kervox")
    groups: dict[str, Any] = dict(root.groups())
    for rate, gathered in groups.items():
        with damage_named(store, f"group {rate}"):
            # xarray reads the root's copy of the attributes, and others the group's own.
            own = zarr.open_group(for_zarr(store / rate), mode="r", use_consolidated=False)
            for attributes in (gathered.attrs, own.attrs):
                if version != 1:
                    check_attributes(attributes)
                if attributes["sr"] != int(rate):
                    raise ValueError("attribute sr is not the group's rate")
    return groups


def read_origin(store: Location) -> Any:
    """Return the fingerprint of the place of the store's corpus, which format 1 lacks."""
    return zarr.open_group(for_zarr(store), mode="r").attrs.get("origin")


def read_index(store: Location) -> tuple[list[tuple[str, Header]], dict[str, list[Any]], Any]:
    """Return each recording's name and header, each array's value for it, and their description."""
    recordings, cells, described = list[tuple[str, Header]](), dict[str, list[Any]](), {}
    for rate, group in open_groups(store).items():
        described = group.attrs.get("columns", {})
        names = [*INDEX_COLUMNS, *([POSITION, DIGEST, *described] if described else [])]
        arrays = {name: _whole(store, group, name) for name in names}
        with damage_named(store):
            found = list(parse_index(arrays, int(rate)))
        recordings += [(name, header) for _, name, header in found]
        for name, array in arrays.items():
            cells.setdefault(name, []).extend(array[[first for first, _, _ in found]].tolist())
    places = cells.get(POSITION) or [name for name, _ in recordings]
    order = sorted(range(len(places)), key=places.__getitem__)
    cells = {name: [column[row] for row in order] for name, column in cells.items()}
    return [recordings[row] for row in order], cells, described


def _whole(store: Location, group: Any, name: str) -> Array:
    with damage_named(store, f"the index's array {name}"):
        array = group[name]
        if array.attrs.get("dense") and array.nchunks_initialized < array.nchunks:
            raise ValueError(f"a chunk of {name} is missing")
        return np.asarray(array[...])


def read_table(store: Location) -> Columns:
    """Return a store's rows, in which `member` is a recording's name in the store."""
    recordings, cells, described = read_index(store)
    described = described or {"speaker": ["speaker", TEXT, "name"]}
    with damage_named(store):
        columns = {name: table_column(cells[a], *how) for a, (name, *how) in described.items()}
    names = [name for name, _ in recordings]
    return {"path": [str(store.resolve())] * len(names), "member": names, **columns}


def read_stamps(store: Location) -> dict[str, tuple[int, int, Header]]:
    """Return the size and time of each recording's source, and its header, by its name."""
    recordings, cells, _ = read_index(store)
    times = cells["source_mtime_ns"]
    if "source_start" in cells:  # Another span of an unchanged file is other audio.
        spans = zip(
            *(cells.get(f"source_{n}", times) for n in ("start", "end", "channel")), strict=True
        )
        times = [
            time + zlib.crc32(repr(span).encode()) for time, span in zip(times, spans, strict=True)
        ]
    stamps = zip(recordings, cells["source_size"], times, strict=True)
    return {name: (size, time, header) for (name, header), size, time in stamps}


class FrameSignal(Signal):
    """A signal kept as the store's frames, of which `read_frames` returns a span."""

    def __init__(self, read_frames: Callable[[range], Array], header: Header) -> None:
        super().__init__(self._samples, header.sr, header.channels, header.length)
        self._stft, self._read_frames, self._kind = Stft(header.sr), read_frames, header.format
        self._held, self._frames = range(0), np.empty((header.channels, 0, 0), np.complex64)

    def frames(self, stft: Stft, span: range) -> Iterable[Array]:
        return self._stored(span) if stft == self._stft else super().frames(stft, span)

    def _stored(self, span: range) -> Array:
        # A block's frames are asked for twice in a row: to denoise them, and for their samples.
        if intersect(span, self._held) != span:
            self._held, self._frames = span, self._read_frames(span)
        return self._frames[:, within(span, self._held.start)]

    def _samples(self, span: range) -> Array:
        stft, frames = self._stft, self._stft.frames_over(span)
        samples = stft.synthesise(self._stored(frames)).astype(self._kind.dtype, copy=False)
        # Undo the STFT's rounding, so that digital silence is exact again.
        if self._kind.bits is not None and self._kind.bits <= 16:
            round_to_grid(samples, self._kind)
        else:
            hops = samples.reshape(self.channels, -1, stft.hop_length)
            peaks = np.abs(hops).max(axis=2, keepdims=True)
            nearby = np.maximum(np.maximum(peaks[:, :-2], peaks[:, 2:]), peaks[:, 1:-1])
            hops[:, 1:-1][np.abs(hops[:, 1:-1]) <= _STFT_PRECISION * nearby] = 0
        return samples[:, within(span, stft.samples_under(frames).start)]


def open_stored(store: str, header: Header) -> Signal:
    path = from_text(store) / str(header.sr) / "stft"
    return signal_in(_open_array(path, status_of(path / "zarr.json")), header)


def signal_in(frames: Any, header: Header) -> Signal:
    """Return a recording's signal from its group's array of frames."""
    return FrameSignal(partial(_read_frames, frames, channel_frames(header)), header)


class _StoredFrames:
    """Keeps the last chunks read: short recordings share them, and each read reads them whole."""

    def __init__(self, path: Location) -> None:
        self._array: Any = zarr.open_array(for_zarr(path), mode="r")
        self._path, self._held = path, (range(0), np.empty(0))

    def __getitem__(self, rows: slice) -> Array:
        (span, frames), wanted = self._held, range(rows.start, rows.stop)
        if intersect(wanted, span) != wanted or not span:
            size = self._array.chunks[0]
            span = range(wanted.start // size * size, -(-wanted.stop // size) * size)
            try:
                frames = np.asarray(self._array[within(span, 0)])
            except ValueError:
                raise ValueError(f"a chunk of {self._path} does not match its checksum") from None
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
    if np.isnan(frames[..., 0]).any():  # A missing chunk reads as NaN.
        raise RecordingError("the store is damaged: a chunk of its frames is missing")
    return frames


def chunks_are_sound(store: Location, rate: str, chunks: range) -> bool:
    """Tell whether these chunks along a group's time are there, and match their checksums."""
    try:
        for name in ("stft", "time", "owner"):
            array: Any = zarr.open_array(for_zarr(store / rate / name), mode="r")
            for number in chunks:
                first = array.blocks[number].flat[0]
                if first != first or first == array.fill_value:
                    return False
    except (ValueError, RuntimeError, KeyError, TypeError, FileNotFoundError):
        return False
    return True
