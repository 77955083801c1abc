"""Writing an operation's audio: a file for a file, or a folder with its manifests for a corpus."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import soundfile

from kervox.audio.formats import AUDIO_SUFFIXES, WRITABLE_SUFFIXES, AudioFormat
from kervox.audio.writing import WAV_FAMILY
from kervox.corpus.columns import Columns, concatenate, get, visible
from kervox.corpus.corpus import Corpus
from kervox.corpus.kinds.folders import list_tree, suffix_of
from kervox.corpus.kinds.interface import SHARD_SUFFIXES, SHARDS
from kervox.corpus.kinds.json_tables import embedded_columns
from kervox.corpus.kinds.shards import NOTES, is_clip
from kervox.corpus.writing import notes_file
from kervox.errors import Failure, RecordingError, UsageError, cause_of, log_failures
from kervox.flow.executor import Mapped
from kervox.flow.operation import Branch, Operation
from kervox.flow.outputs.ownership import Ownership
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.sinks.folder import FileSink, FolderSink
from kervox.flow.sinks.shards import ShardSink
from kervox.operations.job import Job, Source
from kervox.operations.manifests import Manifests, output_table
from kervox.storage.locations import (
    WORK_FOLDER,
    Location,
    PathLike,
    is_same,
    is_store,
    is_within,
    locate,
)


@dataclass(frozen=True)
class RunResult:
    """The outcome of a command that writes audio or a store.

    Attributes
    ----------
    done, up_to_date
        The files or segments that this run finished, and those that an earlier run had.
    seconds
        The duration of the audio in `done`.
    failures
        Each bad file's name, or segment's id, and cause. They are also logged, to `kervox`.
    left_over
        The outputs of earlier runs on this corpus that no row has now. They are not removed.
    passed_over
        How many of a folder's files are not recordings, by extension.
    below_loudness
        The rows whose peaks kept them from reaching the loudness that was asked for.
    """

    done: int
    up_to_date: int
    seconds: float
    failures: list[Failure]
    left_over: int = 0
    passed_over: Mapping[str, int] = field(default_factory=Counter)
    below_loudness: int = 0


def write_audio(job: Job, source: Source, output: PathLike, operation: Operation) -> RunResult:
    """Write a file into a file, or a corpus into a folder."""
    path = locate(output)
    corpus = job.read(source, path)
    if corpus.is_recording and corpus.segments[0].is_whole and not (job.format or job.cut):
        return _write_file(job, corpus, path, operation)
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
        corpus.passed_over,
        sum(map(job.conversion.falls_short, get(table, "loudness"))),
    )
    return result, table, mapped[len(sinks) :]


def _write_file(job: Job, corpus: Corpus, output: Location, operation: Operation) -> RunResult:
    source, (segment,), conversion = locate(corpus.name), corpus.segments, job.conversion
    try:
        held = segment.probe().format
    except (RecordingError, OSError) as error:
        raise RecordingError(f"{source}: {cause_of(error)}") from None
    if output.is_dir():
        suffix = conversion.audio_format or ("flac" if held.becomes_flac else None)
        output /= source.name if suffix is None else f"{source.stem}.{suffix}"
    _check_output_file(source, output, job)
    kind, suffix = conversion.format_for(held), output.suffix.lower()
    # A name that merely repeats the source's says nothing: TIMIT's `.wav` files are SPHERE.
    as_it_came = suffix == source.suffix.lower() and not held.becomes_flac
    container = kind.container if as_it_came else WRITABLE_SUFFIXES.get(suffix, kind.container)
    if container != kind.container and not (container == "WAV" and kind.container in WAV_FAMILY):
        if not soundfile.check_format(container, kind.sample_format):
            raise UsageError(
                f"{suffix} cannot hold the {kind.sample_format} samples of {source.name}"
            )
        kind = AudioFormat(container, kind.sample_format)

    path = output.parent.resolve() / output.name
    with job.executor.writing(Workspace.beside(path), output) as workspace:
        sink = FileSink(workspace, conversion, path, kind)
        (mapped,) = job.executor.map(corpus, Branch(operation, sink))
        if mapped.done:
            workspace.clear_parts()
    for _, cause in mapped.failures:
        raise RecordingError(f"{source}: {cause}")
    below = int(conversion.falls_short(mapped.rows[0].get("loudness")))
    return RunResult(1, 0, mapped.seconds, [], below_loudness=below)


def _check_output_file(source: Location, output: Location, job: Job) -> None:
    suffix, chosen = output.suffix.lower(), job.conversion.audio_format
    if chosen is not None and suffix in AUDIO_SUFFIXES and suffix != f".{chosen}":
        raise UsageError(f"{output}: its name does not fit --audio-format {chosen}")
    if chosen is None and suffix in AUDIO_SUFFIXES - WRITABLE_SUFFIXES.keys():
        raise UsageError(
            f"{output}: outputs are lossless; name it .wav or .flac, or see --audio-format"
        )
    if is_same(output, source):
        raise UsageError(f"{output}: the output cannot be the input")
    if output.exists() and not output.is_file():
        raise UsageError(f"{output}: not a regular file")
    if (output.exists() or os.path.islink(str(output))) and not job.overwrite:
        raise UsageError(f"{output}: it exists; pass --overwrite to replace it")
