"""Reading audio files by content. Samples are floats, shaped (channels, time).

libsndfile reads the files whose length can be trusted. FFmpeg, which loads late, reads the rest.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from kervox.arrays import Array
from kervox.audio import sndfile
from kervox.audio.containers import inspect, streams
from kervox.audio.formats import (
    MAX_FLAC_CHANNELS,
    MAX_MAGNITUDE,
    Access,
    AudioFormat,
    Header,
    check_limits,
)
from kervox.audio.layout import Layout
from kervox.audio.signal import MAX_SAMPLES_AT_ONCE, Signal, resampled
from kervox.audio.sphere import SphereHeader
from kervox.audio.views import View
from kervox.errors import MiscountedError, RecordingError

# Opens a recording's bytes: a file, an object or a member of a shard.
Opener: TypeAlias = Callable[[], Any]

# Two operations' blocks, of a minute each, share one decode if this much of it is kept.
_KEPT_SECONDS = 65
_LONG_SAMPLES, _LONG_OPUS_SAMPLES = 2**20, 2**15
# Naming the demuxer saves FFmpeg from trying all of them.
_DEMUXERS = {"mp3": "mp3", "ogg": "ogg", "mp4": "mov"}


def probe(opener: Opener) -> Header:
    """Read a file's header, and check it as far as that is quick."""
    with opener() as raw:
        header = _describe(raw, layout := inspect(raw))
        if layout.is_joined:
            length = header.length * raw.seek(0, os.SEEK_END) // len(layout.span)
            header = header.uncounted._replace(length=length)
    return header._replace(is_tagged=True) if layout.is_tagged else header


def _describe(raw: Any, layout: Layout) -> Header:
    if layout.family == "shorten":
        sphere = SphereHeader.read(raw, layout.span.start)
        check_limits(sr := sphere.number("sample_rate"), sphere.channels)
        # Silence takes a few bits per block. Beyond that, the count is only a claim.
        length = min(sphere.number("sample_count"), 2**10 * len(layout.span))
        return Header(sphere.format, sr, sphere.channels, length, Access.STREAM)
    if header := by_libsndfile(raw, layout):
        return header
    from kervox.audio import ffmpeg

    try:
        header = ffmpeg.describe(*_for_ffmpeg(raw, layout))
    except RecordingError as error:
        if not layout.family or layout.is_counted:  # libsndfile has codecs that FFmpeg lacks.
            with suppress(sndfile.UnreadableError):
                return sndfile.describe(raw, layout)
        raise error
    sr = layout.sr or header.sr
    return header._replace(sr=sr, length=header.length * sr // header.sr)


def by_libsndfile(raw: Any, layout: Layout) -> Header | None:
    """Return a stream's header if libsndfile reads it exactly."""
    if layout.is_counted or layout.family == "flac":
        with suppress(sndfile.UnreadableError):
            header = sndfile.describe(raw, layout)
            is_lossy = layout.family in ("mp3", "ogg") and header.channels <= MAX_FLAC_CHANNELS
            return header if header.format.lossy == is_lossy else None
    return None


def named_view(raw: Any, span: range) -> View:
    """FFmpeg knows formats that have no header by their extension. It gets no more of the name."""
    view, suffix = View(raw, span), os.path.splitext(str(getattr(raw, "name", "")))[1]
    view.name = "recording" + suffix * bool(re.fullmatch(r"\.\w+", suffix, re.ASCII))
    return view


def _for_ffmpeg(raw: Any, layout: Layout) -> tuple[View, str | None, bool]:
    span = layout.span if layout.samples is None else range(layout.span.start, layout.samples.stop)
    return named_view(raw, span), _DEMUXERS.get(layout.family), layout.samples is not None


def open_signal(opener: Opener, header: Header, *, recount: bool = False) -> Signal:
    """Return a file's signal. It is decoded to count its samples, if its length is an estimate.

    Reading may raise `MiscountedError`. The remedy is to open it again, and `recount` it.
    """
    kind, sr, channels, length, access, *_ = header
    stream = partial(decode, opener, header)
    if recount or access is Access.ESTIMATED:
        access, stream = Access.ESTIMATED, partial(decode_whole, opener, header)
        blocks, length = [np.zeros((channels, 0), kind.dtype)], 0
        for block in stream(0):
            blocks.append(block)
            if (length := length + block.shape[1]) * channels > MAX_SAMPLES_AT_ONCE:
                blocks.clear()
        if blocks:
            return Signal.of(np.concatenate(blocks, axis=1), sr)
    seeks = access is Access.SEEK
    keeps = _KEPT_SECONDS * sr if seeks else MAX_SAMPLES_AT_ONCE
    return Signal.streamed(stream, sr, channels, length, seeks=seeks, keeps=keeps)


def decode(opener: Opener, header: Header, start: int = 0) -> Iterator[Array]:
    """Yield a file's samples in blocks. Only a file that can seek takes a `start`.

    If the header's length proves wrong, it raises `MiscountedError` before the last block.
    """
    with opener() as raw:
        if header.access is Access.ESTIMATED:
            blocks = _all_streams(raw, header)
        elif _is_ffmpegs(layout := inspect(raw), header):
            blocks = _counted(_all_streams(raw, header), header.length)
        else:
            blocks = sndfile.decode(raw, layout, start)
        yield from (checked(block, header) for block in blocks)


def _is_ffmpegs(layout: Layout, header: Header) -> bool:
    """Tell whether FFmpeg decodes a stream that has a count. It is slower to open, but faster.

    It decodes Opus only at 48 kHz, where libsndfile does so at the rate that was recorded.
    """
    is_long = header.length * header.channels > (_LONG_OPUS_SAMPLES if layout.sr else _LONG_SAMPLES)
    is_faster = is_long and layout.family in ("mp3", "ogg") and layout.sr in (None, 48000)
    return is_faster or layout.family == "shorten"


def decode_whole(opener: Opener, header: Header, start: int = 0) -> Iterator[Array]:
    """Yield all of a file's samples, going on to its end if the header's length proves wrong."""
    done = start
    try:
        for block in decode(opener, header, start):
            done += block.shape[1]
            yield block
    except MiscountedError:
        if header.access is Access.ESTIMATED:
            raise
        for block in decode(opener, header.uncounted):
            if (done := done - block.shape[1]) < 0:
                yield block[:, max(done, -block.shape[1]) :]


def checked(block: Array, header: Header) -> Array:
    """Refuse samples that are not finite, and round those of a lossy file as its output will be."""
    kind = header.format
    if kind.bits is None or kind.new_suffix or header.access is Access.ESTIMATED:
        check_finite(block)
    if kind.lossy:  # So that a store gives back exactly the samples that it was made from.
        round_to_grid(block, kind)
    return block


def _counted(blocks: Iterator[Array], length: int) -> Iterator[Array]:
    for block in (blocks := filter(np.size, blocks)):
        if (length := length - block.shape[1]) <= 0 and (length or next(blocks, None) is not None):
            raise MiscountedError("it holds more audio than its header says")
        yield block
    if length > 0:
        raise MiscountedError("truncated: it holds less audio than its header says")


def _all_streams(raw: Any, header: Header) -> Iterator[Array]:
    """Yield every stream's samples at the first one's rate and channels, as FFmpeg would."""

    def decoded(layout: Layout) -> Iterator[tuple[int, Array]]:
        if layout.family == "shorten":
            from kervox.audio import shorten

            return shorten.decode(raw, layout.span)
        if layout.family in ("pcm", "flac") and by_libsndfile(raw, layout):
            return sndfile.decode_to_end(raw, layout)
        from kervox.audio import ffmpeg

        return ffmpeg.decode(*_for_ffmpeg(raw, layout))

    def with_channels(block: Array) -> Array:
        if len(block) == header.channels:
            return block
        return np.repeat(block.mean(axis=0, keepdims=True), header.channels, axis=0)

    pairs = (pair for layout in streams(raw) for pair in decoded(layout))
    for sr, run in groupby(pairs, lambda pair: pair[0]):
        yield from resampled((with_channels(b) for _, b in run), sr, header.sr, header.channels)


def round_to_grid(samples: Array, kind: AudioFormat) -> None:
    """Round in place to the values that the written format can hold, without clipping."""
    if kind.bits is not None:
        samples *= 2.0 ** (kind.bits - 1)
        np.rint(samples, out=samples)
        samples *= 2.0 ** (1 - kind.bits)


def check_finite(samples: Array) -> None:
    if samples.size and not -MAX_MAGNITUDE < samples.min() <= samples.max() < MAX_MAGNITUDE:
        raise RecordingError(f"it holds samples that are NaN, infinite or beyond {MAX_MAGNITUDE:g}")
