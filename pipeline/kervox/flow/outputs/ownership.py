"""Which files in a folder a run may replace, and giving finished files their names.

Kervox replaces only what it wrote itself, from the same corpus, and nobody has changed since.
"""

import os
import stat
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from kervox.corpus.columns import Row, without_collections
from kervox.corpus.kinds.interface import Files
from kervox.corpus.segment import Segment
from kervox.errors import RecordingError, UsageError
from kervox.fingerprints import fingerprint
from kervox.flow.outputs.journal import Entry, Journal, digest_of, record
from kervox.flow.outputs.workspace import Workspace
from kervox.storage.locations import WORK_FOLDER, Location, local_status
from kervox.storage.remote import RemotePath, Status, side_by_side

_DIGITS = 12


def source_of(segment: Segment) -> str:
    """Return a fingerprint of a segment's recording that survives moving its corpus."""
    return fingerprint(segment.stamp[:3])[:_DIGITS]


class Ownership:
    """An output folder as a run found it. The caller holds the workspace.

    Parameters
    ----------
    origin
        The place of the corpus that is being read.
    sources
        The identities of the files that are being read, which are never replaced.
    """

    @without_collections()
    def __init__(
        self,
        folder: Location,
        workspace: Workspace,
        origin: str,
        sources: Collection[Any],
        overwrite: bool,
    ) -> None:
        self.folder, self.workspace, self.overwrite = folder, workspace, overwrite
        self.origin, self._sources = fingerprint(origin)[:_DIGITS], sources
        # Listed before the journal is read, so that each listed output of ours has its entry.
        self._listed = (
            folder.files() if isinstance(folder, RemotePath) and workspace.is_inside else None
        )
        self._journal = Journal(workspace, workspace.journal)
        self._by_name = dict[str, list[Entry]]()
        # Format 1 noted one corpus for the whole folder, and it may have been moved since.
        noted = workspace.noted_corpus()
        is_same = noted is None or (noted.name == os.path.basename(origin) and not noted.exists())
        noted_origin = self.origin if is_same else fingerprint(str(noted).removesuffix("/wav.scp"))
        for number, entry in enumerate(self._journal.entries):
            if entry.name and not entry.origin:
                entry = self._journal.entries[number] = entry._replace(
                    origin=noted_origin[:_DIGITS]
                )
                self._journal.is_outdated = True
            self._by_name.setdefault(entry.name, []).append(entry)
        self._columns = {entry.key: entry.columns for entry in self._by_name.pop("", ())}
        self._retimed, self._used_keys = dict[str, int](), set[str]()
        self.taken, self._sources_of = set[str](), dict[str, str]()

    def status(self, name: str) -> Status | None:
        """Return the status of the file `name`, even if it is a dangling link, or None."""
        if self._listed is not None:
            return self._listed.get(name)
        if isinstance(self.folder, RemotePath):
            return (self.folder / name).status() if (self.folder / name).is_file() else None
        try:
            status = os.lstat(path := f"{self.folder}/{name}")
        except OSError:
            return None
        is_link = stat.S_ISLNK(status.st_mode) and os.path.exists(path)
        return local_status(os.stat(path) if is_link else status)

    def describing(self, name: str) -> list[Entry]:
        """Return the entries that match the file `name` as it is now: none, unless it is ours."""
        if name not in self._by_name or (status := self.status(name)) is None:
            return []
        entries = [entry for entry in self._by_name[name] if entry.size == status.size]
        untouched = [entry for entry in entries if entry.mtime_ns == status.mtime_ns]
        if untouched or not entries:
            return untouched
        try:
            digest = digest_of(f"{self.folder}/{name}")  # Copying a folder changes its times.
        except (FileNotFoundError, IsADirectoryError, PermissionError):
            return []
        if same := [entry for entry in entries if entry.sha256 == digest]:
            self._retimed[digest] = status.mtime_ns
        return same

    def finished(self, name: str, key: str) -> Row | None:
        """Return the columns of the file `name` if it is unchanged since it was made for `key`."""
        if any(entry.key == key for entry in self._by_name.get(name, ())):
            return next((e.columns for e in self.describing(name) if e.key == key), None)
        return None

    def lacks_source(self, name: str) -> bool:
        """Tell whether the file `name` is known only from a journal of format 1."""
        return name not in self._sources_of and not any(e.source for e in self._by_name[name])

    def note_source(self, name: str, segment: Segment) -> None:
        self._sources_of[name] = source_of(segment)

    def computed(self, key: str) -> Row | None:
        """Return the columns that were computed for `key` without a file."""
        self._used_keys.add(key)
        return self._columns.get(key)

    def check(self, name: str, segment: Segment | None = None, *, shared: bool = False) -> None:
        """Raise unless `name` may be written. A `shared` file may have come from any corpus."""
        if (status := self.status(name)) is None:
            return
        path, ours = self.folder / name, self.describing(name)
        # A store knows the files that it was made from by their size and time alone.
        original = segment and status[:2] == (segment.size, segment.mtime_ns)
        if status.identity in self._sources or (original and not ours):
            raise RecordingError(f"its output, {path}, is a source, and is never overwritten")
        source = segment and source_of(segment)
        if self.overwrite or any(
            shared or e.origin == self.origin or e.source == source for e in ours
        ):
            return
        history = (
            "has changed since Kervox wrote it" if name in self._by_name else "is not Kervox's"
        )
        history = "came from another corpus" if ours else history
        raise RecordingError(f"{path} {history}; move it, or pass --overwrite")

    def require(self, name: str, *, shared: bool = False) -> None:
        """Stop the run unless `name` may be written."""
        try:
            if (
                (status := self.status(name)) is None
                or status.size
                or status.identity in self._sources
            ):
                self.check(name, shared=shared)
        except RecordingError as error:
            raise UsageError(
                str(error).removeprefix("its output, ").replace(", is a", " is a")
            ) from None

    def ours(self, names: Iterable[str] | None = None) -> list[str]:
        """Return the files, of these or of all, that are unchanged outputs of this corpus."""
        return [
            name
            for name in (self._by_name if names is None else names)
            if any(entry.origin == self.origin for entry in self.describing(name))
        ]

    @property
    def names(self) -> Collection[str]:
        """Those of all the files that earlier runs wrote."""
        return self._by_name.keys()

    def write(
        self, files: Files, columns: Row | None = None, *, optional: Collection[str] = ()
    ) -> None:
        """Claim files and put them in place. An `optional` one is left out if it is empty."""
        drafts = []
        for name, pieces in files.items():
            with (draft := self.workspace.new_file()).open("wb") as file:
                file.writelines(pieces)
            entry = Entry.of(draft, name := self._placed(name), "", columns or {}, self.origin)
            status = self.status(name)
            if status and (
                status.size != entry.size or digest_of(f"{self.folder}/{name}") != entry.sha256
            ):
                self.require(name, shared=True)
            if entry.size or name not in optional:
                drafts.append((draft, entry))
            else:
                draft.unlink()
        for error in filter(None, publish(self.workspace, self.folder, drafts)):
            raise error
        self.taken.update(entry.name for _, entry in drafts)

    def remove(self, names: Iterable[str]) -> None:
        """Remove those of these files that Kervox wrote and nobody has changed."""
        for name in list(map(self._placed, names)):
            if name not in self.taken and self.describing(name):
                (self.folder / name).unlink()
                self.taken.add(name)

    def _placed(self, name: str) -> str:
        """An output folder keeps its manifests' hidden notes in its work folder."""
        return f"{WORK_FOLDER}/{name}" if name[0] == "." and self.workspace.is_inside else name

    def close(self) -> None:
        """Drop the old journal entries of the files in `taken`, which are newer or gone."""

        def kept(entry: Entry) -> Entry | None:
            if entry.name in self.taken or not (entry.name or entry.key in self._used_keys):
                return None
            if entry.name in self._sources_of:
                entry = entry._replace(source=self._sources_of[entry.name])
            time = self._retimed.get(entry.sha256)
            return entry if time is None else entry._replace(mtime_ns=time)

        self._journal.compact(kept)


def publish(
    workspace: Workspace, folder: Location, drafts: Sequence[tuple[Path, Entry]]
) -> list[Exception | None]:
    """Name finished files once the journal has claimed them, and return each one's error."""

    def put(draft: tuple[Path, Entry]) -> Exception | None:
        file, entry = draft
        try:
            workspace.put(file, f"{folder}/{entry.name}")
            if isinstance(folder, RemotePath):
                stamped.append(entry._replace(mtime_ns=(folder / entry.name).status().mtime_ns))
        except OSError as error:
            return error.with_traceback(None)
        return None

    stamped: list[Entry] = []
    try:
        record(workspace, workspace.journal, [entry for _, entry in drafts])
    except OSError as error:
        for file, _ in drafts:
            file.unlink(missing_ok=True)
        return [error.with_traceback(None)] * len(drafts)
    if not isinstance(folder, RemotePath):
        return list(map(put, drafts))
    errors = side_by_side(put, drafts)
    # Only now are the objects' own stamps known, without which a rerun would have to hash them.
    record(workspace, workspace.journal, stamped)
    return errors
