"""The hidden folder that holds a run's lock and its unfinished work."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from kervox.corpus.discovery import WORK_FOLDER
from kervox.errors import UsageError


def is_occupied(path: Path) -> bool:
    """Tell whether putting a folder here would replace anything."""
    return path.is_file() or (path.is_dir() and any(path.iterdir()))


def fingerprint(*facts: object) -> str:
    """Return a short name that changes when any of these plain values does."""
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def check_seed(seed: int) -> int:
    if not (isinstance(seed, Integral) and seed >= 0):
        raise UsageError(f"seed must be a whole number from 0, not {seed!r}")
    return int(seed)


def seeded(seed: int, *labels: object) -> "np.random.Generator":
    """Return random numbers that depend on what they are for, and not on who draws them."""
    return np.random.default_rng([seed, int(fingerprint(*labels), 16)])


@dataclass(frozen=True)
class Workspace:
    """Drafts are cleared when a run begins. Parts outlive an interruption, to be resumed."""

    folder: Path

    @classmethod
    def inside(cls, output: Path) -> "Workspace":
        return cls(output / WORK_FOLDER)

    @classmethod
    def beside(cls, output: Path) -> "Workspace":
        return cls(output.with_name(f"{WORK_FOLDER}-{fingerprint(output.name)[:12]}"))

    @property
    def journal(self) -> Path:
        return self.folder / "journal"

    @property
    def parts(self) -> Path:
        return self.folder / "parts"

    @property
    def _drafts(self) -> Path:
        return self.folder / "drafts"

    def new_draft(self) -> Path:
        """Return an unused path, from which a finished file can be renamed into place."""
        return self._drafts / uuid.uuid4().hex

    def new_folder(self) -> Path:
        (folder := self.new_draft()).mkdir()
        return folder

    def replace_folder(self, path: Path, built: Path) -> None:
        """Put a finished folder in place. What was there goes with the drafts."""
        if path.exists():
            path.rename(self.new_draft())
        built.rename(path)

    def write_whole(self, path: Path, content: bytes | memoryview) -> None:
        draft = self.new_draft()
        draft.write_bytes(content)
        path.parent.mkdir(parents=True, exist_ok=True)
        os.replace(draft, path)

    @contextmanager
    def held(self, output: Path) -> Iterator[None]:
        """Keep other runs out. The system lifts the lock if this process dies."""
        lock = FileLock(self.folder / "lock", blocking=False)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise UsageError(f"{output}: another run is writing there") from None
        except OSError as error:
            raise UsageError(f"{output}: cannot write there: {error.strerror}") from None
        try:
            shutil.rmtree(self._drafts, ignore_errors=True)
            self._drafts.mkdir(exist_ok=True)
            yield
        finally:
            shutil.rmtree(self._drafts, ignore_errors=True)
            if self.folder.name != WORK_FOLDER and not any(self.parts.glob("*")):
                shutil.rmtree(self.folder, ignore_errors=True)
            lock.release()

    def note_corpus(self, root: Path) -> None:
        """Remember where the sources are, for the report."""
        self.write_whole(self.folder / "corpus", os.fsencode(root.resolve()))

    def noted_corpus(self) -> Path | None:
        note = self.folder / "corpus"
        return Path(os.fsdecode(note.read_bytes())) if note.exists() else None

    def clear_parts(self) -> None:
        shutil.rmtree(self.parts, ignore_errors=True)
