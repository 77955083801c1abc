"""Audio in Kaldi's archives, which `wav.scp` names as `wav.ark:OFFSET`."""

from collections.abc import Iterator

from kervox.storage.locations import from_text, read_range, status_of


def clip_at(path: str, offset: int) -> range | None:
    """Return the bytes of the WAV file, or of kaldiio's other audio, that begins at an offset."""
    head = read_range(from_text(path), offset, 16)
    if head.startswith(b"RIFF"):
        start, size = offset, 8 + int.from_bytes(head[4:8], "little")
    elif head.startswith(b"AUDIO") and len(head) == 16:
        start, size = offset + 6 + head[5], int.from_bytes(head[6 : 6 + head[5]], "little")
    else:
        return None
    return range(start, min(start + size, status_of(path).size))


def clips_from(path: str, member: str) -> Iterator[tuple[str, bytes | None]]:
    span = clip_at(path, int(member)) if member.isdigit() else None
    yield member, read_range(from_text(path), span.start, len(span)) if span else None
