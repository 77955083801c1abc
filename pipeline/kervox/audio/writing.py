"""Writing a signal as an audio file, block by block."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from kervox.arrays import Array
from kervox.audio.formats import AudioFormat
from kervox.audio.reading import InOrder
from kervox.audio.signal import Signal
from kervox.errors import RecordingError

WAV_FAMILY = ("WAV", "WAVEX", "RF64")
_LARGEST_WAV_DATA = 2**32 - 2**12


def large_enough(kind: AudioFormat, samples: int) -> AudioFormat:
    """Return RF64 in place of a WAV format that cannot hold that many samples."""
    if kind.sample_format in ("ULAW", "ALAW"):
        width = 1
    else:
        width = kind.bits // 8 if kind.bits else np.dtype(kind.dtype).itemsize
    if kind.container in WAV_FAMILY and samples * width > _LARGEST_WAV_DATA:
        return AudioFormat("RF64", kind.sample_format)
    return kind


def write_audio(path: Path, signal: Signal, kind: AudioFormat) -> int:
    """Write a file, and return how many samples an integer format had to clip."""
    sr, channels, clipped = signal.sr, signal.channels, 0
    kind = large_enough(kind, signal.length * channels)
    with _Sink(path, "w+") as sink:
        try:
            with InOrder(
                sink, "w", sr, channels, kind.sample_format, kind.endian, kind.container
            ) as file:
                for block in signal.blocks():
                    if kind.bits is not None:
                        block, count = _quantise(block, kind)
                        clipped += count
                    file.buffer_write(np.ascontiguousarray(block.T), block.dtype.name)
                    sink.check()
        except soundfile.LibsndfileError as error:
            sink.check()
            raise RecordingError(
                f"not writable as {kind.container}: {error.error_string}"
            ) from None
        if kind.container == "FLAC" and signal.length == 0:
            sink.write(_empty_flac(sr, channels, kind.bits or 16))
        sink.check()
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
