"""Fitting one network: workers make mixtures and return gradients, and the client descends."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kervox.arrays import Array
from kervox.denoisers.learned import model_file
from kervox.denoisers.learned.training.mixtures import BATCH_SECONDS
from kervox.denoisers.learned.training.objectives import Batch, Objective
from kervox.fingerprints import fingerprint, seeded
from kervox.kernels.network import stages
from kervox.kernels.network.architecture import Architecture, Network, Weights
from kervox.kernels.network.first_weights import from_examples
from kervox.kernels.network.gradients import run_traced
from kervox.kernels.network.optimiser import clipped, descend, rate_at
from kervox.operations.mixtures import BATCHES_PER_TASK, Mixtures

_STEPS_PER_CHECKPOINT = 100
_EXAMPLE_TASKS, _EXAMPLE_FRAMES, _CHECK_TASKS = 4, 64, 10

# It is given a batch, and any networks that the one being fitted builds on.
MakeObjective: TypeAlias = Callable[..., Objective]


class Course(NamedTuple):
    """`hours` of mixtures, and the optimiser's greatest learning rate."""

    hours: float
    tasks_per_step: int
    peak_rate: float

    @property
    def batches_per_step(self) -> int:
        return self.tasks_per_step * BATCHES_PER_TASK

    @property
    def steps(self) -> int:
        return max(1, round(3600 * self.hours / BATCH_SECONDS / self.batches_per_step))

    @property
    def batches(self) -> int:
        return self.steps * self.batches_per_step

    def times(self, share: float) -> "Course":
        return self._replace(hours=share * self.hours)


@dataclass(frozen=True)
class Fitter:
    """Fits networks for one role. `recipe` changes whenever an earlier checkpoint would not do."""

    role: str
    objective: MakeObjective
    given: tuple[Network, ...]
    mixtures: Mixtures
    recipe: str

    def fresh(self, architecture: Architecture, *, slopes: bool = False) -> Network:
        """Return a network that has learnt nothing. With `slopes`, its gains follow the SNR."""
        inputs = np.concatenate(self._each("examples", range(_EXAMPLE_TASKS), _examples))
        network = from_examples(architecture, inputs, seeded(self.mixtures.seed, self.role))
        if slopes:
            network.weights["output.bias"].reshape(-1, 2, architecture.outputs // 2)[:, 1] = 1
        return network

    def loss(self, network: Network) -> float:
        """Return the mean loss on mixtures that no fit uses."""
        return float(np.mean(self._each("check", range(_CHECK_TASKS), _losses, network)))

    def fit(self, title: str, start: Network, course: Course) -> Network:
        """A checkpoint holds the weights, the optimiser's memory and the steps taken."""
        workspace, progress = self.mixtures.workspace, self.mixtures.runner.progress
        checkpoint = workspace.parts / fingerprint(self.recipe, title)
        weights = {name: values.copy() for name, values in start.weights.items()}
        memory, done = Weights(), 0
        if checkpoint.exists():
            memory = model_file.read_arrays(checkpoint)[1]
            weights, done = {name: memory.pop(name) for name in weights}, int(memory.pop("steps"))
        network, count = Network(start.architecture, weights), course.tasks_per_step
        left = (course.steps - done) * course.batches_per_step
        progress.begin(title, seconds=left * BATCH_SECONDS)
        for step in range(done, course.steps):
            numbers = range(step * count, (step + 1) * count)
            sums = _summed(self._each("gradients", numbers, _gradients, network))
            mean = {name: slope / course.batches_per_step for name, slope in sums.items()}
            rate = course.peak_rate * rate_at(step, course.steps)
            descend(weights, memory, clipped(mean), step, rate)
            if (step + 1) % _STEPS_PER_CHECKPOINT == 0 or step + 1 == course.steps:
                state = {**weights, **memory, "steps": np.array(step + 1)}
                workspace.write_whole(checkpoint, model_file.pack_arrays(state))
        return network

    def _each(
        self, stage: str, numbers: range, work: Callable[..., Any], *network: Network
    ) -> list[Any]:
        networks = *network, *self.given
        return self.mixtures.each(
            f"{self.role}-{stage}", numbers, partial(work, self.objective), networks
        )


def _examples(make: MakeObjective, batches: Iterable[Batch], *given: Network) -> Array:
    return np.concatenate([make(batch, *given).inputs[:, :_EXAMPLE_FRAMES] for batch in batches])


def _losses(
    make: MakeObjective, batches: Iterable[Batch], network: Network, *given: Network
) -> list[float]:
    objectives = (make(batch, *given) for batch in batches)
    return [score(stages.run(network, inputs))[0] for inputs, score in objectives]


def _gradients(
    make: MakeObjective, batches: Iterable[Batch], network: Network, *given: Network
) -> Weights:
    def gradient(batch: Batch) -> Weights:
        inputs, score = make(batch, *given)
        outputs, pull_back = run_traced(network, inputs)
        return pull_back(score(outputs)[1])

    return _summed(list(map(gradient, batches)))


def _summed(gradients: list[Weights]) -> Weights:
    first, *others = gradients
    return {name: sum((each[name] for each in others), slope) for name, slope in first.items()}
