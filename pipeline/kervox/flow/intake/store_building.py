"""Filling a store's chunks on the workers, out of sight."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from kervox.corpus.discovery import is_store
from kervox.corpus.records import Failure, Recording
from kervox.corpus.signals import stream_samples
from kervox.corpus.store_writing import (
    Layout,
    create_store,
    missing_chunks,
    seal_store,
    write_chunks,
)
from kervox.errors import KervoxError, RecordingError
from kervox.flow.fingerprints import fingerprint
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.outcomes import process
from kervox.flow.scheduling.runner import Runner
from kervox.flow.scheduling.sizing import MAX_SAMPLES_AT_ONCE, Budget
from kervox.flow.scheduling.tasks import Job, Task, attempt_each
from kervox.storage.locations import Location, remove_tree


def build_store(
    recordings: Sequence[Recording], workspace: Workspace, runner: Runner
) -> tuple[Location, list[Failure]]:
    """Go on from any earlier attempt at the same store. With failures, it is left unfinished."""
    by_rate = defaultdict(list)
    for recording in recordings:
        by_rate[recording.sr].append(recording)
    layouts = [Layout.of(group) for group in by_rate.values()]
    folder = workspace.parts / "store"
    building, laid_out = folder / "zarr", folder / fingerprint([r.source for r in recordings])
    if not (laid_out.exists() and is_store(building)):
        remove_tree(folder)
        create_store(building, layouts)
        laid_out.write_bytes(b"")

    if not (stopped := _fill(building, layouts, runner)):
        seal_store(building)
        return building, []
    # A chunk holds many recordings, so those of the tasks that failed are tried one by one.
    runner.progress.begin("Finding the bad files", files=len(stopped))
    alone = ([recording] for recording in stopped)
    if failures := process(runner, "check", partial(attempt_each, _read_through), alone).failures:
        return building, failures
    raise _unfinished(next(iter(stopped.values())))


def _fill(
    building: Location, layouts: Sequence[Layout], runner: Runner
) -> dict[Recording, RecordingError]:
    """Write the missing chunks. Return the recordings of tasks that a bad file may have stopped."""
    missing = [(layout, missing_chunks(building, layout)) for layout in layouts]
    seconds = sum(layout.seconds_in(chunks) for layout, chunks in missing)
    samples = round(sum(layout.seconds_in(chunks) * layout.stft.sr for layout, chunks in missing))
    small = (
        sum(len(layout.recordings) for layout in layouts) == 1 and samples <= MAX_SAMPLES_AT_ONCE
    )
    budget = Budget(samples, 1 if small else runner.threads, 4 * MAX_SAMPLES_AT_ONCE)
    stopped: dict[Recording, RecordingError] = {}

    def job(layout: Layout, pack: list[range]) -> Job:
        work = [(chunk, layout.recordings_in(chunk)) for chunk in pack]
        (error,) = yield [
            Task("analyse", write_chunks, building, work, seconds=layout.seconds_in(pack))
        ]
        if isinstance(error, RecordingError):
            stopped.update({recording: error for _, held in work for recording in held})
        elif error is not None:
            raise _unfinished(error)

    jobs = (
        job(layout, pack)
        for layout, chunks in missing
        for pack in budget.pack(chunks, partial(_samples_in, layout))
    )
    runner.progress.begin("Storing", seconds=seconds)
    runner.run(jobs, small=small)
    return stopped


def _samples_in(layout: Layout, chunk: range) -> int:
    return len(chunk) * layout.stft.hop_length


def _read_through(recording: Recording) -> None:
    for _ in stream_samples(recording):
        pass


def _unfinished(error: BaseException) -> KervoxError:
    return KervoxError(f"the store is unfinished: {Failure.of('', error).cause}")
