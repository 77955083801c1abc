"""Work on batches of mixtures, which the workers make on the fly and never keep."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kervox.denoisers.learned import model_file
from kervox.denoisers.learned.training.mixtures import BATCH_SECONDS, Scenes, Sounds
from kervox.denoisers.learned.training.objectives import Batch, make_batch
from kervox.fingerprints import seeded
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.runner import Runner
from kervox.flow.tasks import Task
from kervox.kernels.network.architecture import Architecture, Network
from kervox.operations.denoising import keep_freed_memory
from kervox.operations.pools import Pool
from kervox.storage.locations import Location

BATCHES_PER_TASK = 2
_RECORDINGS_PER_TASK = {"speech": 48, "noise": 32, "vowels": 4, "rooms": 8}


class _Share(NamedTuple):
    """All that a worker needs to make a task's batches."""

    sounds: Sounds
    scenes: Scenes
    seed: int

    def batches(self) -> Iterator[Batch]:
        rng = np.random.default_rng(self.seed)
        return (make_batch(self.sounds, self.scenes, rng) for _ in range(BATCHES_PER_TASK))


@dataclass(frozen=True)
class Mixtures:
    """An endless, seeded supply. A task's batches are the same whichever worker makes them."""

    pools: dict[str, Pool]
    scenes: Scenes
    seed: int
    runner: Runner
    workspace: Workspace

    def each(
        self,
        stage: str,
        numbers: range,
        work: Callable[..., Any],
        networks: Sequence[Network],
    ) -> list[Any]:
        """Return `work(batches, *networks)` for these tasks of the stage, in order."""
        # By file, since the scheduler keeps its last thousand messages.
        stored = [(each.architecture, self.workspace.new_draft()) for each in networks]
        for (_, path), network in zip(stored, networks, strict=True):
            path.write_bytes(model_file.pack_arrays(network.weights))
        seconds = BATCHES_PER_TASK * BATCH_SECONDS
        results = self.runner.gather(
            Task(stage, _work_on, self._share(stage, number), work, stored, seconds=seconds)
            for number in numbers
        )
        for _, path in stored:
            path.unlink()
        return results

    def _share(self, stage: str, number: int) -> _Share:
        rng = seeded(self.seed, stage, number)
        samples = {k: pool.sample(_RECORDINGS_PER_TASK[k], rng) for k, pool in self.pools.items()}
        return _Share(Sounds(**samples), self.scenes, int(rng.integers(2**63)))


def _work_on(
    share: _Share, work: Callable[..., Any], stored: Iterable[tuple[Architecture, Location]]
) -> Any:
    keep_freed_memory()
    networks = (Network(shape, model_file.read_arrays(path)[1]) for shape, path in stored)
    return work(share.batches(), *networks)
