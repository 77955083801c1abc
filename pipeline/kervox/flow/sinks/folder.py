"""Audio files in an output folder: one for each recording, or for each segment if it is cut."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from kervox.audio.conversion import Conversion
from kervox.audio.formats import AudioFormat
from kervox.audio.signal import Signal
from kervox.audio.tags import Tags, read_tags
from kervox.corpus.columns import Row
from kervox.corpus.names import cut_stems, stem_of
from kervox.corpus.segment import Segment
from kervox.errors import RecordingError
from kervox.flow.operation import Output, Sink
from kervox.flow.outputs.journal import Entry
from kervox.flow.outputs.ownership import Ownership, publish, source_of
from kervox.flow.outputs.workspace import Workspace


class Encoding(Sink):
    """A sink of converted audio. If it is to be `portable`, its files are WAV or FLAC."""

    _last_tags: tuple[Any, Tags] = None, Tags()

    def __init__(self, conversion: Conversion, portable: bool) -> None:
        self.conversion, self.portable = conversion, portable
        self.cost = 0.01 * (conversion.rate is not None) + 0.02 * (conversion.loudness is not None)

    @property
    def settings(self) -> tuple[object, ...]:
        return astuple(self.conversion) if self.conversion != Conversion() else ()

    def format_for(self, segment: Segment) -> tuple[AudioFormat, str]:
        """Return the format to write, and its suffix unless that is the recording's own."""
        source, conversion = segment.header.format, self.conversion
        is_common = source.written.container in ("WAV", "WAVEX", "FLAC")
        if self.portable and not is_common and conversion.audio_format is None:
            conversion = replace(conversion, audio_format="wav")
        kind = conversion.format_for(source)
        if conversion.audio_format is not None:
            return kind, f".{conversion.audio_format}"
        return kind, source.new_suffix

    def own_suffix(self, segment: Segment) -> str:
        """Return the suffix of a segment's own file."""
        kind, suffix = self.format_for(segment)
        usual = {"WAV": ".wav", "WAVEX": ".wav", "FLAC": ".flac"}.get(kind.container)
        return suffix or usual or posixpath.splitext(segment.name)[1] or ".wav"

    def encode(self, segment: Segment, output: Output, workspace: Workspace) -> Path:
        assert output.audio is not None
        file, (kind, _) = workspace.new_file(), self.format_for(segment)
        tags = self._tags(segment, kind, output.audio) if segment.header.is_tagged else None
        try:
            output.columns.update(self.conversion.write(file, output.audio, kind, tags))
        except BaseException:
            file.unlink(missing_ok=True)  # On a full disk, smaller files may still fit.
            raise
        return file

    def _tags(self, segment: Segment, kind: AudioFormat, audio: Signal) -> Tags:
        """A recording's tags are read once for all of its segments."""
        header = segment.header
        is_alike = kind == header.format and self.conversion.keeps_shape(header)
        key = segment.recording, (verbatim := is_alike and segment.is_whole)
        if (last := self._last_tags)[0] != key:
            last = self._last_tags = key, read_tags(segment.opener, header.sr, verbatim=verbatim)
        return last[1].cropped(segment.start, audio.length / audio.sr)


class FolderSink(Encoding):
    """Adds `path`, below the folder and its `prefix`, and the file's shape.

    Unless it is to `cut`, a recording is written whole and once. A row's channel then gets a file
    of its own only if it is to `split` them.
    """

    workspace: Workspace

    def __init__(
        self,
        ownership: Ownership,
        conversion: Conversion,
        *,
        prefix: str = "",
        cut: bool = False,
        split: bool = False,
        portable: bool = False,
    ) -> None:
        super().__init__(conversion, portable)
        self._ownership, self.workspace = ownership, ownership.workspace
        self.folder, self.origin = ownership.folder, ownership.origin
        self._prefix, self._cut, self._split = prefix, cut, split
        self._admitted = set[str]()

    def units(self, segments: list[Segment]) -> tuple[list[Segment], Sequence[int]]:
        """A cut unit's `output` is its file's name, until `admit` adds the suffix."""
        if self._cut:
            stems = cut_stems((each.id for each in segments), (each.name for each in segments))
            units = [each._replace(output=stem) for each, stem in zip(segments, stems, strict=True)]
            return units, range(len(units))
        units, numbers, owners = [], dict[Any, int](), []
        for row, each in enumerate(segments):
            channel = each.channel if self._split else None
            key = row if each.cause else each.name if channel is None else (each.name, channel)
            owners.append(numbers.setdefault(key, len(units)))
            if owners[-1] == len(units):
                is_plain = each.cause or (each.is_whole and each.label is each.name)
                whole = {"label": each.name, "start": 0.0, "end": None, "channel": channel}
                units.append(each if is_plain else each._replace(**whole))  # type: ignore[arg-type]
        self._names = [unit.name for unit in units]
        return units, owners

    @cached_property
    def _stems(self) -> Counter[str]:
        return Counter(stem_of(name).casefold() for name in set(self._names))

    def finished(self, units: list[Segment]) -> list[Row | None]:
        return list(map(self._finished, units)) if self._ownership.names else [None] * len(units)

    def _finished(self, segment: Segment) -> Row | None:
        own = posixpath.splitext(segment.name)[1] if self._cut else ""
        chosen = self.conversion.audio_format
        for suffix in (f".{chosen}",) if chosen else (own, ".flac", ".wav"):
            name = self._name(segment, suffix)
            if (row := self._ownership.finished(name, segment.key)) is not None:
                if self._ownership.lacks_source(name):
                    if not _was_read_whole(segment, row):
                        return None
                    self._ownership.note_source(name, segment)
                # The same settings give other containers in other kinds of corpus.
                if self.portable and not chosen and not name.lower().endswith((".wav", ".flac")):
                    continue
                return row
        return None

    def admit(self, segment: Segment) -> Segment:
        name = self._name(
            segment, self.own_suffix(segment) if self._cut else self.format_for(segment)[1]
        )
        self._ownership.check(name, segment)
        self._admitted.add(name)
        return segment._replace(output=name)

    def written(self, rows: list[Row]) -> set[str]:
        """Return the files of these rows that this run made."""
        return self._admitted.intersection(row.get("path", "") for row in rows)

    def _name(self, segment: Segment, suffix: str) -> str:
        """`x.mp3` becomes `x.flac`, or `x.mp3.flac` if another recording is named `x`."""
        if self._cut:
            return self._prefix + segment.output + suffix
        if not suffix and segment.channel is None:
            return self._prefix + segment.name
        stem, own = posixpath.splitext(segment.name)
        if segment.channel is None and own.lower() == suffix:
            return self._prefix + segment.name
        side = "" if segment.channel is None else f"-ch{segment.channel}"
        if side or self._stems[stem.casefold()] > 1:
            stem = (stem if self._stems[stem.casefold()] == 1 else segment.name) + side
            while stem.casefold() in self._stems:
                stem += "_"
        return self._prefix + stem + (suffix or own)

    def draft(self, segment: Segment, output: Output) -> Path:
        output.columns["path"] = segment.output
        return self.encode(segment, output, self.workspace)

    def commit(self, drafts: list[tuple[Segment, Row, Any]]) -> list[Exception | None]:
        entries = [
            (
                file,
                Entry.of(file, segment.output, segment.key, row, self.origin, source_of(segment)),
            )
            for segment, row, file in drafts
        ]
        return publish(self.workspace, self.folder, entries)


def _was_read_whole(segment: Segment, row: Row) -> bool:
    """Release 0.1.0 cut some recordings short, so its outputs are held against their sources."""
    with suppress(RecordingError, OSError):
        return bool(segment.open_recording().length == row["length"])
    return False


class FileSink(Encoding):
    """One recording into one file that the user named, which no journal keeps track of."""

    workspace: Workspace

    def __init__(
        self, workspace: Workspace, conversion: Conversion, path: Any, kind: AudioFormat
    ) -> None:
        super().__init__(conversion, portable=False)
        self.workspace, self.path, self.kind = workspace, path, kind

    def format_for(self, segment: Segment) -> tuple[AudioFormat, str]:
        return self.kind, ""

    def draft(self, segment: Segment, output: Output) -> None:
        self.workspace.put(self.encode(segment, output, self.workspace), self.path)
