"""`score`: every measure of each processed recording against its clean one."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from kervox.corpus.records import Failure, Recording, Source
from kervox.corpus.signals import load_whole
from kervox.corpus.tables import table_bytes
from kervox.errors import RecordingError, UsageError
from kervox.evaluate.intervals import Mean
from kervox.evaluate.scorecard import MEASURES, Scorecard, score_channels
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.outputs.destinations import check_table
from kervox.flow.outputs.results import log_failures
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.outcomes import process
from kervox.flow.scheduling.runner import Runner
from kervox.flow.scheduling.sizing import MAX_SAMPLES_AT_ONCE, packs_of, work_in
from kervox.flow.scheduling.tasks import attempt_each
from kervox.storage.locations import PathLike, locate

if TYPE_CHECKING:
    from distributed import Client

COLUMNS = ("path", *MEASURES, "reason")
# Codecs and other denoisers pad or drop a frame or two at the end.
_LENGTH_TOLERANCE_SECONDS = 0.1


class _Pair(NamedTuple):
    clean: Recording
    processed: Recording

    @property
    def name(self) -> str:
        return self.processed.name

    @property
    def seconds(self) -> float:
        return self.clean.seconds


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
    clean: PathLike,
    processed: PathLike,
    *,
    output: PathLike | None = None,
    workers: int | None = None,
    cluster: PathLike | None = None,
    client: "Client | None" = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Scores:
    """Score a file against a file, or a corpus against one with the same names.

    `output` names a CSV file for the rows. The other options are `enhance`'s.
    """
    runner = Runner(workers, cluster, client, progress)
    references, subjects = Catalogue.of(clean), Catalogue.of(processed)
    if output is None:
        with runner:
            scores = score_corpus(references, subjects, runner)
    else:
        table = locate(output)
        check_table(table, COLUMNS, [references.listing, subjects.listing], overwrite)
        workspace = Workspace.beside(table.resolve())
        with workspace.held(table), runner:
            scores = score_corpus(references, subjects, runner)
            workspace.write_whole(table, table_bytes(COLUMNS, scores.rows()))
    log_failures(scores.failures)
    return scores


def score_corpus(references: Catalogue, subjects: Catalogue, runner: Runner) -> Scores:
    pairs, failures = _pair_up(references, subjects, runner)
    runner.progress.begin("Scoring", seconds=sum(pair.seconds for pair in pairs), files=len(pairs))
    packs = packs_of(pairs, lambda pair: work_in(pair.clean), runner, MAX_SAMPLES_AT_ONCE // 4)
    work = partial(attempt_each, _score_pair)
    outcomes = process(runner, "score", work, packs, small=len(pairs) <= 1)
    cards = {pair.name: card for pair, card in outcomes.done}
    return Scores(dict(sorted(cards.items())), sorted(failures + outcomes.failures))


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
    if references.is_one_recording and subjects.is_one_recording:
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
