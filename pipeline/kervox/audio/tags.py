"""A recording's tags, timecode and markers, as they are read from its file."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from kervox.audio import chunks, containers
from kervox.audio.chunks import Chunking
from kervox.audio.reading import Opener, named_view
from kervox.audio.sphere import SphereHeader
from kervox.audio.views import read_at
from kervox.errors import RecordingError

TIME_REFERENCE = "time_reference"
_MOST_BYTES = 2**23
# These tell of the old encoding, length or level, or of where a phone was.
_DROPPED = re.compile(
    r"encoder.*|.*_brands?|minor_version|handler_name|vendor_id|duration.*|tlen|bps.*|number_of_.*"
    r"|_statistics.*|replaygain.*|r128_.*|itun.*|id3v2_priv.*|waveformat.*|metadata_block_picture"
    r"|can.*seek.*|has(video|audio|metadata).*|isvbr|wmfsdk.*|deviceconformance.*"
    r"|(.*\.)?(location|gps).*",
    re.IGNORECASE,
)


class Marker(NamedTuple):
    seconds: float
    label: str


@dataclass(frozen=True)
class Tags:
    """What can be carried over to an output.

    Attributes
    ----------
    fields
        Names and values. A name may repeat.
    time_reference
        The second of the day at which the recording began.
    verbatim
        Chunks, or FLAC blocks, that an output of the same container and shape takes as they are.
    sphere_types
        The types of the fields that came from a SPHERE header.
    """

    fields: list[tuple[str, str]] = field(default_factory=list)
    time_reference: float | None = None
    markers: list[Marker] = field(default_factory=list)
    verbatim: list[tuple[bytes, bytes]] = field(default_factory=list)
    sphere_types: dict[str, str] = field(default_factory=dict)

    def cropped(self, start: float, seconds: float) -> "Tags":
        """Return those of a span, with times from its start."""
        markers = [Marker(time - start, label) for time, label in self.markers]
        return replace(
            self,
            # A video's timecode counts frames, of a rate that it does not give.
            fields=[each for each in self.fields if not (start and each[0].lower() == "timecode")],
            time_reference=None if self.time_reference is None else self.time_reference + start,
            markers=[each for each in markers if 0 <= each.seconds <= seconds],
        )


def read_tags(opener: Opener, sr: int, *, verbatim: bool) -> Tags:
    """Return a file's tags. They are never a reason to fail, so bad ones are left out."""
    with opener() as raw, suppress(RecordingError):
        span = containers.inspect(raw).span
        head = read_at(raw, span.start, 12)
        if head.startswith(b"NIST"):
            own = SphereHeader.read(raw, span.start).own_fields
            types = {name: kind for name, (kind, _) in own.items()}
            return Tags([(name, value) for name, (_, value) in own.items()], sphere_types=types)
        if verbatim and not span.start:
            if head.startswith(b"fLaC"):
                return _of_flac(raw, span)
            if (chunking := chunks.chunking_of(head)) in (chunks.RIFF, chunks.RIFX, chunks.AIFF):
                return Tags(verbatim=_tag_chunks(raw, span, chunking))
        return _by_ffmpeg(raw, sr)
    return Tags()


def _tag_chunks(raw: Any, span: range, chunking: Chunking) -> list[tuple[bytes, bytes]]:
    found, total = [], 0
    for chunk in chunks.walk(raw, span[chunking.first :], chunking):
        is_whole = chunk.start + chunk.size <= span.stop
        if is_whole and chunks.is_tag(raw, chunk) and (total := total + chunk.size) <= _MOST_BYTES:
            found.append((chunk.name, read_at(raw, chunk.start, chunk.size)))
    return found


def _of_flac(raw: Any, span: range) -> Tags:
    fields, blocks = list[tuple[str, str]](), list[tuple[bytes, bytes]]()
    for kind, place in containers.flac_blocks(raw, span):
        if len(place) + sum(len(content) for _, content in blocks) > _MOST_BYTES:
            continue
        if kind == containers.FLAC_COMMENTS and not fields:
            fields = _vorbis_comments(read_at(raw, place.start, len(place)))
        elif kind in (containers.FLAC_CUE_SHEET, containers.FLAC_PICTURE):
            blocks.append((bytes([kind]), read_at(raw, place.start, len(place))))
    return Tags([each for each in fields if not _DROPPED.fullmatch(each[0])], verbatim=blocks)


def _vorbis_comments(block: bytes) -> list[tuple[str, str]]:
    fields, start = [], 8 + int.from_bytes(block[:4], "little")
    while start + 4 < len(block):
        stop = start + 4 + int.from_bytes(block[start : start + 4], "little")
        name, equals, value = block[start + 4 : stop].decode(errors="replace").partition("=")
        fields += [(name, value)] * bool(equals)
        start = stop
    return fields


def _by_ffmpeg(raw: Any, sr: int) -> Tags:
    from kervox.audio import ffmpeg

    named, chapters = ffmpeg.read_metadata(named_view(raw, range(raw.seek(0, os.SEEK_END))))
    reference, fields = None, []
    for name, value in named.items():
        if name.lower() == TIME_REFERENCE and re.fullmatch(r"\d{1,19}", value):
            reference = int(value) / sr
        elif value and not _DROPPED.fullmatch(name) and (name, value) != ("language", "und"):
            fields.append((name, value))
    return Tags(fields, reference, [Marker(*each) for each in chapters])
