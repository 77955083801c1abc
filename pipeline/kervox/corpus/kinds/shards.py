"""Parquet and tar shards as one table, in which `member` is a row's place in its shard."""

import threading
from collections.abc import Iterator, Sequence

from kervox.corpus.cells import with_type
from kervox.corpus.columns import Columns, concatenate, from_rows, making_way, row_count, texts
from kervox.corpus.kinds import arks, webdataset
from kervox.corpus.kinds.interface import Listing
from kervox.corpus.kinds.json_tables import listing_of_table
from kervox.corpus.names import stem_of, unique
from kervox.corpus.notes import Notes, read_notes
from kervox.corpus.standard import PLACE, with_labels
from kervox.errors import RecordingError, UsageError
from kervox.storage.locations import Location

TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz")
SUFFIXES = (".parquet", *TAR_SUFFIXES)
_HOLDING_CLIPS = (*SUFFIXES, ".ark")
# The notes on a folder of shards lie beside this name.
NOTES = "all"
# Reading past this many clips costs less than opening the shard again.
_MOST_SKIPPED = 200


def is_clip(path: str, member: str) -> bool:
    """Tell whether a row's audio is a file within a shard or an archive, and not in a store."""
    return bool(member) and path.lower().endswith(_HOLDING_CLIPS)


def read_shards(shards: Sequence[Location], folder: Location, encoding: str | None) -> Listing:
    """Read every column but the audio. A Parquet file without audio is a table of paths."""
    notes, tables, kind = read_notes(shards[0].parent / NOTES), [], "webdataset"
    for shard in shards:
        if shard.name.lower().endswith(TAR_SUFFIXES):
            columns = from_rows(webdataset.read_tar(shard, encoding))
            members = columns.pop(webdataset.MEMBER, [])
        else:
            from kervox.corpus.kinds import parquet

            columns, own_notes, embeds = parquet.read_parquet(shard)
            if not embeds:
                if len(shards) > 1:
                    raise UsageError(f"{shard}: it embeds no audio; name one table as the input")
                return listing_of_table(columns, shard, read_notes(shard) | own_notes)
            kind, notes, members = "parquet", notes | own_notes, _numbered(columns, shard)
        path = str(shard.resolve())
        tables.append(
            {"path": [path] * len(members), "member": members, **making_way(columns, PLACE)}
        )
    if not row_count(columns := concatenate(tables)):
        raise UsageError(f"{folder}: no recordings found in {shards[0].name}")
    return Listing(_typed(with_labels(columns), notes), kind, folder, list(shards), notes)


def _numbered(columns: Columns, shard: Location) -> list[str]:
    """Return a Parquet shard's members. Rows without an id are named after their audio."""
    names = texts(columns, "audio")
    del columns["audio"]
    if "id" not in with_labels(columns):
        stems = (stem_of(name.rpartition("/")[2]) for name in names)
        columns["id"] = unique(stem or f"{shard.stem}-{row}" for row, stem in enumerate(stems))
    return list(map(str, range(len(names))))


def _typed(columns: Columns, notes: Notes) -> Columns:
    return {n: with_type(c, notes.get("types", {}).get(n)) for n, c in columns.items()}


class _Cursor(threading.local):
    """Where this thread last read. Tasks take a shard's rows in order, so it is read once."""

    shard = ""
    clip: tuple[str, bytes | None] = "", None
    rest: Iterator[tuple[str, bytes | None]] = iter(())


_cursor = _Cursor()


def member_bytes(path: str, member: str) -> bytes:
    if _cursor.shard != path or not _advance_to(member, _MOST_SKIPPED):
        if path.lower().endswith(TAR_SUFFIXES):
            _cursor.rest = webdataset.clips_from(path, member)
        elif path.endswith(".ark"):
            _cursor.rest = arks.clips_from(path, member)
        else:
            from kervox.corpus.kinds import parquet

            _cursor.rest = parquet.clips_from(path, int(member) if member.isdigit() else 0)
        _cursor.shard, _cursor.clip = path, ("", None)
        _advance_to(member, 2**63)
    name, content = _cursor.clip
    if name != member or content is None:
        raise RecordingError(f"{path} holds no audio at {member}")
    return content


def _advance_to(member: str, most: int) -> bool:
    while _cursor.clip[0] != member and most and (clip := next(_cursor.rest, None)):
        _cursor.clip, most = clip, most - 1
    return _cursor.clip[0] == member


def close_shard() -> None:
    """Forget the shard that this thread has open."""
    _cursor.shard, _cursor.clip, _cursor.rest = "", ("", None), iter(())
