"""From a manifest's paths to sources, each with a name that stays below an output folder."""

import errno
import os
import posixpath
import re
import stat
import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from kervox.corpus.discovery import WORK_FOLDER, Listing, holds_audio, speaker_of
from kervox.corpus.manifests.kaldi import read_kaldi
from kervox.corpus.manifests.lhotse import read_lhotse
from kervox.corpus.manifests.lines import Mention, line_error
from kervox.corpus.manifests.spreadsheets import read_spreadsheet
from kervox.corpus.records import Failure
from kervox.errors import UsageError
from kervox.storage.locations import Location, from_text, is_url, local_status, locate, status_of
from kervox.storage.remote import RemotePath, Status, side_by_side

_READERS: dict[str, Callable[[Location], Iterator[Mention]]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".lst"), read_spreadsheet),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_lhotse),
    ".scp": read_kaldi,
}
_WORKBOOKS = (".xlsx", ".xls", ".ods")
_NOT_UTF8 = re.compile("[\ud800-\udfff]")


class _File(NamedTuple):
    mention: Mention
    path: str
    status: Status | OSError


def is_manifest(file: Location) -> bool:
    return _suffix(file) in (*_READERS, *_WORKBOOKS) and not holds_audio(file)


def list_manifest(manifest: Location, speaker_level: int) -> Listing:
    """Names start at the manifest's folder or, if files lie outside it, at the one they share."""
    if _suffix(manifest) in _WORKBOOKS:
        raise UsageError(f"{manifest}: it is a workbook; save it as CSV UTF-8")
    folder = str(manifest.parent.resolve())
    files = _files(manifest, folder)
    if not files:
        raise UsageError(f"{manifest}: it lists no recordings")
    inside = all(file.path.startswith(f"{folder.rstrip('/')}/") for file in files)
    shared = folder.rstrip("/") if inside else _shared_folder([file.path for file in files])

    listing = Listing(from_text(shared or "/"), identities={status_of(manifest).identity})
    for (line, _, speaker), path, status in files:
        name = path.removeprefix(shared).replace("://", "/").lstrip("/")
        if any(part in ("", ".", "..") or part.startswith(WORK_FOLDER) for part in name.split("/")):
            raise line_error(manifest, line, "no output can be named after that path")
        if isinstance(status, OSError):
            listing.failures.append(Failure(name, f"line {line}: {path}: {status.strerror}"))
        else:
            listing.add(
                name, path, speaker_of(name, speaker_level) if speaker is None else speaker, status
            )
    listing.sources.sort()
    return listing


def _suffix(file: Location) -> str:
    return posixpath.splitext(file.name.lower().removesuffix(".gz"))[1]


def _files(manifest: Location, folder: str) -> list[_File]:
    """Return each once, however many lines name it."""
    mentions = list(_READERS[_suffix(manifest)](manifest))
    remote = is_url(folder) or any(is_url(mention.path) for mention in mentions[:1])
    find: Any = side_by_side if remote else map
    files: dict[str, _File] = {}
    for file in find(partial(_find, manifest, folder), mentions):
        (line, _, speaker), first = file.mention, files.setdefault(file.path, file).mention
        if speaker != first.speaker:
            raise line_error(manifest, line, f"line {first.line} gives its file another speaker")
        # Such bytes are right only where the file system has them too.
        odd_path = isinstance(file.status, OSError) and _NOT_UTF8.search(file.path)
        if odd_path or (speaker and _NOT_UTF8.search(speaker) and speaker not in file.path):
            raise line_error(manifest, line, "it is not UTF-8; save the file as UTF-8")
    return list(files.values())


def _find(manifest: Location, folder: str, mention: Mention) -> _File:
    """Take the first spelling under which the file exists."""
    if mention.speaker and mention.speaker not in mention.path:  # A folder's name stays as it is.
        mention = mention._replace(speaker=unicodedata.normalize("NFC", mention.speaker))
    tidy = mention.path.strip().replace("\\", "/")
    accents = () if tidy.isascii() else (unicodedata.normalize(f, tidy) for f in ("NFC", "NFD"))
    missing = None
    for spelling in dict.fromkeys((mention.path, tidy, *accents)):
        try:
            path = _absolute(folder, spelling)
            return _File(mention, path, _file_status(path))
        except ValueError as error:
            raise line_error(manifest, mention.line, str(error)) from None
        except OSError as error:
            if spelling == tidy:
                missing = _File(mention, path, error.with_traceback(None))
    assert missing is not None
    return missing


def _absolute(folder: str, path: str) -> str:
    if is_url(path) and is_url(path := str(locate(path))):
        return path
    if path.startswith("/") or not is_url(folder):
        return os.path.normpath(os.path.join(folder, path))
    scheme, _, key = folder.partition("://")
    return f"{scheme}://{posixpath.normpath(f'{key}/{path}')}"


def _file_status(path: str) -> Status:
    if is_url(path):
        return RemotePath(path).status()
    if not stat.S_ISREG((status := os.stat(path)).st_mode):  # Opening a pipe would hang.
        raise OSError(errno.EINVAL, "not a regular file")
    return local_status(status)


def _shared_folder(paths: list[str]) -> str:
    return os.path.commonprefix(paths).rpartition("/")[0]  # noqa: RUF071  URLs are not paths.
