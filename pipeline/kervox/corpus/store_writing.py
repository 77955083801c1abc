"""Building the zarr store: lay its groups out, fill their chunks in any order, then seal it."""

import warnings
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import zarr
from zarr.codecs import ZstdCodec

from kervox.arrays import Array
from kervox.audio.formats import Header
from kervox.audio.raw import RawAudio
from kervox.corpus.columns import Columns
from kervox.corpus.store import VERSION, VERSION_KEY
from kervox.corpus.store_index import (
    DIGEST,
    INDEX_COLUMNS,
    MISSING,
    POSITION,
    channel_frames,
    stored_name,
    table_arrays,
)
from kervox.dsp.spans import intersect, split, within
from kervox.dsp.stft import Stft
from kervox.storage.locations import Location, names_below
from kervox.storage.zarr_stores import CHECKSUM, EVERY_CHUNK, for_zarr, with_checksums

# Two megabytes of frames.
_CHUNK_SAMPLES = 2**18
_COMPRESSED = (ZstdCodec(), CHECKSUM)


class Placed(NamedTuple):
    """A segment's decoded samples, with its rows in its table and in its group's index."""

    samples: RawAudio
    header: Header
    position: int
    first_row: int


@dataclass(frozen=True)
class Layout:
    """The segments of one sample rate, with their offsets along the group's time axis."""

    stft: Stft
    placed: list[Placed]

    @property
    def frames(self) -> int:
        return channel_frames(self.placed[-1].header)[-1].stop

    @property
    def chunk_frames(self) -> int:
        return min(_CHUNK_SAMPLES // self.stft.hop_length, self.frames)

    def placed_in(self, frames: range) -> list[Placed]:
        first, last = (
            bisect_right(self.placed, frame, key=lambda each: each.header.offset) - 1
            for frame in (frames[0], frames[-1])
        )
        return self.placed[first : last + 1]

    def missing_chunks(self, store: Location) -> list[range]:
        """Return the frames of each chunk that is not yet written. zarr writes them atomically."""
        written = names_below(store / str(self.stft.sr) / "stft" / "c")
        spans = split(range(self.frames), self.chunk_frames)
        return [span for number, span in enumerate(spans) if f"{number}/0" not in written]


def lay_out(decoded: Sequence[tuple[RawAudio, Header]]) -> list[Layout]:
    groups = defaultdict[int, list[Placed]](list)
    for position, (samples, header) in enumerate(decoded):
        offset = row = 0
        for last in groups[header.sr][-1:]:
            offset = channel_frames(last.header)[-1].stop
            row = last.first_row + last.header.channels
        groups[header.sr].append(Placed(samples, header._replace(offset=offset), position, row))
    return [Layout(Stft(sr), placed) for sr, placed in groups.items()]


def create_store(
    store: Location, layouts: Sequence[Layout], table: Columns, sources: Columns, origin: str
) -> None:
    """Write everything but the chunks of frames.

    `sources` has each row's `path`, `source_size`, `source_mtime_ns` and `digest`.
    """
    root = zarr.create_group(for_zarr(store), attributes={VERSION_KEY: VERSION, "origin": origin})
    arrays, described = table_arrays(table)
    arrays["path"] = np.array([*map(stored_name, sources["path"])], object)
    arrays[DIGEST] = np.array(sources[DIGEST], object)
    arrays |= {name: np.array(sources[name]) for name in ("source_size", "source_mtime_ns")}
    for layout in layouts:
        stft, frames, chunk = layout.stft, layout.frames, layout.chunk_frames
        grid = {"sr": stft.sr, "hop_length": stft.hop_length, "frame_length": stft.frame_length}
        attributes = with_checksums(
            {**grid, "window": "sine", "frames": frames, "columns": described}
        )
        # xarray takes the arrays that this attribute names for coordinates.
        attributes["coordinates"] = " ".join(["path", "owner", *described])
        group: Any = root.create_group(str(stft.sr), attributes=attributes)
        group.create_array(
            "stft",
            shape=(frames, stft.bins),
            chunks=(chunk, stft.bins),
            dtype="complex64",
            compressors=CHECKSUM,  # Spectra hardly compress.
            fill_value=complex(np.nan, np.nan),
            dimension_names=("time", "frequency"),
        )
        along_time: Columns = {"shape": (frames,), "chunks": (chunk,), "dimension_names": ("time",)}
        along_time["compressors"] = _COMPRESSED
        group.create_array(
            "time", dtype=float, fill_value=np.nan, attributes={"units": "s"}, **along_time
        )
        group.create_array("owner", dtype="int32", fill_value=-1, **along_time)
        _create(group, "frequency", stft.frequencies, "frequency", {"units": "Hz"})
        index = _index(layout)
        for name, array in (index | {n: a[index[POSITION]] for n, a in arrays.items()}).items():
            _create(
                group, name, array, "recording", {} if name in INDEX_COLUMNS else {"dense": True}
            )


def _index(layout: Layout) -> dict[str, Array]:
    rows = [
        (position, channel, header.length, place.start, *header.format)
        for _, header, position, _ in layout.placed
        for channel, place in enumerate(channel_frames(header))
    ]
    names = POSITION, "channel", "length", "offset", "container", "sample_format", "endian"
    columns = zip(names, zip(*rows, strict=True), strict=True)
    return {name: np.array(c, object if isinstance(c[0], str) else "int64") for name, c in columns}


def _create(group: Any, name: str, values: Array, dimension: str, attributes: Columns) -> None:
    dtype = str if values.dtype == object else values.dtype
    group.create_array(
        name,
        shape=values.shape,
        dtype=dtype,
        fill_value=MISSING.get(INDEX_COLUMNS.get(name)),
        compressors=_COMPRESSED,
        dimension_names=(dimension,),
        attributes=attributes,
        config=EVERY_CHUNK,
    )[:] = values


def write_chunks(store: Location, chunks: Sequence[tuple[range, list[Placed]]]) -> None:
    """Analyse and write whole chunks, each given with the segments that lie in it."""
    stft = Stft(chunks[0][1][0].header.sr)
    frames_array, time_array, owner_array = (
        zarr.open_array(for_zarr(store / str(stft.sr) / name), mode="r+").with_config(EVERY_CHUNK)
        for name in ("stft", "time", "owner")
    )
    for span, placed in chunks:
        frames = np.empty((len(span), stft.bins), np.complex64)
        owners = np.empty(len(span), "int32")
        for samples, header, _, first_row in placed:
            for channel, place in enumerate(channel_frames(header)):
                if shared := intersect(place, span):
                    own = range(shared.start - place.start, shared.stop - place.start)
                    under = samples.open().samples(stft.samples_under(own))[channel]
                    frames[within(shared, span.start)] = stft.analyse(under)
                    owners[within(shared, span.start)] = first_row + channel
        time_array[within(span, 0)] = np.arange(span.start, span.stop) * stft.hop_length / stft.sr
        owner_array[within(span, 0)] = owners
        frames_array[within(span, 0)] = frames  # Last, since it marks the chunk as written.


def seal_store(store: Location) -> None:
    """Clear what killed writers left, and gather the metadata where xarray looks for it."""
    for name in names_below(store):
        if name.endswith(".partial"):
            (store / name).unlink()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")
        zarr.consolidate_metadata(for_zarr(store))
