"""Finding the streams in a file, and what their decoders would get wrong without saying so."""

import os
import re
from collections.abc import Iterator
from typing import Any

from kervox.audio import chunks, sphere, uncompressed
from kervox.audio.layout import (
    MOST_PARTS,
    Layout,
    check_length,
    without_leading_tags,
    without_trailing_tags,
)
from kervox.audio.views import read_at
from kervox.errors import RecordingError

FLAC_COMMENTS, FLAC_CUE_SHEET, FLAC_PICTURE = 4, 5, 6
_LONGEST_OGG_PAGE, _LAST_PAGE = 65_307, 4
_OPUS_RATES = (8000, 12000, 16000, 24000, 48000)
_XING = re.compile(
    rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb].{2,4}\0{7,32}(?:Xing|Info)\0\0\0(.)", re.DOTALL
)
_ID3 = rb"ID3[\x02-\x04]\0.[\0-\x7f]{4}[A-Z0-9\0]{3}"
# How a stream begins: bytes that are quick to find, and a pattern that no audio matches by chance.
_STARTS = {
    "flac": ((b"fLaC", b"ID3"), re.compile(rb'fLaC[\0\x80]\0\0"|' + _ID3, re.DOTALL)),
    "mp3": ((b"ID3", b"Xing", b"Info"), re.compile(_ID3 + b"|" + _XING.pattern, re.DOTALL)),
    "ogg": ((b"OggS\0\2",), re.compile(rb"OggS\0\x02\0{8}")),
    "amr": ((b"#!AMR",), re.compile(rb"#!AMR(-WB)?\n")),
    "flv": ((b"FLV\1",), re.compile(rb"FLV\x01.\0\0\0\t\0{4}", re.DOTALL)),
    "nut": ((b"nut/mult",), re.compile(rb"nut/multimedia container\0")),
    "tta": ((b"TTA1",), re.compile(rb"TTA1[\x01\x02]\0.\0.\0", re.DOTALL)),
}
_EBML, _SEGMENT = bytes.fromhex("1a45dfa3"), bytes.fromhex("18538067")
_ASF, _ASF_PROPERTIES = b"0&\xb2u", bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_SCANNED_AT_ONCE, _LONGEST_START = 2**20, 64


def inspect(file: Any, start: int = 0) -> Layout:
    """Look at the container that begins at `start`, and raise if audio is missing from it."""
    if (size := file.seek(0, os.SEEK_END)) == 0:
        raise RecordingError("the file is empty")
    span, head = without_leading_tags(file, range(start, size))
    if chunking := chunks.chunking_of(head):
        layout = uncompressed.inspect_chunked(file, span, head, chunking)
    elif head.startswith(sphere.MAGIC):
        layout = uncompressed.inspect_sphere(file, span, head)
    elif head.startswith(b".snd"):
        layout = uncompressed.inspect_au(file, span, head)
    elif head.startswith(b"fLaC"):
        is_counted = bool(int.from_bytes(head[21:26]) % 2**36)
        layout = Layout("flac", span, is_counted, is_tagged=_has_flac_tags(file, span))
    elif head.startswith(b"OggS"):
        layout = _inspect_ogg(file, span, head)
    elif head[4:8] == b"ftyp":
        layout = _inspect_boxes(file, span)
    elif len(head) > 1 and head[0] == 0xFF and head[1] & 0xE6 == 0xE2:
        layout = _inspect_mp3(file, span, head)
    else:
        layout = _inspect_other(file, span, head)
    layout.is_tagged |= span.start > start
    return layout


def streams(file: Any) -> Iterator[Layout]:
    """Yield each stream of a file. It reads through those that do not say where they end."""
    layout, size = inspect(file), file.seek(0, os.SEEK_END)
    while True:
        if layout.family in _STARTS:
            stop = _next_start(file, layout)
            layout.is_joined = stop < size
            layout.span = without_trailing_tags(file, range(layout.span.start, stop))
        else:
            stop = layout.span.stop
        yield layout
        if not layout.is_joined:
            return
        after, _ = without_leading_tags(file, range(stop, size))
        if not without_trailing_tags(file, after):  # Only tags are left.
            return
        layout = inspect(file, stop)


def holds_more(file: Any, layout: Layout, reached: int) -> bool:
    """Tell whether there may be audio after the byte that a decoder has read up to."""
    if layout.family not in ("flac", "ogg"):
        return False
    # A decoder reads ahead, so a short second stream may lie before that byte.
    recent = layout.span[_LONGEST_START:][-_LONGEST_OGG_PAGE // 4 :]
    if _STARTS[layout.family][0][0] in read_at(file, recent.start, len(recent)):
        return True
    return reached < layout.span.stop and reached < without_trailing_tags(file, layout.span).stop


def flac_blocks(file: Any, span: range) -> Iterator[tuple[int, range]]:
    """Yield the type and the bytes of each of a FLAC stream's metadata blocks."""
    start = span.start + 4
    for _ in range(MOST_PARTS):
        if len(header := read_at(file, start, 4)) < 4:
            return
        start = (content := range(start + 4, start + 4 + int.from_bytes(header[1:]))).stop
        yield header[0] & 0x7F, content
        if header[0] & 0x80:
            return


def _has_flac_tags(file: Any, span: range) -> bool:
    for kind, content in flac_blocks(file, span):
        if kind == FLAC_COMMENTS:  # It holds the encoder's name, and then a count of comments.
            vendor = int.from_bytes(read_at(file, content.start, 4), "little")
            if len(content) > vendor + 8:
                return True
        elif kind in (FLAC_CUE_SHEET, FLAC_PICTURE):
            return True
    return False


def _next_start(file: Any, layout: Layout) -> int:
    """Return where the next stream of the same family begins, or else the end of the file."""
    (markers, pattern), span = _STARTS[layout.family], layout.span
    first = span.start + 1
    if layout.family == "flac":  # A picture may hold any bytes.
        first = max((content.stop for _, content in flac_blocks(file, span)), default=first)
    while layout.family == "ogg" and (page := read_at(file, first - 1, 282))[:6] == b"OggS\0\2":
        first += _page_bytes(page)  # The tracks of one stream each begin with such a page.
    for start in range(first, span.stop, _SCANNED_AT_ONCE):
        block, found = read_at(file, start, _SCANNED_AT_ONCE + _LONGEST_START), []
        for marker in markers:
            place = -1
            while (place := block.find(marker, place + 1)) >= 0:
                near = max(0, place - _LONGEST_START), place + _LONGEST_START
                if match := pattern.search(block, *near):
                    found.append(match.start())
                    break
        if found:
            return start + min(found)
    return span.stop


def _inspect_other(file: Any, span: range, head: bytes) -> Layout:
    if promised := _promised_bytes(file, span, head):
        check_length(promised, len(span))
        # Matroska and ASF have their own magic next, where AVI goes on with more of itself.
        if not head.startswith(b"RIFF") and read_at(file, span.start + promised, 4) == head[:4]:
            return Layout("", span[:promised], is_joined=True, is_tagged=True)
    family = next((name for name, (_, start) in _STARTS.items() if start.match(head)), "")
    return Layout(family, span if family else without_trailing_tags(file, span), is_tagged=True)


def _promised_bytes(file: Any, span: range, head: bytes) -> int | None:
    """Return the size that an AVI, Matroska or ASF file gives itself, if it knew it."""
    if head.startswith(b"RIFF"):
        size = int.from_bytes(head[4:8], "little")
        return None if uncompressed.is_unknown(size) else size
    if head.startswith(_EBML) and 0 < (place := head.find(_SEGMENT) + 4) - 4 < len(head) - 12:
        width = 9 - head[place].bit_length()
        size = int.from_bytes(head[place : place + width]) % 2 ** (7 * width)
        return None if size == 2 ** (7 * width) - 1 else place + width + size
    if head.startswith(_ASF):
        _, _, properties = read_at(file, span.start, 2**16).partition(_ASF_PROPERTIES)
        is_broadcast = len(properties) < 73 or properties[72] & 1
        return None if is_broadcast else int.from_bytes(properties[24:32], "little")
    return None


def _page_bytes(page: bytes) -> int:
    return 27 + sum(page[26:27]) + sum(page[27 : 27 + sum(page[26:27])])


def _inspect_ogg(file: Any, span: range, head: bytes) -> Layout:
    tail = read_at(file, (end := span[-_LONGEST_OGG_PAGE:]).start, len(end))
    page = tail[max(0, tail.rfind(b"OggS\0")) :]
    if len(page) < _page_bytes(page):
        raise RecordingError("truncated: the last Ogg page is incomplete")
    is_counted = page[14:18] == head[14:18] and bool(page[5] & _LAST_PAGE)
    layout = Layout("ogg", span, is_counted, is_tagged=True)
    if head[28:36] == b"OpusHead":
        recorded = int.from_bytes(head[40:44], "little") or _OPUS_RATES[-1]
        layout.sr = next((sr for sr in _OPUS_RATES if sr >= recorded), _OPUS_RATES[-1])
    return layout


def _inspect_boxes(file: Any, span: range) -> Layout:
    start, has_index = span.start, False
    for _ in range(MOST_PARTS):
        box = read_at(file, start, 16) if start < span.stop else b""
        length, name = int.from_bytes(box[8:] if box[:4] == b"\0\0\0\1" else box[:4]), box[4:8]
        has_index |= name == b"moov"
        if name == b"ftyp" and has_index:
            return Layout("mp4", range(span.start, start), is_joined=True, is_tagged=True)
        if length < 8 or not name.strip().isalnum():
            break
        if name in (b"mdat", b"moov", b"moof"):
            check_length(length, span.stop - start)
        start += length
    return Layout("mp4", span, is_tagged=True)


def _inspect_mp3(file: Any, span: range, head: bytes) -> Layout:
    """Its Xing header is believed if it counts the frames, and all the bytes that there are."""
    audio = without_trailing_tags(file, span)
    layout = Layout("mp3", span, is_tagged=len(audio) < len(span))
    if (xing := _XING.match(head)) and xing[1][0] & 3 == 3:
        layout.is_counted = int.from_bytes(head[xing.end() + 4 : xing.end() + 8]) >= len(audio)
    return layout
