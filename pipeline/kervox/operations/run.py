"""`run`: enhance a corpus and model its speakers, from one decode of each recording."""

from dataclasses import dataclass
from typing import Any

from kervox.corpus.columns import Columns, get, take
from kervox.corpus.corpus import Corpus
from kervox.corpus.standard import without_run
from kervox.denoisers import make_denoiser
from kervox.errors import Failure, UsageError, log_failures
from kervox.flow.executor import Mapped
from kervox.flow.operation import Branch
from kervox.flow.outputs.journal import Entry, digest_of, record
from kervox.flow.outputs.ownership import Ownership
from kervox.flow.outputs.workspace import Workspace
from kervox.operations.audio_output import check_output_folder, write_folder
from kervox.operations.enhance import Enhance
from kervox.operations.job import Job, Source
from kervox.operations.results import RunResult
from kervox.operations.speakers import model_file, training
from kervox.operations.speakers.features import FeaturesBranch, features_branch
from kervox.operations.speakers.identification import Identification, Identify, identities
from kervox.operations.speakers.training import TrainingResult
from kervox.operations.table_output import TableOutput
from kervox.speakers.recipes import DEFAULT_RECIPE, Recipe, make_recipe
from kervox.storage.locations import STORE_MARKER, Location, PathLike, is_occupied, locate

ENHANCED, MODEL, TABLE = "enhanced", "speakers.zarr", "speakers.csv"
_MODEL_ATTRIBUTES = f"{MODEL}/{STORE_MARKER}"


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
    corpus: Source,
    output: PathLike,
    *,
    speakers: PathLike | None = None,
    recipe: str = DEFAULT_RECIPE,
    closed_set: bool = False,
    denoise_first: bool = False,
    method: str | None = None,
    **options: Any,
) -> BranchResults:
    """Write `enhanced/` under `output`, and train `speakers.zarr` on the corpus's labels.

    The same call resumes.

    Parameters
    ----------
    speakers
        An existing model. With it, the speakers are identified instead, into `speakers.csv`.
    denoise_first
        Give the speaker branch the enhanced audio, not the original.
    recipe, closed_set, method, **options
        As for `train`, `identify` and `enhance`.

    Returns
    -------
    BranchResults
    """
    job, output = Job(options, writes_audio=True, has_settings=True), locate(output)
    enhance, chosen = Enhance(make_denoiser(method, **job.settings)), make_recipe(recipe)
    identify = None if speakers is None else Identify(locate(speakers))
    heard, executor, folder = job.read(corpus, output), job.executor, output.resolve() / ENHANCED
    for each in (output, output / ENHANCED):
        check_output_folder(heard, each, job.overwrite)

    trained = identified = None
    with (
        (outer := Workspace.inside(output)).held(output),
        executor.writing(Workspace.inside(folder), folder) as inner,
    ):
        ownership = Ownership(output.resolve(), outer, heard.origin, job.sources, job.overwrite)
        if identify is None:
            note, known = _plan_training(heard, chosen, ownership, inner, denoise_first)
            executor.preload.append(training.__name__)
            features = features_branch(chosen, outer)
            branches: list[Branch] = [] if note else [features]
        else:
            note, table = "", TableOutput(ownership, TABLE, is_shared=True)
            branches = [Branch(identify, table.sink)]
        together = [] if denoise_first else branches
        enhanced, rows, mapped = write_folder(job, heard, folder, inner, {"": enhance}, together)
        if branches and denoise_first and enhanced.done + enhanced.up_to_date:
            heard = _enhanced_corpus(heard, rows, folder)
            if identify is None and _is_current(output / MODEL, heard, chosen):
                note = f"{output / MODEL} is up to date"
            mapped = [] if note else executor.map(heard, *branches)
        if mapped and identify is not None:
            identified = identities(identify, heard, mapped[0], closed_set)
            table.save(identified.corpus)
        elif mapped:
            try:
                trained = _train(heard, features, mapped[0], known, ownership, job)
            except UsageError:
                log_failures(enhanced.failures)
                raise
    results = BranchResults(enhanced, trained, identified, note)
    log_failures(results.failures)
    return results


def _enhanced_corpus(original: Corpus, table: Columns, folder: Location) -> Corpus:
    """Return the finished rows. Those of a plain folder stay as plain."""
    paths = get(table, "path")
    columns = without_run(take(table, [row for row, path in enumerate(paths) if path]))
    if original.is_plain and "member" not in columns:
        columns = {name: columns[name] for name in ("id", "speaker")}
    columns["path"] = [f"{folder}/{path}" for path in paths if path]
    return Corpus(columns, str(folder), is_folder=True)


def _plan_training(
    corpus: Corpus, recipe: Recipe, ownership: Ownership, inner: Workspace, denoise_first: bool
) -> tuple[str, set[str]]:
    """Return the reason not to train, if there is one, and the speakers that must not be lost."""
    try:
        present = training.trainable_speakers(corpus, recipe)
    except UsageError as error:
        return f"no model was trained or given with --speakers. {error}", set()
    model = ownership.folder / MODEL
    if not is_occupied(model):
        return "", set()
    if not denoise_first and _is_current(model, corpus, recipe):
        return f"{model} is up to date", set()
    if ownership.overwrite:
        return "", set()
    attributes = model_file.read_attributes(model, checked=False)
    training.check_none_is_lost(model, known := set(model_file.names_in(attributes)), present)
    # Format 1 kept no record of a model, only of the corpus that was enhanced beside it.
    is_unrecorded = attributes[model_file.VERSION_KEY] == 1 and len(attributes["enrolments"]) == 1
    if not (is_unrecorded and str(inner.noted_corpus()).removesuffix("/wav.scp") == corpus.origin):
        ownership.require(_MODEL_ATTRIBUTES)
    return "", known


def _is_current(model: Location, corpus: Corpus, recipe: Recipe) -> bool:
    if not is_occupied(model):
        return False
    if model_file.read_attributes(model, checked=False)["trained_on"] != training.fingerprint_of(
        corpus, recipe
    ):
        return False
    try:
        model_file.load_model(model)
    except UsageError:  # It is damaged, so it is trained again.
        return False
    return True


def _train(
    corpus: Corpus,
    branch: FeaturesBranch,
    mapped: Mapped,
    known: set[str],
    ownership: Ownership,
    job: Job,
) -> TrainingResult:
    workspace, model = ownership.workspace, ownership.folder / MODEL
    result, draft = training.train_model(corpus, branch, mapped, job.executor, model, known)
    attributes = draft / STORE_MARKER
    size, digest = len(attributes.read_bytes()), digest_of(str(attributes))
    claim = Entry("", {}, _MODEL_ATTRIBUTES, size, 0, digest, ownership.origin)
    record(workspace, workspace.journal, [claim])
    workspace.replace_folder(model, draft)
    workspace.clear_parts()
    return result
