"""`ingest`: a corpus into the zarr store, which appears whole or not at all."""

import posixpath
from typing import Any

from kervox.audio.formats import Access, AudioFormat, Header
from kervox.corpus.cells import to_json
from kervox.corpus.columns import Columns, get, making_way, rows_of, take, visible
from kervox.corpus.corpus import Corpus
from kervox.corpus.kinds.json_tables import embedded_columns
from kervox.corpus.names import cut_stems, unique
from kervox.corpus.standard import without_run
from kervox.corpus.store import (
    DamagedStoreError,
    chunks_are_sound,
    open_groups,
    read_index,
    read_origin,
)
from kervox.corpus.store_index import DIGEST
from kervox.corpus.store_writing import Layout, create_store, lay_out, seal_store, write_chunks
from kervox.dsp.spans import batches, split
from kervox.errors import UsageError, log_failures
from kervox.fingerprints import fingerprint
from kervox.flow.executor import Executor, Mapped
from kervox.flow.operation import Branch
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.sinks.pieces import PieceSink
from kervox.flow.tasks import Task
from kervox.operations.decoding import Decode, decoded
from kervox.operations.job import Job, Source
from kervox.operations.results import RunResult
from kervox.storage.locations import (
    Location,
    PathLike,
    is_occupied,
    is_store,
    is_within,
    locate,
    remove_tree,
)

# The CPU seconds that it takes to write a chunk, and to check one.
_WRITING_COST, _CHECKING_COST = 0.01, 0.004
_MOST_CHUNKS_PER_TASK = 100


def ingest(source: Source, store: PathLike, **options: Any) -> RunResult:
    """Load a corpus and its columns into a time-frequency store. Bad rows are left out and listed.

    The same call resumes an interrupted run, and rebuilds a store that is damaged or out of date.

    Parameters
    ----------
    **options
        Those of `export` that write no audio. `overwrite` allows a rebuild that drops recordings.

    Returns
    -------
    RunResult
    """
    job, path = Job(options), locate(store)
    corpus, executor = job.read(source, path), job.executor
    if corpus.source is not None and is_store(corpus.source):
        raise UsageError(f"{corpus.name}: it is a store already")
    if any(is_within(locate(each or "/"), path) for each in (corpus.name, corpus.base)):
        raise UsageError(f"{path}: the store cannot be, or hold, its input")
    table = embedded_columns(without_run(visible(corpus.table)), ())
    table["speaker"] = table.get("speaker") or get(table, "speaker")
    rows = zip(corpus.segments, rows_of(table), strict=True)
    digests = [fingerprint(segment.stamp, to_json(row)) for segment, row in rows]

    with executor.writing(Workspace.beside(path), path) as workspace:
        held, stored = _contents(path, executor)
        sink, unchanged = PieceSink(workspace, "decoded"), sum(map(stored.__contains__, digests))
        # Rows that failed before are tried first: if they fail again, nothing has to be rebuilt.
        others = corpus.take(row for row, digest in enumerate(digests) if digest not in stored)
        is_current = 0 < unchanged == len(stored)
        (mapped,) = executor.map(others if is_current else corpus, Branch(Decode(), sink))
        if is_current and mapped.succeeded:
            sink = PieceSink(workspace, "decoded")
            (mapped,) = executor.map(corpus, Branch(Decode(), sink))
        seconds = 0.0
        if mapped.succeeded:
            columns, sources = _stored_rows(corpus, table, digests, mapped)
            if not job.overwrite:
                _check_nothing_is_lost(path, held, sources, corpus)
            layouts = _lay_out(sink, mapped)
            built = _build(layouts, columns, sources, corpus, workspace, executor)
            workspace.replace_folder(path.resolve(), built)
            unchanged = 0
            seconds = sum(p.header.length / p.header.sr for each in layouts for p in each.placed)
        workspace.clear_parts()
    log_failures(mapped.failures)
    return RunResult(
        len(mapped.succeeded), unchanged, seconds, mapped.failures, 0, corpus.passed_over
    )


def _contents(store: Location, executor: Executor) -> tuple[dict[str, tuple[int, int]], set[str]]:
    """Return each recording's source's size and time, and the rows' digests if all is sound."""
    if not is_store(store):
        if is_occupied(store):
            raise UsageError(f"{store}: it exists and is not a store; choose another name")
        return {}, set()
    try:
        recordings, cells, _ = read_index(store)
        counts = {rate: group["stft"].nchunks for rate, group in open_groups(store).items()}
    except (DamagedStoreError, KeyError):
        return {}, set()
    stamps = zip(cells["source_size"], cells["source_mtime_ns"], strict=True)
    held = {name: stamp for (name, _), stamp in zip(recordings, stamps, strict=True)}
    tasks = [
        Task("check-chunks", chunks_are_sound, store.resolve(), rate, chunks, uses_blas=False)
        for rate, count in counts.items()
        for chunks in split(range(count), _MOST_CHUNKS_PER_TASK)
        if DIGEST in cells
    ]
    executor.progress.begin("Checking the store")
    here = executor.is_brief(sum(counts.values()) * _CHECKING_COST)
    return held, set(cells.get(DIGEST, ()) if all(executor.gather(tasks, here=here)) else ())


def _stored_rows(
    corpus: Corpus, table: Columns, digests: list[str], mapped: Mapped
) -> tuple[Columns, Columns]:
    """Return the decoded rows' columns and sources. Part of a recording is named after its id."""
    rows = mapped.succeeded
    segments, table = [corpus.segments[row] for row in rows], take(table, rows)
    stems = cut_stems((each.id for each in segments), (each.name for each in segments))
    is_whole = [
        mapped.rows[row]["is_whole"] and s.label == s.name
        for row, s in zip(rows, segments, strict=True)
    ]
    names = [
        each.name if whole else stem + posixpath.splitext(each.name)[1]
        for each, stem, whole in zip(segments, stems, is_whole, strict=True)
    ]
    if not all(is_whole):
        spans = {
            f"source_{n}": [getattr(each, n) for each in segments]
            for n in ("start", "end", "channel")
        }
        table = making_way({n: c for n, c in table.items() if n != "recording_id"}, spans) | spans
    sources = {"path": unique(names), DIGEST: [digests[row] for row in rows]}
    return table, sources | {
        f"source_{n}": [getattr(s, n) for s in segments] for n in ("size", "mtime_ns")
    }


def _check_nothing_is_lost(
    store: Location, held: dict[str, tuple[int, int]], sources: Columns, corpus: Corpus
) -> None:
    stamps = zip(sources["source_size"], sources["source_mtime_ns"], strict=True)
    new = dict(zip(sources["path"], stamps, strict=True))
    is_same = not held or read_origin(store) in (None, fingerprint(corpus.origin))
    if lost := [
        name for name in held if name not in new or not (is_same or new[name] == held[name])
    ]:
        raise UsageError(
            f"{store}: rebuilding it would drop {len(lost):,} recording(s), such as "
            f"{min(lost)}; pass --overwrite to allow that"
        )


def _lay_out(sink: PieceSink, mapped: Mapped) -> list[Layout]:
    rows = [mapped.rows[row] for row in mapped.succeeded]
    audio = [decoded(sink, row) for row in rows]
    headers = (
        Header(AudioFormat(*row["format"]), each.sr, each.channels, each.length, Access.STORE)
        for row, each in zip(rows, audio, strict=True)
    )
    return lay_out(list(zip(audio, headers, strict=True)))


def _build(
    layouts: list[Layout],
    table: Columns,
    sources: Columns,
    corpus: Corpus,
    workspace: Workspace,
    executor: Executor,
) -> Location:
    """Fill the store out of sight, going on from any earlier attempt at the same one."""
    folder = workspace.parts / "store"
    building, laid_out = folder / "zarr", folder / fingerprint(sources, corpus.origin)
    if not (laid_out.exists() and is_store(building)):
        remove_tree(folder)
        create_store(building, layouts, table, sources, fingerprint(corpus.origin))
        laid_out.write_bytes(b"")
    missing = [(layout, layout.missing_chunks(building)) for layout in layouts]
    count = sum(len(chunks) for _, chunks in missing)
    here = executor.is_brief(count * _WRITING_COST)
    size = min(_MOST_CHUNKS_PER_TASK, 1 + count // (1 if here else 4 * executor.threads))
    tasks = [
        Task(
            "analyse",
            write_chunks,
            building,
            [(chunk, layout.placed_in(chunk)) for chunk in pack],
            seconds=sum(map(len, pack)) * layout.stft.hop_length / layout.stft.sr,
            uses_blas=False,
        )
        for layout, chunks in missing
        for pack in batches(chunks, size)
    ]
    executor.progress.begin("Storing", seconds=sum(task.seconds for task in tasks))
    executor.gather(tasks, here=here)
    seal_store(building)
    return building
