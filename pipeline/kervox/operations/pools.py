"""Speech or noise to draw excerpts from, decoded once so that draws are cheap."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kervox.arrays import Array
from kervox.audio.raw import RawAudio, raw_bytes
from kervox.audio.signal import Signal
from kervox.corpus.columns import get
from kervox.corpus.corpus import Corpus
from kervox.corpus.segment import Segment
from kervox.errors import Failure, KervoxError, RecordingError, UsageError
from kervox.fingerprints import fingerprint
from kervox.flow.executor import Executor
from kervox.flow.operation import Branch, Output, Parts
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.sinks.pieces import PieceSink
from kervox.operations.decoding import Decode, decoded


class Excerpt(NamedTuple):
    audio: RawAudio
    start: int

    def read(self, most: int) -> Array:
        span = range(self.start, min(self.start + most, self.audio.length))
        return np.array(self.audio.open().samples(span)[0])

    def looped(self, span: range) -> Array:
        """Return a span from its start, going round from the recording's end to its beginning."""
        start = (self.start + span.start) % self.audio.length
        first = Excerpt(self.audio, start).read(len(span))
        rest = Excerpt(self.audio, 0).read(min(start, len(span) - len(first)))
        return np.resize(np.concatenate([first, rest]), len(span))


@dataclass(frozen=True)
class Pool:
    """Decoded segments, with their recordings' own `rates`.

    `odds` is the running total of their chances of being drawn.
    """

    corpus: Corpus
    rates: Array
    audio: list[RawAudio]
    lengths: Array
    odds: Array
    failures: list[Failure]

    @property
    def segments(self) -> list[Segment]:
        return self.corpus.segments

    def choose(self, count: int, rng: np.random.Generator) -> Array:
        chosen: Array = np.searchsorted(self.odds, rng.random(count) * self.odds[-1])
        return chosen

    def sample(self, count: int, rng: np.random.Generator) -> "Sample":
        return Sample([self.audio[number] for number in self.choose(count, rng)])


@dataclass(frozen=True)
class Sample:
    """A few of a pool's segments, which is all that a worker is sent of it."""

    audio: list[RawAudio]

    def __call__(self, length: int, rng: np.random.Generator) -> Array:
        """Return up to `length` samples from a random place in one of them."""
        audio = self.audio[rng.integers(len(self.audio))]
        # Starts beyond either end are moved back, so that the ends are heard as often.
        last, margin = max(audio.length - length, 0), length // 6
        start = np.clip(rng.integers(-margin, last + margin), 0, last)
        return Excerpt(audio, int(start)).read(length)


class _DecodeMono(Decode):
    version = 2

    def __init__(self, sr: int, shortest: float) -> None:
        self.sr, self.shortest = sr, shortest

    @property
    def settings(self) -> tuple[object, ...]:
        return self.name, self.sr, self.shortest

    def combine(self, segment: Segment, signal: Signal, parts: Parts) -> Output:
        if not any(map(np.ptp, (mono := signal.mono()).blocks())):
            raise RecordingError("it is silent")
        if signal.length < self.shortest * signal.sr:
            raise RecordingError(f"it is shorter than {self.shortest} s")
        samples = raw_bytes(mono.resampled(self.sr).blocks(), "float32")
        return Output({"shape": [self.sr], "rate": signal.sr}, content=samples)


def decode_pool(
    corpus: Corpus,
    workspace: Workspace,
    sr: int,
    most_seconds: float,
    length_power: float,
    executor: Executor,
    shortest: float = 0.25,
) -> Pool:
    """Decode segments, in a shuffled order, until there are `most_seconds` of them.

    A segment is drawn in proportion to its length raised to `length_power`, times any
    `sampling_weight` that it has. One of under `shortest` seconds is a failure.
    """
    order = sorted(range(len(corpus)), key=lambda row: fingerprint(corpus.segments[row].label))
    ends = np.cumsum(np.array(executor.durations(corpus))[order])
    chosen = corpus.take(order[: np.searchsorted(ends, most_seconds) + 1])
    sink = PieceSink(workspace, "pools")
    (mapped,) = executor.map(chosen, Branch(_DecodeMono(sr, shortest), sink))
    failures = located(corpus, mapped.failures)
    if not (rows := mapped.succeeded):
        name, cause = failures[0]
        raise KervoxError(f"{corpus.name}: none of its recordings can be used; {name}: {cause}")
    audio = [decoded(sink, mapped.rows[row]) for row in rows]
    lengths = np.array([each.length for each in audio])
    rates, usable = np.array([mapped.rows[row]["rate"] for row in rows]), chosen.take(rows)
    odds = np.cumsum(lengths**length_power * _sampling_weights(usable))
    return Pool(usable, rates, audio, lengths, odds, failures)


def _sampling_weights(corpus: Corpus) -> Array:
    given = get(corpus.table, "sampling_weight")
    with suppress(TypeError, ValueError):
        weights = np.array([1 if weight in (None, "") else weight for weight in given], float)
        if np.isfinite(weights).all() and weights.min() >= 0 and weights.any():
            return weights
    raise UsageError(f"{corpus.name}: sampling_weight must hold numbers from 0, not all of them 0")


def located(corpus: Corpus, failures: list[Failure]) -> list[Failure]:
    """Put the corpus's folder before their names, for a command that has several inputs."""
    return [Failure(f"{corpus.base}/{name}", cause) for name, cause in failures]
