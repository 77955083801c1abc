"""Putting tags into an output's header, as far as its container holds them."""

import io
import re
import struct
from contextlib import suppress

from kervox.audio import chunks, containers, sphere
from kervox.audio.chunks import Chunking, chunk_bytes
from kervox.audio.formats import WAV_FAMILY, AudioFormat
from kervox.audio.tags import TIME_REFERENCE, Tags

# The tags that libsndfile writes, by FFmpeg's names.
_STRINGS = {name: name for name in ("title", "artist", "album", "comment", "date", "genre")}
_STRINGS |= {"copyright": "copyright", "license": "license", "track": "tracknumber"}
_INFO = {
    "title": b"INAM", "artist": b"IART", "album": b"IPRD", "comment": b"ICMT", "date": b"ICRD",
    "genre": b"IGNR", "copyright": b"ICOP", "track": b"IPRT", "language": b"ILNG",
    "encoded_by": b"ITCH", "timecode": b"ISMP",
}  # fmt: skip
_AIFF_TEXTS = {"title": b"NAME", "artist": b"AUTH", "copyright": b"(c) ", "comment": b"ANNO"}
# Broadcast WAV's texts before its time reference, with their widths.
_BEXT = {
    "comment": 256,
    "encoded_by": 32,
    "originator_reference": 32,
    "date": 10,
    "creation_time": 8,
}
_BEXT_BYTES, _STREAMINFO_END, _FLAC_PADDING = 602, 42, 1
_VORBIS_NAMES = {"track": "tracknumber", "album_artist": "albumartist", "disc": "discnumber"}
_NOT_IN_A_NAME = re.compile(r"[^!-<>-}]")


def libsndfile_strings(tags: Tags, kind: AudioFormat) -> dict[str, str]:
    """Return the tags that libsndfile has to write, since `extra_header` cannot."""
    named = _by_name(tags) if kind.container in ("CAF", "MP3", "OGG") else {}
    return {own: named[name] for name, own in _STRINGS.items() if name in named}


def extra_header(tags: Tags, kind: AudioFormat, sr: int) -> bytes:
    """Return the bytes to add to the header that libsndfile writes."""
    if chunking := _chunking(kind):
        made = _aiff_chunks if chunking is chunks.AIFF else _wav_chunks
        listed = tags.verbatim or made(tags, sr, chunking)
        return b"".join(chunk_bytes(name, content, chunking) for name, content in listed)
    if kind.container == "FLAC":
        listed = [*_flac_comments(tags, sr), *tags.verbatim]
        return b"".join(code + len(content).to_bytes(3) + content for code, content in listed)
    return _sphere_lines(tags) if kind.container == "NIST" else b""


def room_for(extra: bytes, kind: AudioFormat) -> int:
    """Return how much longer the header gets. SPHERE's grows in blocks, and has room to spare."""
    size = sphere.BLOCK_BYTES
    return (len(extra) + size // 4) // size * size if kind.container == "NIST" else len(extra)


def with_extra(head: bytes, extra: bytes, kind: AudioFormat) -> bytes:
    """Return the first bytes of libsndfile's file with `extra` in its header."""
    if chunking := _chunking(kind):
        listed = chunks.walk(io.BytesIO(head), range(chunking.first, len(head)), chunking)
        split = next(each.start for each in listed if each.name == chunking.data) - 8
        start, stop = (20, 28) if kind.container == "RF64" else (4, 8)
        size = int.from_bytes(head[start:stop], chunking.order) + len(extra)
        new = size.to_bytes(stop - start, chunking.order)
        return head[:start] + new + head[stop:split] + extra + head[split:]
    if kind.container == "FLAC":  # A stream has one block of comments, so its own becomes padding.
        flags, length = head[_STREAMINFO_END], head[_STREAMINFO_END + 1 :][:3]
        padding = bytes([flags & 0x80 | _FLAC_PADDING]) + length + bytes(int.from_bytes(length))
        return head[:_STREAMINFO_END] + extra + padding + head[_STREAMINFO_END + len(padding) :]
    size = sphere.BLOCK_BYTES + room_for(extra, kind)
    fields = head[len(sphere.MAGIC) + 8 : head.index(sphere.END)]
    header = sphere.MAGIC + b"%7d\n" % size + fields + extra + sphere.END + b"\n"
    return header.ljust(size) + head[sphere.BLOCK_BYTES :]


def _chunking(kind: AudioFormat) -> Chunking | None:
    if kind.container in WAV_FAMILY:
        return chunks.RIFX if kind.endian == "BIG" else chunks.RIFF
    return chunks.AIFF if kind.container == "AIFF" else None


def _by_name(tags: Tags) -> dict[str, str]:
    named = {name.lower(): value.replace("\0", "") for name, value in reversed(tags.fields)}
    return {"artist": named["author"]} | named if "author" in named else named


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _wav_chunks(tags: Tags, sr: int, chunking: Chunking) -> list[tuple[bytes, bytes]]:
    def listed(kind: bytes, items: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
        content = b"".join(chunk_bytes(name, text + b"\0", chunking) for name, text in items)
        return [(b"LIST", kind + content)] * bool(items)

    named, found, order = _by_name(tags), [], "<" if chunking.order == "little" else ">"
    if tags.time_reference is not None:
        texts = (_encoded(named.get(n, ""))[:size].ljust(size, b"\0") for n, size in _BEXT.items())
        samples = round(tags.time_reference * sr) % 2**64
        bext = b"".join(texts) + struct.pack(f"{order}2I", samples % 2**32, samples >> 32)
        history = _encoded(named.get("coding_history", ""))
        found.append((b"bext", bext.ljust(_BEXT_BYTES, b"\0") + history))
    found += listed(
        b"INFO", [(code, _encoded(named[n])) for n, code in _INFO.items() if n in named]
    )
    if marks := _marks(tags, sr):
        points = (struct.pack(f"{order}2I4s3I", n, at, b"data", 0, 0, at) for n, at, _ in marks)
        found.append((b"cue ", struct.pack(f"{order}I", len(marks)) + b"".join(points)))
        labels = [(b"labl", struct.pack(f"{order}I", n) + text) for n, _, text in marks if text]
        found += listed(b"adtl", labels)
    return found


def _aiff_chunks(tags: Tags, sr: int, chunking: Chunking) -> list[tuple[bytes, bytes]]:
    named, marks = _by_name(tags), _marks(tags, sr)
    found = [(code, _encoded(named[name])) for name, code in _AIFF_TEXTS.items() if name in named]
    points = (struct.pack(f">HI{min(len(t), 253) // 2 * 2 + 2}p", n, at, t) for n, at, t in marks)
    return found + [(b"MARK", len(marks).to_bytes(2) + b"".join(points))] * bool(marks)


def _marks(tags: Tags, sr: int) -> list[tuple[int, int, bytes]]:
    """Return each marker's number, sample and label, as far as chunks can count them."""
    numbered = enumerate(tags.markers[: 2**15 - 1], 1)
    marks = ((n, round(seconds * sr), _encoded(label)) for n, (seconds, label) in numbered)
    return [mark for mark in marks if mark[1] < 2**32]


def _flac_comments(tags: Tags, sr: int) -> list[tuple[bytes, bytes]]:
    fields = [(_VORBIS_NAMES.get(name, name), value) for name, value in tags.fields]
    if tags.time_reference is not None:
        fields.append((TIME_REFERENCE, str(round(tags.time_reference * sr))))
    for number, (seconds, label) in enumerate(tags.markers[:1000]):
        minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
        time = f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
        fields += [(f"CHAPTER{number:03}", time), (f"CHAPTER{number:03}NAME", label)]
    texts = [_encoded(f"{_NOT_IN_A_NAME.sub('_', name)}={value}") for name, value in fields]
    comments = b"".join(len(text).to_bytes(4, "little") + text for text in texts)
    block = bytes(4) + len(texts).to_bytes(4, "little") + comments
    return [(bytes([containers.FLAC_COMMENTS]), block)] * (bool(texts) and len(block) < 2**24)


def _sphere_lines(tags: Tags) -> bytes:
    lines = {}
    for name, value in tags.fields:
        with suppress(UnicodeError):
            size = len(value.encode("latin-1"))
            if not re.search(r"\n|end_head", name + value) and not re.match(
                "sample_|channel_c", name
            ):
                kind = tags.sphere_types.get(name, f"-s{size}")
                lines[_NOT_IN_A_NAME.sub("_", name)] = kind, value
    return sphere.field_lines(lines)[: 2**19].rpartition(b"\n")[0] + b"\n" * bool(lines)
