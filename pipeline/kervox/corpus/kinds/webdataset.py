"""WebDataset's tar shards, in which the files that share a key make one row."""

import io
import re
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

from kervox.audio.formats import MEDIA_SUFFIXES
from kervox.corpus.cells import from_json, to_json
from kervox.corpus.columns import Columns, Row, free_name, rows_of
from kervox.corpus.names import escaped
from kervox.corpus.text_files import decoded
from kervox.errors import KervoxError, RecordingError, UsageError
from kervox.storage.locations import Location, open_bytes

MEMBER = "\0member"
_LARGEST_FIELD = 2**20
_UNSAFE_IN_KEYS = re.compile(r"\.|^__")


@contextmanager
def _opened(path: str | Location, error_type: type[KervoxError]) -> Iterator[tarfile.TarFile]:
    try:
        with io.BufferedReader(open_bytes(path)) as file, tarfile.open(fileobj=file) as shard:
            yield shard
    except (tarfile.TarError, EOFError) as error:
        raise error_type(f"{path}: not a tar file, or damaged: {error}") from None


def _key_and_field(member: tarfile.TarInfo) -> tuple[str, str]:
    folder, slash, file = member.name.removeprefix("./").rpartition("/")
    stem, _, field = file.partition(".")
    return folder + slash + stem, field


def _content(shard: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    file: Any = shard.extractfile(member)
    return bytes(file.read())


def read_tar(path: Location, encoding: str | None) -> Iterator[Row]:
    """Yield a row for each audio file, with the other files of its key as columns."""
    with _opened(path, UsageError) as shard:
        files = (
            each for each in shard if each.isfile() and _key_and_field(each)[0][-1:] not in "/"
        )
        for key, members in groupby(files, lambda member: _key_and_field(member)[0]):
            row, clips = dict[str, Any](), list[str]()
            for member in members:
                field = _key_and_field(member)[1]
                if f".{field.rpartition('.')[2].lower()}" in MEDIA_SUFFIXES:
                    clips.append(member.name)
                elif member.size <= _LARGEST_FIELD:
                    try:
                        _add_field(row, field, _content(shard, member), encoding)
                    except ValueError as error:
                        raise UsageError(f"{path}: {member.name}: {error}") from None
            for clip in clips:
                own = {"id": key} | row | {MEMBER: clip}
                yield own if len(clips) == 1 else own | {"id": clip.rpartition(".")[0]}
        # tarfile takes a file that was cut between two members for a whole one.
        file: Any = shard.fileobj
        file.seek(shard.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise UsageError(
                f"{path}: it is truncated or damaged after {len(shard.getnames())} files"
            )


def _add_field(row: Row, field: str, content: bytes, encoding: str | None) -> None:
    if field == "json" and isinstance(fields := from_json(content), dict):
        row.update(fields)
    elif field == "txt":
        row.setdefault("text", decoded(content, encoding))
    elif field == "cls":
        row["cls"] = int(content)
    else:
        value = content if b"\0" in content else decoded(content, encoding)
        row[free_name(field, row) if field in row else field] = value


def clips_from(path: str, name: str) -> Iterator[tuple[str, bytes | None]]:
    """Yield each audio file's name and content, from the one of that name."""
    with _opened(path, RecordingError) as shard:
        reached = False
        for member in shard:
            if (reached := reached or member.name == name) and member.isfile():
                yield member.name, _content(shard, member)


def member_name(stem: str, suffix: str) -> str:
    """A key ends at its first dot, and one that begins with two underscores is passed over."""
    return escaped(stem, _UNSAFE_IN_KEYS) + suffix


def write_shard(path: Path, columns: Columns, clips: Iterable[tuple[str, int, Any]]) -> None:
    """Write rows with their audio. Each clip is a name, a size and a file at its first byte."""
    with tarfile.open(path, "w", copybufsize=2**20) as shard:  # type: ignore[call-overload]

        def add(name: str, size: int, file: Any) -> None:
            member = tarfile.TarInfo(name)
            member.size = size
            shard.addfile(member, file)

        for row, (name, size, clip) in zip(rows_of(columns), clips, strict=True):
            add(name, size, clip)
            fields = {"json": to_json(row)}
            if "text" in row:
                fields["txt"] = str(row["text"] or "").encode(errors="replace")
            for field, content in fields.items():
                add(f"{name.rpartition('.')[0]}.{field}", len(content), io.BytesIO(content))
