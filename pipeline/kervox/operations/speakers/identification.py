"""`identify` and `verify`."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kervox.audio.signal import Signal
from kervox.corpus.columns import Row, texts
from kervox.corpus.corpus import Corpus
from kervox.corpus.segment import Segment
from kervox.errors import Failure, UsageError, log_failures
from kervox.flow.executor import Mapped
from kervox.flow.operation import Branch, Output, Part, Parts, Sink
from kervox.operations.job import Job, Source
from kervox.operations.speakers.features import Hearing
from kervox.operations.speakers.model_file import load_model, names_in, read_attributes
from kervox.operations.table_output import table_output, with_results
from kervox.speakers.features import bandwidth, check_bandwidth, mel_power
from kervox.speakers.model import UNKNOWN, SpeakerModel
from kervox.storage.locations import STORE_MARKER, Location, PathLike, locate, status_of

_NO_SPEECH, _BELOW_THRESHOLD = "no speech", "below the threshold"


class Identity(NamedTuple):
    """`nearest` is the best-scoring speaker even when `speaker` is unknown, for `reason`."""

    path: str
    speaker: str
    score: float | None
    nearest: str
    reason: str


class Verdict(NamedTuple):
    """`decision` is `accept` or `reject`."""

    path: str
    decision: str
    score: float | None
    reason: str


@dataclass(frozen=True)
class Identification:
    """One row per segment. `wrong` counts errors among those `labelled` as an enrolled speaker.

    `corpus` has the rows with their other columns, and `up_to_date` counts an earlier run's.
    """

    rows: list[Identity]
    labelled: int
    wrong: int
    failures: list[Failure]
    corpus: Corpus = field(compare=False)
    up_to_date: int = field(compare=False)


@dataclass(frozen=True)
class Verification:
    rows: list[Verdict]
    threshold: float
    failures: list[Failure]
    corpus: Corpus = field(compare=False)


class Identify(Hearing):
    """Adds the best or the `claimed` `speaker`, by number, and a `score` if there is speech."""

    name, title, cost = "identify", "Speakers: scoring", 0.05

    def __init__(self, model: Location, claimed: int | None = None) -> None:
        self._attributes = read_attributes(model)
        self.path, self.claimed, self.needs = model.resolve(), claimed, [str(model)]

    @property
    def settings(self) -> tuple[object, ...]:
        return self.name, self._attributes, status_of(self.path / STORE_MARKER)[:2], self.claimed

    @cached_property
    def _model(self) -> SpeakerModel:
        return load_model(self.path)

    def compute(self, segment: Segment, signal: Signal, block: range) -> Part:
        power = mel_power(signal.samples(block), signal.sr, self._model.shared.analyser.recipe.bank)
        return [power.sum(axis=0), *(self._model.summarise([power]) or ())]

    def combine(self, segment: Segment, signal: Signal, parts: Parts) -> Output:
        analyser, summary = self._model.shared.analyser, None
        total = np.zeros(analyser.recipe.bank.bands)
        for power, *heard in parts():
            total += power
            if heard:
                summary = heard if summary is None else list(map(np.add, summary, heard))
        if summary is None:
            return Output({"score": None})
        check_bandwidth(bandwidth(total, signal.sr, analyser.recipe.bank), analyser.bandwidth)
        return Output({"summary": summary})

    def settle(self, rows: list[Row]) -> None:
        if spoken := [row for row in rows if "summary" in row]:
            summaries = [row.pop("summary") for row in spoken]
            for row, scores in zip(spoken, self._model.score(summaries), strict=True):
                speaker = int(scores.argmax()) if self.claimed is None else self.claimed
                row.update(speaker=speaker, score=float(scores[speaker]))


def identify(
    model: PathLike,
    source: Source,
    *,
    output: PathLike | None = None,
    closed_set: bool = False,
    **options: Any,
) -> Identification:
    """Name the speaker of a file, or of each segment of a corpus.

    Parameters
    ----------
    output
        A CSV, JSON Lines or Parquet file for the rows. With it, the same call resumes.
    closed_set
        Name the nearest speaker however low the score. Without speech the answer is still unknown.
    **options
        Those of `export` that write no audio.

    Returns
    -------
    Identification
    """
    job, operation = Job(options), Identify(locate(model))
    corpus = job.read(source)
    with table_output(job, corpus, output) as (sink, save):
        (mapped,) = job.executor.map(corpus, Branch(operation, sink))
        result = identities(operation, corpus, mapped, closed_set)
        save(result.corpus)
    log_failures(result.failures)
    return result


def identities(
    operation: Identify, corpus: Corpus, mapped: Mapped, closed_set: bool
) -> Identification:
    attributes, labels = read_attributes(operation.path), texts(corpus.table, "speaker")
    names, rows, errors = names_in(attributes), [], []
    calibration, enrolled = None if closed_set else attributes["calibration"], set(names)
    for number in mapped.succeeded:
        match, path = mapped.rows[number], corpus.segments[number].name
        if match["score"] is None:
            row = Identity(path, UNKNOWN, None, "", _NO_SPEECH)
        else:
            name = names[match["speaker"]]
            row = Identity(path, name, round(match["score"], 4), name, "")
            if calibration and match["score"] < calibration["threshold"]:
                row = row._replace(speaker=UNKNOWN, reason=_BELOW_THRESHOLD)
        rows.append(row)
        if labels[number] in enrolled:
            errors.append(row.speaker != labels[number])
    table = _table(corpus, mapped, Identity._fields, rows)
    return Identification(rows, len(errors), sum(errors), mapped.failures, table, mapped.up_to_date)


def verify(model: PathLike, speaker: str, source: Source, **options: Any) -> Verification:
    """Accept or reject each segment as `speaker`'s, by the model's threshold.

    The options are those of `export` that write no audio.
    """
    job, attributes = Job(options), read_attributes(path := locate(model))
    if speaker not in (names := names_in(attributes)):
        raise UsageError(f"{model}: no speaker named {speaker} is enrolled")
    if attributes["calibration"] is None:
        raise UsageError(f"{model}: it has no threshold; train it with the robust recipe")
    corpus, threshold, rows = job.read(source), attributes["calibration"]["threshold"], []
    with job.executor:
        (mapped,) = job.executor.map(corpus, Branch(Identify(path, names.index(speaker)), Sink()))
    for number in mapped.succeeded:
        score, name = mapped.rows[number]["score"], corpus.segments[number].name
        reason = _NO_SPEECH if score is None else _BELOW_THRESHOLD if score < threshold else ""
        rows.append(
            Verdict(name, "reject" if reason else "accept", score and round(score, 4), reason)
        )
    log_failures(mapped.failures)
    return Verification(
        rows, threshold, mapped.failures, _table(corpus, mapped, Verdict._fields, rows)
    )


def _table(corpus: Corpus, mapped: Mapped, fields: tuple[str, ...], rows: list[Any]) -> Corpus:
    results = {name: [getattr(row, name) for row in rows] for name in fields[1:]}
    return with_results(corpus, mapped.succeeded, results)
