"""`ingest`: a corpus into the zarr store, which appears whole or not at all."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kervox.corpus.discovery import is_store, list_corpus
from kervox.corpus.reading import decode_to, probe, read_in_order
from kervox.corpus.records import Access, Failure, Recording, Source
from kervox.corpus.store import read_index
from kervox.corpus.store_writing import (
    Layout,
    create_store,
    missing_chunks,
    seal_store,
    write_chunks,
)
from kervox.errors import KervoxError, UsageError
from kervox.flow.intake.survey import survey
from kervox.flow.outputs.results import RunResult, log_failures, log_passed_over
from kervox.flow.outputs.workspace import Workspace, fingerprint, is_occupied
from kervox.flow.scheduling.progress import Progress
from kervox.flow.scheduling.runner import Job, Runner, Task
from kervox.flow.scheduling.sizing import MAX_TASK_SAMPLES, Budget

if TYPE_CHECKING:
    from distributed import Client


def ingest(
    source: str | os.PathLike[str],
    store: str | os.PathLike[str],
    *,
    workers: int | None = None,
    client: "Client | None" = None,
    overwrite: bool = False,
    speaker_level: int = 1,
    progress: bool = False,
) -> RunResult:
    """Load a file or a folder into a time-frequency store. Bad files are left out and listed.

    The same call resumes an interrupted run, and rebuilds the store if the corpus changed.
    `overwrite` allows a rebuild that drops recordings. The other options are `enhance`'s.
    """
    source, store = Path(source), Path(store)
    runner = Runner(client, workers, Progress(progress))
    if is_store(source):
        raise UsageError(f"{source}: it is a store already")
    listing = list_corpus(source, speaker_level)
    if source.resolve().is_relative_to(store.resolve()):
        raise UsageError(f"{store}: the store cannot be, or hold, its input")
    if is_occupied(store) and not is_store(store):
        raise UsageError(f"{store}: it exists and is not a store; choose another name")
    log_passed_over(listing, store)

    workspace = Workspace.beside(store.resolve())
    with workspace.held(store), runner:
        held = read_index(store) if is_store(store) else []
        stamps = {_stamp(recording.source) for recording in held}
        unchanged = [file for file in listing.sources if _stamp(file) in stamps]
        examine = partial(_measure, workspace)
        others = [file for file in listing.sources if _stamp(file) not in stamps]
        recordings, failures = survey(others, runner, examine)
        if recordings or len(unchanged) < len(held):
            again, broken = survey(unchanged, runner, examine)
            recordings = sorted(recordings + again, key=lambda recording: recording.source.name)
            unchanged, failures = [], failures + broken
        if recordings:
            if not overwrite:
                _check_nothing_dropped(store, held, recordings)
            workspace.replace_folder(store.resolve(), _build(recordings, workspace, runner))
        workspace.clear_parts()
    seconds = sum(recording.seconds for recording in recordings)
    failures = sorted(listing.failures + failures)
    log_failures(failures)
    return RunResult(len(recordings), len(unchanged), seconds, failures)


def _stamp(source: Source) -> Source:
    return source._replace(path="")


def _measure(workspace: Workspace, source: Source) -> Recording:
    """Find the exact length, and any damage, before the recording is given its place."""
    recording = probe(source)
    if recording.access is Access.STREAM and recording.samples > MAX_TASK_SAMPLES // 8:
        return decode_to(recording, workspace.new_draft())
    plain = (
        recording.format.sample_format.startswith("PCM") and recording.format.container != "FLAC"
    )
    if plain and recording.access is Access.SEEK:
        return recording
    return replace(recording, length=sum(block.shape[1] for block in read_in_order(recording)))


def _check_nothing_dropped(store: Path, held: list[Recording], new: list[Recording]) -> None:
    dropped = {old.source.name for old in held} - {recording.source.name for recording in new}
    if dropped:
        raise UsageError(
            f"{store}: rebuilding it would drop {len(dropped):,} recording(s), such as "
            f"{min(dropped)}; pass --overwrite to allow that"
        )


def _build(recordings: list[Recording], workspace: Workspace, runner: Runner) -> Path:
    """Build the store out of sight, going on from any earlier attempt at the same one."""
    by_rate = defaultdict(list)
    for recording in recordings:
        by_rate[recording.sr].append(recording)
    layouts = [Layout.of(group) for group in by_rate.values()]
    building = workspace.parts / fingerprint([recording.source for recording in recordings])
    if not building.exists():
        workspace.clear_parts()
        create_store(draft := workspace.new_draft(), layouts)
        workspace.parts.mkdir()
        draft.rename(building)

    missing = [(layout, missing_chunks(building, layout)) for layout in layouts]
    samples = [sum(map(len, chunks)) * layout.stft.hop_length for layout, chunks in missing]
    runner.progress.begin(
        sum(n / layout.stft.sr for n, layout in zip(samples, layouts, strict=True))
    )
    small = len(recordings) == 1 and sum(samples) <= MAX_TASK_SAMPLES
    budget = Budget(sum(samples), 1 if small else runner.threads, 4 * MAX_TASK_SAMPLES)
    jobs = (job for layout, chunks in missing for job in _jobs(building, layout, chunks, budget))
    runner.run(jobs, small=small)
    seal_store(building)
    return building


def _jobs(building: Path, layout: Layout, chunks: list[range], budget: Budget) -> Iterator[Job]:
    def job(pack: list[range]) -> Job:
        work = [(chunk, layout.recordings_in(chunk)) for chunk in pack]
        seconds = sum(map(len, pack)) * layout.stft.hop_length / layout.stft.sr
        (error,) = yield [Task("analyse", write_chunks, building, work, seconds=seconds)]
        if error is not None:
            raise KervoxError(f"the store is unfinished: {Failure.of('', error).cause}")

    return map(job, budget.pack(chunks, lambda chunk: len(chunk) * layout.stft.hop_length))
