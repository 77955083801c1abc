"""Finding the recordings below a folder."""

import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from kervox.corpus.formats import AUDIO_SUFFIXES, looks_like_audio
from kervox.corpus.records import Failure, Source
from kervox.errors import UsageError
from kervox.storage.locations import Location, local_status, read_range, status_of
from kervox.storage.remote import RemotePath, Status, side_by_side

WORK_FOLDER = ".kervox"
STORE_MARKER = "zarr.json"
# Asking an object store for the first bytes of every transcript would take longer than the job.
_TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".lab", ".textgrid", ".md")


@dataclass
class Listing:
    """A corpus's files in order of name, with the identities of all that must not be replaced.

    Names start at `base`.
    """

    base: Location
    sources: list[Source] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    earlier_outputs: list[Location] = field(default_factory=list)
    identities: set[int | str] = field(default_factory=set)

    def add(self, name: str, path: str, speaker: str, status: Status) -> None:
        self.sources.append(Source(name, path, speaker, status.size, status.mtime_ns))
        self.identities.add(status.identity)


def is_store(path: Location) -> bool:
    return (path / STORE_MARKER).is_file()


def speaker_of(name: str, level: int) -> str:
    """Return the folder at that level of a recording's name, if it has one."""
    folders = name.split("/")[:-1]
    return folders[level - 1] if len(folders) >= level else ""


def list_audio(root: Location, speaker_level: int = 1) -> Listing:
    """List a file, or the audio below a folder.

    Hidden files, links that loop, stores and the folders of earlier outputs are passed over.
    """
    if root.is_file():
        listing = Listing(root.parent)
        listing.add(root.name, str(root.resolve()), "", status_of(root))
        return listing
    if not root.is_dir():
        raise UsageError(f"{root}: no such file or folder")
    listing = Listing(root)
    if isinstance(root, RemotePath):
        _add_objects(root, speaker_level, listing)
    else:
        _walk(str(root.resolve()), "", frozenset(), speaker_level, listing)
    listing.sources.sort()
    return listing


def holds_audio(path: Location) -> bool:
    return looks_like_audio(read_range(path, 0, 12))


def _named_as_audio(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in AUDIO_SUFFIXES


def _walk(
    folder: str, prefix: str, ancestors: frozenset[str], speaker_level: int, listing: Listing
) -> None:
    real = os.path.realpath(folder)
    if any(Path(ancestor).is_relative_to(real) for ancestor in ancestors):
        return
    try:
        entries = os.listdir(folder)
    except OSError as error:
        listing.failures.append(Failure.of(prefix[:-1] or ".", error))
        return
    if prefix and WORK_FOLDER in entries:
        listing.earlier_outputs.append(Path(real))
        return
    if prefix and STORE_MARKER in entries:
        return

    speaker = speaker_of(prefix, speaker_level)
    for entry in entries:
        if entry.startswith("."):
            continue
        path, named_as_audio = os.path.join(folder, entry), _named_as_audio(entry)
        try:
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode):
                _walk(path, f"{prefix}{entry}/", ancestors | {real}, speaker_level, listing)
            elif stat.S_ISREG(status.st_mode) and (named_as_audio or holds_audio(Path(path))):
                listing.add(prefix + entry, path, speaker, local_status(status))
        except OSError as error:
            if named_as_audio:
                listing.failures.append(Failure.of(prefix + entry, error))


def _add_objects(root: RemotePath, speaker_level: int, listing: Listing) -> None:
    objects, work, marker = root.files(), f"/{WORK_FOLDER}/", f"/{STORE_MARKER}"
    outputs = {name.partition(work)[0] for name in objects if work in name}
    passed_over = outputs | {name.removesuffix(marker) for name in objects if name.endswith(marker)}
    listing.earlier_outputs += [root / name for name in sorted(outputs)]

    def is_visible(name: str) -> bool:
        parts = name.split("/")
        folders = ("/".join(parts[:count]) for count in range(1, len(parts)))
        hidden = any(not part or part.startswith(".") for part in parts)
        return not hidden and passed_over.isdisjoint(folders)

    visible = list(filter(is_visible, objects))
    doubtful = [
        name
        for name in visible
        if objects[name].size
        and not (_named_as_audio(name) or name.lower().endswith(_TEXT_SUFFIXES))
    ]
    heard = side_by_side(holds_audio, (root / name for name in doubtful))
    unnamed = [name for name, is_audio in zip(doubtful, heard, strict=True) if is_audio]
    for name in [*filter(_named_as_audio, visible), *unnamed]:
        listing.add(name, str(root / name), speaker_of(name, speaker_level), objects[name])
