"""Writing a signal as an audio file, block by block."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from kervox.arrays import Array
from kervox.audio import tagging
from kervox.audio.formats import WAV_FAMILY, AudioFormat
from kervox.audio.signal import Signal
from kervox.audio.sndfile import InOrder
from kervox.audio.tags import Tags
from kervox.audio.views import read_at
from kervox.errors import RecordingError

_LARGEST_WAV_DATA = 2**32 - 2**25
# All of any header that libsndfile writes lies within this.
_HEAD_BYTES = 2**12


def large_enough(kind: AudioFormat, samples: int) -> AudioFormat:
    """Return RF64 in place of a format that cannot hold that many samples."""
    if kind.container in (*WAV_FAMILY, "AIFF") and samples * kind.sample_bytes > _LARGEST_WAV_DATA:
        return AudioFormat("RF64", kind.sample_format.replace("S8", "U8"))
    return kind


def write_audio(path: Path, signal: Signal, kind: AudioFormat, tags: Tags | None = None) -> int:
    """Write a file, and return how many samples an integer format had to clip."""
    sr, channels, clipped = signal.sr, signal.channels, 0
    kind = large_enough(kind, signal.length * channels)
    extra = tagging.extra_header(tags, kind, sr) if tags and signal.length else b""
    with _SinkAfterGap(path, tagging.room_for(extra, kind)) if extra else _Sink(path, "w+") as sink:
        try:
            with InOrder(
                sink, "w", sr, channels, kind.sample_format, kind.endian, kind.container
            ) as file:
                for name, text in tagging.libsndfile_strings(tags, kind).items() if tags else ():
                    setattr(file, name, text.encode(errors="replace").decode())
                for block in signal.blocks():
                    clipped += _write(file, block, kind)
                    sink.check()
        except soundfile.LibsndfileError as error:
            sink.check()
            raise RecordingError(
                f"not writable as {kind.container}: {error.error_string}"
            ) from None
        if kind.container == "FLAC" and signal.length == 0:
            sink.write(_empty_flac(sr, channels, kind.bits or 16))
        sink.check()
        if isinstance(sink, _SinkAfterGap):
            sink.fill_gap(tagging.with_extra(read_at(sink, 0, _HEAD_BYTES), extra, kind))
    return clipped


def encode_raw(block: Array, kind: AudioFormat, sr: int) -> bytes:
    """Return the bytes that a WAV file holds for these samples."""
    with InOrder(
        buffer := io.BytesIO(), "w", sr, len(block), kind.sample_format, "LITTLE", "RAW"
    ) as file:
        if block.size:
            _write(file, block, kind)
    return buffer.getvalue()


def _write(file: InOrder, block: Array, kind: AudioFormat) -> int:
    block, clipped = (block, 0) if kind.bits is None else _quantise(block, kind)
    file.buffer_write(np.ascontiguousarray(block.T), block.dtype.name)
    return clipped


def _quantise(block: Array, kind: AudioFormat) -> tuple[Array, int]:
    bits = kind.bits or 16
    limit, clipped = 2 ** (bits - 1), 0
    scaled = np.rint(block * limit)
    # libsndfile's companders overflow on the most negative integer.
    lowest = 1 - limit if kind.sample_format in ("ULAW", "ALAW") else -limit
    if scaled.min() < lowest or scaled.max() >= limit:
        clipped = int(np.count_nonzero((scaled < -limit) | (scaled >= limit)))
        np.clip(scaled, lowest, limit - 1, out=scaled)
    integers = scaled.astype(np.int16 if bits <= 16 else np.int32)
    integers <<= 8 * integers.itemsize - bits
    return integers, clipped


def _empty_flac(sr: int, channels: int, bits: int) -> bytes:
    """libsndfile writes a FLAC header with the first sample, so an empty file would lack one."""
    block_sizes = (4096).to_bytes(2) * 2
    stream = (sr << 44 | (channels - 1) << 41 | (bits - 1) << 36).to_bytes(8)
    return b"fLaC\x80\0\0\x22" + block_sizes + bytes(6) + stream + bytes(16)


class _Sink(io.FileIO):
    """Keeps the first write error: libsndfile drops its cause and, on closing, the error too."""

    _error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest and self._error is None:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._error = error
        return len(data)

    def check(self) -> None:
        if self._error is not None:
            raise self._error


class _SinkAfterGap(_Sink):
    """libsndfile sees a file that begins after a gap, into which its header can later grow."""

    def __init__(self, path: Path, gap: int) -> None:
        super().__init__(path, "w+")
        self._gap = gap
        self.write(bytes(gap))

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return super().seek(offset + self._gap * (whence == io.SEEK_SET), whence) - self._gap

    def tell(self) -> int:
        return super().tell() - self._gap

    def fill_gap(self, head: bytes) -> None:
        super().seek(0)
        self.write(head)
        self.check()
