"""Mel power, computed once and kept in scratch pieces for training."""

from collections.abc import Iterator
from dataclasses import astuple
from typing import NamedTuple, TypeAlias

import numpy as np

from kervox.arrays import Array
from kervox.audio.signal import Signal
from kervox.corpus.columns import Row
from kervox.corpus.segment import Segment
from kervox.dsp.spans import split
from kervox.flow.operation import BranchOf, Operation, Output, Part, Parts
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.sinks.pieces import PieceSink
from kervox.speakers.features import BLOCK_SECONDS, bandwidth, excerpts, mel_power
from kervox.speakers.recipes import Recipe
from kervox.storage.locations import Location, read_range

TRAINING_EXCERPT_SECONDS = 2.0
_SPAN_BYTES = 16


class Excerpt(NamedTuple):
    """About 2 s of speech. In the piece, its segment begins at `offset` and its span at `span`."""

    piece: Location
    offset: int
    span: int
    bands: int

    @classmethod
    def of(cls, sink: PieceSink, row: Row, number: int, bands: int) -> "Excerpt":
        span = row["first_byte"] + row["size"] - _SPAN_BYTES * (row["excerpts"] - number)
        return cls(sink.path_of(row), row["first_byte"], span, bands)

    def load(self) -> Array:
        spans = np.frombuffer(read_range(self.piece, self.span, _SPAN_BYTES), np.int64)
        start, stop = (4 * self.bands * spans).tolist()
        content = read_range(self.piece, self.offset + start, stop - start)
        return np.frombuffer(content, np.float32).reshape(-1, self.bands).copy()


class Hearing(Operation):
    """An operation on mel power, which is taken in independent blocks."""

    uses_blas = True

    def blocks(self, sr: int, channels: int, length: int) -> list[range]:
        return list(split(range(length), BLOCK_SECONDS * sr))


class Features(Hearing):
    """Keeps a segment's frames, then its excerpts' spans. Adds `excerpts` and `bandwidth`."""

    name, title, cost = "mel-power", "Speakers: features", 0.02

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe

    @property
    def settings(self) -> tuple[object, ...]:
        return self.name, astuple(self.recipe.bank), self.recipe.silence_db

    def compute(self, segment: Segment, signal: Signal, block: range) -> Part:
        return [mel_power(signal.samples(block), signal.sr, self.recipe.bank)]

    def combine(self, segment: Segment, signal: Signal, parts: Parts) -> Output:
        def content() -> Iterator[bytes]:
            total, frames, spans = np.zeros(self.recipe.bank.bands), 0, list[tuple[int, int]]()
            for (power,) in parts():
                found = excerpts(power, self.recipe, TRAINING_EXCERPT_SECONDS)
                spans += [(frames + span.start, frames + span.stop) for span in found]
                total, frames = total + power.sum(axis=0), frames + len(power)
                yield power.astype(np.float32, copy=False).tobytes()
            columns.update(
                excerpts=len(spans), bandwidth=bandwidth(total, signal.sr, self.recipe.bank)
            )
            yield np.array(spans, np.int64).tobytes()

        columns: Row = {}
        return Output(columns, content=content())


FeaturesBranch: TypeAlias = BranchOf[Features, PieceSink]


def features_branch(recipe: Recipe, workspace: Workspace) -> FeaturesBranch:
    return BranchOf(Features(recipe), PieceSink(workspace, "features"))
