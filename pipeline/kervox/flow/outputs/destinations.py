"""Where outputs go, and what they may replace."""

import os
import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from kervox.corpus.discovery import WORK_FOLDER, Listing, is_store, list_audio
from kervox.corpus.formats import AUDIO_SUFFIXES, WRITABLE_SUFFIXES
from kervox.corpus.records import Recording, Source
from kervox.corpus.tables import table_bytes
from kervox.errors import RecordingError, UsageError
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.outputs.journal import Journal
from kervox.flow.outputs.publishing import MANIFEST
from kervox.storage.locations import (
    Location,
    is_occupied,
    is_same,
    is_within,
    read_range,
    status_of,
)


class OutputNames:
    """A lossless file keeps its name. `x.mp3` becomes `x.flac`, or `x.mp3.flac` beside `x.*`."""

    def __init__(self, sources: list[Source]) -> None:
        self._stems = Counter(posixpath.splitext(source.name)[0].casefold() for source in sources)

    def for_recording(self, recording: Recording) -> str:
        name = recording.name
        return self.as_flac(name) if recording.format.becomes_flac else name

    def as_flac(self, name: str) -> str:
        stem = posixpath.splitext(name)[0]
        if self._stems[stem.casefold()] == 1:
            return f"{stem}.flac"
        while name.casefold() in self._stems:
            name += "_"
        return f"{name}.flac"


def check_output_folder(catalogue: Catalogue, output: Location) -> None:
    """Refuse a folder whose files would be mixed up with the corpus's."""
    source = catalogue.root
    if output.exists() and not output.is_dir():
        raise UsageError(f"{output}: a file, but the output of {source} is a folder")
    if is_same(output, source) or is_same(output, catalogue.listing.base):
        raise UsageError(f"{output}: the output folder cannot be the input")
    if any(map(is_store, (output, *output.resolve().parents))):
        raise UsageError(f"{output}: the output folder cannot be in a zarr store")
    inside = is_within(output, source) and catalogue.stored is None and output.is_dir()
    if inside and not (output / WORK_FOLDER).exists() and list_audio(output).sources:
        raise UsageError(f"{output}: it holds recordings of the input; choose another folder")


def claim_folder(folder: Location, marker: str) -> None:
    """Take a folder that is new, empty or was claimed with this marker before."""
    if not (folder / marker).exists() and is_occupied(folder):
        raise UsageError(f"{folder}: it holds other files; name a new or empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / marker).write_bytes(b"")


def check_output_file(source: Location, output: Location, overwrite: bool) -> None:
    if output.suffix.lower() in AUDIO_SUFFIXES - WRITABLE_SUFFIXES.keys():
        raise UsageError(f"{output}: outputs are lossless; name it .wav or .flac")
    if is_same(output, source):
        raise UsageError(f"{output}: the output cannot be the input")
    if output.exists() and not output.is_file():
        raise UsageError(f"{output}: not a regular file")
    if (output.exists() or os.path.islink(str(output))) and not overwrite:
        raise UsageError(f"{output}: it exists; pass --overwrite to replace it")


@dataclass(frozen=True)
class OutputGuard:
    """Decides which names in an output folder a run may take."""

    output: Location
    journal: Journal
    listings: Sequence[Listing]
    overwrite: bool

    def check(self, name: str, source: Source | None = None) -> None:
        """Raise unless `name` is free, ours, or the user's to overwrite. A source never is."""
        if (status := self.journal.status(name)) is None:
            return
        path, ours = self.output / name, bool(self.journal.describing(name))
        # A store knows the files that it was made from by their size and time alone.
        original = source and (status.size, status.mtime_ns) == (source.size, source.mtime_ns)
        if any(status.identity in each.identities for each in self.listings) or (
            original and not ours
        ):
            raise RecordingError(f"its output, {path}, is a source, and is never overwritten")
        if not ours and not self.overwrite:
            history = (
                "has changed since Kervox wrote it" if name in self.journal else "is not Kervox's"
            )
            raise RecordingError(f"{path} {history}; move it, or pass --overwrite")

    def check_manifest(self) -> None:
        try:
            self.check(MANIFEST)
        except RecordingError as error:
            raise UsageError(str(error)) from None


def check_own_file(
    path: Location, first_line: bytes, listings: Sequence[Listing], overwrite: bool
) -> None:
    """Raise unless the path is free, holds an earlier file of this kind, or may be overwritten."""
    if not path.exists():
        return
    if not path.is_file() or any(status_of(path).identity in each.identities for each in listings):
        raise UsageError(f"{path}: a folder or a source, which is never overwritten")
    if (
        status_of(path).size
        and read_range(path, 0, len(first_line)) != first_line
        and not overwrite
    ):
        raise UsageError(f"{path}: it is not Kervox's; move it, or pass --overwrite")


def check_table(
    table: Location, columns: Sequence[str], listings: Sequence[Listing], overwrite: bool
) -> None:
    check_own_file(table, table_bytes(columns, []), listings, overwrite)
