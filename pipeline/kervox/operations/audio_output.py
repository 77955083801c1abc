"""Writing an operation's audio: a file for a file, or a folder with its manifests for a corpus."""

from collections.abc import Mapping, Sequence

from kervox.audio.formats import AUDIO_SUFFIXES
from kervox.corpus.columns import Columns, concatenate, get, visible
from kervox.corpus.corpus import Corpus
from kervox.corpus.kinds.folders import list_tree, suffix_of
from kervox.corpus.kinds.interface import SHARD_SUFFIXES, SHARDS
from kervox.corpus.kinds.json_tables import embedded_columns
from kervox.corpus.kinds.shards import NOTES, is_clip
from kervox.corpus.writing import notes_file
from kervox.errors import Failure, UsageError, log_failures
from kervox.flow.executor import Mapped
from kervox.flow.operation import Branch, Operation
from kervox.flow.outputs.ownership import Ownership
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.sinks.folder import FolderSink
from kervox.flow.sinks.shards import ShardSink
from kervox.operations.file_output import is_one_file, write_file, write_piped
from kervox.operations.job import Job, Source
from kervox.operations.manifests import Manifests, output_table
from kervox.operations.results import RunResult
from kervox.operations.streaming import is_pipe
from kervox.storage.locations import (
    WORK_FOLDER,
    Location,
    PathLike,
    is_same,
    is_store,
    is_within,
    locate,
)


def write_audio(job: Job, source: Source, output: PathLike, operation: Operation) -> RunResult:
    """Write a file into a file, or a corpus into a folder."""
    if is_pipe(source) or is_pipe(output):
        return write_piped(job, source, output, operation)
    path = locate(output)
    corpus = job.read(source, path)
    if is_one_file(job, corpus):
        return write_file(job, corpus, path, operation)
    check_output_folder(corpus, path, job.overwrite)
    with job.executor.writing(Workspace.inside(path), path) as workspace:
        result, _, _ = write_folder(job, corpus, path, workspace, {"": operation})
    log_failures(result.failures)
    return result


def check_output_folder(corpus: Corpus, output: Location, overwrite: bool) -> None:
    """Refuse a folder whose files would be mixed up with the corpus's."""
    base = locate(corpus.base or "/")
    source = corpus.source or base
    if output.exists() and not output.is_dir():
        raise UsageError(f"{output}: a file, but the output of {source} is a folder")
    if is_same(output, source) or is_same(output, base):
        raise UsageError(f"{output}: the output folder cannot be the input")
    if any(map(is_store, (output, *output.resolve().parents))):
        raise UsageError(f"{output}: the output folder cannot be in a zarr store")
    inside = is_within(output, source) and output.is_dir()
    if inside and not (output / WORK_FOLDER).exists() and list_tree(output).audio:
        raise UsageError(f"{output}: it holds recordings of the input; choose another folder")
    made_from = Workspace.inside(base).noted_corpus() if base.is_dir() else None
    if made_from is not None and is_same(made_from, output) and not overwrite:
        raise UsageError(f"{output}: {source} was made from it; swap them, or pass --overwrite")


def write_folder(
    job: Job,
    corpus: Corpus,
    output: Location,
    workspace: Workspace,
    operations: Mapping[str, Operation],
    also: Sequence[Branch] = (),
) -> tuple[RunResult, Columns, list[Mapped]]:
    """Write each operation's audio under its prefix, and `also` run other branches on one decode.

    Returns the result, the manifest's table, and what the other branches gave.
    """
    kind, folder = job.format or corpus.kind, output.resolve()
    ownership = Ownership(folder, workspace, corpus.origin, job.sources, job.overwrite)
    manifests = Manifests(ownership, kind)
    # These kinds' loaders take a row's whole file, and Kaldi's and NeMo's all of its channels.
    is_sharded = kind in SHARD_SUFFIXES
    has_parts = any(not segment.is_whole for segment in corpus.segments)
    has_clips = any(is_clip(*segment.recording) for segment in corpus.segments)
    cut = job.cut or is_sharded or has_clips or (kind == "audiofolder" and has_parts)
    split = job.conversion.mono or kind in ("kaldi", "nemo")
    sinks = [
        ShardSink(ownership, job.conversion, kind, prefix, visible(corpus.table))
        if is_sharded
        else FolderSink(
            ownership, job.conversion, prefix=prefix, cut=cut, split=split, portable=kind != "csv"
        )
        for prefix in operations
    ]
    mapped = job.executor.map(corpus, *map(Branch, operations.values(), sinks), *also)

    tables, failures, shards = [], set[Failure](), list[str]()
    for prefix, sink, own in zip(operations, sinks, mapped, strict=False):
        rows = sink.place(own.rows) if isinstance(sink, ShardSink) else own.rows
        table, unplaced = output_table(corpus, rows, prefix, cut, split, job.cut or has_parts)
        if isinstance(sink, ShardSink):
            columns = embedded_columns(manifests.for_loaders(corpus, table), ("audio",))
            shards += sink.pack(own.rows, columns, corpus.notes, job.executor)
        else:
            ownership.taken |= sink.written(rows)
        tables.append(table)
        failures.update(own.failures, unplaced)
    table = concatenate(tables)
    if is_sharded:
        ownership.write(notes_file(columns, f"{SHARDS}/{NOTES}", corpus.notes))
        packed = [name for name in ownership.names if name.startswith(f"{SHARDS}/")]
        ownership.remove(
            n for n in packed if n not in shards and suffix_of(n) == SHARD_SUFFIXES[kind]
        )
    listed = manifests.write(corpus, table)
    left_over = [n for n in ownership.names if n not in listed and suffix_of(n) in AUDIO_SUFFIXES]
    ownership.close()
    if not failures:
        workspace.clear_parts()

    own_maps = mapped[: len(sinks)]
    result = RunResult(
        sum(each.done for each in own_maps),
        sum(each.up_to_date for each in own_maps),
        sum(each.seconds for each in own_maps),
        sorted(failures),
        len(ownership.ours(left_over)),
        job.passed_over,
        sum(map(job.conversion.falls_short, get(table, "loudness"))),
    )
    return result, table, mapped[len(sinks) :]
