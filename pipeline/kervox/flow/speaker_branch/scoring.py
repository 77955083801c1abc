"""Scoring recordings against a model, on the workers."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from kervox.arrays import Array
from kervox.corpus.records import Failure, Recording, Source
from kervox.dsp.spans import batches
from kervox.flow.scheduling.outcomes import process
from kervox.flow.scheduling.runner import Runner
from kervox.flow.scheduling.sizing import packs_of, work_in
from kervox.flow.scheduling.tasks import attempt
from kervox.flow.speaker_branch.cache import Heard
from kervox.flow.speaker_branch.hearing import Hearing
from kervox.flow.speaker_branch.model_file import load_model
from kervox.speakers.features import check_bandwidth
from kervox.speakers.model import SpeakerModel
from kervox.storage.locations import Location

_RECORDINGS_AT_ONCE = 64
_CACHED_PER_TASK = 256


class Match(NamedTuple):
    """The best or the claimed speaker, by number, and their score."""

    speaker: int
    score: float


# Each source's match, or None if it holds no speech; and the bad files.
Matches = tuple[dict[Source, Match | None], list[Failure]]


class _Cached(NamedTuple):
    source: Source
    heard: Heard

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def seconds(self) -> float:
        return 0.0


def match_recordings(
    model: Location,
    recordings: Sequence[Recording],
    claimed: int | None,
    runner: Runner,
    small: bool,
) -> Matches:
    seconds = sum(recording.seconds for recording in recordings)
    runner.progress.begin("Speakers: scoring", seconds=seconds, files=len(recordings))
    packs = packs_of(recordings, work_in, runner)
    outcomes = process(runner, "score", partial(_match, model, claimed), packs, small=small)
    return {recording.source: match for recording, match in outcomes.done}, outcomes.failures


def match_cached(model: Location, heard: dict[Source, Heard], runner: Runner) -> Matches:
    cached = [_Cached(*pair) for pair in heard.items()]
    runner.progress.begin("Speakers: scoring", files=len(cached))
    packs = batches(cached, _CACHED_PER_TASK)
    outcomes = process(runner, "score", partial(_match, model, None), packs)
    return {each.source: match for each, match in outcomes.done}, outcomes.failures


def _match(
    path: Location, claimed: int | None, recordings: Sequence[Recording | _Cached]
) -> list[Match | Exception | None]:
    model, results = load_model(path), list[Match | Exception | None]()
    for batch in batches(recordings, _RECORDINGS_AT_ONCE):
        summaries = [attempt(_summarise, model, recording) for recording in batch]
        spoken = [summary for summary in summaries if isinstance(summary, list)]
        rows = iter(model.score(spoken) if spoken else ())
        results += [_best(next(rows), claimed) if isinstance(s, list) else s for s in summaries]
    return results


def _summarise(model: SpeakerModel, recording: Recording | _Cached) -> list[Array] | None:
    analyser = model.shared.analyser
    blocks = (
        recording.heard if isinstance(recording, _Cached) else Hearing(recording, analyser.recipe)
    )
    summary = model.summarise(blocks)
    if summary is not None:
        check_bandwidth(blocks.bandwidth, analyser.bandwidth)
    return summary


def _best(scores: Array, claimed: int | None) -> Match:
    speaker = int(scores.argmax()) if claimed is None else claimed
    return Match(speaker, float(scores[speaker]))
