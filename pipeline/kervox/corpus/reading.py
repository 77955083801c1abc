"""Reading audio files by content. Samples are floats, shaped (channels, time)."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import desphere
import numpy as np
import soundfile

from kervox.arrays import Array
from kervox.corpus import m4a
from kervox.corpus.containers import Quirks, inspect
from kervox.corpus.formats import AudioFormat
from kervox.corpus.records import MAX_MAGNITUDE, Access, Recording, Source, check_limits
from kervox.corpus.views import OpenEndedWav, OverstatedMp3, View
from kervox.errors import RecordingError
from kervox.storage.locations import open_bytes

_SAMPLES_AT_ONCE = 2**18
_HEADER_BYTES, _STREAMED_BYTES = 2**16, 2**22
_UNKNOWN_LENGTH = 2**63 - 1
# Samples per byte, for a file that gives no length. Too high a guess only costs a decoded copy.
_GUESSED_COMPRESSION = 4


class _Reader(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after each read of a seekable file, which corrupts MP3 and Opus."""

    def seekable(self) -> bool:
        return False


def probe(source: Source) -> Recording:
    """Read a file's header, and check it as far as that is quick."""
    with _inspected(source.path, source.size, _HEADER_BYTES) as (raw, quirks):
        if quirks.m4a:
            return Recording(source, source.path, Access.STREAM, *m4a.describe(raw))
        if quirks.shorten is not None:
            return Recording(source, source.path, Access.STREAM, *_describe_sphere(quirks.shorten))
        with _opened(raw, replace(quirks, uncounted_mp3=False)) as file:
            sr, channels = file.samplerate, file.channels
            check_limits(sr, channels)
            kind = AudioFormat(file.format, file.subtype, file.endian)
            known = file.frames != _UNKNOWN_LENGTH
            access = Access.SEEK if known and not kind.lossy else Access.STREAM
            length = file.frames if known else _GUESSED_COMPRESSION * source.size // channels
            if file.format == "FLAC" and known and length > _SAMPLES_AT_ONCE:
                file.seek(length - 1)  # Raises if it is not there, before work is planned for it.
    return Recording(source, source.path, access, kind, sr, channels, length)


def _describe_sphere(header: desphere.SphereHeader) -> tuple[AudioFormat, int, int, int]:
    check_limits(header.sample_rate, header.channel_count)
    mu_law = header.sample_coding.startswith(("ulaw", "mu-law"))
    endian = "BIG" if header.sample_byte_format == "10" else "LITTLE"
    kind = AudioFormat("NIST", "ULAW") if mu_law else AudioFormat("NIST", "PCM_16", endian)
    return kind, header.sample_rate, header.channel_count, header.sample_count


def read_span(recording: Recording, span: range) -> Array:
    """Return samples of a recording that can seek."""
    with (
        _inspected(recording.path, _known_size(recording), _HEADER_BYTES) as (raw, quirks),
        _opened(raw, quirks) as file,
    ):
        if span.start:
            file.seek(span.start)
        samples = _read(file, len(span), recording.format)
    _check_complete(span.start + samples.shape[1], span.stop, recording.length)
    return samples


def read_in_order(recording: Recording) -> Iterator[Array]:
    """Yield all of a recording's samples, in blocks."""
    with _inspected(recording.path, _known_size(recording), _STREAMED_BYTES) as (raw, quirks):
        if quirks.m4a:
            yield from (_settled(block, recording.format) for block in m4a.decode(raw))
            return
        with _opened(raw, quirks) as file:
            length, promised = 0, file.frames
            # libsndfile clears all of the buffer that it cannot fill, so it is kept small.
            count = max(1, min(_SAMPLES_AT_ONCE // file.channels, promised))
            while length < promised and (block := _read(file, count, recording.format)).size:
                length += block.shape[1]
                yield block
    if not quirks.uncounted_mp3 and promised != _UNKNOWN_LENGTH:
        _check_complete(length, promised, promised)


def round_to_grid(samples: Array, kind: AudioFormat) -> None:
    """Round in place to the values that the written format can hold, without clipping."""
    if kind.bits is not None:
        scale = 2.0 ** (kind.bits - 1)
        np.divide(np.rint(samples * scale), scale, out=samples)


def check_finite(samples: Array) -> None:
    if samples.size and not -MAX_MAGNITUDE < samples.min() <= samples.max() < MAX_MAGNITUDE:
        raise RecordingError(f"it holds samples that are NaN, infinite or beyond {MAX_MAGNITUDE:g}")


def _check_complete(reached: int, needed: int, promised: int) -> None:
    if reached < needed:
        raise RecordingError(f"truncated: it ends after {reached:,} of {promised:,} samples")


def _read(file: _Reader, count: int, kind: AudioFormat) -> Array:
    if file.subtype == "PCM_16":  # NumPy converts several times faster than libsndfile.
        integers = file.read(count, "int16", always_2d=True).T
        samples: Array = np.multiply(integers, np.float32(2**-15), order="C")
        return samples
    return _settled(np.ascontiguousarray(file.read(count, kind.dtype, always_2d=True).T), kind)


def _settled(samples: Array, kind: AudioFormat) -> Array:
    if kind.lossy:  # So that a store gives back exactly the samples that it was made from.
        round_to_grid(samples, kind)
    if kind.bits is None or kind.lossy:
        check_finite(samples)
    return samples


def _known_size(recording: Recording) -> int | None:
    return recording.source.size if recording.path == recording.source.path else None


@contextmanager
def _inspected(path: str, size: int | None, read_ahead: int) -> Iterator[tuple[Any, Quirks]]:
    raw: Any
    with open_bytes(path, size, read_ahead) as raw:
        yield raw, inspect(raw)


@contextmanager
def _opened(raw: Any, quirks: Quirks) -> Iterator[_Reader]:
    raw.seek(0)
    target, problem = _for_libsndfile(raw, quirks), "not readable as audio"
    try:
        with _Reader(target) as file:
            problem = "truncated or damaged"
            yield file
    except soundfile.LibsndfileError as error:
        raise RecordingError(f"{problem}: {error.error_string}") from None
    finally:
        if isinstance(target, View):
            target.check()


def _for_libsndfile(raw: Any, quirks: Quirks) -> Any:
    """Never a name, or soundfile and libsndfile would trust its extension."""
    if quirks.shorten is not None:
        try:
            return io.BytesIO(desphere.transcode_bytes(raw.read()))
        except desphere.DesphereError as error:
            raise RecordingError(f"not readable as shorten: {error}") from None
    if quirks.unknown_length_at is not None:
        return OpenEndedWav(raw, quirks.unknown_length_at)
    if quirks.uncounted_mp3:
        return OverstatedMp3(raw)
    return os.dup(raw.fileno()) if isinstance(raw, io.FileIO) else View(raw)
