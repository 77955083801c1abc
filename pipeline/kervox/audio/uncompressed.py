"""Where the samples end in an uncompressed file, whose header may be stale or give no length."""

from typing import Any

from kervox.audio import chunks
from kervox.audio.chunks import Chunking
from kervox.audio.layout import Layout, check_length, without_trailing_tags
from kervox.audio.sphere import SphereHeader
from kervox.audio.views import read_at

# Lengths that programs write to a pipe, where they cannot go back to correct them.
_UNKNOWN_LENGTHS = (
    range(0x7EFF_F000, 0x7F00_0009),
    range(0x7FFF_0000, 0x8000_0001),
    range(0xFFFF_FFDB, 0x1_0000_0000),
    range(2**63 - 2**8, 2**64),
)
_TAGS = (b"LIST", b"id3 ", b"ID3", b"cue ", b"TAG", b"APETAGEX", b"LYRICS")
_LONGEST_PADDING = 2**12
_TEXT = bytes([0, 9, 10, 13, *range(32, 127)])


def is_unknown(length: int) -> bool:
    return any(length in lengths for lengths in _UNKNOWN_LENGTHS)


def find_samples(file: Any, span: range, chunking: Chunking) -> tuple[int, int, bool] | None:
    """Return where the samples begin, their promised bytes, and whether tags come before them."""
    long_size, is_tagged = None, False
    for chunk in chunks.walk(file, span[chunking.first :], chunking):
        if chunk.name == b"ds64":
            long_size = int.from_bytes(read_at(file, chunk.start + 8, 8), "little")
        elif chunk.name == chunking.data:
            lead = 4 * (chunking is chunks.CAF)
            if chunking is chunks.AIFF:
                lead = 8 + int.from_bytes(read_at(file, chunk.start, 4))
            size = chunk.size if long_size is None else long_size
            return chunk.start + lead, max(0, size - lead), is_tagged
        else:
            is_tagged = is_tagged or chunks.is_tag(file, chunk)
    return None


def inspect_chunked(file: Any, span: range, head: bytes, chunking: Chunking) -> Layout:
    if (found := find_samples(file, span, chunking)) is None:
        return Layout("pcm", span, is_counted=True)  # The decoders say what is wrong with it.
    start, promised, is_tagged = found
    # Some programs let the length wrap around at 4 GiB.
    wrapped = max(0, span.stop - start - promised) >> 32 << 32
    layout = _with_end(file, span, head, start, promised + wrapped, chunking)
    if wrapped or chunking is chunks.WAVE64:  # libsndfile takes Wave64's last chunks for samples.
        layout.samples = layout.samples or range(start, start + promised + wrapped)
    if chunking is chunks.WAVE64 and head[64:66] == b"\xfe\xff" and head[88:89] != b"\1":
        layout.is_counted = False  # It also takes extensible floats for integers.
    layout.is_tagged |= is_tagged
    return layout


def inspect_au(file: Any, span: range, head: bytes) -> Layout:
    start, promised = int.from_bytes(head[4:8]), int.from_bytes(head[8:12])
    layout = _with_end(file, span, head, span.start + start, promised)
    layout.is_tagged = b"=" in head[24:start]
    return layout


def inspect_sphere(file: Any, span: range, head: bytes) -> Layout:
    header = SphereHeader.read(file, span.start)
    if header.is_shorten:
        return Layout("shorten", span, is_tagged=bool(header.own_fields))
    promised = header.number("sample_count") * header.channels * header.number("sample_n_bytes", 1)
    layout = _with_end(file, span, head, span.start + header.size, promised)
    if layout.samples is None and (start := span.start + header.size) + promised < span.stop:
        layout.samples = range(start, start + promised)  # libsndfile would read to the very end.
    layout.is_tagged = bool(header.own_fields)
    return layout


def _with_end(
    file: Any, span: range, head: bytes, start: int, promised: int, chunking: Chunking | None = None
) -> Layout:
    """Tell what follows the promised samples: tags, another stream, or yet more samples."""
    layout, end = Layout("pcm", span, is_counted=True), start + promised
    if end > span.stop and not is_unknown(promised):
        check_length(promised, span.stop - start)
    if 0 <= span.stop - end <= promised % 2:
        return layout
    # Some programs leave out the padding after an odd number of bytes.
    padded = min(span.stop, end + -promised % (chunking.alignment if chunking else 1))
    for first in dict.fromkeys((padded, end)) if end < span.stop else ():
        stop = _after_chunks(file, range(first, span.stop), head, chunking) if chunking else first
        rest = read_at(file, stop, min(_LONGEST_PADDING, span.stop - stop))
        if rest[:4] == head[:4]:
            layout.span, layout.is_joined = range(span.start, stop), True
        is_padding = len(rest) < _LONGEST_PADDING and not rest.strip(_TEXT)
        if layout.is_joined or rest.startswith(_TAGS) or (is_padding and (promised or not rest)):
            layout.is_tagged = stop > first
            return layout
    layout.samples = without_trailing_tags(file, range(start, span.stop))
    return layout


def _after_chunks(file: Any, span: range, head: bytes, chunking: Chunking) -> int:
    """Return where the whole chunks at the start of the span end."""
    stop = span.start
    for name, start, size in chunks.walk(file, span, chunking):
        if name == head[:4] or start + size > span.stop:
            break
        stop = min(span.stop, start + size + -size % chunking.alignment)
    return stop
