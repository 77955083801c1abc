"""Containers and sample formats, under libsndfile's names, and how each is written back."""

from typing import NamedTuple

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


def looks_like_audio(head: bytes) -> bool:
    """Tell from a file's first 12 bytes."""
    return (
        head.startswith((b"fLaC", b"OggS", b"NIST_1A", b"ID3", b".snd", b"caff", b"riff."))
        or head[8:12] in (b"WAVE", b"AIFF", b"AIFC", b"M4A ")
        or (len(head) > 1 and head[0] == 0xFF and head[1] & 0xE6 == 0xE2)  # An MP3 frame.
    )
