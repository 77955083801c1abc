"""Fitting what speakers share, by map and reduce over a bounded, seeded sample.

Shards are fixed by the corpus and the seed, and summed in order, so workers make no difference.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, zip_longest

import numpy as np

from kervox.arrays import Array
from kervox.fingerprints import seeded
from kervox.flow.runner import Runner
from kervox.flow.tasks import Task
from kervox.operations.speakers.features import Excerpt
from kervox.operations.speakers.speech import Speech
from kervox.speakers.augmentation import Augmenter
from kervox.speakers.background import Background
from kervox.speakers.enrolment import copies
from kervox.speakers.features import Analyser
from kervox.speakers.gmm import Gmm, moments
from kervox.speakers.model import Shared
from kervox.speakers.projection import Projection, fit_projection
from kervox.speakers.recipes import Recipe
from kervox.storage.locations import Location
from kervox.storage.scratch_arrays import load_array, save_array

_SHARDS, _SAMPLE_EXCERPTS, _EM_ITERATIONS = 8, 1000, 10
_BABBLE_EXCERPTS = 64
_NUISANCE_SPEAKERS, _NUISANCE_EXCERPTS, _NUISANCE_ROWS = 64, 16, 3200


def interleaved(speech: Speech, count: int, seed: int) -> list[Excerpt]:
    """Return up to `count` excerpts, taken from each speaker in turn."""
    speakers = _some_speakers(speech, count, seed)
    rounds = zip_longest(*(speech.excerpts[speaker] for speaker in speakers))
    return list(islice((excerpt for turn in rounds for excerpt in turn if excerpt), count))


def save_talkers(speech: Speech, recipe: Recipe, scratch: Location, runner: Runner) -> Location:
    """Save the excerpts that babble is made of, for `load_augmenter`."""
    path, excerpts = scratch / "talkers.npy", interleaved(speech, _BABBLE_EXCERPTS, recipe.seed)
    runner.gather([Task("babble", _save_talkers, excerpts, path)])
    return path


def load_augmenter(recipe: Recipe, talkers: Location) -> Augmenter:
    return Augmenter(recipe.bank, load_array(talkers))


def fit_shared(
    speech: Speech, recipe: Recipe, talkers: Location, scratch: Location, runner: Runner
) -> Shared:
    runner.progress.begin("Speakers: background")
    analyser, views = Analyser(recipe, speech.bandwidth), range(len(recipe.views))
    sample = interleaved(speech, _SAMPLE_EXCERPTS, recipe.seed)
    if recipe.augmentations:  # A small corpus fills the sample with more copies of itself.
        sample = (sample * (recipe.augmentations + 1))[:_SAMPLE_EXCERPTS]
    shards = [scratch / f"shard-{number}" for number in range(min(_SHARDS, len(sample)))]
    runner.gather(
        Task("sample", _save_features, analyser, sample[n::_SHARDS], talkers, shard)
        for n, shard in enumerate(shards)
    )
    starts = runner.gather(Task("greedy-kpca", _start_view, recipe, shards, view) for view in views)
    projections = [projection for projection, _ in starts]
    if not recipe.adaptation:
        return Shared(analyser, projections)

    gmms = [gmm for _, gmm in starts]
    floors = [recipe.variance_floor * gmm.variances[0] for gmm in gmms]
    for _ in range(_EM_ITERATIONS):
        parts = runner.gather(Task("background", _statistics, gmms, shard) for shard in shards)
        totals = [np.sum(statistics, axis=0) for statistics in zip(*parts, strict=True)]
        gmms = list(map(Gmm.maximising, totals, floors))
    plain = [Background(gmm, np.zeros(0), recipe.softening) for gmm in gmms]
    return _with_nuisance(Shared(analyser, projections, plain), speech, talkers, scratch, runner)


def _with_nuisance(
    shared: Shared, speech: Speech, talkers: Location, scratch: Location, runner: Runner
) -> Shared:
    recipe = shared.analyser.recipe
    speakers = _some_speakers(speech, _NUISANCE_SPEAKERS, recipe.seed)
    groups = [[speech.excerpts[s] for s in speakers[n::_SHARDS]] for n in range(_SHARDS)]
    shards = {scratch / f"deviations-{n}": group for n, group in enumerate(groups) if group}
    rows = _NUISANCE_ROWS // len(speakers)
    runner.gather(
        Task("deviations", _save_deviations, shared, group, rows, talkers, shard)
        for shard, group in shards.items()
    )
    backgrounds = runner.gather(
        Task("nuisance", _fit_nuisance, background, recipe, list(shards), view)
        for view, background in enumerate(shared.backgrounds)
    )
    return replace(shared, backgrounds=backgrounds)


def _some_speakers(speech: Speech, count: int, seed: int) -> list[str]:
    names = list(speech.excerpts)
    return [names[n] for n in seeded(seed, "speakers").permutation(len(names))[:count]]


def _file(shard: Location, view: int, kind: str = "rows") -> Location:
    return shard.parent / f"{shard.name}-{view}-{kind}.npy"


def _save_views(shard: Location, parts: Sequence[Sequence[Array]]) -> None:
    for view, rows in enumerate(zip(*parts, strict=True)):
        save_array(_file(shard, view), np.concatenate(rows))


def _load_view(shards: Sequence[Location], view: int) -> Array:
    parts = [load_array(_file(shard, view)) for shard in shards]
    rows = np.empty((sum(map(len, parts)), parts[0].shape[1]), np.float32)
    start = 0
    while parts:  # Each is freed once copied, so that the rows are never in memory twice.
        part = parts.pop(0)
        rows[start : start + len(part)] = part
        start += len(part)
    return rows


def _save_talkers(excerpts: list[Excerpt], path: Location) -> None:
    powers = [excerpt.load() for excerpt in excerpts]
    times = np.arange(max(map(len, powers)))
    save_array(path, [power[times % len(power)] for power in powers])


def _save_features(
    analyser: Analyser, excerpts: list[Excerpt], talkers: Location, shard: Location
) -> None:
    recipe = analyser.recipe
    augment, rng = load_augmenter(recipe, talkers), seeded(recipe.seed, shard.name)
    powers = (excerpt.load() for excerpt in excerpts)
    mixed = (augment(p, rng) if rng.integers(recipe.augmentations + 1) else p for p in powers)
    _save_views(shard, [analyser.features(power) for power in mixed])


def _start_view(recipe: Recipe, shards: list[Location], view: int) -> tuple[Projection, Gmm]:
    """Fit a view's projection, project the shards, and seed its background model."""
    rng = seeded(recipe.seed, "view", view)
    projection = fit_projection(_load_view(shards, view), recipe, rng)
    frames = [projection(load_array(_file(shard, view))) for shard in shards]
    for shard, projected in zip(shards, frames, strict=True):
        save_array(_file(shard, view, "projected"), projected)
    return projection, Gmm.seeded(np.concatenate(frames), recipe.mixtures, rng)


def _statistics(gmms: list[Gmm], shard: Location) -> list[Array]:
    views = (load_array(_file(shard, view, "projected")) for view in range(len(gmms)))
    return [gmm.statistics(moments(frames))[0] for gmm, frames in zip(gmms, views, strict=True)]


def _save_deviations(
    shared: Shared, speakers: list[list[Excerpt]], rows: int, talkers: Location, shard: Location
) -> None:
    recipe = shared.analyser.recipe
    augment, rng = load_augmenter(recipe, talkers), seeded(recipe.seed, shard.name)
    parts = []
    for excerpts in speakers:
        excerpts = excerpts[:_NUISANCE_EXCERPTS]
        extra = min(recipe.augmentations, rows // len(excerpts) - 1)
        powers = (power for e in excerpts for power in copies(e.load(), extra, augment, rng))
        views = shared.batch_statistics(powers)
        relevance = recipe.relevance * (extra + 1)
        parts.append([model.deviations(batch, relevance) for model, batch in views])
    _save_views(shard, parts)


def _fit_nuisance(
    background: Background, recipe: Recipe, shards: list[Location], view: int
) -> Background:
    rng = seeded(recipe.seed, "nuisance", view)
    return background.with_nuisance(_load_view(shards, view), recipe.nuisance_rank, rng)
