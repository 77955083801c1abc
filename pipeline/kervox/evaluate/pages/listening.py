"""A run's estimated SNRs, and the examples that its report shows."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kervox.corpus.columns import Row, from_rows
from kervox.corpus.corpus import Corpus
from kervox.corpus.segment import Segment, release_shards
from kervox.errors import UsageError
from kervox.evaluate.pages import clips
from kervox.fingerprints import fingerprint
from kervox.flow.executor import Executor
from kervox.flow.operation import Branch, Sink
from kervox.storage.locations import Location

_MOST_FILES = 2000
_EXAMPLES = 3


class _Example(NamedTuple):
    name: str
    sides: list[tuple[str, float, clips.Clip]]


def listen(
    rows: Sequence[Row], output: Location, source: Location | None, executor: Executor
) -> dict[str, Any]:
    """Return the template's values, from the manifest's finished rows."""
    counts = Counter(row["path"] for row in rows)
    named = {row["path"] if counts[row["path"]] == 1 else str(row["id"]): row for row in rows}
    sample = {name: named[name] for name in sorted(named, key=fingerprint)[:_MOST_FILES]}
    folder, notes = str(output.resolve()), []
    after = [
        _place(name, f"{folder}/{row['path']}", row.get("member"), row, "")
        for name, row in sample.items()
    ]
    sides = {"Before": _sources(sample, source), "After": after}
    if sample and not sides["Before"]:
        notes.append("The sources were not found, so only the outputs are shown. See --source.")
        del sides["Before"]
    measured = [_estimate(places, executor) for places in sides.values()]
    groups = {
        n: [side[n] for side in measured] for n in sample if all(n in side for side in measured)
    }
    snrs = {name: [snr for _, snr in group] for name, group in groups.items()}
    if left_out := len(sample) - len(snrs):
        notes.append(f"Left out: {left_out:,} that are missing, unreadable, silent or too short.")
    if not snrs:
        return {"notes": notes, "sections": {}}

    ranked = sorted(snrs, key=lambda name: (snrs[name][-1], name))
    worst = ranked[:_EXAMPLES]
    typical = ranked[max(_EXAMPLES, (len(ranked) - _EXAMPLES) // 2) :][:_EXAMPLES]

    def example(name: str) -> _Example:
        made = clips.make_clips([segment.open() for segment, _ in groups[name]])
        release_shards()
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


def _place(name: str, path: str, member: str | None, row: Row, prefix: str) -> Row:
    span = {each: row.get(prefix + each, row.get(each)) for each in ("start", "end", "channel")}
    return {"id": name, "path": path, "member": member and str(member), **span}


def _sources(sample: dict[str, Row], source: Location | None) -> list[Row]:
    """Find each row by its id or, if it was made by `--segments` or the like, by its recording."""
    try:
        segments = (
            [each for each in Corpus.read(source).segments if not each.cause] if source else []
        )
    except UsageError:
        return []
    by_id, by_name = {each.id: each for each in segments}, {each.name: each for each in segments}
    places = []
    for name, row in sample.items():
        if (same := by_id.get(str(row.get("id")))) and same.name == row["source"]:
            places.append(_place(name, same.path, same.member, same._asdict(), ""))
        elif whole := by_name.get(row["source"]):
            places.append(_place(name, whole.path, whole.member, row, "source_"))
    return places


def _estimate(places: list[Row], executor: Executor) -> dict[str, tuple[Segment, float]]:
    if not places:
        return {}
    corpus = Corpus(from_rows(places), "")
    (mapped,) = executor.map(corpus, Branch(clips.EstimateSnr(), Sink()))
    rows = zip(corpus.segments, mapped.rows, strict=True)
    return {
        segment.id: (segment, row["snr"]) for segment, row in rows if row.get("snr") is not None
    }
