"""M4A, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from kervox.arrays import Array
from kervox.audio.formats import M4A, AudioFormat, check_limits
from kervox.errors import RecordingError, missing_extra

_LOSSLESS = {("alac", "s16p"): "PCM_16", ("alac", "s32p"): "PCM_24"}
_FRAMES_AT_ONCE = 2**16


def describe(file: BinaryIO) -> tuple[AudioFormat, int, int, int]:
    """Return the format, the rate, the channels and the length that the header claims."""
    with _opened(file) as stream:
        codec = stream.codec_context
        subtype = _LOSSLESS.get(
            (codec.name, codec.format and codec.format.name), codec.name.upper()
        )
        return AudioFormat(M4A, subtype), codec.rate, codec.channels, _length(stream)


def decode(file: BinaryIO) -> Iterator[Array]:
    """Yield float32 blocks, without the padding that fills the last packet."""
    with _opened(file) as stream:
        import av

        left = _length(stream) if stream.frames else None  # A fragmented file lists no packets.
        shape = stream.codec_context.rate, stream.codec_context.channels
        to_blocks = av.AudioResampler("fltp", frame_size=_FRAMES_AT_ONCE)

        def frames() -> Iterator[Any]:
            for frame in stream.container.decode(stream):
                if (frame.rate, frame.layout.nb_channels) != shape:
                    raise RecordingError("its rate or channels change part of the way through")
                yield from to_blocks.resample(frame)
            yield from to_blocks.resample(None)

        for frame in frames():
            planes = [np.frombuffer(plane, np.float32, frame.samples) for plane in frame.planes]
            block = np.stack(planes)[:, :left]
            if left is not None:
                left -= block.shape[1]
            if block.size:
                yield block


def _length(stream: Any) -> int:
    return int(round((stream.duration or 0) * stream.time_base * stream.codec_context.rate, 0))


@contextmanager
def _opened(file: BinaryIO) -> Iterator[Any]:
    try:
        import av
    except ImportError:
        raise RecordingError(missing_extra("m4a")) from None
    file.seek(0)
    try:
        # With the format named, FFmpeg cannot take the file for a playlist of others.
        with av.open(file, "r", format="mp4") as container:
            tracks = container.streams.audio
            if len(tracks) != 1:
                raise RecordingError(f"it has {len(tracks)} audio tracks, not one")
            if (codec := tracks[0].codec_context) is None:
                raise RecordingError("its codec is unknown")
            check_limits(codec.rate, codec.channels)
            yield tracks[0]
    except av.FFmpegError as error:
        raise RecordingError(f"truncated or damaged: {error.strerror}") from None
