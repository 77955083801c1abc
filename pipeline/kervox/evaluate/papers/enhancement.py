"""Leitner and Pernkopf's Figure 4: the denoisers in white noise."""

from typing import Any

from matplotlib.figure import Figure

from kervox.corpus.records import Failure
from kervox.errors import KervoxError
from kervox.evaluate.intervals import Mean
from kervox.evaluate.mixing import condition_folder, mix
from kervox.evaluate.papers.buzz import observations
from kervox.evaluate.papers.findings import Findings, Table
from kervox.evaluate.scoring import score_corpus
from kervox.flow.enhance_branch.enhancement import enhance
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.scheduling.runner import Runner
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


def experiment(corpus: Catalogue, work: Location, seed: int, runner: Runner) -> Findings:
    shared = runner.options_for_commands()
    mixed = mix(
        corpus.root, work / "noisy", noise="white", snr=SNRS, level="whole", seed=seed, **shared
    )
    if not mixed.done:
        raise KervoxError(f"{corpus.root}: none of its recordings can be used")
    # What `mix` could not use is reported once, not as unmatched in every comparison.
    usable = corpus.without({name for name, _ in mixed.failures})
    failures, means = set[Failure](), dict[tuple[str, int], dict[str, Mean]]()
    for system in ("noisy", *SYSTEMS):
        if system in SYSTEMS:
            enhance(work / "noisy", work / system, **SYSTEMS[system], **shared)
        for snr in SNRS:
            processed = Catalogue.of(work / system / condition_folder("white", snr))
            scores = score_corpus(usable, processed, runner)
            means[system, snr] = scores.means
            failures.update(scores.failures)

    rows = [(*key, *(taken.get(name) for name in _MEASURES)) for key, taken in means.items()]
    title = "Figure 4: white noise, with 95% intervals. The paper prints no values"
    recordings = usable.survey(usable.listing.sources, runner)[0]
    tables = {
        "figure-4": Table(title, ("system", "snr", *_MEASURES), rows),
        "observations": observations(recordings, seed, runner),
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
