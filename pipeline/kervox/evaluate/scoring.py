"""`score`: every measure of each processed recording against its clean one."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from kervox.corpus.records import Failure, Recording, Source
from kervox.corpus.signals import load_whole
from kervox.corpus.tables import write_table
from kervox.errors import RecordingError, UsageError
from kervox.evaluate.intervals import Mean
from kervox.evaluate.scorecard import MEASURES, Scorecard, score_channels
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.outputs.destinations import check_table
from kervox.flow.outputs.results import log_failures
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.progress import Progress
from kervox.flow.scheduling.runner import Job, Runner, Task, attempt, for_each
from kervox.flow.scheduling.sizing import MAX_TASK_SAMPLES, Budget, work_in

if TYPE_CHECKING:
    from distributed import Client

COLUMNS = ("path", *MEASURES, "reason")
# Codecs and other denoisers pad or drop a frame or two at the end.
_LENGTH_TOLERANCE_SECONDS = 0.1


class _Pair(NamedTuple):
    clean: Recording
    processed: Recording


@dataclass(frozen=True)
class Scores:
    """Each processed recording's scorecard by name, and the bad and unmatched files."""

    cards: dict[str, Scorecard]
    failures: list[Failure]

    @property
    def means(self) -> dict[str, Mean]:
        """Those of the measures that were taken at least once."""
        cards = self.cards.values()
        taken = {name: [c.values[name] for c in cards if name in c.values] for name in MEASURES}
        return {name: Mean.of(values) for name, values in taken.items() if values}

    def rows(self) -> Iterator[list[object]]:
        for name, (values, reasons) in self.cards.items():
            cells = (round(values[each], 4) if each in values else None for each in MEASURES)
            yield [name, *cells, "; ".join(reasons)]


def score(
    clean: str | os.PathLike[str],
    processed: str | os.PathLike[str],
    *,
    output: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    client: "Client | None" = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Scores:
    """Score a file against a file, or a folder or store against one with the same names.

    `output` names a CSV file for the rows. The other options are `enhance`'s.
    """
    runner = Runner(client, workers, Progress(progress))
    references, subjects = Catalogue.of(Path(clean)), Catalogue.of(Path(processed))
    if output is None:
        with runner:
            scores = score_corpus(references, subjects, runner)
    else:
        table = Path(output)
        for catalogue in (references, subjects):
            check_table(table, COLUMNS, catalogue.listing, overwrite)
        workspace = Workspace.beside(table.resolve())
        with workspace.held(table), runner:
            scores = score_corpus(references, subjects, runner)
            write_table(draft := workspace.new_draft(), COLUMNS, scores.rows())
            os.replace(draft, table)
    log_failures(scores.failures)
    return scores


def score_corpus(references: Catalogue, subjects: Catalogue, runner: Runner) -> Scores:
    pairs, failures = _pair_up(references, subjects, runner)
    cards: dict[str, Scorecard] = {}

    def task_for(pack: list[_Pair]) -> Task:
        return Task("score", _score_all, pack, seconds=sum(pair.clean.seconds for pair in pack))

    def collect(pair: _Pair, result: Any) -> None:
        if isinstance(result, Scorecard):
            cards[pair.processed.source.name] = result
        else:
            failures.append(Failure.of(pair.processed.source.name, result))

    def jobs() -> Iterator[Job]:
        total = sum(work_in(pair.clean) for pair in pairs)
        budget = Budget(total, runner.threads, MAX_TASK_SAMPLES // 4)
        for pack in budget.pack(pairs, lambda pair: work_in(pair.clean)):
            yield for_each(task_for, pack, collect)

    runner.progress.begin(sum(pair.clean.seconds for pair in pairs), "Scoring")
    runner.run(jobs(), small=len(pairs) <= 1)
    return Scores(dict(sorted(cards.items())), sorted(failures))


def _pair_up(
    references: Catalogue, subjects: Catalogue, runner: Runner
) -> tuple[list[_Pair], list[Failure]]:
    partners = _partners(references, subjects)
    if not partners:
        raise UsageError(f"{subjects.root}: no recording is named as one in {references.root}")
    sides = (references, list(dict.fromkeys(partners.values()))), (subjects, list(partners))
    recordings, failures = dict[Source, Recording](), list[Failure]()
    for (catalogue, matched), other in zip(sides, (subjects, references), strict=True):
        readable, unreadable = catalogue.survey(matched, runner)
        recordings |= {recording.source: recording for recording in readable}
        unmatched = set(catalogue.listing.sources).difference(matched)
        unreadable += [Failure(each.name, f"it has no match in {other.root}") for each in unmatched]
        failures += catalogue.located(unreadable + catalogue.listing.failures)
    pairs = [
        _Pair(recordings[reference], recordings[subject])
        for subject, reference in partners.items()
        if reference in recordings and subject in recordings
    ]
    return pairs, failures


def _partners(references: Catalogue, subjects: Catalogue) -> dict[Source, Source]:
    """Match by name, or else by name without its extension where that leaves one candidate."""
    if references.root.is_file() and subjects.root.is_file():
        return {subjects.listing.sources[0]: references.listing.sources[0]}
    by_name, by_stem = {}, defaultdict(list)
    for source in references.listing.sources:
        by_name[source.name] = source
        by_stem[posixpath.splitext(source.name)[0]].append(source)
    partners = {}
    for source in subjects.listing.sources:
        stem = posixpath.splitext(source.name)[0]
        exact = by_name.get(source.name) or by_name.get(stem)  # `x.mp3.flac` is from `x.mp3`.
        if exact or len(by_stem[stem]) == 1:
            partners[source] = exact or by_stem[stem][0]
    return partners


def _score_all(pairs: Sequence[_Pair]) -> list[Scorecard | Exception]:
    return [attempt(_score_pair, pair) for pair in pairs]


def _score_pair(pair: _Pair) -> Scorecard:
    shapes = [f"{each.channels} channel(s) at {each.sr} Hz" for each in pair]
    if shapes[0] != shapes[1]:
        raise RecordingError(f"it has {shapes[1]}, but the clean file has {shapes[0]}")
    try:
        clean = load_whole(pair.clean)
    except RecordingError as error:
        raise RecordingError(f"its clean file: {error}") from None
    processed, sr = load_whole(pair.processed), pair.clean.sr
    lengths = clean.shape[1], processed.shape[1]
    if abs(lengths[0] - lengths[1]) > _LENGTH_TOLERANCE_SECONDS * sr:
        raise RecordingError(
            f"it lasts {lengths[1] / sr:.2f} s, but the clean file lasts {lengths[0] / sr:.2f} s"
        )
    return score_channels(clean[:, : min(lengths)], processed[:, : min(lengths)], sr)
