"""Recordings in the containers and codecs that devices write, and those files spoiled."""

import io
from functools import partial

import av
import numpy as np

from kervox.audio import reading
from kervox.storage.locations import open_bytes
from tests.builders import SR

ID3_TAG = b"ID3\3\0\0\0\0\1\0" + b"TIT2\0\0\0\6\0\0\0Hello".ljust(128, b"\0")
ID3V1_TAG = b"TAG".ljust(128, b"\0")


class _Pipe:
    def __init__(self, buffer):
        self.write = buffer.write


def encoded(samples, container, codec, sr=SR, *, video=False, piped=False, tags=None, **options):
    """Return the bytes that FFmpeg writes. Without `samples`, there is no audio track."""
    buffer = io.BytesIO()
    with av.open(_Pipe(buffer) if piped else buffer, "w", container, options=options) as file:
        file.metadata.update(tags or {})
        if video:
            picture = file.add_stream("libvpx" if container == "webm" else "mpeg4", 25)
            picture.codec_context.width = picture.codec_context.height = 64
        if samples is not None:
            samples = np.ascontiguousarray(np.atleast_2d(samples).T, np.float32)
            layout = {1: "mono", 2: "stereo", 16: "hexadecagonal"}[samples.shape[1]]
            track = file.add_stream(codec, sr, {"strict": "-2"}, layout=layout)
            track.codec_context.bit_rate = 64000
            if codec in ("tta", "wavpack"):  # They would take 8 bits.
                track.codec_context.format = "s16" if codec == "tta" else "s16p"
            for start in range(0, len(samples), 4096):
                flat = samples[start : start + 4096].reshape(1, -1)
                frame = av.AudioFrame.from_ndarray(flat, "flt", layout)
                frame.rate, frame.pts = sr, start
                file.mux(track.encode(frame))
            file.mux(track.encode())
        if video:
            black = np.zeros((64, 64, 3), np.uint8)
            for _ in range(25 + (0 if samples is None else 25 * len(samples) // sr)):
                file.mux(picture.encode(av.VideoFrame.from_ndarray(black)))
            file.mux(picture.encode())
    return buffer.getvalue()


def played_seconds(content):
    """Return how long FFmpeg plays a file for."""
    with av.open(io.BytesIO(content)) as file:
        return sum(frame.samples / frame.rate for frame in file.decode(audio=0))


def decoded(path, content=None):
    """Return a file's samples, shaped (channels, time), and its rate."""
    if content is not None:
        path.write_bytes(content)
    header = reading.probe(opener := partial(open_bytes, path))
    blocks = [np.zeros((header.channels, 0)), *reading.decode_whole(opener, header)]
    return np.concatenate(blocks, axis=1), header.sr


def ogg_pages(content):
    start = 0
    while start < len(content):
        lacing = content[start + 27 : start + 27 + content[start + 26]]
        yield bytearray(content[start : (start := start + 27 + len(lacing) + sum(lacing))])


def with_ogg_flags(page, flags):
    page[5], page[22:26], crc = flags, bytes(4), 0
    for byte in page:
        crc ^= byte << 24
        for _ in range(8):
            crc = (crc << 1 ^ 0x104C11DB7 * (crc >> 31)) & 0xFFFFFFFF
    page[22:26] = crc.to_bytes(4, "little")
    return page


def shorten_sphere(blocks, *, version, kind=5, shifts=None, sr=8000):
    """Return SPHERE with integer blocks, each (channels, time), coded as first differences."""

    def rice(value, width):
        return "0" * (value >> width) + "1" + (f"{value % 2**width:0{width}b}" if width else "")

    def number(value):
        return rice(value.bit_length(), 2) + rice(value, value.bit_length())

    channels, size = blocks[0].shape
    bits, last = [*map(number, (kind, channels, size, 0, 0, 0))], [0] * channels
    for block, shift in zip(blocks, shifts or [0] * len(blocks), strict=True):
        if block.shape[1] != size:
            bits += rice(5, 2), number(size := block.shape[1])
        for channel, values in enumerate(block):
            bits += rice(6, 2), rice(shift, 2), rice(1, 2), rice(8, 3)
            steps, last[channel] = np.diff(values, prepend=last[channel]).tolist(), values[-1]
            bits += [rice(2 * step if step >= 0 else -2 * step - 1, 9) for step in steps]
    text = "".join(bits) + rice(4, 2)
    text += "0" * (-len(text) % 32)
    coding = f"{'pcm' if kind == 5 else 'ulaw'},embedded-shorten-v{version}.00"
    header = (
        f"NIST_1A\n   1024\nchannel_count -i {channels}\nsample_rate -i {sr}\n"
        f"sample_count -i {sum(block.shape[1] for block in blocks)}\n"
        f"sample_n_bytes -i {2 if kind == 5 else 1}\nsample_byte_format -s2 01\n"
        f"sample_coding -s{len(coding)} {coding}\nend_head\n"
    )
    stream = int(text, 2).to_bytes(len(text) // 8)
    return header.encode().ljust(1024) + b"ajkg" + bytes([version]) + stream
