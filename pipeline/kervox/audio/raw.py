"""Decoded samples in scratch files: interleaved floats without a header, which can always seek."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from kervox.arrays import Array
from kervox.audio.signal import Signal
from kervox.storage.locations import from_text, read_range


def raw_bytes(blocks: Iterable[Array], dtype: str) -> Iterator[bytes]:
    return (np.asarray(block.T, dtype).tobytes() for block in blocks)


class RawAudio(NamedTuple):
    """`size` bytes of samples, which begin `offset` bytes into a file."""

    path: str
    offset: int
    size: int
    sr: int
    channels: int = 1
    dtype: str = "float32"

    @property
    def length(self) -> int:
        return self.size // (self.channels * np.dtype(self.dtype).itemsize)

    def open(self) -> Signal:
        path, width = from_text(self.path), self.channels * np.dtype(self.dtype).itemsize

        def read(span: range) -> Array:
            content = read_range(path, self.offset + width * span.start, width * len(span))
            samples = np.frombuffer(content, self.dtype).reshape(len(span), self.channels)
            return np.ascontiguousarray(samples.T)

        return Signal(read, self.sr, self.channels, self.length)
