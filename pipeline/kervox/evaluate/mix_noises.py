"""The noises that `mix` is given, and which stretch of them each recording gets."""

import os
from collections.abc import Sequence

import numpy as np

from kervox.corpus.records import Failure, Recording
from kervox.errors import RecordingError, UsageError
from kervox.evaluate.mix_tasks import SLOPES, Drawn
from kervox.flow.fingerprints import seeded
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.intake.pools import Excerpt, Pool, decode_pool
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.runner import Runner
from kervox.storage.locations import PathLike, is_url, locate

_BABBLE = "babble"
_TALKERS = 8
_MOST_BABBLE_SECONDS, _MOST_RECORDED_SECONDS = 3600, 50 * 3600


def one_or_more(noise: PathLike | Sequence[PathLike]) -> Sequence[PathLike]:
    return noise if isinstance(noise, Sequence) and not isinstance(noise, str) else [noise]


class Noise:
    """`white`, `pink`, `babble`, a path, or NAME=PATH."""

    def __init__(self, given: PathLike, corpus: Catalogue) -> None:
        self._pools: dict[int, Pool] = {}
        self._is_babble = given == _BABBLE
        self.catalogue: Catalogue | None = corpus if self._is_babble else None
        if isinstance(given, str) and (given in SLOPES or self._is_babble):
            self.name = given
            return
        text = str(given)
        name, equals, path = text.partition("=")
        if not equals or is_url(text) or os.path.exists(text):
            name, path = locate(given).resolve().stem, text
        elif not name.replace("-", "_").isidentifier():
            raise UsageError(f"{name}: a noise's name must be one word")
        if not locate(path).exists():
            raise UsageError(f"{path}: not white, pink or babble, and no such file or folder")
        self.name, self.catalogue = name, Catalogue.of(path)

    def prepare(self, rates: Sequence[int], workspace: Workspace, runner: Runner) -> list[Failure]:
        """Decode it at each rate, and return its bad files."""
        if self.catalogue is None or not rates:
            return []
        seconds = _MOST_BABBLE_SECONDS if self._is_babble else _MOST_RECORDED_SECONDS
        for sr in rates:
            self._pools[sr] = decode_pool(self.catalogue, workspace, sr, seconds, 1, runner)
        return [] if self._is_babble else self._pools[rates[0]].failures

    def draw(self, recording: Recording, seed: int) -> Drawn:
        if self.catalogue is None:
            return Drawn([], self.name)
        pool, own = self._pools[recording.sr], recording.source
        rng = seeded(seed, own.name, self.name)

        def excerpt(index: int) -> Excerpt:
            length = pool.lengths[index]
            starts = length - recording.length + 1 if length >= recording.length else length
            return Excerpt(pool.paths[index], int(rng.integers(starts)))

        if not self._is_babble:
            (index,) = pool.choose(1, rng)
            chosen = excerpt(index)
            return Drawn([chosen], pool.sources[index].name, round(chosen.start / recording.sr, 6))
        # Other people where there are labels, and never the recording itself.
        others = [i for i, source in enumerate(pool.sources) if source != own]
        talkers = [i for i in others if pool.sources[i].speaker != own.speaker] or others
        if not talkers:
            raise RecordingError("babble needs other recordings in the corpus")
        return Drawn([excerpt(i) for i in np.resize(rng.permutation(talkers), _TALKERS)], _BABBLE)
