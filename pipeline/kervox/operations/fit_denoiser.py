"""`fit_denoiser`: workers make mixtures and return sums, and the client updates the model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from kervox.denoisers.learned import fitting, model_file, preimage
from kervox.denoisers.learned.layout import SR, Model, blank
from kervox.denoisers.learned.optimiser import descend, rate_at
from kervox.dsp.spans import split
from kervox.errors import Failure, KervoxError, UsageError, log_failures
from kervox.fingerprints import check_seed, fingerprint, seeded
from kervox.flow.blas import one_blas_thread
from kervox.flow.outputs.workspace import Workspace
from kervox.operations.job import Job, Source
from kervox.operations.mixtures import BATCH_SECONDS, Mixtures
from kervox.operations.pools import decode_pool
from kervox.storage.locations import Location, PathLike, locate

MAX_HOURS = 100_000
_MOST_DECODED_HOURS = 50
_STEPS_PER_CHECKPOINT = 100
_PREIMAGE_BATCHES_AT_ONCE, _CHECK_BATCHES = 16, 12


class _Course(NamedTuple):
    hours: float
    batches_per_step: int
    peak_rate: float
    variety: float

    @property
    def preimage_batches(self) -> int:
        """A fifth of the mixtures, up to ten hours."""
        return math.ceil(3600 * min(self.hours / 5, 10) / BATCH_SECONDS)

    @property
    def steps(self) -> int:
        left = 3600 * self.hours / BATCH_SECONDS - self.preimage_batches
        return max(1, round(left / self.batches_per_step))

    @property
    def batches(self) -> int:
        return self.steps * self.batches_per_step + self.preimage_batches


_FROM_SCRATCH = _Course(hours=300, batches_per_step=4, peak_rate=0.006, variety=0.9)
_FROM_SHIPPED = _Course(hours=5, batches_per_step=2, peak_rate=0.002, variety=0.3)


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
    from_scratch: bool = False,
    seed: int = 0,
    **options: Any,
) -> FittingResult:
    """Fit the `learned` denoiser on mixtures of clean speech and noise, and save it as `model`.

    The same call resumes an interrupted fit.

    Parameters
    ----------
    speech, noise
        Each a file or a corpus.
    hours
        The hours of mixtures to make: by default 5, or 300 from scratch.
    from_scratch
        Start from nothing and vary the noise widely, instead of adapting the shipped model.
    **options
        Those of `export` that write no audio. Those that choose rows apply to `speech`.
        `overwrite` replaces an existing denoiser. No other file is ever replaced.

    Returns
    -------
    FittingResult
    """
    course, path = _FROM_SCRATCH if from_scratch else _FROM_SHIPPED, locate(model)
    if hours is not None:
        if not (isinstance(hours, Real) and 0 < hours <= MAX_HOURS):
            raise UsageError(f"hours must be above 0 and at most {MAX_HOURS:,}, not {hours!r}")
        course = course._replace(hours=float(hours))
    seed = check_seed(seed)
    job = Job(options)
    corpora, runner = [job.read(speech), job.read(noise, main=False)], job.executor
    runner.preload.append(__name__)
    workspace = Workspace.beside(path.resolve())
    recipe = fingerprint(
        [[each.stamp for each in corpus.segments] for corpus in corpora], course, seed
    )

    with runner.writing(workspace, path), one_blas_thread():
        if path.exists():
            model_file.read_arrays(path)
            if not job.overwrite:
                raise UsageError(f"{path}: it exists; pass --overwrite to replace it")
        seconds = 3600 * min(max(course.hours, 1), _MOST_DECODED_HOURS)
        # Short noises count for more than their length, as they add more variety per second.
        pools = [
            decode_pool(corpus, workspace, SR, seconds, length_power, runner)
            for corpus, length_power in zip(corpora, (1, 0.75), strict=True)
        ]
        mixtures = Mixtures(pools[0], pools[1], course.variety, seed, runner, workspace)
        if from_scratch:
            (start,) = mixtures.each(
                "first-model", fitting.initialise, range(1), blank(), seeded(seed)
            )
        else:
            start = model_file.load(model_file.SHIPPED).model

        runner.progress.begin("Fitting", seconds=course.batches * BATCH_SECONDS)
        fitted = _descend(start, mixtures, course, workspace, workspace.parts / recipe)
        fitted |= _fit_preimage(fitted, mixtures, course.preimage_batches)
        before, after = (
            float(np.mean(mixtures.each("check", fitting.loss_of, range(_CHECK_BATCHES), each)))
            for each in (start, fitted)
        )
        if not math.isfinite(after):
            raise KervoxError(f"{path}: the fit diverged, so nothing was saved")
        workspace.write_whole(path.resolve(), model_file.to_bytes(fitted))
        workspace.clear_parts()
    failures = pools[0].failures + pools[1].failures
    log_failures(failures)
    return FittingResult(course.batches * BATCH_SECONDS, before, after, failures, job.passed_over)


def _descend(
    start: Model, mixtures: Mixtures, course: _Course, workspace: Workspace, checkpoint: Location
) -> Model:
    """Fit the stages. The checkpoint holds the model, the optimiser's memory and the step."""
    model, memory, done = dict(start), Model(), 0
    if checkpoint.exists():
        memory = model_file.read_arrays(checkpoint)
        model, done = {name: memory.pop(name) for name in start}, int(memory.pop("steps"))
        saved_seconds = done * course.batches_per_step * BATCH_SECONDS
        mixtures.runner.progress.skip(saved_seconds)
    for step in range(done, course.steps):
        numbers = range(step * course.batches_per_step, (step + 1) * course.batches_per_step)
        parts = mixtures.each("gradients", fitting.gradient, numbers, model)
        mean = {name: np.mean([part[name] for part in parts], axis=0) for name in parts[0]}
        descend(model, memory, mean, step, course.peak_rate * rate_at(step, course.steps))
        if (step + 1) % _STEPS_PER_CHECKPOINT == 0:
            state = {**model, **memory, "steps": np.array(step + 1)}
            workspace.write_whole(checkpoint, model_file.to_bytes(state))
    return model


def _fit_preimage(model: Model, mixtures: Mixtures, batches: int) -> Model:
    rng = seeded(mixtures.seed, "bases")
    (bases,) = mixtures.each("greedy-bases", fitting.preimage_bases, range(1), model, rng)
    total = np.zeros(())
    for numbers in split(range(batches), _PREIMAGE_BATCHES_AT_ONCE):
        for part in mixtures.each("ridge-sums", fitting.preimage_equations, numbers, model, *bases):
            total = total + part
    return preimage.solve(bases[0], bases[1], total, batches)
