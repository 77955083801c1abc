"""`train` and `enrol`."""

from dataclasses import astuple, dataclass, replace
from typing import TYPE_CHECKING, Any

from kervox.corpus.records import Failure
from kervox.errors import KervoxError, UsageError
from kervox.flow.fingerprints import fingerprint
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.outputs.results import log_failures
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.runner import Runner
from kervox.flow.speaker_branch import model_file
from kervox.flow.speaker_branch.cache import Cache
from kervox.flow.speaker_branch.extraction import Speech, by_speaker, extract, labelled
from kervox.flow.speaker_branch.shared_fitting import fit_shared, save_talkers
from kervox.flow.speaker_branch.speaker_fitting import add_speakers, fit_threshold
from kervox.speakers.calibration import Calibration
from kervox.speakers.recipes import DEFAULT_RECIPE, Recipe, make_recipe
from kervox.storage.locations import Location, PathLike, is_occupied, locate

if TYPE_CHECKING:
    from distributed import Client

# With more, a background model would give each speaker mixtures of their own, and adapt none.
_MIXTURES_PER_SPEAKER = 16


@dataclass(frozen=True)
class TrainingResult:
    """The speakers that were added, the model's threshold if it has one, and the bad files."""

    speakers: list[str]
    calibration: Calibration | None
    failures: list[Failure]


def train(
    corpus: PathLike,
    model: PathLike,
    *,
    recipe: str = DEFAULT_RECIPE,
    workers: int | None = None,
    cluster: PathLike | None = None,
    client: "Client | None" = None,
    overwrite: bool = False,
    speaker_level: int = 1,
    progress: bool = False,
    **settings: Any,
) -> TrainingResult:
    """Train a speaker model on a corpus whose folders or manifest name the speakers.

    `settings` change the recipe: `transform`, `seed` and the others of docs/speakers.md.
    `overwrite` replaces an existing model. The other options are `enhance`'s.
    """
    chosen, path = make_recipe(recipe, **settings), locate(model)
    runner = Runner(workers, cluster, client, progress)
    catalogue = Catalogue.of(corpus, speaker_level, path)
    check_trainable(catalogue, chosen)
    workspace = Workspace.beside(path.resolve())
    with runner.writing(workspace, path):
        if is_occupied(path):
            model_file.read_attributes(path)
            if not overwrite:
                raise UsageError(f"{path}: it exists; use enrol, or pass --overwrite to replace it")
        result = train_model(catalogue, Cache(workspace, chosen), path, runner)
    log_failures(result.failures)
    return result


def enrol(
    model: PathLike,
    corpus: PathLike,
    *,
    workers: int | None = None,
    cluster: PathLike | None = None,
    client: "Client | None" = None,
    speaker_level: int = 1,
    progress: bool = False,
) -> TrainingResult:
    """Add a corpus's speakers to a model. Its other speakers and its threshold do not change."""
    path, runner = locate(model).resolve(), Runner(workers, cluster, client, progress)
    model_file.read_attributes(locate(model))
    catalogue = Catalogue.of(corpus, speaker_level, path)
    speakers, workspace = _speakers_of(catalogue), Workspace.beside(path)
    with runner.writing(workspace, path):
        known = model_file.load_model(path)
        if again := sorted(speakers.intersection(known.names)):
            raise UsageError(f"{model}: speaker {again[0]} is enrolled already")
        analyser = known.shared.analyser
        speech = _gather(catalogue, Cache(workspace, analyser.recipe), runner, analyser.bandwidth)
        if speech.excerpts:
            talkers = save_talkers(speech, analyser.recipe, workspace.new_folder(), runner)
            add_speakers(path, known.shared, speech, talkers, runner)
        workspace.clear_parts()
    log_failures(speech.failures)
    return TrainingResult(list(speech.excerpts), known.calibration, speech.failures)


def check_trainable(catalogue: Catalogue, recipe: Recipe) -> None:
    first, *others = sorted(_speakers_of(catalogue))
    if recipe.adaptation and not others:
        raise UsageError(
            f"{catalogue.root}: its only speaker is {first}, and a background model needs two or "
            "more; see --speaker-level, or enrol this one in an existing model"
        )


def training_fingerprint(catalogue: Catalogue, recipe: Recipe) -> str:
    files = [source._replace(path="") for source in catalogue.listing.sources]
    return fingerprint(files, astuple(recipe))


def train_model(
    catalogue: Catalogue, cache: Cache, path: Location, runner: Runner
) -> TrainingResult:
    """Build the model out of sight, and put it in place."""
    recipe, workspace = cache.recipe, cache.workspace
    speech = _gather(catalogue, cache, runner)
    if len(speech.excerpts) < (2 if recipe.adaptation else 1):
        log_failures(speech.failures)
        workspace.clear_parts()
        raise KervoxError(f"{catalogue.root}: too few speakers are left to train on")
    if recipe.adaptation:
        most = _MIXTURES_PER_SPEAKER * len(speech.excerpts)
        recipe = replace(recipe, mixtures=min(recipe.mixtures, most))

    scratch, draft = workspace.new_folder(), workspace.new_draft()
    talkers = save_talkers(speech, recipe, scratch, runner)
    shared = fit_shared(speech, recipe, talkers, scratch, runner)
    # With failures it is never up to date, so that a rerun tries those files again.
    trained_on = "" if speech.failures else training_fingerprint(catalogue, cache.recipe)
    model_file.create_model(draft, shared, trained_on)
    held_out = add_speakers(draft, shared, speech, talkers, runner)
    calibration = None
    if recipe.adaptation:
        calibration = fit_threshold(draft, speech, held_out, runner)
        model_file.set_calibration(draft, calibration)
    workspace.replace_folder(path.resolve(), draft)
    workspace.clear_parts()
    return TrainingResult(list(speech.excerpts), calibration, speech.failures)


def _speakers_of(catalogue: Catalogue) -> set[str]:
    speakers = {source.speaker for source in labelled(catalogue.listing.sources)[0]}
    if not speakers:
        raise UsageError(
            f"{catalogue.root}: no recording is in a speaker's folder, or has a speaker in a "
            "manifest; see --speaker-level"
        )
    return speakers


def _gather(
    catalogue: Catalogue, cache: Cache, runner: Runner, model_hz: float | None = None
) -> Speech:
    sources, unlabelled = labelled(catalogue.listing.sources)
    heard, unreadable = extract(catalogue, sources, cache, runner)
    speech = by_speaker(heard, cache.recipe.seed, model_hz)
    failures = catalogue.listing.failures + unlabelled + unreadable + speech.failures
    return replace(speech, failures=sorted(failures))
