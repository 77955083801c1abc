"""One row of a corpus, as a worker gets it, and the way to its samples."""

import io
import sys
from functools import partial
from typing import Any, NamedTuple

from kervox.audio import reading
from kervox.audio.formats import Access, Header
from kervox.audio.signal import Signal
from kervox.errors import RecordingError
from kervox.storage.locations import open_bytes

# As in Kaldi: times are rounded, and decoders differ in the padding that they drop.
_MOST_OVERSHOOT_SECONDS = 0.5
_NO_HEADER: Any = None


class Segment(NamedTuple):
    """A stretch of a recording.

    Attributes
    ----------
    id, label
        The row's id, and what messages call it: its recording's name if it is the only row of
        that recording, and else its id.
    name, path, member
        The recording's name below the corpus's folder, its file, and its place in that file if
        the file is a shard or a store.
    start, end, channel
        Seconds, and a channel from 0. None stands for the recording's end, or for all channels.
    size, mtime_ns
        The file when it was listed, by which a change is noticed.
    cause
        Why the row cannot be honoured, or nothing.
    header, key, output, extra
        Filled in as the work is planned: the recording's header, a fingerprint of all that the
        result depends on, the name of the file to write, and anything that the operation adds.
    """

    id: str
    label: str
    name: str
    path: str
    member: str = ""
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    size: int = 0
    mtime_ns: int = 0
    cause: str = ""
    header: Header = _NO_HEADER
    key: str = ""
    output: str = ""
    extra: Any = None

    @property
    def recording(self) -> tuple[str, str]:
        """Equal for all segments of one recording."""
        return self.path, self.member

    @property
    def stamp(self) -> tuple[object, ...]:
        """Changes when the segment's audio may have, but not when its corpus is moved."""
        return self.name, self.size, self.mtime_ns, *self.place

    @property
    def place(self) -> tuple[object, ...]:
        """Which part of its file the segment is. It is empty for the whole file."""
        span = () if self.is_whole else (self.start, self.end, self.channel)
        return (self.member, *span) if self.member not in ("", self.name) else span

    @property
    def is_whole(self) -> bool:
        return not self.start and self.end is None and self.channel is None

    def span(self, sr: int, length: int) -> range:
        """Return its samples in a recording of that length, or raise if they are not there."""
        start, stop = round(self.start * sr), length if self.end is None else round(self.end * sr)
        if stop > length + _MOST_OVERSHOOT_SECONDS * sr or start >= length > 0 or start > length:
            reach = max(self.start, self.end or 0)
            raise RecordingError(
                f"it reaches {reach:g} s, but its recording ends at {length / sr:g} s"
            )
        return range(start, min(stop, length))

    def check_channel(self, channels: int) -> None:
        if self.channel is not None and self.channel >= channels:
            raise RecordingError(
                f"it names channel {self.channel}, but its recording has {channels}, counted from 0"
            )

    def crop(self, recording: Signal) -> Signal:
        self.check_channel(recording.channels)
        return recording.crop(self.span(recording.sr, recording.length), self.channel)

    @property
    def opener(self) -> reading.Opener:
        return partial(_open, self.path, self.member, self.size)

    def probe(self) -> Header:
        return self.header or reading.probe(self.opener)

    def open_recording(self, *, recount: bool = False) -> Signal:
        """Return the signal of the whole recording, which the segment is cropped from."""
        if (header := self.probe()).access is Access.STORE:
            from kervox.corpus.store import open_stored

            return open_stored(self.path, header)
        return reading.open_signal(self.opener, header, recount=recount)

    def open(self) -> Signal:
        return self.crop(self.open_recording())


def release_shards() -> None:
    """Close what `open` keeps open between the rows of a shard."""
    if (shards := sys.modules.get("kervox.corpus.kinds.shards")) is not None:
        shards.close_shard()


def _open(path: str, member: str, size: int) -> Any:
    if not member:
        return open_bytes(path, size)
    from kervox.corpus.kinds.shards import member_bytes

    return io.BytesIO(member_bytes(path, member))
