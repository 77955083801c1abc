"""Speech or noise to draw excerpts from, decoded once so that draws are cheap."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kervox.arrays import Array
from kervox.audio.raw import RawAudio, raw_bytes
from kervox.audio.signal import Signal
from kervox.corpus.corpus import Corpus
from kervox.corpus.segment import Segment
from kervox.errors import Failure, KervoxError, RecordingError
from kervox.fingerprints import fingerprint
from kervox.flow.executor import Executor
from kervox.flow.operation import Branch, Output, Parts
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.sinks.pieces import PieceSink
from kervox.operations.decoding import Decode, decoded

_SHORTEST_SECONDS = 0.25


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
    """Decoded segments. `odds` is the running total of their chances of being drawn."""

    segments: list[Segment]
    audio: list[RawAudio]
    lengths: Array
    odds: Array
    failures: list[Failure]

    def choose(self, count: int, rng: np.random.Generator) -> Array:
        chosen: Array = np.searchsorted(self.odds, rng.random(count) * self.odds[-1])
        return chosen

    def draw(self, count: int, length: int, rng: np.random.Generator) -> list[Excerpt]:
        chosen = self.choose(count, rng)
        # Starts beyond either end are moved back, so that the ends are heard as often.
        last, margin = np.maximum(self.lengths[chosen] - length, 0), length // 6
        starts = np.clip(rng.integers(-margin, last + margin), 0, last)
        return [Excerpt(self.audio[i], int(s)) for i, s in zip(chosen, starts, strict=True)]


class _DecodeMono(Decode):
    def __init__(self, sr: int) -> None:
        self.sr = sr

    @property
    def settings(self) -> tuple[object, ...]:
        return self.name, self.sr

    def combine(self, segment: Segment, signal: Signal, parts: Parts) -> Output:
        if not any(map(np.ptp, (mono := signal.mono()).blocks())):
            raise RecordingError("it is silent")
        if signal.length < _SHORTEST_SECONDS * signal.sr:
            raise RecordingError(f"it is shorter than {_SHORTEST_SECONDS} s")
        samples = raw_bytes(mono.resampled(self.sr).blocks(), "float32")
        return Output({"shape": [self.sr]}, content=samples)


def decode_pool(
    corpus: Corpus,
    workspace: Workspace,
    sr: int,
    most_seconds: float,
    length_power: float,
    executor: Executor,
) -> Pool:
    """Decode segments, in a shuffled order, until there are `most_seconds` of them.

    A segment is drawn in proportion to its length raised to `length_power`.
    """
    order = sorted(range(len(corpus)), key=lambda row: fingerprint(corpus.segments[row].label))
    ends = np.cumsum(np.array(executor.durations(corpus))[order])
    chosen = corpus.take(order[: np.searchsorted(ends, most_seconds) + 1])
    sink = PieceSink(workspace, "pools")
    (mapped,) = executor.map(chosen, Branch(_DecodeMono(sr), sink))
    failures = located(corpus, mapped.failures)
    if not (rows := mapped.succeeded):
        name, cause = failures[0]
        raise KervoxError(f"{corpus.name}: none of its recordings can be used; {name}: {cause}")
    audio = [decoded(sink, mapped.rows[row]) for row in rows]
    lengths = np.array([each.length for each in audio])
    segments = [chosen.segments[r] for r in rows]
    return Pool(segments, audio, lengths, np.cumsum(lengths**length_power), failures)


def located(corpus: Corpus, failures: list[Failure]) -> list[Failure]:
    """Put the corpus's folder before their names, for a command that has several inputs."""
    return [Failure(f"{corpus.base}/{name}", cause) for name, cause in failures]
