"""Where one stream lies in a file. A file that was joined with `cat` holds several."""

from dataclasses import dataclass
from typing import Any

from kervox.audio.views import read_at
from kervox.errors import RecordingError

# No header has more chunks, blocks or tags than this. It bounds the work on a damaged one.
MOST_PARTS = 10_000
_ID3V1_BYTES, _APE_FOOTER_BYTES = 128, 32


@dataclass(slots=True)
class Layout:
    """What a stream's container says, as far as it can be checked without decoding.

    Attributes
    ----------
    family
        `pcm`, `shorten`, the name of another container, or nothing if only FFmpeg can tell.
    span
        The stream's bytes, without the ID3 tags before it.
    is_counted
        Its header's count of samples is believed, so that libsndfile may read it.
    is_joined
        Another stream begins where `span` ends.
    is_tagged
        It may have tags to carry over.
    samples
        The bytes of its samples, if a decoder would find others, as it does by a stale header.
    sr
        The rate that an Opus stream was recorded at.
    """

    family: str
    span: range
    is_counted: bool = False
    is_joined: bool = False
    is_tagged: bool = False
    samples: range | None = None
    sr: int | None = None


def check_length(promised: int, present: int) -> None:
    if present < promised:
        raise RecordingError(
            f"truncated: the header promises {promised:,} bytes, "
            f"and the file holds {max(present, 0):,}"
        )


def without_leading_tags(file: Any, span: range) -> tuple[range, bytes]:
    """Return the span after any ID3v2 tags and their padding, and its first bytes."""
    for _ in range(MOST_PARTS):
        head = read_at(file, span.start, min(256, len(span)))
        if not head.startswith(b"ID3") or len(head) < 10:
            break
        size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(head[9:5:-1]))
        size += 20 if head[5] & 0x10 else 10
        check_length(size, len(span))
        after = read_at(file, span.start + size, 2**12)
        is_boxed = after[4:8] == b"ftyp"  # An MP4 file's own first bytes are zeros.
        span = span[size + (0 if is_boxed else len(after) - len(after.lstrip(b"\0"))) :]
    return span, head


def without_trailing_tags(file: Any, span: range) -> range:
    """Return the span before any ID3v1 and APE tags at its end."""
    tail = read_at(file, (end := span[-_ID3V1_BYTES - _APE_FOOTER_BYTES :]).start, len(end))
    if tail[-_ID3V1_BYTES:].startswith(b"TAG") and len(tail) >= _ID3V1_BYTES:
        span, tail = span[:-_ID3V1_BYTES], tail[:-_ID3V1_BYTES]
    footer = tail[-_APE_FOOTER_BYTES:]
    if footer.startswith(b"APETAGEX") and len(footer) == _APE_FOOTER_BYTES:
        size = int.from_bytes(footer[12:16], "little") + _APE_FOOTER_BYTES * (footer[23] >> 7)
        span = span[:-size] if 0 < size < len(span) else span
    return span
