"""Scoring recordings against a model, on the workers."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kervox.arrays import Array
from kervox.corpus.records import Failure, Recording, Source
from kervox.errors import UsageError
from kervox.flow.scheduling.runner import Runner, Task, attempt, for_each
from kervox.flow.scheduling.sizing import packed_jobs
from kervox.flow.speaker_branch.cache import Heard
from kervox.flow.speaker_branch.hearing import Hearing
from kervox.flow.speaker_branch.model_file import load_model
from kervox.speakers.features import check_bandwidth
from kervox.speakers.model import SpeakerModel

_RECORDINGS_AT_ONCE = 64
_CACHED_PER_TASK = 256


class Match(NamedTuple):
    """The best or the claimed speaker, by number, and their score."""

    speaker: int
    score: float


# Each source's match, or None if it holds no speech; and the bad files.
Matches = tuple[dict[Source, Match | None], list[Failure]]


def match_recordings(
    model: Path, recordings: Sequence[Recording], claimed: int | None, runner: Runner, small: bool
) -> Matches:
    matches: Matches = {}, []

    def task_for(pack: list[Recording]) -> Task:
        return Task("score", _match, model, pack, claimed, seconds=sum(r.seconds for r in pack))

    runner.progress.begin(sum(recording.seconds for recording in recordings))
    jobs = packed_jobs(
        recordings,
        1 if small else runner.threads,
        task_for,
        lambda recording, result: _collect(matches, recording.source, result),
    )
    runner.run(jobs, small=small)
    return matches


def match_cached(model: Path, heard: dict[Source, Heard], runner: Runner) -> Matches:
    matches: Matches = {}, []
    sources = list(heard)
    runner.run(
        for_each(
            lambda pack: Task("score", _match, model, [heard[source] for source in pack], None),
            sources[start : start + _CACHED_PER_TASK],
            lambda source, result: _collect(matches, source, result),
        )
        for start in range(0, len(sources), _CACHED_PER_TASK)
    )
    return matches


def _collect(matches: Matches, source: Source, result: Match | BaseException | None) -> None:
    if isinstance(result, UsageError):  # The model is at fault, not the file.
        raise result
    if isinstance(result, BaseException):
        matches[1].append(Failure.of(source.name, result))
    else:
        matches[0][source] = result


def _match(
    path: Path, recordings: Sequence[Recording | Heard], claimed: int | None
) -> list[Match | Exception | None]:
    model, results = load_model(path), list[Match | Exception | None]()
    for start in range(0, len(recordings), _RECORDINGS_AT_ONCE):
        batch = recordings[start : start + _RECORDINGS_AT_ONCE]
        summaries = [attempt(_summarise, model, recording) for recording in batch]
        spoken = [summary for summary in summaries if isinstance(summary, list)]
        rows = iter(model.score(spoken) if spoken else ())
        results += [_best(next(rows), claimed) if isinstance(s, list) else s for s in summaries]
    return results


def _summarise(model: SpeakerModel, recording: Recording | Heard) -> list[Array] | None:
    analyser = model.shared.analyser
    blocks = Hearing(recording, analyser.recipe) if isinstance(recording, Recording) else recording
    summary = model.summarise(blocks)
    if summary is not None:
        check_bandwidth(blocks.bandwidth, analyser.bandwidth)
    return summary


def _best(scores: Array, claimed: int | None) -> Match:
    speaker = int(scores.argmax()) if claimed is None else claimed
    return Match(speaker, float(scores[speaker]))
