"""`train` and `enrol`."""

from collections.abc import Collection, Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import Any

from kervox.corpus.columns import texts
from kervox.corpus.corpus import Corpus
from kervox.errors import Failure, KervoxError, UsageError, log_failures
from kervox.fingerprints import fingerprint
from kervox.flow.executor import Executor, Mapped
from kervox.flow.outputs.workspace import Workspace
from kervox.operations.job import Job, Source
from kervox.operations.speakers import model_file
from kervox.operations.speakers.features import FeaturesBranch, features_branch
from kervox.operations.speakers.shared_fitting import fit_shared, save_talkers
from kervox.operations.speakers.speaker_fitting import add_speakers, fit_threshold
from kervox.operations.speakers.speech import UNUSABLE_NAMES, by_speaker
from kervox.speakers.calibration import Calibration
from kervox.speakers.recipes import DEFAULT_RECIPE, Recipe, make_recipe
from kervox.storage.locations import Location, PathLike, is_occupied, locate

# With more, a background model would give each speaker mixtures of their own, and adapt none.
_MIXTURES_PER_SPEAKER = 16


@dataclass(frozen=True)
class TrainingResult:
    """The speakers that were added, the model's threshold if it has one, and the bad rows."""

    speakers: list[str]
    calibration: Calibration | None
    failures: list[Failure]
    passed_over: Mapping[str, int] = field(default_factory=dict, compare=False)


def train(
    corpus: Source, model: PathLike, *, recipe: str = DEFAULT_RECIPE, **options: Any
) -> TrainingResult:
    """Train a speaker model on a corpus whose folders or manifest name the speakers.

    Parameters
    ----------
    **options
        The recipe's settings, such as `transform` and `seed`, and the options of `export` that
        write no audio. `overwrite` replaces an existing model.

    Returns
    -------
    TrainingResult
    """
    job, path = Job(options, has_settings=True), locate(model)
    chosen, heard = make_recipe(recipe, **job.settings), job.read(corpus, path)
    trainable_speakers(heard, chosen)
    with job.executor.writing(Workspace.beside(path), path) as workspace:
        if is_occupied(path):
            model_file.read_attributes(path, checked=False)
            if not job.overwrite:
                raise UsageError(f"{path}: it exists; use enrol, or pass --overwrite to replace it")
        job.executor.preload.append(__name__)
        (mapped,) = job.executor.map(heard, branch := features_branch(chosen, workspace))
        result, draft = train_model(heard, branch, mapped, job.executor, path)
        workspace.replace_folder(path.resolve(), draft)
        workspace.clear_parts()
    log_failures(result.failures)
    return replace(result, passed_over=job.passed_over)


def enrol(model: PathLike, corpus: Source, **options: Any) -> TrainingResult:
    """Add a corpus's speakers to a model. Its other speakers and its threshold do not change.

    The options and the result are those of `train`, without the recipe's.
    """
    job, path = Job(options), locate(model).resolve()
    model_file.read_attributes(locate(model))
    speakers, executor = _speakers_of(heard := job.read(corpus, path)), job.executor
    with executor.writing(Workspace.beside(path), path) as workspace:
        known = model_file.load_model(path)
        if again := sorted(speakers.intersection(known.names)):
            raise UsageError(f"{model}: speaker {again[0]} is enrolled already")
        analyser = known.shared.analyser
        executor.preload.append(__name__)
        (mapped,) = executor.map(heard, branch := features_branch(analyser.recipe, workspace))
        speech = by_speaker(heard, branch, mapped, analyser.bandwidth)
        if speech.excerpts:
            talkers = save_talkers(speech, analyser.recipe, workspace.new_folder(), executor)
            add_speakers(path, known.shared, speech, talkers, executor)
        workspace.clear_parts()
    log_failures(speech.failures)
    return TrainingResult(
        list(speech.excerpts), known.calibration, speech.failures, job.passed_over
    )


def trainable_speakers(corpus: Corpus, recipe: Recipe) -> set[str]:
    if len(speakers := _speakers_of(corpus)) == 1 and recipe.adaptation:
        raise UsageError(
            f"{corpus.name}: its only speaker is {min(speakers)}, and a background model needs two "
            "or more; see --speaker-level, or enrol this one in an existing model"
        )
    return speakers


def check_none_is_lost(model: Location, known: Collection[str], present: Collection[str]) -> None:
    if lost := set(known).difference(present):
        raise UsageError(
            f"{model}: retraining would drop speaker {min(lost)}; pass --overwrite to allow it"
        )


def fingerprint_of(corpus: Corpus, recipe: Recipe) -> str:
    stamps = (segment.stamp for segment in corpus.segments)
    return fingerprint(
        list(zip(stamps, texts(corpus.table, "speaker"), strict=True)), astuple(recipe)
    )


def train_model(
    corpus: Corpus,
    branch: FeaturesBranch,
    mapped: Mapped,
    executor: Executor,
    path: Location,
    known: Collection[str] = (),
) -> tuple[TrainingResult, Location]:
    """Build a model out of sight from mapped features, unless it would lose a `known` speaker."""
    recipe, workspace = branch.operation.recipe, branch.sink.workspace
    speech = by_speaker(corpus, branch, mapped)
    if not speech.excerpts.keys() >= set(known) or len(speech.excerpts) < 1 + recipe.adaptation:
        log_failures(speech.failures)
        check_none_is_lost(path, known, speech.excerpts)
        workspace.clear_parts()
        raise KervoxError(f"{corpus.name}: too few speakers are left to train on")
    # With failures it is never up to date, so that a rerun tries those files again.
    trained_on = "" if speech.failures else fingerprint_of(corpus, recipe)
    if recipe.adaptation:
        most = _MIXTURES_PER_SPEAKER * len(speech.excerpts)
        recipe = replace(recipe, mixtures=min(recipe.mixtures, most))

    scratch, draft = workspace.new_folder(), workspace.new_draft()
    talkers = save_talkers(speech, recipe, scratch, executor)
    shared = fit_shared(speech, recipe, talkers, scratch, executor)
    model_file.create_model(draft, shared, trained_on)
    held_out = add_speakers(draft, shared, speech, talkers, executor)
    calibration = None
    if recipe.adaptation:
        calibration = fit_threshold(draft, speech, held_out, executor)
        model_file.update_attributes(draft, calibration=calibration._asdict())
    return TrainingResult(list(speech.excerpts), calibration, speech.failures), draft


def _speakers_of(corpus: Corpus) -> set[str]:
    if not (speakers := set(texts(corpus.table, "speaker")) - UNUSABLE_NAMES.keys()):
        raise UsageError(
            f"{corpus.name}: no recording is in a speaker's folder, or has a speaker in a "
            "manifest; see --speaker-level"
        )
    return speakers
