"""Sorting a corpus's excerpts of speech by speaker."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from kervox.corpus.columns import Row, texts
from kervox.corpus.corpus import Corpus
from kervox.corpus.segment import Segment
from kervox.errors import Failure, RecordingError
from kervox.fingerprints import seeded
from kervox.flow.executor import Mapped
from kervox.operations.speakers.features import Excerpt, FeaturesBranch
from kervox.speakers.features import check_bandwidth
from kervox.speakers.model import UNKNOWN

# Ten minutes. More adds time and memory, and next to nothing to a GMM's means.
MOST_EXCERPTS = 300
FEWEST_EXCERPTS = 2
UNUSABLE_NAMES = {
    "": "it is in no speaker's folder and has no speaker listed; see --speaker-level",
    UNKNOWN: f"a speaker cannot be named {UNKNOWN}, which is the answer for strangers",
}


@dataclass(frozen=True)
class Speech:
    """Each usable speaker's excerpts, in a seeded order, and the bandwidth that they all have."""

    excerpts: dict[str, list[Excerpt]]
    bandwidth: float
    failures: list[Failure]


def by_speaker(
    corpus: Corpus, branch: FeaturesBranch, mapped: Mapped, model_hz: float | None = None
) -> Speech:
    """Without `model_hz`, the bandwidth is the narrowest that is typical of any speaker."""
    features, sink = branch
    recipe = features.recipe
    speakers = texts(corpus.table, "speaker")
    failures = list(mapped.failures)
    heard = defaultdict[str, list[tuple[Segment, Row]]](list)
    for row in sorted(mapped.succeeded, key=lambda row: corpus.segments[row].id):
        if cause := UNUSABLE_NAMES.get(speakers[row]):
            failures.append(Failure(corpus.segments[row].label, cause))
        else:
            heard[speakers[row]].append((corpus.segments[row], mapped.rows[row]))
    if model_hz is None:
        spoken = ([row["bandwidth"] for _, row in own if row["excerpts"]] for own in heard.values())
        model_hz = min((median_low(widths) for widths in spoken if widths), default=0.0)

    chosen = {}
    for speaker, own in sorted(heard.items()):
        usable = []
        for segment, columns in own:
            try:
                if columns["excerpts"]:
                    check_bandwidth(columns["bandwidth"], model_hz)
                    usable.append(columns)
            except RecordingError as error:
                failures.append(Failure(segment.label, str(error)))
        picks = _sample(
            [each["excerpts"] for each in usable], seeded(recipe.seed, "excerpts", speaker)
        )
        if len(picks) >= FEWEST_EXCERPTS:
            chosen[speaker] = [Excerpt.of(sink, usable[n], k, recipe.bank.bands) for n, k in picks]
        else:
            cause = f"speaker {speaker} has too little speech: about 3 s is needed"
            failures.append(Failure(own[0][0].label, cause))
    return Speech(chosen, model_hz, sorted(failures))


def _sample(counts: list[int], rng: np.random.Generator) -> list[tuple[int, int]]:
    """Return which segment, and which of its excerpts, each pick is."""
    starts = np.cumsum([0, *counts])
    picks = rng.choice(starts[-1], min(starts[-1], MOST_EXCERPTS), replace=False)
    owners = np.searchsorted(starts, picks, side="right") - 1
    return list(zip(owners.tolist(), (picks - starts[owners]).tolist(), strict=True))
