"""Filling the cache from a corpus, and sorting its speech by speaker."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from kervox.corpus.records import Failure, Source
from kervox.errors import RecordingError
from kervox.flow.fingerprints import seeded, source_fingerprint
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.scheduling.outcomes import process
from kervox.flow.scheduling.runner import Runner
from kervox.flow.scheduling.sizing import packs_of, work_in
from kervox.flow.speaker_branch.cache import Cache, Excerpt, Heard
from kervox.speakers.features import check_bandwidth
from kervox.speakers.model import UNKNOWN

# Ten minutes. More adds time and memory, and next to nothing to a GMM's means.
MOST_EXCERPTS = 300
FEWEST_EXCERPTS = 2


def extract(
    catalogue: Catalogue, sources: Sequence[Source], cache: Cache, runner: Runner
) -> tuple[dict[Source, Heard], list[Failure]]:
    """Cache whichever sources are not cached yet, and return them all in order."""
    cached, keys = cache.contents(), {source: source_fingerprint(source) for source in sources}
    pending = [source for source in sources if keys[source] not in cached]
    recordings, failures = catalogue.survey(pending, runner)

    if recordings:
        seconds = sum(recording.seconds for recording in recordings)
        runner.progress.begin("Speakers: features", seconds=seconds, files=len(recordings))
        packs = packs_of(recordings, work_in, runner)
        failures += process(runner, "mel-power", cache.add, packs).failures
        cached = cache.contents()
    return {source: cached[key] for source, key in keys.items() if key in cached}, failures


@dataclass(frozen=True)
class Speech:
    """Each usable speaker's excerpts, in a seeded order, and the bandwidth that they all have."""

    excerpts: dict[str, list[Excerpt]]
    bandwidth: float
    failures: list[Failure]


def by_speaker(heard: dict[Source, Heard], seed: int, model_hz: float | None = None) -> Speech:
    """Without `model_hz`, the bandwidth is the narrowest that is typical of any speaker."""
    recordings, failures = defaultdict(list), []
    for source, recording in heard.items():
        recordings[source.speaker].append((source, recording))
    if model_hz is None:
        spoken = ([r.bandwidth for _, r in own if r.excerpts] for own in recordings.values())
        model_hz = min((median_low(widths) for widths in spoken if widths), default=0.0)

    chosen = {}
    for speaker, own in sorted(recordings.items()):
        usable = []
        for source, recording in own:
            try:
                if recording.excerpts:
                    check_bandwidth(recording.bandwidth, model_hz)
                    usable.append(recording)
            except RecordingError as error:
                failures.append(Failure.of(source.name, error))
        excerpts = _sample(usable, seeded(seed, "excerpts", speaker))
        if len(excerpts) >= FEWEST_EXCERPTS:
            chosen[speaker] = excerpts
        else:
            cause = f"speaker {speaker} has too little speech: about 3 s is needed"
            failures.append(Failure(own[0][0].name, cause))
    return Speech(chosen, model_hz, failures)


def labelled(sources: Sequence[Source]) -> tuple[list[Source], list[Failure]]:
    """Return the sources that name a speaker, and the others as failures."""
    causes = {
        "": "it is in no speaker's folder and has no one speaker listed; see --speaker-level",
        UNKNOWN: f"a speaker cannot be named {UNKNOWN}, which is the answer for strangers",
    }
    failures = [Failure(s.name, causes[s.speaker]) for s in sources if s.speaker in causes]
    return [source for source in sources if source.speaker not in causes], failures


def _sample(recordings: list[Heard], rng: np.random.Generator) -> list[Excerpt]:
    starts = np.cumsum([0, *(recording.excerpts for recording in recordings)])
    picks = rng.choice(starts[-1], min(starts[-1], MOST_EXCERPTS), replace=False)
    owners = np.searchsorted(starts, picks, side="right") - 1
    return [
        Excerpt(
            recordings[owner].piece, recordings[owner].first_excerpt + int(pick - starts[owner])
        )
        for pick, owner in zip(picks, owners, strict=True)
    ]
