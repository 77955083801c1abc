"""`fit_denoiser`: which networks are fitted, on which mixtures, and for how long."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from kervox.corpus.columns import get
from kervox.corpus.corpus import Corpus
from kervox.denoisers.learned import architectures, model_file
from kervox.denoisers.learned.cells import SR, TREBLE_SR
from kervox.denoisers.learned.model import Model
from kervox.denoisers.learned.training.mixtures import BATCH_SECONDS, Scenes
from kervox.denoisers.learned.training.objectives import (
    gains_objective,
    speech_objective,
    treble_objective,
)
from kervox.errors import Failure, KervoxError, UsageError, log_failures
from kervox.fingerprints import check_seed, fingerprint
from kervox.flow.blas import one_blas_thread
from kervox.flow.outputs.workspace import Workspace
from kervox.kernels.network.architecture import Network
from kervox.kernels.network.first_weights import grown
from kervox.operations.job import Job, Source
from kervox.operations.mixtures import Mixtures
from kervox.operations.network_fitting import Course, Fitter
from kervox.operations.pools import Pool, decode_pool
from kervox.storage.locations import PathLike, locate

MAX_HOURS = 100_000
_MOST_DECODED_HOURS = {SR: 50, TREBLE_SR: 5}
# Short noises count for more than their length, as they add more variety per second.
_LENGTH_POWERS = {"speech": 1, "noise": 0.6, "vowels": 0.6, "rooms": 0}
# The hours of the other fits, relative to those of the gains.
_DETECTOR_SHARE, _TREBLE_SHARE, _GROWN_SHARE = 0.25, 0.05, 0.5
_DETECTOR_VOICELESS = 0.2


class _Defaults(NamedTuple):
    course: Course
    variety: float


_FROM_SCRATCH = _Defaults(Course(hours=300, tasks_per_step=4, peak_rate=0.005), variety=0.9)
_ADAPTING = _Defaults(Course(hours=5, tasks_per_step=2, peak_rate=0.0015), variety=0.3)


@dataclass(frozen=True)
class FittingResult:
    """The seconds of mixtures fitted on, the bad files, and the loss on other mixtures."""

    seconds: float
    loss_before: float
    loss_after: float
    failures: list[Failure]
    passed_over: Mapping[str, int] = field(default_factory=dict, compare=False)


def fit_denoiser(
    speech: Source,
    noise: Source,
    model: PathLike,
    *,
    hours: float | None = None,
    start: PathLike | None = None,
    from_scratch: bool = False,
    variety: float | None = None,
    vowels: Source | None = None,
    rooms: Source | None = None,
    seed: int = 0,
    **options: Any,
) -> FittingResult:
    """Fit the `learned` denoiser on mixtures of clean speech and noise, and save it as `model`.

    The speech detector is fitted too. What is above 8 kHz is fitted on the speech and noise whose
    rates are above 16 kHz, if there are both. The same call resumes an interrupted fit.

    Parameters
    ----------
    speech, noise
        Each a file or a corpus. A column `sampling_weight` scales how often a row is drawn.
    hours
        The hours of mixtures to fit the gains on: by default 5, or 300 from scratch.
    start
        The model to adapt: `default`, `large` or a file.
    from_scratch
        Start from nothing, with the shape of `default` or `large`.
    variety
        The share of mixtures with changed or synthetic noise: by default 0.3, or 0.9 from scratch.
    vowels, rooms
        Corpora of held vowels or singing, and of impulse responses, to add to the synthetic ones.
    **options
        Those of `export` that write no audio. Those that choose rows apply to `speech`.
        `overwrite` replaces an existing denoiser. No other file is ever replaced.

    Returns
    -------
    FittingResult
    """
    course, usual_variety = _FROM_SCRATCH if from_scratch else _ADAPTING
    if hours is not None:
        if not (isinstance(hours, Real) and 0 < hours <= MAX_HOURS):
            raise UsageError(f"hours must be above 0 and at most {MAX_HOURS:,}, not {hours!r}")
        course = course._replace(hours=float(hours))
    if not (variety is None or (isinstance(variety, Real) and 0 <= variety <= 1)):
        raise UsageError(f"variety must be from 0 to 1, not {variety!r}")
    if from_scratch and start not in (None, *model_file.SHIPPED):
        raise UsageError(f"from scratch, start must be default or large, not {start}")
    scenes = Scenes(SR, usual_variety if variety is None else float(variety))
    first, seed, job = model_file.load(model_file.find(start)), check_seed(seed), Job(options)
    sources = {"speech": speech, "noise": noise, "vowels": vowels, "rooms": rooms}
    corpora = {
        kind: job.read(source, main=kind == "speech")
        for kind, source in sources.items()
        if source is not None
    }
    stamps = {
        kind: ([each.stamp for each in corpus.segments], get(corpus.table, "sampling_weight"))
        for kind, corpus in corpora.items()
    }
    recipe = fingerprint(stamps, first.digest, from_scratch, course, scenes, seed)
    path, runner = locate(model), job.executor
    runner.preload.append(__name__)

    with runner.writing(Workspace.beside(path.resolve()), path) as workspace, one_blas_thread():
        if path.exists():
            model_file.read_arrays(path)
            if not job.overwrite:
                raise UsageError(f"{path}: it exists; pass --overwrite to replace it")
        fit = _Fit(job, workspace, recipe, course, scenes, seed, from_scratch)
        pools = fit.decode(corpora, SR, course.hours)
        fitted, before, after = fit.all_networks(first.model, pools)
        arrays = (each for _, weights in fitted.networks.values() for each in weights.values())
        if not all(np.isfinite(each).all() for each in arrays):
            raise KervoxError(f"{path}: the fit diverged, so nothing was saved")
        workspace.write_whole(path.resolve(), model_file.to_bytes(fitted))
        workspace.clear_parts()
    failures = [failure for pool in pools.values() for failure in pool.failures]
    log_failures(failures)
    return FittingResult(course.batches * BATCH_SECONDS, before, after, failures, job.passed_over)


@dataclass(frozen=True)
class _Fit:
    job: Job
    workspace: Workspace
    recipe: str
    course: Course
    scenes: Scenes
    seed: int
    from_scratch: bool

    def decode(self, corpora: dict[str, Corpus], sr: int, hours: float) -> dict[str, Pool]:
        seconds, runner = 3600 * min(max(hours, 1), _MOST_DECODED_HOURS[sr]), self.job.executor
        return {
            kind: decode_pool(
                corpus,
                self.workspace,
                sr,
                seconds,
                _LENGTH_POWERS[kind],
                runner,
                shortest=0.25 * (kind != "rooms"),
            )
            for kind, corpus in corpora.items()
        }

    def all_networks(self, first: Model, pools: dict[str, Pool]) -> tuple[Model, float, float]:
        """Return the model, and the loss of its gains before and after."""
        fitter = self._fitter("gains", gains_objective, pools, self.scenes)
        start, small = first.gains, architectures.GAINS["default"]
        if self.from_scratch:
            start = fitter.fresh(small, slopes=True)
        gains = fitter.fit("Fitting the gains", start, self.course)
        if gains.architecture != first.gains.architecture:
            # A large network learns most of what it needs while it is still small and fast.
            larger = grown(gains, fitter.fresh(first.gains.architecture))
            gains = fitter.fit("Fitting the large network", larger, self.course.times(_GROWN_SHARE))
        before, after = fitter.loss(start), fitter.loss(gains)

        scenes = self.scenes._replace(voiceless=_DETECTOR_VOICELESS)
        fitter = self._fitter("speech", speech_objective, pools, scenes)
        speech = fitter.fresh(architectures.SPEECH) if self.from_scratch else first.speech
        speech = fitter.fit("Fitting the detector", speech, self.course.times(_DETECTOR_SHARE))

        rows = {kind: np.flatnonzero(pool.rates > SR).tolist() for kind, pool in pools.items()}
        treble, course = first.treble, self.course.times(_TREBLE_SHARE)
        if rows["speech"] and rows["noise"]:
            wide = {kind: pools[kind].corpus.take(own) for kind, own in rows.items() if own}
            pools, scenes = (
                self.decode(wide, TREBLE_SR, course.hours),
                self.scenes._replace(sr=TREBLE_SR),
            )
            fitter = self._fitter("treble", treble_objective, pools, scenes, gains)
            treble = fitter.fresh(architectures.TREBLE) if self.from_scratch else treble
            treble = fitter.fit("Fitting the treble", treble, course)
        return Model(gains, treble, speech, first.floors), before, after

    def _fitter(
        self, role: str, objective: Any, pools: dict[str, Pool], scenes: Scenes, *given: Network
    ) -> Fitter:
        mixtures = Mixtures(pools, scenes, self.seed, self.job.executor, self.workspace)
        return Fitter(role, objective, given, mixtures, self.recipe)
