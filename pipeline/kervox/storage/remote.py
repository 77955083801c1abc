"""Objects behind fsspec URLs, with the part of `pathlib.Path`'s interface that they can have.

Only fsspec's single-file calls are used, since the others read `[` and `*` in a name as a pattern.
"""

import errno
import io
import os
import posixpath
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from kervox.errors import UsageError, missing_extra

Item = TypeVar("Item")
Result = TypeVar("Result")

# Workers change what the client has listed.
STORAGE_OPTIONS = {"use_listings_cache": False}
_REQUESTS_AT_ONCE = 16
_FIRST_READ_AHEAD, _LONGEST_READ_AHEAD = 2**16, 2**23
_TIME_KEYS, _TAG_KEYS = ("LastModified", "last_modified", "mtime"), ("ETag", "etag")


class Status(NamedTuple):
    """`identity` is the same for all names of one file."""

    size: int
    mtime_ns: int
    identity: int | str


def side_by_side(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map a function that mostly waits for the network."""
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass(frozen=True, order=True)
class RemotePath:
    """Every failure of the network or the service is an `OSError`."""

    url: str

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> "RemotePath":
        return RemotePath(f"{self.url}/{name}")

    @property
    def name(self) -> str:
        return posixpath.basename(self.url)

    @property
    def suffix(self) -> str:
        return posixpath.splitext(self.name)[1]

    @property
    def stem(self) -> str:
        return posixpath.splitext(self.name)[0]

    @property
    def parents(self) -> list["RemotePath"]:
        """Nearest first, up to the bucket."""
        parts = self.url.split("/")
        return [RemotePath("/".join(parts[:count])) for count in range(len(parts) - 1, 2, -1)]

    @property
    def parent(self) -> "RemotePath":
        if not self.parents:
            raise UsageError(f"{self}: name something inside the bucket")
        return self.parents[0]

    def resolve(self) -> "RemotePath":
        return self

    def exists(self) -> bool:
        return self._kind() is not None

    def is_file(self) -> bool:
        return self._kind() == "file"

    def is_dir(self) -> bool:
        return self._kind() == "directory"

    def status(self) -> Status:
        return self._status_from(self._call("info"))

    def iterdir(self) -> Iterator["RemotePath"]:
        names = {posixpath.basename(name) for name in self._call("ls", detail=False)}
        return (self / name for name in sorted(names - {""}))

    def files(self) -> dict[str, Status]:
        """Return every object below this one, by its name from here."""
        try:
            found = self._call("find", detail=True)
        except FileNotFoundError:
            return {}
        prefix = f"{self._filesystem()[1].rstrip('/')}/"
        return {
            name: (self / name)._status_from(info)
            for key, info in found.items()
            if key.startswith(prefix) and not key.endswith("/") and info["type"] == "file"
            for name in [key.removeprefix(prefix)]
        }

    def read_bytes(self, start: int | None = None, stop: int | None = None) -> bytes:
        return bytes(self._call("cat_file", start=start, end=stop))

    def write_bytes(self, content: bytes | memoryview) -> None:
        self._call("pipe_file", bytes(content))

    def upload(self, file: Path) -> None:
        self._call("put_file", local=[str(file)])

    def copy_to(self, target: "RemotePath") -> None:
        self._call("cp_file", target._filesystem()[1])

    def unlink(self, missing_ok: bool = False) -> None:
        try:
            self._call("rm_file")
        except FileNotFoundError:
            if not missing_ok:
                raise

    def mkdir(self, parents: bool = False, exist_ok: bool = False) -> None:
        """Object stores have no folders to make."""

    def _kind(self) -> str | None:
        try:
            return str(self._call("info")["type"])
        except FileNotFoundError:
            return None

    def _status_from(self, info: dict[str, Any]) -> Status:
        """An object's time is only good to a second, so a hash of its tag fills the nanoseconds."""
        time = next(filter(None, map(info.get, _TIME_KEYS)), 0)
        seconds = int(time.timestamp() if isinstance(time, datetime) else time)
        tag = str(next(filter(None, map(info.get, _TAG_KEYS)), "")).strip('"')
        return Status(info["size"], seconds * 10**9 + zlib.crc32(tag.encode()) % 10**9, self.url)

    def _filesystem(self) -> tuple[Any, str]:
        from fsspec.core import url_to_fs

        protocol = self.url.partition("://")[0]
        options = {} if protocol in ("http", "https") else STORAGE_OPTIONS
        try:
            filesystem, key = url_to_fs(self.url, **options)
        except ImportError as error:
            advice = missing_extra("s3") if protocol in ("s3", "s3a") else error
            raise UsageError(f"{self}: {advice}") from None
        except ValueError as error:
            raise UsageError(f"{self}: {error}") from None
        return filesystem, key

    def _call(self, method: str, *args: Any, local: Sequence[str] = (), **options: Any) -> Any:
        filesystem, key = self._filesystem()
        try:
            return getattr(filesystem, method)(*local, key, *args, **options)
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.url) from None
        except Exception as error:  # Each service's library has exceptions of its own.
            raise OSError(errno.EIO, str(error) or type(error).__name__, self.url) from None


class RemoteFile(io.RawIOBase):
    """An object as a file. It reads further ahead for as long as it is read in order."""

    def __init__(self, path: RemotePath, size: int) -> None:
        self._path, self._size, self.name = path, size, path.name
        self._position = self._held_from = 0
        self._held = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        start, count = self._position, min(len(buffer), self._size - self._position)
        if count <= 0:
            return 0
        held_to = self._held_from + len(self._held)
        if start < self._held_from or start + count > held_to:
            grown = 4 * len(self._held) if self._held_from <= start <= held_to else 0
            ahead = max(count, _FIRST_READ_AHEAD, min(grown, _LONGEST_READ_AHEAD))
            stop = min(start + ahead, self._size)
            self._held_from, self._held = start, self._path.read_bytes(start, stop)
            if len(self._held) != stop - start:
                raise OSError(errno.EIO, "it changed while it was read", str(self._path))
        memoryview(buffer)[:count] = memoryview(self._held)[start - self._held_from :][:count]
        self._position += count
        return count
