"""Shorten in SPHERE files, which FFmpeg decodes.

FFmpeg knows only shorten's linear sample types. Mu-law is coded in the same way, as the ranks of
its codes, so it is relabelled as 16-bit audio, and the ranks are turned into samples here.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from kervox.arrays import Array
from kervox.audio import ffmpeg, sphere
from kervox.audio.sphere import SphereHeader
from kervox.audio.views import View, read_at
from kervox.errors import RecordingError

# Shorten's sample types. The later mu-law gives negative zero the rank -1, and the earlier -128.
_LINEAR, _EARLIER_MU_LAW, _LATER_MU_LAW = 5, 0, 8
_MAGIC_BYTES, _HEADER_BYTES = 5, 64
_MOST_SHIFT = 12


def decode(raw: Any, span: range) -> Iterator[tuple[int, Array]]:
    header = SphereHeader.read(raw, span.start)
    stream, promised, reached = span[header.size :], header.number("sample_count"), 0
    first = read_at(raw, stream.start, _HEADER_BYTES)
    if first[:_MAGIC_BYTES] not in (b"ajkg\1", b"ajkg\2", b"ajkg\3"):
        raise RecordingError("not readable as audio: it is not shorten of version 1 or 2")
    bits = "".join(f"{byte:08b}" for byte in first[_MAGIC_BYTES:])
    kind, rest = _take_number(bits)
    fields = {name: header.fields[name] for name in ("sample_rate",) if name in header.fields}
    fields |= {"channel_count": ("-i", str(header.channels)), "sample_n_bytes": ("-i", "2")}
    fields |= {"sample_coding": ("-s26", "pcm,embedded-shorten-v2.00")}
    head = sphere.MAGIC + b"   1024\n" + sphere.field_lines(fields) + sphere.END + b"\n"
    is_mu_law = kind in (_EARLIER_MU_LAW, _LATER_MU_LAW)
    head = head.ljust(sphere.BLOCK_BYTES) + (_relabelled(first, rest) if is_mu_law else first)
    blocks = ffmpeg.decode(View(raw, stream[len(first) :], head), "nistsphere", False)
    if is_mu_law:
        blocks = _from_ranks(blocks, View(raw, stream[_MAGIC_BYTES:]), kind == _LATER_MU_LAW)
    for sr, block in blocks:
        reached += block.shape[1]
        yield sr, block
    if reached < promised:
        raise RecordingError(f"truncated: it ends after {reached:,} of {promised:,} samples")


def _take_number(bits: str) -> tuple[int, str]:
    """Split off a number of the header: a Rice code of its width, then one of that width."""
    value = 2
    for _ in range(2):
        if (high := bits.find("1")) < 0 or value > 32:
            raise RecordingError("not readable as audio: its shorten header is damaged")
        low, bits = bits[high + 1 :][:value], bits[high + 1 + value :]
        value = high << value | int(low or "0", 2)
    return value, bits


def _relabelled(first: bytes, rest: str) -> bytes:
    """Put the linear type before the bits `rest`, at a width that keeps them in their bytes."""
    fields = (f"{'0' * (width >> 2)}1{width & 3:02b}1{_LINEAR:0{width}b}" for width in range(3, 32))
    bits = next(field + rest for field in fields if len(field + rest) % 8 == 0)
    return first[:_MAGIC_BYTES] + int(bits, 2).to_bytes(len(bits) // 8)


def _from_ranks(
    blocks: Iterator[tuple[int, Array]], stream: View, has_negative_zero: bool
) -> Iterator[tuple[int, Array]]:
    """FFmpeg has shifted each block's ranks to the left, by a count that only the stream tells."""
    from kervox.audio.shorten_shifts import shifts_of

    supply, waiting = shifts_of(stream), list[Array]()
    for sr, block in blocks:
        while sum(each.shape[1] for each in waiting) < block.shape[1]:
            if (more := next(supply, None)) is None or len(more) != len(block):
                raise RecordingError("truncated or damaged: its shorten blocks do not add up")
            waiting.append(more)
        shifts, *waiting = np.split(np.concatenate(waiting, axis=1), [block.shape[1]], axis=1)
        shifts = np.minimum(shifts, _MOST_SHIFT)
        ranks = (block * 2**15).astype(np.int16) >> shifts
        sizes = np.where(ranks < 0, -ranks.astype(int) - has_negative_zero, ranks)
        yield sr, np.copysign(_magnitudes()[shifts, np.minimum(sizes, 128)], ranks) + np.float32(0)


@cache
def _magnitudes() -> Array:
    """Return each rank's magnitude at each shift, as a share of full scale.

    The ranks at a shift count the mu-law codes that multiples of two to that power are given.
    """
    table = np.zeros((_MOST_SHIFT + 1, 129), np.float32)
    for shift, row in enumerate(table):
        biased = np.arange(132, 2**15, 8 << shift)
        steps = 2 ** (np.log2(biased).astype(int) - 4)
        levels = np.unique(biased // steps * steps + steps // 2 - 132)
        row[: len(levels)] = levels / 2**15
    return table
