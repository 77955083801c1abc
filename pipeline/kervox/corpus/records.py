"""Small records that describe audio. Samples are loaded late, by the worker that needs them."""

from enum import Enum, auto
from typing import NamedTuple

from kervox.corpus.formats import AudioFormat
from kervox.errors import KervoxError, RecordingError

MIN_RATE, MAX_RATE, MAX_CHANNELS = 1_000, 384_000, 64
# Float samples beyond this would overflow a single-precision FFT.
MAX_MAGNITUDE = 1e30


class Source(NamedTuple):
    """A file of a corpus, as listed. `name` is its path below the corpus root."""

    name: str
    path: str
    speaker: str
    size: int
    mtime_ns: int

    @property
    def seconds(self) -> float:
        """Unknown until its header is read."""
        return 0.0


class Access(Enum):
    """How a recording's samples are reached."""

    SEEK = auto()
    STREAM = auto()  # Only in order, and its length is an estimate.
    STORE = auto()


class Recording(NamedTuple):
    """A source whose header has been read.

    `path` is where the samples are now: the source, a decoded copy or a store. In a store,
    `offset` is the first frame of its first channel.
    """

    source: Source
    path: str
    access: Access
    format: AudioFormat
    sr: int
    channels: int
    length: int
    offset: int = 0

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def seconds(self) -> float:
        return self.length / self.sr

    @property
    def samples(self) -> int:
        return self.length * self.channels


class Failure(NamedTuple):
    """A file that could not be processed."""

    name: str
    cause: str

    @classmethod
    def of(cls, name: str, error: BaseException) -> "Failure":
        if isinstance(error, OSError) and error.strerror:
            return cls(name, error.strerror)
        if isinstance(error, KervoxError):
            return cls(name, str(error))
        return cls(name, f"{type(error).__name__}: {error}")


def check_limits(sr: int, channels: int) -> None:
    if not MIN_RATE <= sr <= MAX_RATE:
        raise RecordingError(f"the sample rate is {sr:,} Hz, not {MIN_RATE:,} to {MAX_RATE:,}")
    if not 1 <= channels <= MAX_CHANNELS:
        raise RecordingError(f"it has {channels:,} channels, not 1 to {MAX_CHANNELS}")
