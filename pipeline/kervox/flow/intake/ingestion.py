"""`ingest`: a corpus into the zarr store, which appears whole or not at all."""

from functools import partial
from typing import TYPE_CHECKING

from kervox.corpus.discovery import is_store
from kervox.corpus.reading import probe, read_in_order
from kervox.corpus.records import Access, Recording, Source
from kervox.corpus.store import is_complete, read_index
from kervox.errors import UsageError
from kervox.flow.fingerprints import source_fingerprint
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.intake.decoding import decoded_copy
from kervox.flow.intake.store_building import build_store
from kervox.flow.outputs.results import RunResult, log_failures
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.runner import Runner
from kervox.flow.scheduling.sizing import MAX_SAMPLES_AT_ONCE
from kervox.storage.locations import Location, PathLike, is_occupied, is_within, locate

if TYPE_CHECKING:
    from distributed import Client


def ingest(
    source: PathLike,
    store: PathLike,
    *,
    workers: int | None = None,
    cluster: PathLike | None = None,
    client: "Client | None" = None,
    overwrite: bool = False,
    speaker_level: int = 1,
    progress: bool = False,
) -> RunResult:
    """Load a corpus into a time-frequency store. Bad files are left out and listed.

    The same call resumes an interrupted run, and rebuilds the store if the corpus changed.
    `overwrite` allows a rebuild that drops recordings. The other options are `enhance`'s.
    """
    path, runner = locate(store), Runner(workers, cluster, client, progress)
    catalogue = Catalogue.of(source, speaker_level, path)
    if catalogue.stored is not None:
        raise UsageError(f"{source}: it is a store already")
    if is_within(catalogue.root, path) or is_within(catalogue.listing.base, path):
        raise UsageError(f"{path}: the store cannot be, or hold, its input")

    workspace, sources = Workspace.beside(path), catalogue.listing.sources
    with runner.writing(workspace, path):
        if is_occupied(path) and not is_store(path):
            raise UsageError(f"{path}: it exists and is not a store; choose another name")
        held = read_index(path) if is_store(path) else []
        stamps = {_stamp(each.source) for each in held} if held and is_complete(path) else set()
        unchanged = [file for file in sources if _stamp(file) in stamps]
        others = [file for file in sources if _stamp(file) not in stamps]
        examine = partial(_measure, workspace)
        recordings, failures = catalogue.survey(others, runner, examine)
        if recordings or len(unchanged) < len(held):
            again, broken = catalogue.survey(unchanged, runner, examine)
            recordings = sorted(recordings + again, key=lambda recording: recording.name)
            unchanged, failures = [], failures + broken
        while recordings:
            if not overwrite:
                _check_nothing_dropped(path, held, recordings)
            built, broken = build_store(recordings, workspace, runner)
            if not broken:
                workspace.replace_folder(path.resolve(), built)
                break
            failures, left_out = failures + broken, {name for name, _ in broken}
            recordings = [each for each in recordings if each.name not in left_out]
        workspace.clear_parts()
    seconds = sum(recording.seconds for recording in recordings)
    failures = sorted(catalogue.listing.failures + failures)
    log_failures(failures)
    return RunResult(len(recordings), len(unchanged), seconds, failures)


def _stamp(source: Source) -> Source:
    return source._replace(path="")


def _measure(workspace: Workspace, source: Source) -> Recording:
    """Find the exact length, and any damage, before the recording is given its place."""
    recording = probe(source)
    if recording.access is Access.STREAM and recording.samples > MAX_SAMPLES_AT_ONCE // 8:
        path = workspace.parts / "decoded" / source_fingerprint(source)
        return decoded_copy(workspace, recording, path)
    plain = (
        recording.format.sample_format.startswith("PCM") and recording.format.container != "FLAC"
    )
    if plain and recording.access is Access.SEEK:
        return recording
    return recording._replace(length=sum(block.shape[1] for block in read_in_order(recording)))


def _check_nothing_dropped(store: Location, held: list[Recording], new: list[Recording]) -> None:
    dropped = {old.name for old in held} - {recording.name for recording in new}
    if dropped:
        raise UsageError(
            f"{store}: rebuilding it would drop {len(dropped):,} recording(s), such as "
            f"{min(dropped)}; pass --overwrite to allow that"
        )
