"""What libsndfile gets wrong without saying so: cut-off files, and headers without a length."""

import os
from dataclasses import dataclass
from typing import BinaryIO, Literal

from desphere import DesphereError, SphereHeader

from kervox.errors import RecordingError

# Data lengths that programs write to a pipe, where they cannot go back to correct them.
_UNKNOWN_LENGTHS = {0xFFFFFFFF, 0x7FFFFFFF, 0x80000000}
_SOX_UNKNOWN_LENGTH = range(0x7FFFE000, 0x7FFFF001)
_LONGEST_OGG_PAGE = 65_307
_MOST_CHUNKS = 10_000


@dataclass(frozen=True)
class Quirks:
    """What reading a file in full will take.

    Attributes
    ----------
    unknown_length_at
        The offset of a WAV data length that has to be read as "to the end of the file".
    uncounted_mp3
        Its length is only libsndfile's guess from the first frame.
    shorten
        The header of a compressed SPHERE file.
    m4a
        libsndfile cannot read it.
    """

    unknown_length_at: int | None = None
    uncounted_mp3: bool = False
    shorten: SphereHeader | None = None
    m4a: bool = False


def inspect(file: BinaryIO) -> Quirks:
    """Look at a file's container, and raise if audio is missing from it."""
    size = file.seek(0, os.SEEK_END)
    if size == 0:
        raise RecordingError("the file is empty")
    file.seek(0)
    head = file.read(12)
    if head[8:] in (b"WAVE", b"AIFF", b"AIFC"):
        return _inspect_chunks(file, head, size)
    if head.startswith(b"NIST_1A"):
        return _inspect_sphere(file, size)
    if head.startswith(b"OggS"):
        _check_ogg(file, size)
    elif head.startswith(b".snd") and head[8:] != b"\xff" * 4:
        _check_length(int.from_bytes(head[8:]), size - int.from_bytes(head[4:8]))
    elif head.startswith(b"riff"):  # Wave64
        _check_length(int.from_bytes(file.read(12)[4:], "little"), size)
    elif head[4:8] == b"ftyp":
        return _inspect_boxes(file, size)
    elif head.startswith((b"ID3", b"\xff")):
        return _inspect_mp3(file, head)
    return Quirks()


def _check_length(promised: int, present: int) -> None:
    if present < promised:
        raise RecordingError(
            f"truncated: the header promises {promised:,} bytes, "
            f"and the file holds {max(present, 0):,}"
        )


def _inspect_chunks(file: BinaryIO, head: bytes, size: int) -> Quirks:
    order: Literal["big", "little"] = "big" if head[:4] in (b"RIFX", b"FORM") else "little"
    long_length = None
    for _ in range(_MOST_CHUNKS):
        chunk, start = file.read(8), file.tell()
        if len(chunk) < 8:
            break
        length = int.from_bytes(chunk[4:], order)
        if chunk[:4] == b"ds64":
            long_length = int.from_bytes(file.read(16)[8:], order)
        elif chunk[:4] == b"data" and long_length is None:
            if size - start >= 2**32:
                raise RecordingError("a WAV header cannot describe over 4 GiB; convert it to RF64")
            # An empty recording may be followed by tags, but then its outer length is right.
            after = file.read(4)
            tagged = int.from_bytes(head[4:8], order) + 8 == size and after.strip().isalnum()
            unset = length == 0 and start < size and not tagged
            if unset or length in _UNKNOWN_LENGTHS or length in _SOX_UNKNOWN_LENGTH:
                return Quirks(unknown_length_at=start - 4)
        if chunk[:4] in (b"data", b"SSND"):
            _check_length(length if long_length is None else long_length, size - start)
            break
        file.seek(start + length + length % 2)
    return Quirks()


def _inspect_boxes(file: BinaryIO, size: int) -> Quirks:
    start = 0
    for _ in range(_MOST_CHUNKS):
        file.seek(start)
        box = file.read(16)
        length = int.from_bytes(box[8:] if box[:4] == b"\0\0\0\1" else box[:4])
        if length < 8 or not box[4:8].strip().isalnum():
            break
        _check_length(length, size - start)
        start += length
    return Quirks(m4a=True)


def _inspect_sphere(file: BinaryIO, size: int) -> Quirks:
    file.seek(0)
    try:
        header = SphereHeader.parse(file.read(2**14))
    except DesphereError:
        return Quirks()  # libsndfile is more lenient, and reports what it cannot take.
    if "shorten" in header.sample_coding:
        return Quirks(shorten=header)
    _check_length(header.expected_data_bytes, size - header.header_size)
    return Quirks()


def _check_ogg(file: BinaryIO, size: int) -> None:
    file.seek(14)
    first_stream = file.read(4)
    file.seek(max(0, size - _LONGEST_OGG_PAGE))
    tail = file.read(_LONGEST_OGG_PAGE)
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
        raise RecordingError("truncated: the last Ogg page is incomplete")
    if page[14:18] != first_stream:
        raise RecordingError("it holds several Ogg streams; convert it to WAV or FLAC")


def _inspect_mp3(file: BinaryIO, head: bytes) -> Quirks:
    start = 0
    while head.startswith(b"ID3"):
        start += 10 + sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1]))
        file.seek(start)
        head = file.read(10)
    file.seek(start)
    frame = file.read(64)
    counted = frame.startswith(b"fLaC") or b"Xing" in frame or b"Info" in frame
    return Quirks(uncounted_mp3=not counted)
