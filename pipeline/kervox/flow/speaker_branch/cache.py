"""Mel power, computed once and kept in zarr.

The cache is a set of immutable pieces. Each holds one task's recordings end to end, and lists
them in its attributes.
"""

import json
import uuid
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import zarr

from kervox.arrays import Array
from kervox.corpus.records import Recording
from kervox.corpus.signals import Signal
from kervox.flow.fingerprints import fingerprint, source_fingerprint
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.tasks import attempt
from kervox.flow.speaker_branch.hearing import Hearing
from kervox.speakers.features import excerpts
from kervox.speakers.recipes import Recipe
from kervox.storage.locations import Location, children, from_text, remove_tree
from kervox.storage.remote import side_by_side
from kervox.storage.zarr_stores import for_zarr

TRAINING_EXCERPT_SECONDS = 2.0
_CHUNK_FRAMES = 4096
_FRAMES_BETWEEN_WRITES = 16 * _CHUNK_FRAMES


@dataclass(frozen=True, slots=True)
class Heard:
    """A cached recording: the edges of its blocks in a piece, and its excerpts of speech."""

    piece: str
    edges: list[int]
    bandwidth: float
    first_excerpt: int
    excerpts: int

    def __iter__(self) -> Iterator[Array]:
        """Yield the blocks, as `Hearing` does."""
        for start, stop in pairwise(self.edges):
            yield _read(self.piece, "power", range(start, stop))


class Excerpt(NamedTuple):
    """About two seconds of speech in a piece."""

    piece: str
    number: int

    def load(self) -> Array:
        (span,) = _read(self.piece, "excerpts", range(self.number, self.number + 1))
        return _read(self.piece, "power", range(*span))


@dataclass(frozen=True)
class Cache:
    """Lives in a workspace's parts, so an interrupted run finds it again."""

    workspace: Workspace
    recipe: Recipe

    @property
    def folder(self) -> Location:
        return self.workspace.parts / f"mel-{fingerprint(astuple(self.recipe.bank))}"

    def contents(self) -> dict[str, Heard]:
        """Return what is cached, by each source's fingerprint."""
        found: dict[str, Heard] = {}
        pieces = children(self.folder)
        for piece, recordings in zip(pieces, side_by_side(_recordings_in, pieces), strict=True):
            found |= {key: Heard(str(piece), *facts) for key, facts in recordings.items()}
        return found

    def writer(self) -> "PieceWriter":
        return PieceWriter(self, self.folder / uuid.uuid4().hex)

    def add(self, recordings: list[Recording]) -> list[Exception | None]:
        """Cache some recordings as one piece, and return each one's error, if any."""
        writer = self.writer()
        errors = [attempt(writer.add, recording) for recording in recordings]
        writer.close()
        return errors

    def add_once(self, recording: Recording) -> None:
        """Cache a long recording as a piece that is named after it, unless a run before has."""
        if not _recordings_in(piece := self.folder / source_fingerprint(recording.source)):
            remove_tree(piece)
            writer = PieceWriter(self, piece)
            attempt(writer.add, recording)
            writer.close()


def _recordings_in(piece: Location) -> dict[str, Any]:
    """A piece counts once it has its root's metadata, which is written last."""
    try:
        return dict(json.loads((piece / "zarr.json").read_bytes())["attributes"]["recordings"])
    except FileNotFoundError:
        return {}


class PieceWriter:
    """Collects one task's recordings into a piece, which appears when it is closed."""

    def __init__(self, cache: Cache, piece: Location) -> None:
        self._cache, self._piece = cache, piece
        bands = cache.recipe.bank.bands
        self._power, self._spans = (
            zarr.create_array(
                for_zarr(piece / name),
                shape=(0, width),
                chunks=(_CHUNK_FRAMES, width),
                dtype=dtype,
                compressors=None,
                config={"write_empty_chunks": True},
            )
            for name, width, dtype in (("power", bands, "float32"), ("excerpts", 2, "int64"))
        )
        self._unwritten, self._frames = list[Array](), 0
        self._excerpts: list[tuple[int, int]] = []
        self._recordings: dict[str, Any] = {}

    def add(self, recording: Recording, signal: Signal | None = None) -> None:
        hearing, edges, spans = Hearing(recording, self._cache.recipe, signal), [self._frames], []
        for power in hearing:
            for span in excerpts(power, self._cache.recipe, TRAINING_EXCERPT_SECONDS):
                spans.append((self._frames + span.start, self._frames + span.stop))
            self._unwritten.append(power)
            self._frames += len(power)
            edges.append(self._frames)
            if self._frames - self._power.shape[0] >= _FRAMES_BETWEEN_WRITES:
                self._flush()
        facts = edges, hearing.bandwidth, len(self._excerpts), len(spans)
        self._recordings[source_fingerprint(recording.source)] = facts
        self._excerpts += spans

    def close(self) -> None:
        self._flush()
        self._spans.append(np.array(self._excerpts, int).reshape(-1, 2))
        self._cache.workspace.check_held()  # Or a later run may have cleared part of it.
        zarr.create_group(for_zarr(self._piece), attributes={"recordings": self._recordings})

    def _flush(self) -> None:
        if self._unwritten:
            self._power.append(np.concatenate(self._unwritten))
            self._unwritten = []


def _read(piece: str, name: str, rows: range) -> Array:
    first, last = rows.start // _CHUNK_FRAMES, max(rows.start, rows.stop - 1) // _CHUNK_FRAMES
    chunks = [_chunk(piece, name, number) for number in range(first, last + 1)]
    held = chunks[0] if first == last else np.concatenate(chunks)
    return held[rows.start - first * _CHUNK_FRAMES :][: len(rows)].copy()


@lru_cache(maxsize=16)
def _chunk(piece: str, name: str, number: int) -> Array:
    """Neighbouring excerpts share chunks, and a zarr read costs more than an excerpt's features."""
    return np.asarray(_opened(piece, name)[number * _CHUNK_FRAMES : (number + 1) * _CHUNK_FRAMES])


@lru_cache(maxsize=256)
def _opened(piece: str, name: str) -> Any:
    return zarr.open_array(for_zarr(from_text(piece) / name), mode="r")
