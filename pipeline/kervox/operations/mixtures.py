"""Work on batches of mixtures, which the workers make on the fly and never keep."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from kervox.denoisers.learned import fitting, model_file
from kervox.denoisers.learned.layout import SR, Model
from kervox.denoisers.learned.mixtures import LENGTH, LONGEST_EXCERPT, Mixer
from kervox.dsp.spans import batches
from kervox.fingerprints import seeded
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.runner import Runner
from kervox.flow.tasks import Task
from kervox.operations.pools import Excerpt, Pool
from kervox.storage.locations import Location

_BATCH_CLIPS = 8
BATCH_SECONDS = _BATCH_CLIPS * LENGTH / SR


class _Draw(NamedTuple):
    """All that a worker needs to make one batch."""

    speech: list[Excerpt]
    noise: list[Excerpt]
    variety: float
    seed: int

    def batch(self) -> fitting.Batch:
        speech, noise = (
            [part.read(LONGEST_EXCERPT) for part in parts] for parts in (self.speech, self.noise)
        )
        return fitting.make_batch(Mixer(speech, noise, self.variety, self.seed))


@dataclass(frozen=True)
class Mixtures:
    """An endless, seeded supply. A batch is the same whichever worker makes it."""

    speech: Pool
    noise: Pool
    variety: float
    seed: int
    runner: Runner
    workspace: Workspace

    def each(
        self, stage: str, work: Callable[..., Any], numbers: range, model: Model, *given: Any
    ) -> list[Any]:
        """Return `work(batch, model, *given)` for these batches of the stage, in order."""
        # By file, since the scheduler keeps its last thousand messages.
        (path := self.workspace.new_draft()).write_bytes(model_file.to_bytes(model))
        draws = [self._draw(stage, number) for number in numbers]
        size = math.ceil(len(draws) / self.runner.threads)
        shares = batches(draws, size)
        tasks = (
            Task(stage, _work_on, share, work, path, given, seconds=len(share) * BATCH_SECONDS)
            for share in shares
        )
        results = self.runner.gather(tasks)
        path.unlink()
        return [result for share in results for result in share]

    def _draw(self, stage: str, number: int) -> _Draw:
        rng = seeded(self.seed, stage, number)
        speech, noise = (
            pool.draw(_BATCH_CLIPS, LONGEST_EXCERPT, rng) for pool in (self.speech, self.noise)
        )
        return _Draw(speech, noise, self.variety, int(rng.integers(2**63)))


def _work_on(
    draws: list[_Draw], work: Callable[..., Any], path: Location, given: tuple[Any, ...]
) -> list[Any]:
    model = model_file.read_arrays(path)
    return [work(draw.batch(), model, *given) for draw in draws]
