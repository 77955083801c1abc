"""A manifest's text, within its limits."""

import gzip
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from kervox.corpus.cells import from_json
from kervox.errors import UsageError
from kervox.storage.locations import Location, open_bytes, status_of

MAX_BYTES, MAX_LINES, MAX_LINE_BYTES = 2**32, 10_000_000, 2**24
_BLOCK_BYTES = 2**20


def line_error(manifest: Location, line: int, problem: str) -> UsageError:
    return UsageError(f"{manifest}, line {line}: {problem}")


def decoded(content: bytes, encoding: str | None) -> str:
    """Without an `encoding`, it is UTF-8, UTF-16 with its mark, or else Windows-1252."""
    if encoding is not None:
        return content.decode(encoding, "surrogateescape").removeprefix("\ufeff")
    from bs4 import UnicodeDammit

    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


class Lines:
    """A text file's lines with their ends, which can be gone through several times."""

    def __init__(self, file: Location, encoding: str | None) -> None:
        self._file, self._encoding = file, encoding
        with _opened(file) as opened:
            if (wide := json.detect_encoding(opened.peek(4)[:4])).startswith(("utf-16", "utf-32")):
                self._encoding = encoding or wide

    def __iter__(self) -> Iterator[str]:
        with _unzipped(self._file) as opened:
            if self._encoding is None:
                while block := b"".join(opened.readlines(_BLOCK_BYTES)):
                    yield from io.StringIO(decoded(block, None), newline="")
                return
            try:
                text = io.TextIOWrapper(opened, self._encoding, "surrogateescape", "")
                yield from (first.removeprefix("\ufeff") for first in islice(text, 1))
                yield from text
            except UnicodeError as error:
                raise UsageError(f"{self._file}: it is not {self._encoding}: {error}") from None


def json_items(
    file: Location, encoding: str | None, parse: Any = from_json, *, checked: bool = True
) -> Iterator[tuple[int, Any]]:
    """Yield each line's number and parsed JSON, or each item of a file that is one JSON list.

    A caller that wants only the first item need not have the whole file's size `checked`.
    """
    with (_opened if checked else _unzipped)(file) as opened:
        head = opened.peek(64)[:64]
        lines: Any = opened if checked else iter(partial(opened.readline, MAX_LINE_BYTES), b"")
        if encoding or json.detect_encoding(head) != "utf-8":
            lines = map(str.encode, Lines(file, encoding))
        if re.match(rb"\W*?\[", head):
            lines = _items_as_lines(file, b"".join(lines))
        for number, line in enumerate(lines, 1):
            try:
                if not line.isspace():
                    yield number, parse(line)
            except UnicodeError:
                raise line_error(file, number, "it is not UTF-8; see --encoding") from None
            except (ValueError, RecursionError) as error:
                problem = f"expected one JSON object on each line: {error}"
                raise line_error(file, number, problem) from None


def _items_as_lines(file: Location, content: bytes) -> Iterator[bytes]:
    try:
        return (json.dumps(item).encode() for item in from_json(content))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file}: it is not JSON: {error}") from None


@contextmanager
def _opened(file: Location) -> Iterator[Any]:
    with _unzipped(file) as opened:
        _check_size(file, opened)
    with _unzipped(file) as opened:
        yield opened


def _check_size(file: Location, opened: Any) -> None:
    """Counting first refuses an oversized manifest before any of it is kept."""
    size = lines = unbroken = 0
    too_large = status_of(file).size > MAX_BYTES
    while not too_large and (block := opened.read(_BLOCK_BYTES)):
        ends = block.count(b"\n") or block.count(b"\r")
        size = size + len(block)
        lines = lines + ends
        unbroken = 0 if ends else unbroken + len(block)
        too_large = size > MAX_BYTES or lines > MAX_LINES
        if unbroken > MAX_LINE_BYTES:
            raise line_error(file, lines + 1, f"it is longer than {MAX_LINE_BYTES:,} bytes")
    if too_large:
        limits = f"{MAX_BYTES >> 30} GiB and {MAX_LINES:,} lines"
        raise UsageError(f"{file}: a manifest holds at most {limits}; split it")


@contextmanager
def _unzipped(file: Location) -> Iterator[Any]:
    with io.BufferedReader(open_bytes(file), _BLOCK_BYTES) as opened:
        if file.suffix.lower() != ".gz":
            yield opened
            return
        from isal import igzip, isal_zlib

        try:
            yield io.BufferedReader(igzip.IGzipFile(fileobj=opened), _BLOCK_BYTES)
        except (gzip.BadGzipFile, isal_zlib.error, EOFError) as error:  # type: ignore[misc]
            raise UsageError(f"{file}: it is damaged: {error}") from None
