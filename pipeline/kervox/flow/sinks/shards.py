"""Parquet and tar shards. Segments are encoded into scratch pieces, and then packed on workers.

Which rows share a shard is settled before any work, so a finished shard is never made again.
"""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from kervox.audio.conversion import Conversion
from kervox.audio.formats import WRITABLE_SUFFIXES
from kervox.corpus.cells import json_lines
from kervox.corpus.columns import CAUSE, Columns, Row, rows_of, take
from kervox.corpus.kinds import webdataset
from kervox.corpus.kinds.folders import suffix_of
from kervox.corpus.kinds.interface import SHARD_SUFFIXES, SHARDS
from kervox.corpus.names import file_stem, unique
from kervox.corpus.notes import Notes
from kervox.corpus.segment import Segment
from kervox.dsp.spans import within
from kervox.fingerprints import fingerprint
from kervox.flow.operation import Output
from kervox.flow.outputs.journal import Entry
from kervox.flow.outputs.ownership import Ownership, publish
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.runner import Runner
from kervox.flow.sinks.folder import Encoding
from kervox.flow.sinks.pieces import PieceSink
from kervox.flow.tasks import Task
from kervox.storage.locations import Location, open_bytes

MOST_ROWS, _MOST_SOURCE_BYTES = 1000, 2**28
_PACKED_BYTES_PER_SECOND = 3e8
_BECOMING_WAV = WRITABLE_SUFFIXES.keys() - {".flac"}
_IN_A_PIECE = ("piece", "first_byte", "size")


class ShardSink(Encoding):
    """`labels` are the rows' own columns: a shard is made again when they change."""

    workspace: Workspace

    def __init__(
        self, ownership: Ownership, conversion: Conversion, kind: str, prefix: str, labels: Columns
    ) -> None:
        super().__init__(conversion, portable=True)
        self._ownership, self._kind, self._prefix, self._labels = ownership, kind, prefix, labels
        self.workspace = ownership.workspace
        self.pieces = PieceSink(self.workspace, f"shards-{fingerprint(prefix)}")
        self._shards, self._keys = dict[str, range](), dict[str, str]()

    @property
    def settings(self) -> tuple[object, ...]:
        return *super().settings, self._kind

    def units(self, segments: list[Segment]) -> tuple[list[Segment], Sequence[int]]:
        becomes_wav = {suffix_of(each.name) in _BECOMING_WAV for each in segments}
        if self._kind == "webdataset" and len(becomes_wav) > 1:
            # Loaders expect one extension throughout, and WAV holds every sample format.
            self.conversion = replace(
                self.conversion, audio_format=self.conversion.audio_format or "wav"
            )
        stems = unique((file_stem(self._prefix + each.id) for each in segments), fold=True)
        self._units = [
            each._replace(output=stem) for each, stem in zip(segments, stems, strict=True)
        ]
        for number, rows in enumerate(_shard_rows(segments)):
            name = (
                f"{SHARDS}/{self._prefix.replace('/', '-')}{number:05}{SHARD_SUFFIXES[self._kind]}"
            )
            self._ownership.require(name)
            self._shards[name] = rows
        return self._units, range(len(segments))

    def finished(self, units: list[Segment]) -> list[Row | None]:
        """A shard that lacks a failed row is packed again, from pieces that its run kept."""
        found = self.pieces.finished(units)
        for name, rows in self._shards.items():
            labels, own = json_lines(list(rows_of(take(self._labels, rows)))), within(rows, 0)
            self._keys[name] = key = fingerprint([(u.key, u.output) for u in units[own]], labels)
            if packed := self._ownership.finished(name, key):
                pairs = zip(units[own], packed["rows"], strict=True)
                if all(row or unit.cause for unit, row in pairs):
                    found[own] = packed["rows"]
        return found

    def draft(self, segment: Segment, output: Output) -> None:
        file = self.encode(segment, output, self.workspace)
        output.columns["suffix"] = self.own_suffix(segment)
        try:
            with file.open("rb") as encoded:
                self.pieces.append(iter(partial(encoded.read, 2**20), b""), output.columns)
        finally:
            file.unlink()

    def commit(self, drafts: list[tuple[Segment, Row, Any]]) -> list[Exception | None]:
        return self.pieces.commit(drafts)

    def place(self, rows: list[Row]) -> list[Row]:
        """Return the rows with the `path` of their shard, and their `member` in it."""
        placed = list(rows)
        for name, span in self._shards.items():
            for position, row in enumerate(r for r in span if CAUSE not in rows[r]):
                member = position if self._kind == "parquet" else self._clip_name(row, rows[row])
                placed[row] = rows[row] | {"path": name, "member": str(member)}
        return placed

    def _clip_name(self, number: int, row: Row) -> str:
        stem, suffix = self._units[number].output, str(row["suffix"])
        return stem + suffix if self._kind == "parquet" else webdataset.member_name(stem, suffix)

    def pack(self, rows: list[Row], table: Columns, notes: Notes, runner: Runner) -> list[str]:
        """Write the shards that are not finished, and return all their names.

        `table` has the columns to embed for each of `rows`.
        """
        metadata = None
        if self._kind == "parquet":
            from kervox.corpus.kinds.parquet import typed

            table, metadata = typed(table, notes)
        names, tasks, size = [], [], 0
        for name, span in self._shards.items():
            done = [row for row in span if CAUSE not in rows[row]]
            kept = [_without_piece(rows[row]) if CAUSE not in rows[row] else None for row in span]
            names += [name] * bool(done)
            if done and self._ownership.finished(name, self._keys[name]) != {"rows": kept}:
                self._ownership.taken.add(name)
                size += sum(rows[row]["size"] for row in done)
                tasks.append((name, done, kept))

        def task(name: str, done: list[int], kept: list[Row | None]) -> Task:
            clips = [
                (
                    self._clip_name(n, rows[n]),
                    self.pieces.path_of(rows[n]),
                    rows[n]["first_byte"],
                    rows[n]["size"],
                )
                for n in done
            ]
            entry = Entry(self._keys[name], {"rows": kept}, name, origin=self._ownership.origin)
            where = self.workspace, self._ownership.folder, entry
            return Task(
                "pack-shard", _pack, *where, take(table, done), metadata, clips, uses_blas=False
            )

        if tasks:
            runner.progress.begin("Packing shards")
            here = runner.is_brief(size / _PACKED_BYTES_PER_SECOND)
            runner.gather((task(*each) for each in tasks), here=here)
        return names


def _without_piece(row: Row) -> Row:
    return {
        name: value for name, value in row.items() if name not in ("path", "member", *_IN_A_PIECE)
    }


def _shard_rows(segments: Sequence[Segment]) -> Iterator[range]:
    """Cut rows into shards by their count, and by their shares of their files' bytes."""
    sharing, start, size = Counter(each.path for each in segments), 0, 0.0
    for row, each in enumerate(segments):
        is_stored = each.header is not None
        size += each.size if is_stored else each.size / sharing[each.path]
        if row + 1 - start == MOST_ROWS or size >= _MOST_SOURCE_BYTES or row + 1 == len(segments):
            yield range(start, row + 1)
            start, size = row + 1, 0.0


def _pack(
    workspace: Workspace,
    folder: Location,
    entry: Entry,
    table: Columns,
    metadata: dict[str, str] | None,
    clips: list[tuple[str, Location, int, int]],
) -> None:
    def opened() -> Iterator[tuple[str, int, Any]]:
        for name, piece, offset, size in clips:
            with io.BufferedReader(open_bytes(piece, offset + size)) as file:
                file.seek(offset)
                yield name, size, file

    draft: Path = workspace.new_file()
    try:
        if metadata is None:
            webdataset.write_shard(draft, table, opened())
        else:
            from kervox.corpus.kinds import parquet

            parquet.write_shard(draft, table, metadata, opened())
        made = Entry.of(draft, entry.name, entry.key, entry.columns, entry.origin)
        for error in filter(None, publish(workspace, folder, [(draft, made)])):
            raise error
    finally:
        draft.unlink(missing_ok=True)
