"""The hidden folder that holds a run's lock and its unfinished work."""

import errno
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import cast

from kervox.errors import KervoxError, UsageError
from kervox.fingerprints import fingerprint
from kervox.flow.outputs.locks import LockedError, lock
from kervox.storage.locations import (
    STORE_MARKER,
    WORK_FOLDER,
    Location,
    from_text,
    is_occupied,
    remove_tree,
)
from kervox.storage.remote import RemotePath, side_by_side


def _new_name() -> str:
    return os.urandom(16).hex()


@dataclass(frozen=True)
class Workspace:
    """Drafts end with their run. Parts outlive an interruption, to be resumed.

    Each run has its own drafts, and the next run removes them. So the tasks that a killed client
    left on a cluster can publish nothing once another has taken over.
    """

    folder: Location
    run: str = field(default_factory=_new_name)

    @staticmethod
    def inside(output: Location) -> "Workspace":
        return _at(output.resolve() / WORK_FOLDER)

    @staticmethod
    def beside(output: Location) -> "Workspace":
        output = output.resolve()
        return _at(output.parent / f"{WORK_FOLDER}-{fingerprint(output.name)[:12]}")

    @property
    def is_inside(self) -> bool:
        """Whether it is in an output folder, and not beside an output file."""
        return self.folder.name == WORK_FOLDER

    @property
    def journal(self) -> Location:
        return self.folder / "journal"

    @property
    def parts(self) -> Location:
        return self.folder / "parts"

    @cached_property
    def _drafts(self) -> Location:
        return self.folder / "drafts" / self.run

    def new_draft(self) -> Location:
        """Return an unused place that all workers can reach."""
        return self._drafts / _new_name()

    def new_folder(self) -> Location:
        (folder := self.new_draft()).mkdir()
        return folder

    def new_file(self) -> Path:
        """Return an unused local path, to be written and then `put` in place."""
        return cast(Path, self._drafts) / _new_name()

    def put(self, file: Path, path: str | Location) -> None:
        try:
            os.replace(file, str(path))
        except FileNotFoundError:
            os.makedirs(os.path.dirname(str(path)), exist_ok=True)
            os.replace(file, str(path))

    def write_whole(self, path: Location, content: bytes | memoryview) -> None:
        (file := self.new_file()).write_bytes(content)
        self.put(file, path.resolve())

    def replace_folder(self, path: Location, built: Location) -> None:
        """Put a finished zarr folder in place. What was there goes with the drafts."""
        if path.exists():
            os.rename(str(path), self.new_file())
        os.rename(str(built), str(path))

    @contextmanager
    def held(self, output: Location) -> Iterator[None]:
        """Keep other runs out, and clear what the last one left."""
        with ExitStack() as stack:
            try:
                stack.enter_context(lock(self.folder))
                self._recover()
                remove_tree(self.folder / "drafts")
                self._drafts.mkdir(parents=True)
                (self._drafts / "held").write_bytes(b"")
            except LockedError:
                raise UsageError(f"{output}: another run is writing there") from None
            except OSError as error:
                raise UsageError(f"{output}: cannot write there: {error.strerror}") from None
            try:
                yield
            except OSError as error:  # A failed write does not say which file it was.
                raise KervoxError(
                    f"{error.filename or output}: {error.strerror or error}"
                ) from error
            finally:
                self._tidy()

    def check_held(self) -> None:
        """Raise unless this machine sees the folder that the client holds."""
        if not (self._drafts / "held").exists():
            raise OSError(errno.ENOENT, "the run's work folder is not there", str(self.folder))

    def note_corpus(self, source: str) -> None:
        """Remember where the sources are, for the report."""
        self.write_whole(self.folder / "corpus", os.fsencode(source))

    def noted_corpus(self) -> Location | None:
        note = self.folder / "corpus"
        return from_text(os.fsdecode(note.read_bytes())) if note.exists() else None

    def clear_parts(self) -> None:
        remove_tree(self.parts)

    def _recover(self) -> None:
        """Finish what an interrupted `replace_folder` began. Renaming leaves nothing to finish."""

    def _tidy(self) -> None:
        remove_tree(self.folder / "drafts")
        if not (self.is_inside or is_occupied(self.parts) or is_occupied(self.journal)):
            remove_tree(self.folder)


class _RemoteWorkspace(Workspace):
    """An object appears whole, but cannot be renamed. So files are made locally and uploaded."""

    def new_file(self) -> Path:
        from distributed import get_worker

        folder = tempfile.gettempdir()
        with suppress(ValueError):  # Dask clears a dead worker's folder.
            folder = get_worker().local_directory
        return Path(folder, f"kervox-{_new_name()}")

    def put(self, file: Path, path: str | Location) -> None:
        try:
            RemotePath(str(path)).upload(file)
        finally:
            file.unlink()

    def write_whole(self, path: Location, content: bytes | memoryview) -> None:
        path.write_bytes(content)

    def replace_folder(self, path: Location, built: Location) -> None:
        self._move_note.write_bytes(json.dumps([str(built), str(path)]).encode())
        self._recover()

    @property
    def _move_note(self) -> Location:
        return self.folder / "move"

    def _recover(self) -> None:
        """The root's metadata goes first and comes last, so a half-moved folder never opens."""
        if not self._move_note.exists():
            return
        built, path = map(RemotePath, json.loads(self._move_note.read_bytes()))
        if STORE_MARKER in (names := built.files()):
            (path / STORE_MARKER).unlink(missing_ok=True)
            remove_tree(path)
            side_by_side(
                lambda name: (built / name).copy_to(path / name), names.keys() - {STORE_MARKER}
            )
            (built / STORE_MARKER).copy_to(path / STORE_MARKER)
        self._move_note.unlink()

    def _tidy(self) -> None:
        if not self._move_note.exists():
            remove_tree(self.folder / "drafts")


def _at(folder: Location) -> Workspace:
    return _RemoteWorkspace(folder) if isinstance(folder, RemotePath) else Workspace(folder)
