"""What a header says: container and sample format, under libsndfile's names, and shape."""

from enum import Enum, auto
from typing import NamedTuple

from kervox.errors import RecordingError

MIN_RATE, MAX_RATE, MAX_CHANNELS = 1_000, 384_000, 64
# Float samples beyond this would overflow a single-precision FFT.
MAX_MAGNITUDE = 1e30

# The grid that each lossless integer format's samples lie on.
_BITS = {
    "PCM_S8": 8, "PCM_U8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32, "ULAW": 16, "ALAW": 16,
    "ALAC_16": 16, "ALAC_20": 20, "ALAC_24": 24, "ALAC_32": 32,
}  # fmt: skip
_FLOATS = ("FLOAT", "DOUBLE")
M4A = "M4A"

WRITABLE_SUFFIXES = {
    ".wav": "WAV", ".wave": "WAV", ".rf64": "RF64", ".w64": "W64", ".flac": "FLAC",
    ".aif": "AIFF", ".aiff": "AIFF", ".aifc": "AIFF", ".au": "AU", ".caf": "CAF",
    ".sph": "NIST", ".nist": "NIST",
}  # fmt: skip
AUDIO_SUFFIXES = {*WRITABLE_SUFFIXES, ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".wma"}


class AudioFormat(NamedTuple):
    """How a file holds its samples."""

    container: str
    sample_format: str
    endian: str = "FILE"

    @property
    def lossy(self) -> bool:
        return self.sample_format not in _BITS and self.sample_format not in _FLOATS

    @property
    def becomes_flac(self) -> bool:
        return self.lossy or self.container == M4A

    @property
    def written(self) -> "AudioFormat":
        """The format of the output: the same, but FLAC for a lossy one and for M4A."""
        if self.becomes_flac:
            return AudioFormat("FLAC", "PCM_16" if self.lossy else self.sample_format)
        if (self.container, self.endian) == ("WAVEX", "BIG"):  # libsndfile only reads this one.
            return self._replace(container="WAV")
        return self

    @property
    def bits(self) -> int | None:
        """The bits of a written sample, or None for floating point."""
        return _BITS.get(self.written.sample_format)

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


def check_limits(sr: int, channels: int) -> None:
    if not MIN_RATE <= sr <= MAX_RATE:
        raise RecordingError(f"the sample rate is {sr:,} Hz, not {MIN_RATE:,} to {MAX_RATE:,}")
    if not 1 <= channels <= MAX_CHANNELS:
        raise RecordingError(f"it has {channels:,} channels, not 1 to {MAX_CHANNELS}")


def looks_like_audio(head: bytes) -> bool:
    """Tell from a file's first 12 bytes."""
    return (
        head.startswith((b"fLaC", b"OggS", b"NIST_1A", b"ID3", b".snd", b"caff", b"riff."))
        or head[8:12] in (b"WAVE", b"AIFF", b"AIFC", b"M4A ")
        or (len(head) > 1 and head[0] == 0xFF and head[1] & 0xE6 == 0xE2)  # An MP3 frame.
    )
