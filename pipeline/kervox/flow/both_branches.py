"""`run`: enhance a corpus and model its speakers, from one decoding of each file."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from kervox.corpus.records import Failure
from kervox.denoisers import make_denoiser
from kervox.errors import UsageError
from kervox.flow.enhance_branch.corpus_run import CorpusRun
from kervox.flow.enhance_branch.tasks import Plan
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.outputs.destinations import check_output_folder, check_table
from kervox.flow.outputs.publishing import MANIFEST
from kervox.flow.outputs.results import RunResult, log_failures
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.runner import Runner
from kervox.flow.speaker_branch import model_file, training
from kervox.flow.speaker_branch.cache import Cache
from kervox.flow.speaker_branch.decisions import Identification, Identity, identities
from kervox.flow.speaker_branch.extraction import extract, labelled
from kervox.flow.speaker_branch.identification import save_table
from kervox.flow.speaker_branch.scoring import match_cached
from kervox.flow.speaker_branch.training import TrainingResult
from kervox.speakers.recipes import DEFAULT_RECIPE, Recipe, make_recipe
from kervox.storage.locations import Location, PathLike, is_occupied, locate

if TYPE_CHECKING:
    from distributed import Client

ENHANCED, MODEL, TABLE = "enhanced", "speakers.zarr", "speakers.csv"


@dataclass(frozen=True)
class BranchResults:
    """What `run` did. If it neither trained nor identified, `note` says why."""

    enhanced: RunResult
    trained: TrainingResult | None
    identified: Identification | None
    note: str

    @property
    def failures(self) -> list[Failure]:
        branches = (self.enhanced, self.trained, self.identified)
        return sorted({failure for branch in branches if branch for failure in branch.failures})


def run(
    corpus: PathLike,
    output: PathLike,
    *,
    speakers: PathLike | None = None,
    recipe: str = DEFAULT_RECIPE,
    closed_set: bool = False,
    denoise_first: bool = False,
    method: str | None = None,
    workers: int | None = None,
    cluster: PathLike | None = None,
    client: "Client | None" = None,
    overwrite: bool = False,
    speaker_level: int = 1,
    progress: bool = False,
    **settings: Any,
) -> BranchResults:
    """Write `enhanced/` under `output`, and train `speakers.zarr` on the corpus's labels.

    Parameters
    ----------
    speakers
        An existing model. With it, the speakers are identified instead, into `speakers.csv`.
    denoise_first
        Give the speaker branch the enhanced audio, not the original.

    The other options are those of `enhance`, `train` and `identify`. The same call resumes.
    """
    output, model = locate(output), None if speakers is None else locate(speakers)
    denoiser = make_denoiser(method, **settings)
    runner = Runner(workers, cluster, client, progress)
    catalogue = Catalogue.of(corpus, speaker_level, output)
    for folder in (output, output / ENHANCED):
        check_output_folder(catalogue, folder)

    if model is None:
        chosen = make_recipe(recipe)
        note = _reason_not_to_train(catalogue, chosen)
    else:
        chosen, note = Recipe.from_dict(model_file.read_attributes(model)["recipe"]), ""
        check_table(output / TABLE, Identity._fields, [catalogue.listing], overwrite)
        runner.needs.read(model)

    folder = output.resolve() / ENHANCED
    cache = Cache(Workspace.inside(output.resolve()), chosen)
    plan = Plan(
        denoiser, None, folder, Workspace.inside(folder), None if note or denoise_first else cache
    )
    trained = identified = None
    with cache.workspace.held(output), runner.writing(plan.workspace, folder):
        if model is None and not note and not overwrite:
            _check_no_speaker_is_lost(catalogue, output / MODEL)
        enhanced = CorpusRun(plan, catalogue, overwrite).run(runner)
        if denoise_first and enhanced.done + enhanced.up_to_date:
            catalogue = Catalogue.of(folder / MANIFEST)
        if model is not None:
            identified = _identify(model.resolve(), catalogue, cache, closed_set, runner)
            save_table(output / TABLE, identified, cache.workspace)
        elif not note and _is_current(output / MODEL, catalogue, chosen):
            note = f"{output / MODEL} is up to date"
        elif not note:
            trained = training.train_model(catalogue, cache, output / MODEL, runner)
        cache.workspace.clear_parts()
    results = BranchResults(enhanced, trained, identified, note)
    log_failures(results.failures)
    return results


def _reason_not_to_train(catalogue: Catalogue, recipe: Recipe) -> str:
    try:
        training.check_trainable(catalogue, recipe)
    except UsageError as error:
        return f"no model was trained or given with --speakers. {error}"
    return ""


def _check_no_speaker_is_lost(catalogue: Catalogue, model: Location) -> None:
    if is_occupied(model):
        present = {source.speaker for source in labelled(catalogue.listing.sources)[0]}
        if lost := set(model_file.names_in(model_file.read_attributes(model))) - present:
            raise UsageError(
                f"{model}: retraining would drop speaker {min(lost)}; pass --overwrite to allow it"
            )


def _is_current(model: Location, catalogue: Catalogue, recipe: Recipe) -> bool:
    wanted = training.training_fingerprint(catalogue, recipe)
    return is_occupied(model) and model_file.read_attributes(model)["trained_on"] == wanted


def _identify(
    model: Location, catalogue: Catalogue, cache: Cache, closed_set: bool, runner: Runner
) -> Identification:
    heard, unreadable = extract(catalogue, catalogue.listing.sources, cache, runner)
    matches, failures = match_cached(model, heard, runner)
    return identities(
        model_file.read_attributes(model), (matches, unreadable + failures), closed_set
    )
