"""The noises that `mix` is given, and which stretch of them each segment gets."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kervox.arrays import Array
from kervox.audio.signal import Signal
from kervox.corpus.columns import texts
from kervox.corpus.corpus import Corpus
from kervox.corpus.segment import Segment
from kervox.dsp.levels import mean_power
from kervox.dsp.mixing import coloured_noise
from kervox.dsp.spans import split
from kervox.errors import Failure, UsageError
from kervox.fingerprints import fingerprint, seeded
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.planning import shape_of
from kervox.operations.job import Job
from kervox.operations.pools import Excerpt, Pool, decode_pool
from kervox.storage.locations import PathLike, is_url, locate

_SLOPES, _BABBLE = {"white": 0.0, "pink": 1.0}, "babble"
_TALKERS = 8
_MOST_BABBLE_SECONDS, _MOST_RECORDED_SECONDS = 3600, 50 * 3600
_SAMPLES_AT_ONCE = 2**20


def one_or_more(noise: PathLike | Sequence[PathLike]) -> Sequence[PathLike]:
    return noise if isinstance(noise, Sequence) and not isinstance(noise, str) else [noise]


def name_and_path(given: PathLike) -> tuple[str, str | None]:
    """Take `white`, `pink`, `babble`, a path, or NAME=PATH."""
    if isinstance(given, str) and given in (*_SLOPES, _BABBLE):
        return given, None
    name, equals, path = (text := str(given)).partition("=")
    if not equals or is_url(text) or os.path.exists(text):
        name, path = locate(given).resolve().stem, text
    elif not name.replace("-", "_").isidentifier():
        raise UsageError(f"{name}: a noise's name must be one word")
    if not locate(path).exists():
        raise UsageError(f"{path}: not white, pink or babble, and no such file or folder")
    return name, path


class Drawn(NamedTuple):
    """Stretches of noise to sum, or none for a synthetic one. The rest is for the manifest."""

    excerpts: list[Excerpt]
    label: str
    offset: float | None = None

    def signal(self, segment: Segment, sr: int, length: int, seed: int) -> Signal:
        spans = list(split(range(length), _SAMPLES_AT_ONCE))
        levels = []
        for excerpt in self.excerpts:
            mean = sum(excerpt.looped(span).sum(dtype=float) for span in spans) / length
            levels.append((mean, mean_power(excerpt.looped(s) - mean for s in spans) ** 0.5 or 1))

        def stream(start: int) -> Iterator[Array]:
            rng = seeded(seed, segment.name, self.label, *segment.place)
            for span in spans:
                total = 0 if levels else coloured_noise(len(span), _SLOPES[self.label], rng)
                for excerpt, (mean, deviation) in zip(self.excerpts, levels, strict=True):
                    total = total + (excerpt.looped(span) - mean) / deviation
                yield np.asarray(total, np.float32)[None]

        return Signal.streamed(stream, sr, 1, length)


class Noise:
    """One noise, which is decoded at each rate when a segment first needs it."""

    def __init__(self, given: PathLike, speech: Corpus, job: Job, seed: int) -> None:
        self.name, path = name_and_path(given)
        self._is_babble, self._job, self._seed = path is None and self.name == _BABBLE, job, seed
        self._corpus = job.read(path, main=False) if path else speech if self._is_babble else None
        self._speakers = dict(
            zip(texts(speech.table, "id"), texts(speech.table, "speaker"), strict=True)
        )
        self._pools: dict[int, Pool] = {}
        stamps = [each.stamp for each in self._corpus.segments] if self._corpus else []
        self.key = fingerprint(self.name, stamps, self._is_babble and self._speakers)

    @property
    def failures(self) -> list[Failure]:
        """Its own bad files."""
        return (
            [] if self._is_babble else [f for pool in self._pools.values() for f in pool.failures]
        )

    def drawn_for(self, segment: Segment, workspace: Workspace) -> Segment:
        if self._corpus is None:
            return segment._replace(extra=Drawn([], self.name))
        sr, _, needed = shape_of(segment)
        if sr not in self._pools:
            seconds = _MOST_BABBLE_SECONDS if self._is_babble else _MOST_RECORDED_SECONDS
            self._pools[sr] = decode_pool(
                self._corpus, workspace, sr, seconds, 1, self._job.executor
            )
        pool, rng = self._pools[sr], seeded(self._seed, segment.name, self.name, *segment.place)

        def excerpt(index: int) -> Excerpt:
            length = pool.lengths[index]
            starts = length - needed + 1 if length >= needed else length
            return Excerpt(pool.audio[index], int(rng.integers(starts)))

        if not self._is_babble:
            chosen = excerpt(index := pool.choose(1, rng)[0])
            drawn = Drawn([chosen], pool.segments[index].label, round(chosen.start / sr, 6))
            return segment._replace(extra=drawn)
        # Other people where there are labels, and never the recording itself.
        speaker, pooled = self._speakers[segment.id], pool.segments
        others = [i for i, each in enumerate(pooled) if each.recording != segment.recording]
        talkers = [i for i in others if self._speakers[pooled[i].id] != speaker] or others
        if not talkers:
            return segment._replace(cause="babble needs other recordings in the corpus")
        excerpts = [excerpt(i) for i in np.resize(rng.permutation(talkers), _TALKERS)]
        return segment._replace(extra=Drawn(excerpts, _BABBLE))
