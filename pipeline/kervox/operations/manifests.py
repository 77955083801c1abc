"""An output folder's table, and the manifests that are written from it."""

from collections.abc import Sequence
from typing import Any

from kervox.corpus.columns import (
    CAUSE,
    LENGTH,
    Columns,
    Row,
    concatenate,
    free_name,
    from_rows,
    get,
    making_way,
    row_count,
    take,
    texts,
    visible,
)
from kervox.corpus.corpus import Corpus
from kervox.corpus.kinds.interface import MANIFESTS, SHARD_SUFFIXES
from kervox.corpus.kinds.spreadsheets import read_cells
from kervox.corpus.names import unique
from kervox.corpus.notes import notes_name
from kervox.corpus.saving import NEEDED
from kervox.corpus.segment import Segment
from kervox.corpus.standard import MEASURED, OF_THE_RUN, PLACE, without_run
from kervox.corpus.writing import manifest_files
from kervox.errors import Failure, RecordingError, UsageError
from kervox.flow.outputs.ownership import Ownership

MANIFEST = MANIFESTS["csv"]
_FIRST = ("path", "speaker", "source", "status", "cause", *MEASURED, "clipped")
_OF_THE_FILE = (
    "path",
    "sr",
    "channels",
    "length",
    "clipped",
    "piece",
    "first_byte",
    "size",
    "suffix",
)
_PLAIN_COLUMNS = len((*_FIRST, "id", *PLACE[2:], LENGTH))
_DURATION_TOLERANCE = 0.2


def output_table(
    corpus: Corpus, rows: Sequence[Row], prefix: str, cut: bool, split: bool, with_source: bool
) -> tuple[Columns, list[Failure]]:
    """Return the table of the outputs in `rows`, and the rows that their recordings do not hold.

    Only a table that is `cut` and wanted `with_source` says where each row was in its recording.
    """
    segments, failures = corpus.segments, list[Failure]()

    def placed(segment: Segment, row: Row) -> Row:
        try:
            return (
                _failed(segment, row[CAUSE], cut)
                if CAUSE in row
                else _placed(segment, row, cut, split)
            )
        except RecordingError as error:
            failures.append(Failure(segment.label, str(error)))
            return _failed(segment, str(error), cut)

    own = from_rows(map(placed, segments, rows))
    given = without_run(visible(corpus.table))
    added = dict.fromkeys(name for row in rows for name in row.keys() - {*_OF_THE_FILE, CAUSE})
    news = {name: [row.get(name) for row in rows] for name in _in_order(added, rows)}
    origins: Columns = {}
    if cut and with_source and not _were_cut_already(given, own, segments):
        ends = zip(segments, get(own, "duration"), strict=True)
        origins["source_start"] = [segment.start for segment in segments]
        origins["source_end"] = [s.end or (d and round(s.start + d, 6)) for s, d in ends]
    if (cut or split) and any(segment.channel is not None for segment in segments):
        origins["source_channel"] = [segment.channel for segment in segments]
    ids = [prefix + segment.id for segment in segments] if prefix else given["id"]
    member = {"member": news.pop("member")} if "member" in news else {}

    replaced = {*PLACE, "id", "speaker", *(n for n in MEASURED if _means_the_same(n, given, own))}
    replaced |= {"recording_id", "cut_id"} if cut and with_source else set()
    given = {name: column for name, column in given.items() if name not in replaced}
    own["speaker"] = corpus.table.get("speaker") or get(own, "speaker")
    table = {name: own[name] for name in _FIRST} | news | {"id": ids}
    table |= {name: own[name] for name in ("start", "end", "channel")} | member | origins
    return table | making_way(given, table) | {LENGTH: own[LENGTH]}, failures


def _were_cut_already(given: Columns, own: Columns, segments: Sequence[Segment]) -> bool:
    """Tell whether the rows are whole clips, whose `source_start` and `source_end` still hold."""
    times = get(given, "source_start"), get(given, "source_end"), get(own, "duration")
    return "source_start" in given and not any(
        each.start
        or (
            {type(start), type(end)} == {float}
            and length
            and end - start - length > _DURATION_TOLERANCE
        )
        for each, start, end, length in zip(segments, *times, strict=True)
    )


def _in_order(names: dict[str, Any], rows: Sequence[Row]) -> list[str]:
    first = next((row for row in rows if CAUSE not in row), {})
    return [name for name in dict.fromkeys([*first, *names]) if name in names]


def _placed(segment: Segment, row: Row, cut: bool, split: bool) -> Row:
    sr, length = row["sr"], row["length"]
    start, end, channel = 0.0, round(length / sr, 6), None
    duration = end
    if not (cut or segment.is_whole):
        if not split:
            segment.check_channel(row["channels"])
        segment.span(sr, length)
        start, channel = segment.start, None if split else segment.channel
        duration, end = round(min(segment.end or end, end) - start, 6), segment.end or end
    return {
        "path": row["path"],
        "source": segment.name,
        "status": "ok",
        "cause": None,
        "duration": duration,
        "sample_rate": sr,
        "channels": row["channels"],
        "clipped": row["clipped"],
        "start": start,
        "end": end,
        "channel": channel,
        LENGTH: length,
    }


def _failed(segment: Segment, cause: str, cut: bool) -> Row:
    place = {} if cut or segment.is_whole else {n: getattr(segment, n) for n in PLACE[2:]}
    empty = dict.fromkeys(("path", *MEASURED, "clipped", *PLACE[2:], LENGTH))
    return empty | place | {"source": segment.name, "status": "failed", "cause": cause}


def _means_the_same(name: str, given: Columns, own: Columns) -> bool:
    """Tell whether an input's column is what Kervox measures anew, and not milliseconds, say."""
    if name not in given:
        return True
    if name != "duration":
        return set(map(type, get(given, name))) <= {int, type(None)}
    pairs = zip(get(given, name), get(own, name), strict=True)
    return not any(
        old and new and abs(old - new) > _DURATION_TOLERANCE + new / 2 for old, new in pairs
    )


class Manifests:
    """Writes `manifest.csv` and the manifest of one `kind`, with the rows of other corpora kept."""

    def __init__(self, ownership: Ownership, kind: str) -> None:
        self._ownership, self._kind = ownership, kind
        self._name = MANIFESTS.get(kind, MANIFEST)
        self._family = [
            name for name in ownership.names if name.startswith("kaldi/") and kind == "kaldi"
        ]
        for name in {MANIFEST, self._name, *self._family}:
            ownership.require(name, shared=True)
        entries = ownership.describing(MANIFEST)[:1]
        # The manifest is a block of rows for each corpus that has been written into the folder.
        self._blocks: list[tuple[str, Any]] = [
            b for e in entries for b in e.columns.get("corpora", [(e.origin, None)])
        ]
        is_shared = any(origin != ownership.origin for origin, _ in self._blocks)
        if kind in SHARD_SUFFIXES and is_shared:
            if not ownership.overwrite:
                problem = "it holds another corpus, and shards cannot be added to it"
                raise UsageError(f"{ownership.folder}: {problem}; pass --overwrite to replace it")
            self._blocks = []

    def write(self, corpus: Corpus, table: Columns) -> set[str]:
        """Put the manifests in place, and return the files that their rows name."""
        ownership, blocks = self._ownership, self._earlier_rows(table)
        table = concatenate([*blocks.values(), table])
        if blocks:
            table["id"] = unique(texts(table, "id"))
        counts: list[Any] = [[origin, row_count(block)] for origin, block in blocks.items()]
        counts.append([ownership.origin, row_count(table) - sum(count for _, count in counts)])
        if self._name != MANIFEST and any(get(table, "path")):
            files = manifest_files(
                self._with_audio(corpus, table), self._kind, self._name, corpus.notes
            )
            ownership.write(files, optional=["kaldi/exact"])
        ownership.workspace.note_corpus(corpus.origin)
        is_plain = (
            corpus.is_plain and not blocks and self._kind == "csv" and len(table) == _PLAIN_COLUMNS
        )
        notes = corpus.notes | {"plain": is_plain}
        ownership.write(manifest_files(table, "csv", MANIFEST, notes), {"corpora": counts})
        ownership.remove([*self._family, self._name, *map(notes_name, (MANIFEST, self._name))])
        return set(texts(table, "path"))

    def _earlier_rows(self, table: Columns) -> dict[str, Columns]:
        """Return other corpora's rows, less those that this run has taken over."""
        ownership, blocks, first = self._ownership, dict[str, Columns](), 0
        if all(origin == ownership.origin for origin, _ in self._blocks):
            return blocks
        earlier = visible(read_cells(ownership.folder / MANIFEST))
        paths, ids = texts(earlier, "path"), texts(earlier, "id")
        if "id" not in earlier:
            earlier["id"] = ids = [path.rpartition(".")[0] for path in paths]
        current = set(zip(texts(table, "path"), texts(table, "id"), strict=True))
        replaced = ownership.taken if ownership.overwrite else ()
        for origin, count in self._blocks:
            rows = range(first, first := first + (len(paths) if count is None else count))
            kept = [r for r in rows if paths[r] and paths[r] not in replaced]
            kept = [r for r in kept if (paths[r], ids[r]) not in current]
            if kept and origin != ownership.origin:
                blocks[origin] = take(earlier, kept)
        return blocks

    def for_loaders(self, corpus: Corpus, table: Columns) -> Columns:
        """Return a table without the run's own columns, whose names go back to the input's."""
        given = without_run(corpus.table)
        names = {free_name(name, given): name for name in OF_THE_RUN if name in given}
        columns = {names.get(n, n): c for n, c in table.items() if n not in OF_THE_RUN}
        if not any(speaker is not None for speaker in get(columns, "speaker")):
            del columns["speaker"]
        return {"id": columns["id"]} | columns

    def _with_audio(self, corpus: Corpus, table: Columns) -> Columns:
        """Return the finished rows. Only an audio folder's paths are relative."""
        folder, paths = self._ownership.folder, get(table, "path")
        columns = take(
            self.for_loaders(corpus, table), [row for row, path in enumerate(paths) if path]
        )
        if self._kind == "audiofolder":
            return columns
        columns["path"] = [f"{folder}/{path}" for path in paths if path]
        columns = Corpus(columns, str(folder)).measured(NEEDED.get(self._kind, ())).table
        return take(columns, [row for row, cause in enumerate(get(columns, CAUSE)) if not cause])
