"""`enhance`: a file, a folder or a store in, and clean audio out."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kervox.corpus.discovery import list_corpus
from kervox.corpus.records import Failure
from kervox.corpus.writing import output_format
from kervox.denoisers import Denoiser, make_denoiser
from kervox.errors import RecordingError, UsageError
from kervox.flow.enhance_branch.corpus_run import CorpusRun
from kervox.flow.enhance_branch.jobs import run_orders
from kervox.flow.enhance_branch.tasks import Order, Plan
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.intake.survey import survey
from kervox.flow.outputs.destinations import (
    OutputNames,
    check_output_file,
    check_output_folder,
)
from kervox.flow.outputs.journal import Entry
from kervox.flow.outputs.results import RunResult, log_failures
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.progress import Progress
from kervox.flow.scheduling.runner import Runner
from kervox.flow.scheduling.sizing import check_block_seconds

if TYPE_CHECKING:
    from distributed import Client


def enhance(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    method: str | None = None,
    workers: int | None = None,
    client: "Client | None" = None,
    overwrite: bool = False,
    speaker_level: int = 1,
    block_seconds: float | None = None,
    progress: bool = False,
    **settings: Any,
) -> RunResult:
    """Denoise a file into a file, or a folder or store into a folder with a manifest.

    The same call resumes an interrupted run, and redoes files whose source or settings changed.

    Parameters
    ----------
    method, **settings
        The method and its settings, such as `model` or `max_attenuation`. By default it is
        `learned`, unless the settings are those of another method.
    workers
        The size of the local cluster; by default, one worker per core.
    client
        Your own Dask client, instead. Its workers must see both paths.
    overwrite
        Replace files that Kervox did not write. Sources are never replaced.
    speaker_level
        Which folder below the root names the speaker in the manifest.
    block_seconds
        The length of the blocks that long files are cut into. It does not change the result.
    progress
        Show the dashboard's address and a progress bar on standard error.

    Returns
    -------
    RunResult
        A corpus's bad files are its `failures`. A single bad file raises `RecordingError`.
    """
    if not isinstance(source, str | os.PathLike):
        raise UsageError("enhance takes paths; see enhance_array and enhance_dataset")
    source, output = Path(source), Path(output)
    denoiser = make_denoiser(method, **settings)
    check_block_seconds(block_seconds)
    runner = Runner(client, workers, Progress(progress))

    if source.is_file():
        return _enhance_file(source, output, denoiser, block_seconds, runner, overwrite)
    catalogue = Catalogue.of(source, speaker_level, output)
    check_output_folder(source, output)
    plan = Plan(denoiser, block_seconds, output.resolve(), Workspace.inside(output.resolve()))
    with plan.workspace.held(output), runner:
        result = CorpusRun(plan, catalogue, overwrite).run(runner)
    log_failures(result.failures)
    return result


def _enhance_file(
    source: Path,
    output: Path,
    denoiser: Denoiser,
    block_seconds: float | None,
    runner: Runner,
    overwrite: bool,
) -> RunResult:
    listing, outcomes = list_corpus(source), list[Any]()
    recordings, failures = survey(listing.sources, runner)
    if failures:
        raise RecordingError(f"{source}: {failures[0].cause}")
    (recording,) = recordings
    if output.is_dir():
        lossy = recording.format.lossy
        output /= OutputNames(listing.sources).as_flac(source.name) if lossy else source.name
    check_output_file(source, output, overwrite)
    # A name that merely repeats the source's says nothing: TIMIT's `.wav` files are SPHERE.
    as_it_came = output.suffix.lower() == source.suffix.lower() and not recording.format.lossy
    kind = output_format(recording, None if as_it_came else output.suffix)

    folder = output.parent.resolve()
    plan = Plan(denoiser, block_seconds, folder, Workspace.beside(folder / output.name))
    order = Order(recording, output.name, kind, plan.recipe_for(recording.source))
    with plan.workspace.held(output):
        with runner:
            run_orders(plan, [order], runner, lambda _, outcome: outcomes.append(outcome))
        if not isinstance(outcomes[0], OSError):
            plan.workspace.clear_parts()
    if not isinstance(outcomes[0], Entry):
        raise RecordingError(f"{source}: {Failure.of(source.name, outcomes[0]).cause}")
    return RunResult(1, 0, outcomes[0].length / recording.sr, [])
