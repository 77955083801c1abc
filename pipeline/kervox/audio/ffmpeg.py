"""Decoding with FFmpeg, through PyAV. It is given one file's bytes, and can open nothing else."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import av
import numpy as np

from kervox.arrays import Array
from kervox.audio.formats import Access, AudioFormat, Header, check_limits
from kervox.audio.views import View
from kervox.errors import RecordingError

# No protocol has this name, so playlists and references lead nowhere. No picture is decoded.
_OPTIONS = {"protocol_whitelist": "none", "skip_frame": "all", "fpsprobesize": "0"}
_HEADERLESS_PCM = re.compile(r"alaw|mulaw|[su]8|[suf]\d\d[bl]e")
_SAMPLES_AT_ONCE = 2**16
# At or under this score, FFmpeg itself says that it may have taken a file for the wrong format.
_DOUBTFUL_SCORE = 25
# Bytes per second, for a file that gives no duration. Too low a guess only costs idle tasks.
_GUESSED_BYTE_RATE = 8000
# A capture may begin in the middle of a frame.
_BAD_FIRST_PACKETS = 2
# A demuxer's warning comes before the packets that it has in hand, and the gap after them.
_SUSPECT_PACKETS, _LEAST_GAP = 100, 0.1
# A duration this many times too long was written to a pipe, before the real one was known.
_PLACEHOLDER_RATIO = 100
# Containers round their durations, and count a codec's delay in different ways.
_DURATION_SLACK_SECONDS, _DURATION_SLACK_SHARE = 0.4, 0.1


def has_audio_track(view: View) -> bool | None:
    """Tell whether a file has one, or return None if FFmpeg does not know it for sure."""
    try:
        with _opened(view) as container:
            is_sure = container.probe_score > _DOUBTFUL_SCORE
            return bool(container.streams.audio) if is_sure else None
    except RecordingError:
        return None


def describe(view: View, demuxer: str | None, is_stale: bool) -> Header:
    """Return the first audio track's shape as its first frame has it, with an estimated length."""
    with _opened(view, demuxer, is_stale) as container:
        track = _Track(container, view)
        frame = next(track.frames(), None)
        shape = track.codec if frame is None else frame
        sr, channels, codec = shape.sample_rate, shape.layout.nb_channels, track.codec.codec
        check_limits(sr, channels)
        bits = shape.format.bits if shape.format else 16
        is_exact = codec.lossless and not (codec.lossy and shape.format.name.startswith("flt"))
        subtype = ("PCM_16" if bits <= 16 else "PCM_24") if is_exact else codec.name.upper()
        length = round(sr * track.estimated_seconds())
    return Header(AudioFormat.foreign(subtype, channels), sr, channels, length, Access.ESTIMATED)


def decode(view: View, demuxer: str | None, is_stale: bool) -> Iterator[tuple[int, Array]]:
    """Yield the rate and the samples of each block of the first audio track.

    A WAV file that `is_stale` is read beyond the length in its header.
    """
    with _opened(view, demuxer, is_stale) as container:
        blocks = _blocks((track := _Track(container, view)).frames())
        while True:
            with _logged() as track.logs:
                block = next(blocks, None)
            if block is None:
                return
            yield block.sample_rate, _samples(block)


def read_metadata(view: View) -> tuple[dict[str, str], list[tuple[float, str]]]:
    """Return a file's tags by FFmpeg's names, and the second and the title of each chapter."""
    with _opened(view) as container:
        codes = filter(None, (stream.metadata.get("timecode") for stream in container.streams))
        timecode = {"timecode": next(codes, "")}
        track = container.streams.audio[0].metadata if container.streams.audio else {}
        chapters = [
            (float(each["start"] * each["time_base"]), each.get("metadata", {}).get("title", ""))
            for each in container.chapters()
        ]
        return timecode | track | container.metadata, chapters


class _Track:
    """A file's first audio track. FFmpeg skips what it cannot read, which must not go unnoticed."""

    def __init__(self, container: Any, view: View) -> None:
        if not container.streams.audio:
            raise RecordingError("it has no audio track")
        self._container, self._stream, self._view = container, container.streams.audio[0], view
        self.codec, self.logs = self._stream.codec_context, list[tuple[int, str, str]]()
        if self.codec is None:
            raise RecordingError("not readable as audio: FFmpeg has no decoder for its codec")
        if _HEADERLESS_PCM.fullmatch(container.format.name):
            raise RecordingError("it has no header to give its rate; convert it to WAV")
        self.codec.thread_count = 1
        if (container.format.name, self.codec.name) == ("caf", "alac"):
            # ALAC's last packet has no padding, yet FFmpeg would trim what the CAF file counts.
            self.codec.flags2 |= av.codec.context.Flags2.skip_manual
        self._error, self._warning, self._suspect_until, self._latest = "", "", 0, list[Any]()
        for other in container.streams:
            if other.index != self._stream.index:
                other.discard = av.stream.Discard.all

    def estimated_seconds(self) -> float:
        """A header's claim is bounded by the file's size, since tasks are planned from it."""
        seconds = self._own_seconds() or (self._container.duration or 0) / av.time_base
        size = self._view.size
        return min(seconds, size) if seconds > 0 else size / _GUESSED_BYTE_RATE

    def _own_seconds(self) -> float:
        is_alone = len(self._container.streams) == 1
        # ASF gives every track the duration of the longest.
        if self._stream.duration and (is_alone or self._container.format.name != "asf"):
            return float(self._stream.duration * self._stream.time_base)
        return float(self._container.duration or 0) / av.time_base if is_alone else 0.0

    def frames(self) -> Iterator[Any]:
        """Yield every frame. An error is damage if audio follows it, or is missing after it.

        A warning is damage only if time is missing near it. Without one, a recorder was paused.
        """
        decode, last = self.codec.decode, None
        try:
            for count, packet in enumerate(self._container.demux(self._stream)):
                if self.logs:
                    self._read_logs(count)
                try:
                    frames = decode(packet)
                except av.FFmpegError as error:
                    self._error = self._error or error.strerror or "a bad packet"
                    continue
                if packet.size:
                    if self._error or count < self._suspect_until:
                        self._check_between(last, packet, count, bool(frames))
                    last, self._latest = packet, frames
                yield from frames
        except av.FFmpegError as error:
            self._error = self._error or error.strerror or "it ends early"
            if self._view.tell() < self._view.size:
                raise self._damage(last, self._error) from None
        self._check_end(last)

    def _read_logs(self, count: int) -> None:
        for level, author, text in self.logs:
            if author == self._container.format.name:
                self._warning, self._suspect_until = text.strip(), count + _SUSPECT_PACKETS
                self._error = self._error or self._warning * (level <= av.logging.ERROR)
        self.logs.clear()

    def _check_between(self, last: Any, packet: Any, count: int, has_audio: bool) -> None:
        if self._error and has_audio:
            if last is not None or count > _BAD_FIRST_PACKETS:
                raise self._damage(last, self._error)
            self._error = ""
        is_timed = last is not None and None not in (last.pts, packet.pts) and last.duration
        if is_timed and (packet.pts - last.pts - last.duration) * packet.time_base > _LEAST_GAP:
            raise self._damage(last, self._error or self._warning)

    def _check_end(self, last: Any) -> None:
        if last is None and self._error:
            raise RecordingError(f"not readable as audio: {self._error}")
        # Without a duration of its own, it is a stream that may have been stopped anywhere.
        if self._container.duration_estimation_method != "stream" or (last and last.pts is None):
            return
        reached, promised = self._end_of(last), self._own_seconds()
        if not promised and self._error:
            raise RecordingError(f"truncated or damaged after {reached:.2f} s: {self._error}")
        slack = min(_DURATION_SLACK_SECONDS, _DURATION_SLACK_SHARE * promised + 0.1)
        is_placeholder = reached and promised > _PLACEHOLDER_RATIO * reached
        if promised - reached > (slack / 10 if self._error else slack) and not is_placeholder:
            raise RecordingError(
                f"truncated or damaged: it ends after {reached:.2f} of {promised:.2f} s"
            )

    def _end_of(self, packet: Any) -> float:
        if packet is None or packet.pts is None:
            return 0.0
        start = (packet.pts - min(self._stream.start_time or 0, 0)) * packet.time_base
        own = (packet.duration or 0) * packet.time_base
        return float(start + (own or sum(each.samples / each.rate for each in self._latest)))

    def _damage(self, last: Any, cause: str) -> RecordingError:
        start = float((self._stream.start_time or 0) * self._stream.time_base)
        return RecordingError(f"damaged after {max(0, self._end_of(last) - start):.1f} s: {cause}")


def _blocks(frames: Iterator[Any]) -> Iterator[Any]:
    """Join frames into longer ones, so that NumPy is called once for hundreds of them."""
    fifo, most = av.AudioFifo(), 0
    for frame in frames:
        frame.pts = None  # Or the queue would refuse gaps in time, which FFmpeg closes up.
        try:
            fifo.write(frame)
        except ValueError:  # The rate, the channels or the sample format have changed.
            yield from filter(None, [fifo.read()])
            fifo, most = av.AudioFifo(), 0
            fifo.write(frame)
        most = most or _SAMPLES_AT_ONCE // frame.layout.nb_channels
        if fifo.samples >= most:
            yield fifo.read()
    yield from filter(None, [fifo.read()])


def _samples(frame: Any) -> Array:
    check_limits(frame.sample_rate, channels := frame.layout.nb_channels)
    dtype = np.dtype(
        {"u": "u1", "s": f"i{frame.format.bytes}"}.get(
            frame.format.name[0], f"f{frame.format.bytes}"
        )
    )
    count = frame.samples * (1 if frame.format.is_planar else channels)
    planes = [np.frombuffer(plane, dtype, count) for plane in frame.planes]
    held = planes if frame.format.is_planar else planes[0].reshape(-1, channels).T
    samples = np.array(held, np.float32, order="C")
    if dtype.kind == "u":
        samples -= 128
    if dtype.kind != "f":
        samples *= 2.0 ** (1 - frame.format.bits)
    return samples


@contextmanager
def _opened(view: View, demuxer: str | None = None, is_stale: bool = False) -> Iterator[Any]:
    options = _OPTIONS | {"ignore_length": "1"} if is_stale else _OPTIONS
    view.seek(0)
    try:
        with av.open(view, "r", demuxer, options=options) as container:
            yield container
    except av.FFmpegError as error:
        raise RecordingError(f"not readable as audio: {error.strerror}") from None
    finally:
        view.check()


class _Logging:
    lock, users = threading.Lock(), 0
    usual: tuple[int | None, bool]


@contextmanager
def _logged() -> Iterator[list[tuple[int, str, str]]]:
    """Collect this thread's warnings from FFmpeg. Its level is the process's, and is put back."""
    with _Logging.lock:
        if not _Logging.users:
            _Logging.usual = av.logging.get_level(), av.logging.get_skip_repeated()
            av.logging.set_level(av.logging.WARNING)
            av.logging.set_skip_repeated(False)
        _Logging.users += 1
    try:
        with av.logging.Capture() as logs:
            yield logs
    finally:
        with _Logging.lock:
            _Logging.users -= 1
            if not _Logging.users:
                av.logging.set_level(_Logging.usual[0])
                av.logging.set_skip_repeated(_Logging.usual[1])
