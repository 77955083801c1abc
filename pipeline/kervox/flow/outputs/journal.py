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
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kervox.errors import UsageError
from kervox.flow.outputs.workspace import Workspace

VERSION = 1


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
    """Add one immutable piece to the journal. Workers do this side by side."""
    piece = {"version": VERSION, "entries": [entry._asdict() for entry in entries]}
    path = workspace.journal / f"{uuid.uuid4().hex}.json"
    workspace.write_whole(path, json.dumps(piece).encode())


class Journal:
    """The journal as it stood when a run began."""

    def __init__(self, workspace: Workspace, output: Path) -> None:
        self._workspace, self._output = workspace, output
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        for path in workspace.journal.glob("*.json"):
            for entry in _read_piece(path):
                self._entries[entry.name].append(entry)

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def describing(self, name: str) -> list[Entry]:
        """Return the entries that match the file now under this name: none, unless it is ours."""
        if name not in self._entries:
            return []
        path = os.path.join(self._output, name)
        try:
            status = os.stat(path)
            entries = [entry for entry in self._entries[name] if entry.size == status.st_size]
            untouched = [entry for entry in entries if entry.mtime_ns == status.st_mtime_ns]
            if untouched or not entries:
                return untouched
            digest = _digest(path)  # Copying a folder changes its times.
        except OSError:
            return []
        return [
            entry._replace(mtime_ns=status.st_mtime_ns)
            for entry in entries
            if entry.sha256 == digest
        ]

    def compact(self, current: Sequence[Entry]) -> None:
        """Replace all pieces by one: `current`, and what is known of other names."""
        pieces, names = list(self._workspace.journal.glob("*.json")), {e.name for e in current}
        others = [e for name, known in self._entries.items() if name not in names for e in known]
        record(self._workspace, [*current, *others])
        for path in pieces:
            path.unlink()


def _read_piece(path: Path) -> list[Entry]:
    try:
        piece = json.loads(path.read_bytes())
        version = piece["version"]
        if version == VERSION:
            return [Entry(**fields) for fields in piece["entries"]]
    except (ValueError, KeyError, TypeError):
        return []  # A power cut can empty a piece. Its files then count as foreign, and are safe.
    raise UsageError(f"{path}: its format version, {version}, needs a later Kervox")


def _digest(path: str | Path) -> str:
    with open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
