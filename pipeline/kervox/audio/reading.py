"""Reading audio files by content. Samples are floats, shaped (channels, time)."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import desphere
import numpy as np
import soundfile

from kervox.arrays import Array
from kervox.audio import m4a
from kervox.audio.containers import Quirks, inspect
from kervox.audio.formats import MAX_MAGNITUDE, Access, AudioFormat, Header, check_limits
from kervox.audio.signal import MAX_SAMPLES_AT_ONCE, Signal
from kervox.audio.views import OpenEndedWav, OverstatedMp3, View
from kervox.errors import RecordingError

# Opens a recording's bytes: a file, an object or a member of a shard.
Opener: TypeAlias = Callable[[], Any]

# Up to this much is decoded beyond the end of a segment, and wasted.
_SAMPLES_AT_ONCE = 2**15
_LONG_FLAC_SAMPLES = 2**20
_UNKNOWN_LENGTH = 2**63 - 1
# Samples per byte, for a file that gives no length. Too high a guess only costs idle tasks.
_GUESSED_COMPRESSION = 4
# Two operations' blocks, of a minute each, share one decode if this much of it is kept.
_KEPT_SECONDS = 65


class InOrder(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks around each read or write, which is slow, and corrupts MP3 and Opus."""

    def seekable(self) -> bool:
        return False


def probe(opener: Opener) -> Header:
    """Read a file's header, and check it as far as that is quick."""
    with opener() as raw:
        quirks, size = inspect(raw), raw.seek(0, os.SEEK_END)
        if quirks.m4a:
            return Header(*m4a.describe(raw), Access.ESTIMATED)
        if quirks.shorten is not None:
            return _describe_sphere(quirks.shorten)
        with _opened(raw, replace(quirks, uncounted_mp3=False)) as file:
            sr, channels, length = file.samplerate, file.channels, file.frames
            check_limits(sr, channels)
            kind = AudioFormat(file.format, file.subtype, file.endian)
            access = Access.STREAM if kind.lossy else Access.SEEK
            if length == _UNKNOWN_LENGTH:
                access, length = Access.ESTIMATED, _GUESSED_COMPRESSION * size // channels
            elif quirks.uncounted_mp3:
                access = Access.ESTIMATED
            elif file.format == "FLAC" and length > _LONG_FLAC_SAMPLES:
                file.seek(length - 1)  # Raises if it is not there, before work is planned for it.
    return Header(kind, sr, channels, length, access)


def _describe_sphere(header: desphere.SphereHeader) -> Header:
    check_limits(header.sample_rate, header.channel_count)
    mu_law = header.sample_coding.startswith(("ulaw", "mu-law"))
    endian = "BIG" if header.sample_byte_format == "10" else "LITTLE"
    kind = AudioFormat("NIST", "ULAW") if mu_law else AudioFormat("NIST", "PCM_16", endian)
    shape = header.sample_rate, header.channel_count, header.sample_count
    return Header(kind, *shape, Access.STREAM)


def open_signal(opener: Opener, header: Header) -> Signal:
    """Return a file's signal. One whose length is an estimate is decoded to count its samples."""
    kind, sr, channels, length, access, _ = header
    stream = partial(decode, opener, kind)
    if access is Access.ESTIMATED:
        blocks, length = [np.zeros((channels, 0), kind.dtype)], 0
        for block in stream(0):
            length += block.shape[1]
            blocks = [*blocks, block] if length * channels <= MAX_SAMPLES_AT_ONCE else []
        if blocks:
            return Signal.of(np.concatenate(blocks, axis=1), sr)
    seeks = access is Access.SEEK
    keeps = _KEPT_SECONDS * sr if seeks else MAX_SAMPLES_AT_ONCE
    return Signal.streamed(stream, sr, channels, length, seeks=seeks, keeps=keeps)


def decode(opener: Opener, kind: AudioFormat, start: int = 0) -> Iterator[Array]:
    """Yield a file's samples in blocks. Only a file that can seek takes a `start`."""
    with opener() as raw:
        if (quirks := inspect(raw)).m4a:
            yield from (_settled(block, kind) for block in m4a.decode(raw))
            return
        with _opened(raw, quirks) as file:
            reached, promised = start and file.seek(start), file.frames
            # libsndfile clears all of the buffer that it cannot fill, so it is kept small.
            count = max(1, min(_SAMPLES_AT_ONCE // file.channels, promised))
            while reached < promised and (block := _read(file, count, kind)).size:
                reached += block.shape[1]
                yield block
    if reached < promised != _UNKNOWN_LENGTH and not quirks.uncounted_mp3:
        raise RecordingError(f"truncated: it ends after {reached:,} of {promised:,} samples")


def round_to_grid(samples: Array, kind: AudioFormat) -> None:
    """Round in place to the values that the written format can hold, without clipping."""
    if kind.bits is not None:
        scale = 2.0 ** (kind.bits - 1)
        np.divide(np.rint(samples * scale), scale, out=samples)


def check_finite(samples: Array) -> None:
    if samples.size and not -MAX_MAGNITUDE < samples.min() <= samples.max() < MAX_MAGNITUDE:
        raise RecordingError(f"it holds samples that are NaN, infinite or beyond {MAX_MAGNITUDE:g}")


def _read(file: InOrder, count: int, kind: AudioFormat) -> Array:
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


@contextmanager
def _opened(raw: Any, quirks: Quirks) -> Iterator[InOrder]:
    raw.seek(0)
    target, problem = _for_libsndfile(raw, quirks), "not readable as audio"
    try:
        with InOrder(target) as file:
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
