"""Finding the files that a manifest names, and naming them below a folder that they share."""

import os
import posixpath
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from kervox.errors import UsageError
from kervox.storage.locations import is_url, locate


class PathFinder:
    """Looks for relative paths from each of `roots`, and takes the first where none has them."""

    def __init__(self, roots: Sequence[str]) -> None:
        self._roots = list(dict.fromkeys(root.rstrip("/") for root in roots))
        self._roots_with = cache(self._holding_folder)
        self._is_remote = is_url(self._roots[0])

    def find(self, path: str) -> str:
        """Return the absolute path or URL. A plain path touches the disk once per folder."""
        if "://" in path and is_url(path := path.strip()) and is_url(path := str(locate(path))):
            return path
        if path.isascii() and "\\" not in path and path == path.strip():
            return self._absolute(path)
        tidy = path.strip().replace("\\", "/")
        spellings = [path, tidy, *(unicodedata.normalize(form, tidy) for form in ("NFC", "NFD"))]
        with suppress(UnicodeError):  # A name whose bytes are not UTF-8 makes a list Windows-1252.
            spellings.append(os.fsdecode(path.encode("cp1252")))
        found = map(self._absolute, () if self._is_remote else dict.fromkeys(spellings))
        return next(filter(os.path.lexists, found), None) or self._absolute(tidy)

    def _absolute(self, path: str) -> str:
        if path.startswith("/"):
            return os.path.normpath(path)
        if self._is_remote:
            scheme, _, key = self._roots[0].partition("://")
            return f"{scheme}://{posixpath.normpath(f'{key}/{path}')}"
        roots = self._roots_with(path.rpartition("/")[0])
        places = [os.path.normpath(f"{root}/{path}") for root in roots]
        if len(places) > 1:
            found = list(filter(os.path.exists, places))
            if len(found) > 1 and not all(os.path.samefile(found[0], each) for each in found):
                raise UsageError(f"{path} is both {found[0]} and {found[-1]}; choose with --root")
            places = found or places
        return places[0]

    def _holding_folder(self, folder: str) -> list[str]:
        holding = [root for root in self._roots if os.path.isdir(f"{root}/{folder}")]
        return holding or self._roots[:1]


def base_of(paths: Sequence[str], preferred: str) -> str:
    """Return `preferred` if all the paths lie below it, and else the folder that they share."""
    shared = os.path.commonprefix([min(paths), max(paths)])  # noqa: RUF071  URLs are not paths.
    preferred = preferred.rstrip("/")
    return preferred if shared.startswith(f"{preferred}/") else shared.rpartition("/")[0]


def name_below(path: str, base: str) -> str:
    return path.removeprefix(base).replace("://", "/").lstrip("/")


def speaker_of(name: str, level: int) -> str | None:
    """Return the folder at that level of a recording's name, if it has one."""
    parts = name.split("/", level)
    return parts[level - 1] if len(parts) > level else None
