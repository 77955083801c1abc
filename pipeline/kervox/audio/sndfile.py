"""Decoding with libsndfile, which can seek exactly, and is the quickest to open a file."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import soundfile

from kervox.arrays import Array
from kervox.audio.containers import holds_more
from kervox.audio.formats import Access, AudioFormat, Header, check_limits
from kervox.audio.layout import Layout
from kervox.audio.views import View, read_at
from kervox.errors import MiscountedError, RecordingError

# Up to this much is decoded beyond the end of a segment, and wasted.
_SAMPLES_AT_ONCE = 2**15
_LONG_FLAC_SAMPLES = 2**20
# Samples per byte, for a FLAC file that gives no length. Too high a guess only costs idle tasks.
_GUESSED_COMPRESSION = 4


class UnreadableError(RecordingError):
    """libsndfile cannot open a stream, which FFmpeg may."""


class InOrder(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks around each read or write, which is slow, and corrupts MP3 and Opus."""

    def seekable(self) -> bool:
        return False


def describe(raw: Any, layout: Layout) -> Header:
    with _opened(raw, layout) as (file, kind, _):
        sr, channels, length = file.samplerate, file.channels, file.frames
        check_limits(sr, channels)
        access = Access.STREAM if kind.lossy else Access.SEEK
        if layout.family == "flac" and not layout.is_counted:
            access, length = Access.ESTIMATED, _GUESSED_COMPRESSION * len(layout.span) // channels
        elif layout.family == "flac" and length > _LONG_FLAC_SAMPLES:
            try:
                file.seek(length - 1)
            except soundfile.LibsndfileError:  # So no work is shared out by that length.
                access = Access.ESTIMATED
    return Header(kind, sr, channels, length, access)


def decode(raw: Any, layout: Layout, start: int = 0) -> Iterator[Array]:
    """Yield the samples that the header counts, or raise if the stream holds more or fewer."""
    with _opened(raw, layout) as (file, kind, position):
        reached, promised = start and file.seek(start), file.frames
        # libsndfile clears all of the buffer that it cannot fill, so it is kept small.
        count = max(1, min(_SAMPLES_AT_ONCE // file.channels, promised))
        while reached < promised and (block := _read(file, count, kind)).size:
            reached += block.shape[1]
            if reached >= promised and holds_more(raw, layout, position()):
                raise MiscountedError("it holds more audio than its header says")
            yield block
    if reached < promised:
        raise MiscountedError(f"truncated: it ends after {reached:,} of {promised:,} samples")


def decode_to_end(raw: Any, layout: Layout) -> Iterator[tuple[int, Array]]:
    """Yield the rate and the samples of a lossless stream, whatever its header counts."""
    promised, reached, head = 0, 0, b""
    if layout.family == "flac":
        head = read_at(raw, layout.span.start, 26)
        promised = int.from_bytes(head[21:]) % 2**36
        head = head[:21] + (int.from_bytes(head[21:]) - promised).to_bytes(5)
    with _opened(raw, layout, head) as (file, kind, _):
        check_limits(file.samplerate, file.channels)
        while (block := _read(file, _SAMPLES_AT_ONCE // file.channels, kind)).size:
            reached += block.shape[1]
            yield file.samplerate, block
    if reached < promised:
        raise RecordingError(f"truncated: it ends after {reached:,} of {promised:,} samples")


def decode_raw(content: bytes, header: Header) -> Array:
    """Return the samples of bytes that have no header of their own."""
    kind, sr, channels, *_ = header
    shape = sr, channels, kind.sample_format, kind.byte_order
    with InOrder(io.BytesIO(content), "r", *shape, "RAW") as file:
        return _read(file, file.frames, kind)


def _read(file: InOrder, count: int, kind: AudioFormat) -> Array:
    if file.subtype == "PCM_16":  # NumPy converts several times faster than libsndfile.
        integers = file.read(count, "int16", always_2d=True).T
        samples: Array = np.multiply(integers, np.float32(2**-15), order="C")
        return samples
    return np.ascontiguousarray(file.read(count, kind.dtype, always_2d=True).T)


@contextmanager
def _opened(raw: Any, layout: Layout, head: bytes = b"") -> Iterator[Any]:
    """Yield the open file, its format, and a function that tells which byte it has read up to.

    It is never opened by name, or libsndfile would trust the extension. `head` replaces the first
    bytes.
    """
    span, view, file = layout.span, None, None
    if head or span.start or layout.is_joined or not isinstance(raw, io.FileIO):
        view = View(raw, span[len(head) :], head)
    raw.seek(0)
    try:
        with ExitStack() as stack:
            file = stack.enter_context(InOrder(view or os.dup(raw.fileno())))
            kind = AudioFormat(file.format, file.subtype, file.endian)
            if layout.samples is not None and kind.is_plain:
                view = View(raw, layout.samples)
                shape = file.samplerate, file.channels, file.subtype, kind.byte_order
                file = stack.enter_context(InOrder(view, "r", *shape, "RAW"))
            yield file, kind, lambda: span.start + view.tell() if view else raw.tell()
    except soundfile.LibsndfileError as error:
        if file is None:
            raise UnreadableError(f"not readable as audio: {error.error_string}") from None
        # FFmpeg has the last word on a lossy stream, and a FLAC stream may have met the next one.
        raise MiscountedError(f"truncated or damaged: {error.error_string}") from None
    finally:
        if view:
            view.check()
