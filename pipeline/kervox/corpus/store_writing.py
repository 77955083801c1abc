"""Building the zarr store: lay a group out, fill its chunks in any order, then seal the store."""

import re
import warnings
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import zarr

from kervox.corpus.records import Recording
from kervox.corpus.signals import open_signal
from kervox.corpus.store import INDEX_COLUMNS, MISSING, VERSION, VERSION_KEY, channel_frames
from kervox.dsp.spans import intersect, split, within
from kervox.dsp.stft import Stft
from kervox.errors import RecordingError
from kervox.storage.locations import Location, names_below
from kervox.storage.zarr_stores import for_zarr

# Two megabytes of frames.
_CHUNK_SAMPLES = 2**18


@dataclass(frozen=True)
class Layout:
    """The recordings of one sample rate, with their offsets along the group's time axis."""

    stft: Stft
    recordings: list[Recording]
    frames: int

    @classmethod
    def of(cls, recordings: Sequence[Recording]) -> "Layout":
        placed, offset = [], 0
        for recording in recordings:
            placed.append(recording._replace(offset=offset))
            offset = channel_frames(placed[-1])[-1].stop
        return cls(Stft(recordings[0].sr), placed, offset)

    @property
    def chunk_frames(self) -> int:
        return min(_CHUNK_SAMPLES // self.stft.hop_length, self.frames)

    def seconds_in(self, chunks: Sequence[range]) -> float:
        return sum(map(len, chunks)) * self.stft.hop_length / self.stft.sr

    def recordings_in(self, frames: range) -> list[Recording]:
        first, last = (
            bisect_right(self.recordings, frame, key=lambda recording: recording.offset) - 1
            for frame in (frames[0], frames[-1])
        )
        return self.recordings[first : last + 1]


def create_store(store: Location, layouts: Sequence[Layout]) -> None:
    """Write everything but the chunks of frames."""
    root = zarr.create_group(for_zarr(store), attributes={VERSION_KEY: VERSION})
    for layout in layouts:
        stft = layout.stft
        grid = {"sr": stft.sr, "hop_length": stft.hop_length, "frame_length": stft.frame_length}
        group = root.create_group(str(stft.sr), attributes={**grid, "window": "sine"})
        group.create_array(
            "stft",
            shape=(layout.frames, stft.bins),
            chunks=(layout.chunk_frames, stft.bins),
            dtype="complex64",
            compressors=None,  # Spectra hardly compress.
            fill_value=complex(np.nan, np.nan),
            dimension_names=("time", "frequency"),
        )
        group.create_array(
            "time",
            shape=(layout.frames,),
            chunks=(layout.chunk_frames,),
            dtype="float64",
            fill_value=np.nan,
            dimension_names=("time",),
            attributes={"units": "s"},
        )
        group.create_array(
            "frequency",
            data=stft.frequencies,
            dimension_names=("frequency",),
            attributes={"units": "Hz"},
        )
        rows = [row for recording in layout.recordings for row in _index_rows(recording)]
        for name, dtype in INDEX_COLUMNS.items():
            column = group.create_array(
                name,
                shape=(len(rows),),
                dtype=dtype,
                fill_value=MISSING[dtype],
                dimension_names=("recording",),
            )
            column[:] = np.array([row[name] for row in rows], object if dtype is str else dtype)


def missing_chunks(store: Location, layout: Layout) -> list[range]:
    """Return the frames of each chunk that is not yet written. zarr writes them atomically."""
    written = names_below(store / str(layout.stft.sr) / "stft" / "c")
    spans = split(range(layout.frames), layout.chunk_frames)
    return [span for number, span in enumerate(spans) if f"{number}/0" not in written]


def write_chunks(store: Location, chunks: Sequence[tuple[range, list[Recording]]]) -> None:
    """Analyse and write whole chunks, each given with the recordings that lie in it."""
    stft = Stft(chunks[0][1][0].sr)
    frames_array, time_array = (
        zarr.open_array(for_zarr(store / str(stft.sr) / name), mode="r+").with_config(
            {"write_empty_chunks": True}
        )
        for name in ("stft", "time")
    )
    opened = signal = None
    for span, recordings in chunks:
        frames = np.empty((len(span), stft.bins), np.complex64)
        for recording in recordings:
            try:
                if signal is None or opened != recording:
                    opened, signal = recording, open_signal(recording)
                for channel, place in enumerate(channel_frames(recording)):
                    if shared := intersect(place, span):
                        own = range(shared.start - place.start, shared.stop - place.start)
                        samples = signal.samples(stft.samples_under(own))[channel]
                        frames[within(shared, span.start)] = stft.analyse(samples)
            except RecordingError as error:
                raise RecordingError(f"{recording.source.name}: {error}") from None
        time_array[within(span, 0)] = np.arange(span.start, span.stop) * stft.hop_length / stft.sr
        frames_array[within(span, 0)] = frames  # Last, since it marks the chunk as written.


def seal_store(store: Location) -> None:
    """Clear what killed writers left, and gather the metadata where xarray looks for it."""
    for name in names_below(store):
        if name.endswith(".partial"):
            (store / name).unlink()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")
        zarr.consolidate_metadata(for_zarr(store))


def _index_rows(recording: Recording) -> list[dict[str, object]]:
    source = recording.source
    shared = {
        "path": _escaped(source.name),
        "speaker": _escaped(source.speaker),
        "length": recording.length,
        "source_size": source.size,
        "source_mtime_ns": source.mtime_ns,
        **recording.format._asdict(),
    }
    places = enumerate(channel_frames(recording))
    return [{**shared, "channel": channel, "offset": place.start} for channel, place in places]


def _escaped(name: str) -> str:
    """zarr's strings are UTF-8, so other bytes of a name, and `%` itself, become `%XX`."""
    return re.sub("[%\udc80-\udcff]", lambda match: f"%{ord(match[0]) & 0xFF:02X}", name)
