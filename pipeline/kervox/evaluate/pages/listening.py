"""A run's estimated SNRs, and the examples that its report shows."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kervox.corpus.records import Recording
from kervox.dsp.spans import batches
from kervox.errors import UsageError
from kervox.evaluate.pages import clips
from kervox.flow.fingerprints import fingerprint
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.scheduling.outcomes import process
from kervox.flow.scheduling.runner import Runner
from kervox.flow.scheduling.tasks import attempt_each
from kervox.storage.locations import Location

_MOST_FILES, _FILES_PER_TASK = 2000, 50
_EXAMPLES = 3


class _Example(NamedTuple):
    name: str
    sides: list[tuple[str, float, clips.Clip]]


class _Group(NamedTuple):
    """A file's recordings, before and after."""

    name: str
    recordings: list[Recording]

    @property
    def seconds(self) -> float:
        return 0.0


def listen(
    rows: Sequence[dict[str, str]], output: Location, source: Location | None, runner: Runner
) -> dict[str, Any]:
    """Return the template's values, from the manifest's rows of finished files."""
    sample = sorted(rows, key=lambda row: fingerprint(row["path"]))[:_MOST_FILES]
    small = len(sample) <= _FILES_PER_TASK
    after = _recordings(output, [row["path"] for row in sample], runner, small)
    before = _recordings(source, [row["source"] for row in sample], runner, small)
    notes, sides = [], {"Before": (before, "source"), "After": (after, "path")}
    if sample and not before:
        notes.append("The sources were not found, so only the outputs are shown. See --source.")
        del sides["Before"]
    groups = {
        row["path"]: [found[row[column]] for found, column in sides.values()]
        for row in sample
        if all(row[column] in found for found, column in sides.values())
    }
    snrs = _estimate(groups, runner, small)
    if left_out := len(sample) - len(snrs):
        notes.append(f"Left out: {left_out:,} that are missing, unreadable, silent or too short.")
    if not snrs:
        return {"notes": notes, "sections": {}}

    ranked = sorted(snrs, key=lambda name: (snrs[name][-1], name))
    worst = ranked[:_EXAMPLES]
    typical = ranked[max(_EXAMPLES, (len(ranked) - _EXAMPLES) // 2) :][:_EXAMPLES]

    def example(name: str) -> _Example:
        made = clips.make_clips(groups[name])
        return _Example(name, list(zip(sides, snrs[name], made, strict=True)))

    return {
        "notes": notes,
        "spread": dict(
            zip(sides, np.percentile(list(snrs.values()), (10, 50, 90), 0).T, strict=True)
        ),
        "method": f"From {len(snrs):,} of {len(rows):,} files: up to {clips.ESTIMATED_SECONDS} s "
        f"of the first channel, held to between {clips.LOWEST_DB} and {clips.HIGHEST_DB} dB.",
        "clip_note": f"The first {clips.CLIP_SECONDS} s, from 0 to 8 kHz.",
        "sections": {
            "The noisiest results": [example(name) for name in worst],
            "Typical results": [example(name) for name in typical],
        },
    }


def _recordings(
    root: Location | None, names: Sequence[str], runner: Runner, small: bool
) -> dict[str, Recording]:
    if root is None:
        return {}
    try:
        catalogue, wanted = Catalogue.of(root), set(names)
    except UsageError:
        return {}
    sources = [source for source in catalogue.listing.sources if source.name in wanted]
    return {each.source.name: each for each in catalogue.survey(sources, runner, small=small)[0]}


def _estimate(
    groups: dict[str, list[Recording]], runner: Runner, small: bool
) -> dict[str, list[float]]:
    work = [_Group(*pair) for pair in groups.items()]
    packs = batches(work, _FILES_PER_TASK)
    runner.progress.begin("Estimating SNRs", files=len(work))
    outcomes = process(runner, "estimate-snr", partial(attempt_each, _snrs), packs, small=small)
    return {group.name: snrs for group, snrs in outcomes.done if None not in snrs}


def _snrs(group: _Group) -> list[float | None]:
    return [clips.snr_of(recording) for recording in group.recordings]
