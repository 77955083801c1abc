"""A file or folder that is local or behind a URL."""

import io
import os
import re
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from kervox.errors import UsageError
from kervox.storage.remote import RemoteFile, RemotePath, Status, side_by_side

Location: TypeAlias = Path | RemotePath
PathLike: TypeAlias = str | os.PathLike[str] | RemotePath

_URL = re.compile(r"(\w+::)*[A-Za-z][\w+.-]+://")
# A password may hold a slash, so the `@` is looked for beyond the host too.
_CREDENTIALS = re.compile(r"[^/]*://([^/]*:.*@|.*\?.*=)", re.DOTALL)

# Where an output folder keeps its journal, and the file that marks a zarr hierarchy.
WORK_FOLDER, STORE_MARKER = ".kervox", "zarr.json"


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def locate(given: PathLike) -> Location:
    """Take a user's path or URL. Credentials in it are refused, so that nothing can repeat them."""
    if isinstance(given, RemotePath):
        return given
    if not isinstance(given, str | os.PathLike):
        raise UsageError(f"expected a path or a URL, not a {type(given).__name__}")
    if given == "-":
        raise UsageError("- is a pipe, which only enhance and export take; for a file, write ./-")
    if (text := os.fspath(given)) in ("-", "./-"):
        return Path(text).absolute()
    if isinstance(given, Path) and re.match(r"(s3|gs|gcs|az|abfs):/", text):
        raise UsageError("pathlib mangles a URL; give it as a string")
    if text.startswith("file://") or not is_url(text):
        return Path(text.removeprefix("file://"))
    if _CREDENTIALS.match(text):
        raise UsageError(
            "a URL must not hold a password or a query; "
            "give credentials in the environment or in fsspec's configuration"
        )
    if "::" in text:
        raise UsageError(f"{text}: chained URLs are not supported")
    return RemotePath(text.rstrip("/"))


def from_text(text: str) -> Location:
    """Undo `str` of a location."""
    return RemotePath(text) if is_url(text) else Path(text)


def status_of(path: str | Location) -> Status:
    if is_url(text := str(path)):
        return RemotePath(text).status()
    return local_status(os.stat(text))


def local_status(status: os.stat_result) -> Status:
    return Status(status.st_size, status.st_mtime_ns, status.st_dev << 64 | status.st_ino)


def is_store(path: Location) -> bool:
    return (path / STORE_MARKER).is_file()


def is_within(path: Location, folder: Location) -> bool:
    """Tell whether `path` is `folder`, or lies below it."""
    return folder.resolve() in (path.resolve(), *path.resolve().parents)


def is_same(one: Location, other: Location) -> bool:
    if isinstance(one, Path) and isinstance(other, Path):
        return one.exists() and other.exists() and one.samefile(other)
    return one == other


def is_occupied(path: Location) -> bool:
    """Tell whether putting a folder here would replace anything."""
    if isinstance(path, RemotePath):  # Some services keep a prefix after its last object has gone.
        return path.is_file() or bool(path.files())
    return path.is_file() or bool(children(path))


def children(folder: Location) -> list[Location]:
    """Return what is in a folder, or nothing if there is no such folder."""
    try:
        return list(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []


def names_below(folder: Location) -> set[str]:
    """Return the names of all files below a folder, with `/` between their parts."""
    if isinstance(folder, RemotePath):
        return set(folder.files())
    return {
        Path(parent, name).relative_to(folder).as_posix()
        for parent, _, names in os.walk(folder)
        for name in names
    }


def remove_tree(folder: Location) -> None:
    if isinstance(folder, RemotePath):
        side_by_side(lambda name: (folder / name).unlink(missing_ok=True), folder.files())
    else:
        shutil.rmtree(folder, ignore_errors=True)


def open_bytes(path: str | Location, size: int | None = None) -> io.RawIOBase:
    """Open a file to read, unbuffered. Its `size`, if known, saves a request for an object."""
    if not is_url(text := str(path)):
        return io.FileIO(text)
    remote = RemotePath(text)
    return RemoteFile(remote, remote.status().size if size is None else size)


def prefetch(paths: Iterable[str], count: int) -> None:
    """Ask for the first bytes of many local files at once, not to wait on a cold disk for each."""
    for path in paths if sys.platform == "linux" else ():
        with suppress(OSError), io.FileIO(path) as file:
            os.posix_fadvise(file.fileno(), 0, count, os.POSIX_FADV_WILLNEED)


def read_range(path: Location, start: int, count: int) -> bytes:
    """Return `count` bytes, or as many as there are."""
    if isinstance(path, RemotePath):
        return path.read_bytes(start, start + count) if count else b""
    with path.open("rb") as file:
        file.seek(start)
        return file.read(count)
