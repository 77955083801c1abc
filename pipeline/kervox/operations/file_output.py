"""Writing an operation's audio for one recording, into a file or a pipe."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import soundfile

from kervox.audio import reading
from kervox.audio.formats import (
    MEDIA_SUFFIXES,
    WAV_FAMILY,
    WRITABLE_SUFFIXES,
    AudioFormat,
    Header,
)
from kervox.audio.pipes import PipedRecording
from kervox.corpus.corpus import Corpus
from kervox.errors import RecordingError, UsageError, cause_of
from kervox.flow.operation import Branch, Operation
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.sinks.folder import FileSink
from kervox.operations import streaming
from kervox.operations.job import Job, Source
from kervox.operations.results import RunResult
from kervox.storage.locations import Location, PathLike, is_same, locate


def is_one_file(job: Job, corpus: Corpus) -> bool:
    """Tell whether the job's output is one file, and not a folder with a manifest."""
    is_whole = corpus.is_recording and len(corpus) == 1 and corpus.segments[0].is_whole
    return is_whole and not (job.format or job.cut)


def write_file(
    job: Job, corpus: Corpus, output: Location, operation: Operation, name: object = None
) -> RunResult:
    """Write a corpus of one recording, which messages call `name`, into a file or a folder."""
    source, conversion = locate(corpus.name), job.conversion
    held = _header(corpus, name or source).format
    if output.is_dir():
        suffix = f".{conversion.audio_format}" if conversion.audio_format else held.new_suffix
        output /= source.stem + suffix if suffix else source.name
    _check_output_file(source, output, job)
    kind, suffix = conversion.format_for(held), output.suffix.lower()
    # A name that merely repeats the source's says nothing: TIMIT's `.wav` files are SPHERE.
    as_it_came = suffix == source.suffix.lower() and not held.new_suffix
    container = kind.container if as_it_came else WRITABLE_SUFFIXES.get(suffix, kind.container)
    if container != kind.container and not (container == "WAV" and kind.container in WAV_FAMILY):
        if not soundfile.check_format(container, kind.sample_format):
            raise UsageError(
                f"{suffix} cannot hold the {kind.sample_format} samples of {name or source.name}"
            )
        kind = AudioFormat(container, kind.sample_format)

    path = output.parent.resolve() / output.name
    with job.executor.writing(Workspace.beside(path), output) as workspace:
        sink = FileSink(workspace, conversion, path, kind)
        (mapped,) = job.executor.map(corpus, Branch(operation, sink))
        if mapped.done or name:  # What came through a pipe cannot be resumed.
            workspace.clear_parts()
    for _, cause in mapped.failures:
        raise RecordingError(f"{name or source}: {cause}")
    below = int(conversion.falls_short(mapped.rows[0].get("loudness")))
    return RunResult(1, 0, mapped.seconds, [], below_loudness=below)


def write_piped(job: Job, source: Source, output: PathLike, operation: Operation) -> RunResult:
    """Write one recording, where its input or its output is a pipe, or both are."""
    from_pipe, to_pipe = streaming.is_pipe(source), streaming.is_pipe(output)
    if job.format or job.cut or job.chooses_rows or not job.executor.is_local:
        raise UsageError("a pipe holds one whole recording, which is worked on in this machine")
    path, name = None if to_pipe else locate(output), source if from_pipe else None
    if path is not None:
        if path.is_dir():
            raise UsageError(f"{path}: audio from a pipe has no name; name the output file")
        _check_output_file(None, path, job)
    with ExitStack() as stack:
        # Beside the output there is room for audio, where the temporary folder may be memory.
        near = path.parent if isinstance(path, Path) and path.parent.is_dir() else None
        spool = Path(stack.enter_context(TemporaryDirectory(prefix=".kervox-", dir=near)), "in")
        inlet: Any = from_pipe and stack.enter_context(streaming.opened(source, "rb"))
        outlet: Any = to_pipe and stack.enter_context(streaming.opened(output, "wb"))
        flows = to_pipe and streaming.can_flow(job.conversion)
        if inlet and not flows:
            with spool.open("wb") as file:
                shutil.copyfileobj(inlet, file)
        corpus = None if inlet and flows else job.read(spool if inlet else source)
        if corpus is not None and not is_one_file(job, corpus):
            raise UsageError(f"{corpus.name}: a pipe holds one recording, and not a corpus")
        if corpus is None or flows:
            try:
                parts = _from_pipe(inlet, spool) if corpus is None else _from_file(corpus)
                with job.executor:
                    progress = job.executor.progress
                    seconds = streaming.flow(*parts, operation, job.conversion, outlet, progress)
            except RecordingError as error:
                raise RecordingError(f"{source}: {error}") from None
            return RunResult(1, 0, seconds, [])
        finished = spool.with_name(f"out.{job.conversion.audio_format or 'wav'}")
        result = write_file(job, corpus, path or finished, operation, name)
        if outlet:
            with finished.open("rb") as file:
                shutil.copyfileobj(file, outlet)
            outlet.flush()
        return result


def _from_pipe(pipe: Any, spool: Path) -> tuple[reading.Opener, Header, Any]:
    recording = PipedRecording(pipe, spool)
    return recording.opener, recording.header, recording.blocks()


def _from_file(corpus: Corpus) -> tuple[reading.Opener, Header, Any]:
    opener, header = corpus.segments[0].opener, corpus.segments[0].probe()
    return opener, header, reading.decode_whole(opener, header)


def _header(corpus: Corpus, name: object) -> Header:
    try:
        return corpus.segments[0].probe()
    except (RecordingError, OSError) as error:
        raise RecordingError(f"{name}: {cause_of(error)}") from None


def _check_output_file(source: Location | None, output: Location, job: Job) -> None:
    suffix, chosen = output.suffix.lower(), job.conversion.audio_format
    if chosen is not None and suffix in MEDIA_SUFFIXES and suffix != f".{chosen}":
        raise UsageError(f"{output}: its name does not fit --audio-format {chosen}")
    if chosen is None and suffix in MEDIA_SUFFIXES - WRITABLE_SUFFIXES.keys():
        raise UsageError(
            f"{output}: outputs are lossless; name it .wav or .flac, or see --audio-format"
        )
    if source is not None and is_same(output, source):
        raise UsageError(f"{output}: the output cannot be the input")
    if output.exists() and not output.is_file():
        raise UsageError(f"{output}: not a regular file")
    if (output.exists() or os.path.islink(str(output))) and not job.overwrite:
        raise UsageError(f"{output}: it exists; pass --overwrite to replace it")
