"""`score`: every measure of each processed segment against its clean one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kervox.audio.signal import Signal
from kervox.corpus.columns import texts
from kervox.corpus.corpus import Corpus
from kervox.corpus.segment import Segment
from kervox.dsp.spans import intersect, split
from kervox.errors import Failure, RecordingError, cause_of, log_failures
from kervox.flow.operation import Branch, Operation, Output, Part, Parts
from kervox.measures import perceptual
from kervox.measures.intervals import Mean
from kervox.measures.scorecard import MEASURES, Scorecard, score_block, total_of_blocks
from kervox.operations.job import Job, Source
from kervox.operations.pairing import pair_up
from kervox.operations.table_output import table_output, with_results
from kervox.storage.locations import PathLike

# Codecs and other denoisers pad or drop a frame or two at the end.
_LENGTH_TOLERANCE_SECONDS = 0.1
# Six of PESQ's pieces.
_LONGEST_BLOCK_SECONDS = 114


@dataclass(frozen=True)
class Scores:
    """Each scorecard by its file's name or its segment's id, and the bad and unmatched rows.

    `corpus` is the table of scores, and `up_to_date` counts the rows that an earlier run had.
    """

    cards: dict[str, Scorecard]
    failures: list[Failure]
    corpus: Corpus = field(compare=False)
    up_to_date: int = field(compare=False)
    passed_over: Mapping[str, int] = field(default_factory=dict, compare=False)

    @property
    def means(self) -> dict[str, Mean]:
        """Those of the measures that were taken at least once."""
        cards = self.cards.values()
        taken = {name: [c.values[name] for c in cards if name in c.values] for name in MEASURES}
        return {name: Mean.of(values) for name, values in taken.items() if values}


class Score(Operation):
    """Each segment's `extra` is its clean segment."""

    name, title, cost, uses_blas = "score", "Scoring", 1.0, True
    _clean: tuple[Any, Any] = None, None

    def __init__(self, references: dict[str, Segment]) -> None:
        self._references = references

    @property
    def settings(self) -> tuple[object, ...]:
        return self.name, perceptual.has_pesq()

    def inputs(self, segment: Segment) -> tuple[object, ...]:
        return (reference := self._references[segment.id]).path, reference.stamp

    def prepare(self, segments: list[Segment]) -> list[Segment]:
        return [each._replace(extra=self._references[each.id]) for each in segments]

    def blocks(self, sr: int, channels: int, length: int) -> list[range]:
        count = max(1, math.ceil(length / sr / _LONGEST_BLOCK_SECONDS))
        return list(split(range(length), max(1, math.ceil(length / count))))

    def compute(self, segment: Segment, signal: Signal, block: range) -> Part:
        clean = self._reference(segment.extra, signal)
        span = intersect(block, range(clean.length))
        try:
            wanted = clean.samples(span)
        except (RecordingError, OSError) as error:
            raise RecordingError(f"its clean file: {cause_of(error)}") from None
        return score_block(wanted, signal.samples(span), signal.sr)

    def combine(self, segment: Segment, signal: Signal, parts: Parts) -> Output:
        self._reference(segment.extra, signal)
        return Output(total_of_blocks(list(parts()))._asdict())

    def _reference(self, reference: Segment, signal: Signal) -> Signal:
        try:
            if reference.cause:
                raise RecordingError(reference.cause)
            if self._clean[0] != reference.recording:
                self._clean = reference.recording, reference.open_recording()
            clean = reference.crop(self._clean[1])
        except (RecordingError, OSError) as error:
            raise RecordingError(f"its clean file: {cause_of(error)}") from None
        shapes = [f"{each.channels} channel(s) at {each.sr} Hz" for each in (clean, signal)]
        if shapes[0] != shapes[1]:
            raise RecordingError(f"it has {shapes[1]}, but the clean file has {shapes[0]}")
        ours, theirs = signal.length / signal.sr, clean.length / clean.sr
        if abs(ours - theirs) > _LENGTH_TOLERANCE_SECONDS:
            raise RecordingError(f"it lasts {ours:.2f} s, but the clean file lasts {theirs:.2f} s")
        return clean


def score(
    clean: Source, processed: Source, *, output: PathLike | None = None, **options: Any
) -> Scores:
    """Score a file against a file, or a corpus against one with the same ids or names.

    Parameters
    ----------
    output
        A CSV, JSON Lines or Parquet file for the rows. With it, the same call resumes.
    **options
        Those of `export` that write no audio. Those that choose rows apply to `clean`.

    Returns
    -------
    Scores
    """
    job = Job(options)
    references, subjects = job.read(clean, keep=False), job.read(processed, main=False)
    kept = set(texts(job.kept(references).table, "id"))
    corpus, partners, failures = pair_up(references, subjects, kept)
    operation = Score(dict(zip(texts(corpus.table, "id"), partners, strict=True)))
    job.executor.needs.read(*[each.path for each in partners if not each.cause][:1])
    with table_output(job, corpus, output) as (sink, save):
        (mapped,) = job.executor.map(corpus, Branch(operation, sink))
        cards = [Scorecard(**mapped.rows[row]) for row in mapped.succeeded]
        results: dict[str, list[Any]] = {
            name: [round(c.values[name], 4) if name in c.values else None for c in cards]
            for name in MEASURES
        }
        results["reason"] = ["; ".join(card.reasons) or None for card in cards]
        save(table := with_results(corpus, mapped.succeeded, results))
    log_failures(failures := sorted(failures + mapped.failures))
    labels = (corpus.segments[row].label for row in mapped.succeeded)
    named = dict(zip(labels, cards, strict=True))
    return Scores(named, failures, table, mapped.up_to_date, job.passed_over)
