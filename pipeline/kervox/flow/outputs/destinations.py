"""Where outputs go, and what they may replace."""

import os
import posixpath
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from kervox.corpus.discovery import STORE_MARKER, WORK_FOLDER, Listing, is_store, list_corpus
from kervox.corpus.formats import AUDIO_SUFFIXES, WRITABLE_SUFFIXES
from kervox.corpus.records import Recording, Source
from kervox.errors import RecordingError, UsageError
from kervox.flow.outputs.journal import Journal
from kervox.flow.outputs.workspace import is_occupied


class OutputNames:
    """A lossless file keeps its name. `x.mp3` becomes `x.flac`, or `x.mp3.flac` beside `x.*`."""

    def __init__(self, sources: list[Source]) -> None:
        self._stems = Counter(posixpath.splitext(source.name)[0].casefold() for source in sources)

    def for_recording(self, recording: Recording) -> str:
        name = recording.source.name
        return self.as_flac(name) if recording.format.lossy else name

    def as_flac(self, name: str) -> str:
        stem = posixpath.splitext(name)[0]
        if self._stems[stem.casefold()] == 1:
            return f"{stem}.flac"
        while name.casefold() in self._stems:
            name += "_"
        return f"{name}.flac"


def check_output_folder(source: Path, output: Path) -> None:
    """Refuse a folder whose files would be mixed up with the corpus's."""
    if output.exists() and not output.is_dir():
        raise UsageError(f"{output}: a file, but the output of {source} is a folder")
    if output.exists() and output.samefile(source):
        raise UsageError(f"{output}: the output folder cannot be the input")
    if any((folder / STORE_MARKER).exists() for folder in (output, *output.resolve().parents)):
        raise UsageError(f"{output}: the output folder cannot be in a zarr store")
    inside = output.resolve().is_relative_to(source.resolve()) and not is_store(source)
    if inside and output.is_dir() and not (output / WORK_FOLDER).exists():
        try:
            list_corpus(output)
        except UsageError:
            return
        raise UsageError(f"{output}: it holds recordings of the input; choose another folder")


def claim_folder(folder: Path, marker: str) -> None:
    """Take a folder that is new, empty or was claimed with this marker before."""
    if is_occupied(folder) and not (folder / marker).exists():
        raise UsageError(f"{folder}: it holds other files; name a new or empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / marker).touch()


def check_output_file(source: Path, output: Path, overwrite: bool) -> None:
    if output.suffix.lower() in AUDIO_SUFFIXES - WRITABLE_SUFFIXES.keys():
        raise UsageError(f"{output}: outputs are lossless; name it .wav or .flac")
    if output.exists() and output.samefile(source):
        raise UsageError(f"{output}: the output cannot be the input")
    if output.exists() and not output.is_file():
        raise UsageError(f"{output}: not a regular file")
    if os.path.lexists(output) and not overwrite:
        raise UsageError(f"{output}: it exists; pass --overwrite to replace it")


def check_replaceable(
    output: Path,
    name: str,
    journal: Journal,
    listing: Listing,
    overwrite: bool,
    source: Source | None = None,
) -> None:
    """Raise unless `name` is free, ours, or the user's to overwrite. A source never is."""
    path = os.path.join(output, name)
    if not os.path.lexists(path):
        return
    ours = bool(journal.describing(name))
    if os.path.exists(path):
        status = os.stat(path)
        # A store knows the files that it was made from by their size and time alone.
        original = source and (status.st_size, status.st_mtime_ns) == (source.size, source.mtime_ns)
        if (status.st_dev, status.st_ino) in listing.identities or (original and not ours):
            raise RecordingError(f"its output, {path}, is a source, and is never overwritten")
    if not ours and not overwrite:
        history = "has changed since Kervox wrote it" if name in journal else "is not Kervox's"
        raise RecordingError(f"{path} {history}; move it, or pass --overwrite")


def check_table(table: Path, columns: Sequence[str], listing: Listing, overwrite: bool) -> None:
    """Raise unless the path is free, holds an earlier table of ours, or may be overwritten."""
    if not table.exists():
        return
    status = table.stat()
    if not table.is_file() or (status.st_dev, status.st_ino) in listing.identities:
        raise UsageError(f"{table}: a folder or a source, which is never overwritten")
    with table.open("rb") as file:
        header = file.readline(1000)
    if header not in (b"", f"{','.join(columns)}\n".encode()) and not overwrite:
        raise UsageError(f"{table}: it is not Kervox's; move it, or pass --overwrite")
