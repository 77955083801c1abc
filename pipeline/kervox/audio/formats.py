"""What a header says: container and sample format, under libsndfile's names, and shape."""

from enum import Enum, auto
from typing import NamedTuple

from kervox.errors import RecordingError

MIN_RATE, MAX_RATE, MAX_CHANNELS = 1_000, 384_000, 64
MAX_FLAC_CHANNELS = 8
# Float samples beyond this would overflow a single-precision FFT.
MAX_MAGNITUDE = 1e30

# The grid that each lossless integer format's samples lie on.
_BITS = {
    "PCM_S8": 8, "PCM_U8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32, "ULAW": 16, "ALAW": 16,
    "ALAC_16": 16, "ALAC_20": 20, "ALAC_24": 24, "ALAC_32": 32,
}  # fmt: skip
_FLOATS = ("FLOAT", "DOUBLE")
_PLAIN = {*_FLOATS, *(name for name in _BITS if not name.startswith("ALAC"))}
# The containers that are only read, with the one that is written for each. FLAC holds few channels.
_REPLACED = {"M4A": "FLAC", "OTHER": "FLAC", "OTHER_MULTICHANNEL": "WAV"}

WAV_FAMILY = ("WAV", "WAVEX", "RF64")
WRITABLE_SUFFIXES = {
    ".wav": "WAV", ".wave": "WAV", ".bwf": "WAV", ".rf64": "RF64", ".w64": "W64", ".flac": "FLAC",
    ".aif": "AIFF", ".aiff": "AIFF", ".aifc": "AIFF", ".au": "AU", ".caf": "CAF",
    ".sph": "NIST", ".nist": "NIST",
}  # fmt: skip
# A file with one of these is a recording, or a failure. Any other is told by its content.
AUDIO_SUFFIXES = {
    *WRITABLE_SUFFIXES, ".mp3", ".mp2", ".ogg", ".oga", ".opus", ".spx", ".m4a", ".m4b", ".aac",
    ".wma", ".amr", ".awb", ".3ga", ".ac3", ".eac3", ".mka", ".weba", ".wv", ".ape", ".tta",
    ".shn", ".gsm",
}  # fmt: skip
VIDEO_SUFFIXES = {
    ".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv",
    ".mpg", ".mpeg", ".m2ts", ".ogv", ".mxf",
}  # fmt: skip
MEDIA_SUFFIXES = AUDIO_SUFFIXES | VIDEO_SUFFIXES


class AudioFormat(NamedTuple):
    """How a file holds its samples."""

    container: str
    sample_format: str
    endian: str = "FILE"

    @classmethod
    def foreign(cls, sample_format: str, channels: int) -> "AudioFormat":
        """Return the format of a file that only FFmpeg reads."""
        return cls(
            "OTHER" if channels <= MAX_FLAC_CHANNELS else "OTHER_MULTICHANNEL", sample_format
        )

    @property
    def lossy(self) -> bool:
        return self.sample_format not in _BITS and self.sample_format not in _FLOATS

    @property
    def is_plain(self) -> bool:
        """Whether each sample has bytes of its own."""
        return self.sample_format in _PLAIN and self.container != "FLAC"

    @property
    def byte_order(self) -> str:
        usual = "BIG" if self.container in ("AIFF", "AU", "CAF") else "LITTLE"
        return usual if self.endian == "FILE" else self.endian

    @property
    def new_suffix(self) -> str:
        """The output's extension, if it cannot be written in the container that it came in."""
        return f".{self.written.container.lower()}" * (self.lossy or self.container in _REPLACED)

    @property
    def written(self) -> "AudioFormat":
        """The format of the output: the same, but FLAC for a lossy or a foreign one."""
        if self.lossy or self.container in _REPLACED:
            container = _REPLACED.get(self.container, "FLAC")
            return AudioFormat(container, "PCM_16" if self.lossy else self.sample_format)
        if (self.container, self.endian) == ("WAVEX", "BIG"):  # libsndfile only reads this one.
            return self._replace(container="WAV")
        return self

    @property
    def bits(self) -> int | None:
        """The bits of a written sample, or None for floating point."""
        return _BITS.get(self.written.sample_format)

    @property
    def sample_bytes(self) -> int:
        """The size of an uncompressed sample."""
        if self.sample_format in ("ULAW", "ALAW"):
            return 1
        return self.bits // 8 if self.bits else 8 if self.sample_format == "DOUBLE" else 4

    @property
    def dtype(self) -> str:
        """The narrowest float that holds every sample exactly."""
        return "float64" if self.sample_format == "DOUBLE" or self.bits == 32 else "float32"


class Access(Enum):
    """How a recording's samples are reached."""

    SEEK = auto()
    STREAM = auto()  # Only in order.
    ESTIMATED = auto()  # Only in order, and the header's length may be wrong.
    STORE = auto()


class Header(NamedTuple):
    """In a store, `offset` is the first frame of the recording's first channel."""

    format: AudioFormat
    sr: int
    channels: int
    length: int
    access: Access
    offset: int = 0
    is_tagged: bool = False

    @property
    def uncounted(self) -> "Header":
        """The same, for reading to the end of the file whatever `length` says."""
        return self._replace(access=Access.ESTIMATED)


def check_limits(sr: int, channels: int) -> None:
    if not MIN_RATE <= sr <= MAX_RATE:
        raise RecordingError(f"the sample rate is {sr:,} Hz, not {MIN_RATE:,} to {MAX_RATE:,}")
    if not 1 <= channels <= MAX_CHANNELS:
        raise RecordingError(f"it has {channels:,} channels, not 1 to {MAX_CHANNELS}")
