"""The record of what Kervox wrote into a folder, and of the columns that it computed.

An entry is written after its file is complete and before the file gets its name. It claims the
name, and counts as finished when the file that it describes is there. A kill between the two
steps therefore never leaves a file of ours that looks foreign, or a claim on someone else's.
"""

import hashlib
import os
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kervox.corpus.cells import from_json, to_json
from kervox.corpus.columns import Row
from kervox.dsp.spans import batches
from kervox.errors import UsageError
from kervox.flow.outputs.workspace import Workspace
from kervox.storage.locations import Location, children, open_bytes
from kervox.storage.remote import RemotePath, side_by_side

VERSION = 2
_ENTRIES_PER_PIECE = 5000
_MOST_SPARE_PIECES = 100


class Entry(NamedTuple):
    """A result. Without a `name`, it has no file of its own.

    `key` is a fingerprint of all that it depends on, `origin` one of its corpus's place, and
    `source` one of its recording's name, size and time.
    """

    key: str
    columns: Row
    name: str = ""
    size: int = 0
    mtime_ns: int = 0
    sha256: str = ""
    origin: str = ""
    source: str = ""

    @classmethod
    def of(cls, draft: Path, name: str, key: str, columns: Row, *provenance: str) -> "Entry":
        status = os.stat(draft)
        return cls(
            key, columns, name, status.st_size, status.st_mtime_ns, digest_of(draft), *provenance
        )


def record(workspace: Workspace, folder: Location, entries: Sequence[Entry]) -> None:
    """Add immutable pieces to the journal in `folder`. Workers do this side by side."""
    workspace.check_held()
    for batch in batches(entries, _ENTRIES_PER_PIECE):
        piece = {"version": VERSION, "fields": Entry._fields, "entries": batch}
        workspace.write_whole(folder / f"{uuid.uuid4().hex}.json", to_json(piece))


class Journal:
    """The journal in a folder, as it stood when a run began."""

    def __init__(self, workspace: Workspace, folder: Location) -> None:
        self._workspace, self._folder = workspace, folder
        self._pieces = [path for path in children(folder) if path.suffix == ".json"]
        self.is_outdated = False
        read: Any = side_by_side if isinstance(folder, RemotePath) else map
        self.entries: list[Entry] = [e for piece in read(_read_piece, self._pieces) for e in piece]

    def compact(self, kept: Callable[[Entry], Entry | None]) -> None:
        """Replace the pieces that were there at the start by a few, with the `kept` entries."""
        entries = list(filter(None, map(kept, self.entries)))
        spare = len(self._pieces) - len(entries) // _ENTRIES_PER_PIECE
        if self.is_outdated or entries != self.entries or spare > _MOST_SPARE_PIECES:
            record(self._workspace, self._folder, entries)
            side_by_side(lambda piece: piece.unlink(missing_ok=True), self._pieces)


def _read_piece(path: Location) -> list[Entry]:
    try:
        piece = from_json(path.read_bytes())
        if (version := piece["version"]) == VERSION:
            return list(map(Entry._make, piece["entries"]))
        if version == 1:
            return [_from_version_1(**fields) for fields in piece["entries"]]
    except (ValueError, KeyError, TypeError):
        return []  # A power cut can empty a piece. Its files then count as foreign, and are safe.
    raise UsageError(f"{path}: its format version, {version}, needs a later Kervox")


def _from_version_1(
    name: str, recipe: str, size: int, mtime_ns: int, sha256: str, **audio: int
) -> Entry:
    return Entry(
        recipe, {"path": name, **audio} if audio["sr"] else {}, name, size, mtime_ns, sha256
    )


def digest_of(path: str | Path) -> str:
    digest = hashlib.sha256()
    with open_bytes(path) as file:
        while block := file.read(2**16):
            digest.update(block)
    return digest.hexdigest()
