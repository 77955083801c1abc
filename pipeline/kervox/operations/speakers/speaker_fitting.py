"""Fitting each speaker's row on the workers, and calibrating the threshold."""

import numpy as np

from kervox.arrays import Array
from kervox.dsp.spans import split, within
from kervox.fingerprints import seeded
from kervox.flow.runner import Runner
from kervox.flow.tasks import Task
from kervox.operations.speakers import model_file
from kervox.operations.speakers.features import TRAINING_EXCERPT_SECONDS, Excerpt
from kervox.operations.speakers.shared_fitting import load_augmenter
from kervox.operations.speakers.speech import Speech
from kervox.speakers.calibration import Calibration, as_stranger, calibrate
from kervox.speakers.enrolment import enrol_speaker
from kervox.speakers.model import Shared
from kervox.storage.locations import Location

_PROBES, _PROBES_PER_SPEAKER, _PROBES_PER_TASK = 1000, 24, 100


def add_speakers(
    model: Location, shared: Shared, speech: Speech, talkers: Location, runner: Runner
) -> list[list[float]]:
    """Enrol every speaker of `speech`, and return their first excerpts' held-out scores."""
    speakers = list(speech.excerpts.items())
    rows = model_file.begin_enrolment(model, len(speakers), shared.columns[-1].stop)
    probes = min(_PROBES_PER_SPEAKER, -(-_PROBES // len(speakers)))
    tasks = []
    for chunk in split(range(len(speakers)), model_file.SPEAKERS_PER_CHUNK):
        group = speakers[within(chunk, 0)]
        seconds = TRAINING_EXCERPT_SECONDS * sum(len(excerpts) for _, excerpts in group)
        arguments = model, group, probes, talkers, rows, chunk.start
        tasks.append(Task("enrol", _enrol, *arguments, seconds=seconds))
    runner.progress.begin("Speakers: enrolment", seconds=sum(task.seconds for task in tasks))
    scores = [own for group in runner.gather(tasks) for own in group]
    model_file.commit_enrolment(model, list(speech.excerpts))
    return scores


def fit_threshold(
    model: Location, speech: Speech, held_out: list[list[float]], runner: Runner
) -> Calibration:
    probes = [
        (speaker, excerpt)
        for speaker, (excerpts, scores) in enumerate(
            zip(speech.excerpts.values(), held_out, strict=True)
        )
        for excerpt in excerpts[: len(scores)]
    ]
    batches = (probes[within(span, 0)] for span in split(range(len(probes)), _PROBES_PER_TASK))
    runner.progress.begin("Speakers: threshold")
    rivals = runner.gather(Task("calibrate", _rival_scores, model, batch) for batch in batches)
    return calibrate(np.concatenate(held_out), *np.concatenate(rivals, axis=1))


def _enrol(
    model: Location,
    speakers: list[tuple[str, list[Excerpt]]],
    probes: int,
    talkers: Location,
    rows: Location,
    first_row: int,
) -> list[list[float]]:
    shared = model_file.load_model(model).shared
    recipe = shared.analyser.recipe
    augment, enrolled = load_augmenter(recipe, talkers), []
    for name, excerpts in speakers:
        powers, rng = (excerpt.load() for excerpt in excerpts), seeded(recipe.seed, "enrol", name)
        enrolled.append(enrol_speaker(shared, powers, probes, augment, rng))
    model_file.write_rows(rows, first_row, np.stack([speaker.parameters for speaker in enrolled]))
    return [speaker.held_out_scores for speaker in enrolled]


def _rival_scores(path: Location, probes: list[tuple[int, Excerpt]]) -> Array:
    """Return two rows: each probe's best score for another speaker, as it is and as a stranger."""
    model = model_file.load_model(path)
    bank, powers = model.shared.analyser.recipe.bank, [excerpt.load() for _, excerpt in probes]
    strangers = [as_stranger(power, bank, higher=n % 2 == 0) for n, power in enumerate(powers)]
    scores = np.stack(
        [model.score([*map(model.shared.statistics, p)]) for p in (powers, strangers)]
    )
    scores[:, np.arange(len(probes)), [speaker for speaker, _ in probes]] = -np.inf
    best: Array = scores.max(axis=2)
    return best
