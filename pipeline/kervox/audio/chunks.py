"""The containers that are a list of chunks: WAV, RF64, Wave64, AIFF and CAF."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from kervox.audio.layout import MOST_PARTS
from kervox.audio.views import read_at


class Chunking(NamedTuple):
    """How a container frames its chunks, in bytes. Wave64's sizes count the chunk's own header."""

    first: int
    name_bytes: int
    size_bytes: int
    order: Literal["big", "little"]
    alignment: int
    data: bytes

    @property
    def header_bytes(self) -> int:
        return self.name_bytes + self.size_bytes


RIFF = Chunking(12, 4, 4, "little", 2, b"data")
RIFX = RIFF._replace(order="big")
AIFF = RIFX._replace(data=b"SSND")
WAVE64 = Chunking(40, 16, 8, "little", 8, b"data")
CAF = Chunking(8, 4, 8, "big", 1, b"data")

# These hold or describe the samples as they are, so they are not tags.
_STRUCTURAL = {
    *(b"fmt ", b"data", b"fact", b"ds64", b"PEAK", b"levl", b"MD5 ", b"ovwf", b"minf", b"elm1"),
    *(b"JUNK", b"junk", b"PAD ", b"FLLR", b"COMM", b"SSND", b"FVER", b"desc", b"free", b"peak"),
    *(b"chan", b"CHAN", b"pakt", b"kuki"),
}


class Chunk(NamedTuple):
    """`start` and `size` are those of its content."""

    name: bytes
    start: int
    size: int


def chunking_of(head: bytes) -> Chunking | None:
    if head[8:12] == b"WAVE":
        return RIFX if head.startswith(b"RIFX") else RIFF
    if head[8:12] in (b"AIFF", b"AIFC"):
        return AIFF
    return {b"riff": WAVE64, b"caff": CAF}.get(head[:4])


def walk(file: Any, span: range, chunking: Chunking) -> Iterator[Chunk]:
    """Yield the chunks that begin in the span, for as long as their names are text."""
    start, width = span.start, chunking.header_bytes
    for _ in range(MOST_PARTS):
        header = read_at(file, start, width) if start + width <= span.stop else b""
        if len(header) < width or not all(32 <= byte < 127 for byte in header[:4]):
            return
        size = int.from_bytes(header[chunking.name_bytes :], chunking.order)
        size = max(0, size - width) if chunking is WAVE64 else size
        yield Chunk(header[:4], start + width, size)
        start += width + size + -size % chunking.alignment


def is_tag(file: Any, chunk: Chunk) -> bool:
    """A list that only names the program that wrote the file says nothing of the recording."""
    if chunk.name == b"LIST" and (head := read_at(file, chunk.start, 12))[:8] == b"INFOISFT":
        return chunk.size > 13 + int.from_bytes(head[8:], "little")
    return chunk.name not in _STRUCTURAL


def chunk_bytes(name: bytes, content: bytes, chunking: Chunking) -> bytes:
    size = len(content).to_bytes(chunking.size_bytes, chunking.order)
    return name + size + content + bytes(-len(content) % chunking.alignment)
