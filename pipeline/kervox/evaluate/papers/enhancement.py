"""Leitner and Pernkopf's Figure 4: the denoisers in white noise."""

from typing import Any

from matplotlib.figure import Figure

from kervox.corpus.corpus import Corpus
from kervox.errors import Failure, KervoxError
from kervox.evaluate.papers.buzz import observations
from kervox.evaluate.papers.findings import Findings, Table
from kervox.flow.runner import Runner
from kervox.measures.intervals import Mean
from kervox.operations.enhance import enhance
from kervox.operations.manifests import MANIFEST
from kervox.operations.mix import in_condition, mix
from kervox.operations.score import score
from kervox.storage.locations import Location

SNRS = (5, 10, 15)
SYSTEMS: dict[str, dict[str, Any]] = {
    "kwok": {"method": "kpca", "preimage": "kwok"},
    "combined": {"method": "kpca", "preimage": "combined"},
    "subspace": {"method": "subspace"},
    "specsub": {"method": "specsub"},
    "learned": {"method": "learned"},
}
_MEASURES = {
    "pesq": "PESQ", "llr": "LLR (lower is better)", "fwseg_snr": "fwsegSNR, dB",
    "sig": "SIG", "bak": "BAK", "ovl": "OVL",
}  # fmt: skip


def experiment(corpus: Corpus, work: Location, seed: int, runner: Runner) -> Findings:
    shared = runner.options_for_commands()
    writing = {"format": "csv", "cut": not corpus.is_plain, "overwrite": True, **shared}
    mixed = mix(
        corpus, work / "noisy", noise="white", snr=SNRS, level="whole", seed=seed, **writing
    )
    if not mixed.done + mixed.up_to_date:
        raise KervoxError(f"{corpus.name}: none of its recordings can be used")
    # What `mix` could not use is reported once, not as unmatched in every comparison.
    bad = {name for name, _ in mixed.failures}
    usable = corpus.take(row for row, each in enumerate(corpus.segments) if each.label not in bad)
    failures, means = set[Failure](), dict[tuple[str, int], dict[str, Mean]]()
    for system in ("noisy", *SYSTEMS):
        if system in SYSTEMS:
            enhance(
                work / "noisy" / MANIFEST,
                work / system,
                overwrite=True,
                **SYSTEMS[system],
                **shared,
            )
        for snr in SNRS:
            processed = in_condition(Corpus.read(work / system / MANIFEST), "white", snr)
            scores = score(usable, processed, **shared)
            means[system, snr] = scores.means
            failures.update(scores.failures)

    rows = [(*key, *(taken.get(name) for name in _MEASURES)) for key, taken in means.items()]
    title = "Figure 4: white noise, with 95% intervals. The paper prints no values"
    tables = {
        "figure-4": Table(title, ("system", "snr", *_MEASURES), rows),
        "observations": observations(usable.segments, seed, runner),
    }
    return Findings(tables, {"figure-4": _figure(means)}, sorted([*mixed.failures, *failures]))


def _figure(means: dict[tuple[str, int], dict[str, Mean]]) -> Figure:
    figure = Figure((12, 7), layout="constrained")
    for (name, title), panel in zip(_MEASURES.items(), figure.subplots(2, 3).flat, strict=True):
        panel.set(title=title, xlabel="Input SNR, dB", xticks=SNRS)
        for place, system in enumerate(("noisy", *SYSTEMS)):
            # Side by side, so that the intervals do not hide each other.
            points = [
                (snr + 0.12 * (place - 2.5), taken.mean, taken.margin or 0)
                for snr in SNRS
                if (taken := means[system, snr].get(name))
            ]
            if points:
                panel.errorbar(*zip(*points, strict=True), marker="o", markersize=4, label=system)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return figure
