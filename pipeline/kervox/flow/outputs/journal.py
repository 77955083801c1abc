"""The record of the files that Kervox wrote into an output folder.

An entry is written after its file is complete and before the file gets its name. It claims the
name, and counts as finished when the file that it describes is there. A kill between the two
steps therefore never leaves a file of ours that looks foreign, or a claim on someone else's.
"""

import hashlib
import json
import os
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kervox.dsp.spans import batches
from kervox.errors import UsageError
from kervox.flow.outputs.workspace import Workspace
from kervox.storage.locations import Location, children, local_status, open_bytes
from kervox.storage.remote import RemotePath, Status, side_by_side

VERSION = 1
_ENTRIES_PER_PIECE = 5000


class Entry(NamedTuple):
    """A written file. `recipe` is a fingerprint of its source and the settings."""

    name: str
    recipe: str
    size: int
    mtime_ns: int
    sha256: str
    sr: int = 0
    channels: int = 0
    length: int = 0
    clipped: int = 0

    @classmethod
    def of(cls, draft: Path, name: str, recipe: str, *audio: int) -> "Entry":
        status = draft.stat()
        return cls(name, recipe, status.st_size, status.st_mtime_ns, _digest(draft), *audio)


def record(workspace: Workspace, entries: Sequence[Entry]) -> None:
    """Add immutable pieces to the journal. Workers do this side by side."""
    for batch in batches(entries, _ENTRIES_PER_PIECE):
        piece = {"version": VERSION, "entries": [e._asdict() for e in batch]}
        path = workspace.journal / f"{uuid.uuid4().hex}.json"
        workspace.write_whole(path, json.dumps(piece).encode())


class Journal:
    """The journal as it stood when a run began."""

    def __init__(self, workspace: Workspace, output: Location) -> None:
        self._workspace, self._output = workspace, str(output)
        # Listed before the pieces are read, so that each listed output of ours has its entry.
        self._listed = output.files() if isinstance(output, RemotePath) else None
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        read: Any = map if self._listed is None else side_by_side
        for entries in read(_read_piece, self._pieces()):
            for entry in entries:
                self._entries[entry.name].append(entry)

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def status(self, name: str) -> Status | None:
        """Return that of whatever has this name in the output folder, even a dangling link."""
        if self._listed is not None:
            return self._listed.get(name)
        try:
            status = os.lstat(path := f"{self._output}/{name}")
        except OSError:
            return None
        return local_status(os.stat(path) if os.path.exists(path) else status)

    def describing(self, name: str) -> list[Entry]:
        """Return the entries that match the file now under this name: none, unless it is ours."""
        if name not in self._entries or (status := self.status(name)) is None:
            return []
        entries = [entry for entry in self._entries[name] if entry.size == status.size]
        untouched = [entry for entry in entries if entry.mtime_ns == status.mtime_ns]
        if untouched or not entries:
            return untouched
        try:
            digest = _digest(f"{self._output}/{name}")  # Copying a folder changes its times.
        except (FileNotFoundError, IsADirectoryError, PermissionError):
            return []
        return [e._replace(mtime_ns=status.mtime_ns) for e in entries if e.sha256 == digest]

    def compact(self, current: Iterable[Entry]) -> None:
        """Replace all pieces by a few: `current`, and what is known of other names."""
        pieces, entries = self._pieces(), list(current)
        names = {entry.name for entry in entries}
        entries += [e for name, known in self._entries.items() if name not in names for e in known]
        record(self._workspace, entries)
        side_by_side(lambda piece: piece.unlink(missing_ok=True), pieces)

    def _pieces(self) -> list[Location]:
        return [path for path in children(self._workspace.journal) if path.suffix == ".json"]


def _read_piece(path: Location) -> list[Entry]:
    try:
        piece = json.loads(path.read_bytes())
        version = piece["version"]
        if version == VERSION:
            return [Entry(**fields) for fields in piece["entries"]]
    except (ValueError, KeyError, TypeError):
        return []  # A power cut can empty a piece. Its files then count as foreign, and are safe.
    raise UsageError(f"{path}: its format version, {version}, needs a later Kervox")


def _digest(path: str | Path) -> str:
    digest = hashlib.sha256()
    with open_bytes(path) as file:
        while block := file.read(2**16):
            digest.update(block)
    return digest.hexdigest()
