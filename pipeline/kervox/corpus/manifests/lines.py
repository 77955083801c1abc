"""A manifest's lines, within its limits, and what a reader makes of them."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from kervox.errors import UsageError
from kervox.storage.locations import Location, open_bytes, status_of

MAX_BYTES, MAX_LINES, MAX_LINE_CHARACTERS = 2**32, 10_000_000, 2**24


class Mention(NamedTuple):
    """A file as a line names it. Without a `speaker`, its folder names one."""

    line: int
    path: str
    speaker: str | None


def line_error(manifest: Location, line: int, problem: str) -> UsageError:
    return UsageError(f"{manifest}, line {line}: {problem}")


def command_error(manifest: Location, line: int) -> UsageError:
    return line_error(manifest, line, "it is a command, which is never run; give the audio's path")


def sole_speaker(speakers: set[str]) -> str:
    """A conversation has none, since Kervox takes recordings whole."""
    return min(speakers) if len(speakers) == 1 else ""


def numbered_lines(manifest: Location) -> Iterator[tuple[int, str]]:
    """Yield them with their ends. Bytes that are not UTF-8 are kept, as in the names of files."""
    _check_size(manifest)
    with _opened(manifest) as file:
        text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), "surrogateescape", "")
        number = 0
        while line := text.readline(MAX_LINE_CHARACTERS + 1):
            number += 1
            if len(line) > MAX_LINE_CHARACTERS:
                problem = f"it is longer than {MAX_LINE_CHARACTERS:,} characters"
                raise line_error(manifest, number, problem)
            if "\0" in line:
                raise line_error(manifest, number, "it is not text; save the file as UTF-8")
            yield number, line


def _check_size(manifest: Location) -> None:
    """Counting first refuses an oversized manifest before any of it is kept."""
    size = lines = 0
    too_large = status_of(manifest).size > MAX_BYTES
    with _opened(manifest) as file:
        while not too_large and (block := file.read(2**20)):
            size, lines = size + len(block), lines + (block.count(b"\n") or block.count(b"\r"))
            too_large = size > MAX_BYTES or lines > MAX_LINES
    if too_large:
        limits = f"{MAX_BYTES >> 30} GiB and {MAX_LINES:,} lines"
        raise UsageError(f"{manifest}: a manifest holds at most {limits}; split it")


@contextmanager
def _opened(manifest: Location) -> Iterator[Any]:
    try:
        with io.BufferedReader(open_bytes(manifest)) as file:
            yield gzip.GzipFile(fileobj=file) if manifest.suffix.lower() == ".gz" else file
    except (gzip.BadGzipFile, zlib.error, EOFError, UnicodeError) as error:
        raise UsageError(f"{manifest}: it is damaged: {error}") from None
