"""`enhance`: a file or a corpus in, and clean audio out."""

import os
from typing import TYPE_CHECKING, Any

from kervox.corpus.reading import probe
from kervox.corpus.records import Failure
from kervox.corpus.writing import output_format
from kervox.denoisers import Denoiser, make_denoiser
from kervox.errors import RecordingError, UsageError
from kervox.flow.enhance_branch.corpus_run import CorpusRun
from kervox.flow.enhance_branch.jobs import run_orders
from kervox.flow.enhance_branch.tasks import Plan
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.outputs.destinations import (
    OutputNames,
    check_output_file,
    check_output_folder,
)
from kervox.flow.outputs.publishing import Order
from kervox.flow.outputs.results import RunResult, log_failures
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.runner import Runner
from kervox.flow.scheduling.sizing import check_block_seconds
from kervox.storage.locations import Location, PathLike, locate
from kervox.storage.remote import RemotePath

if TYPE_CHECKING:
    from distributed import Client


def enhance(
    source: PathLike,
    output: PathLike,
    *,
    method: str | None = None,
    workers: int | None = None,
    cluster: PathLike | None = None,
    client: "Client | None" = None,
    overwrite: bool = False,
    speaker_level: int = 1,
    block_seconds: float | None = None,
    progress: bool = False,
    **settings: Any,
) -> RunResult:
    """Denoise a file into a file, or a corpus into a folder with a manifest. Paths may be URLs.

    The same call resumes an interrupted run, and redoes files whose source or settings changed.

    Parameters
    ----------
    method, **settings
        The method and its settings, such as `model` or `max_attenuation`. By default it is
        `learned`, unless the settings are those of another method.
    workers
        The compute threads in all; by default, one per core.
    cluster
        A cluster.yaml that says where to run.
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
    if not isinstance(source, str | os.PathLike | RemotePath):
        raise UsageError("enhance takes paths; see enhance_array and enhance_dataset")
    path, denoiser = locate(output), make_denoiser(method, **settings)
    check_block_seconds(block_seconds)
    runner = Runner(workers, cluster, client, progress)

    catalogue = Catalogue.of(source, speaker_level, path)
    if catalogue.is_one_recording:
        return _enhance_file(catalogue, path, denoiser, block_seconds, runner, overwrite)
    check_output_folder(catalogue, path)
    plan = Plan(denoiser, block_seconds, path.resolve(), Workspace.inside(path))
    with runner.writing(plan.workspace, path):
        result = CorpusRun(plan, catalogue, overwrite).run(runner)
    log_failures(result.failures)
    return result


def _enhance_file(
    catalogue: Catalogue,
    output: Location,
    denoiser: Denoiser,
    block_seconds: float | None,
    runner: Runner,
    overwrite: bool,
) -> RunResult:
    source = catalogue.root
    try:
        recording = probe(catalogue.listing.sources[0])
    except (RecordingError, OSError) as error:
        raise RecordingError(f"{source}: {Failure.of('', error).cause}") from None
    if output.is_dir():
        output /= OutputNames(catalogue.listing.sources).for_recording(recording)
    check_output_file(source, output, overwrite)
    # A name that merely repeats the source's says nothing: TIMIT's `.wav` files are SPHERE.
    as_it_came = (
        output.suffix.lower() == source.suffix.lower() and not recording.format.becomes_flac
    )
    kind = output_format(recording, None if as_it_came else output.suffix)

    folder = output.parent.resolve()
    plan = Plan(denoiser, block_seconds, folder, Workspace.beside(folder / output.name))
    order = Order(recording, output.name, kind, plan.recipe_for(recording.source))
    runner.needs.read(source, *denoiser.inputs)
    with runner.writing(plan.workspace, output):
        outcomes = run_orders(plan, [order], runner)
        if outcomes.done:
            plan.workspace.clear_parts()
    if outcomes.failures:
        raise RecordingError(f"{source}: {outcomes.failures[0].cause}")
    return RunResult(1, 0, outcomes.done[0][1].length / recording.sr, [])
