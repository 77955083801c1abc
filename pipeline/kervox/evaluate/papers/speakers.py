"""Kim, Yang and Yu's Table 1 and Figures 2 and 3: speaker identification in noise."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.stats
from matplotlib.figure import Figure

from kervox.corpus.columns import texts
from kervox.corpus.corpus import Corpus
from kervox.errors import KervoxError, UsageError
from kervox.evaluate.papers.findings import Findings, Table
from kervox.fingerprints import seeded
from kervox.flow.runner import Runner
from kervox.operations.manifests import MANIFEST
from kervox.operations.mix import condition_folder, in_condition, mix
from kervox.operations.noises import name_and_path
from kervox.operations.speakers.identification import identify
from kervox.operations.speakers.training import train
from kervox.storage.locations import Location, PathLike

SNRS = (15, 20)
SYSTEMS: dict[str, dict[str, Any]] = {
    "MFCC": {"recipe": "paper", "transform": "none"},
    "PCA": {"recipe": "paper", "transform": "pca"},
    "GKPCA": {"recipe": "paper", "transform": "gkpca"},
    "robust": {},
}
# Per cent wrong on YOHO, for the first three systems.
_PUBLISHED = {
    ("babble", 15): (27.65, 33.00, 25.85),
    ("restaurant", 15): (18.25, 16.00, 13.90),
    ("babble", 20): (8.25, 8.25, 7.45),
    ("restaurant", 20): (6.50, 4.00, 3.25),
}
_YOHO_SPEAKERS = {str(number) for number in range(101, 155)}
_TEST_SHARE = 1 / 3


class _Errors(NamedTuple):
    """In per cent, with Wilson's 95% interval."""

    error: float
    low: float
    high: float
    trials: int

    @classmethod
    def of(cls, wrong: int, trials: int) -> "_Errors":
        interval = scipy.stats.binomtest(wrong, trials).proportion_ci(method="wilson")
        error, low, high = (round(100 * float(each), 2) for each in (wrong / trials, *interval))
        return cls(error, low, high, trials)


def split_corpus(corpus: Corpus, seed: int) -> tuple[str, Corpus, Corpus]:
    """Return the protocol's name, and the rows to enrol and to test."""
    yoho, names = defaultdict(list), []
    for row, segment in enumerate(corpus.segments):
        mode, speaker, session, _ = f"///{segment.name.upper()}".split("/")[-4:]
        wanted = mode == "VERIFY" or (mode == "ENROLL" and session.lstrip("0") == "1")
        yoho[mode if wanted and speaker in _YOHO_SPEAKERS else ""].append(row)
        names.append(speaker)
    if yoho["ENROLL"] and yoho["VERIFY"]:
        named = corpus.with_columns({"speaker": names})
        return "the paper's YOHO protocol", named.take(yoho["ENROLL"]), named.take(yoho["VERIFY"])

    by_speaker, enrol, test = defaultdict(list), list[int](), list[int]()
    for row, speaker in enumerate(texts(corpus.table, "speaker")):
        by_speaker[speaker].append(row)
    for speaker, rows in by_speaker.items():
        if speaker and len(rows) > 1:
            shuffled = [rows[i] for i in seeded(seed, speaker).permutation(len(rows))]
            held_out = max(1, round(_TEST_SHARE * len(rows)))
            test, enrol = test + shuffled[:held_out], enrol + shuffled[held_out:]
    if len(set(corpus.take(enrol)["speaker"])) < 2:
        raise UsageError(
            f"{corpus.name}: it needs two speakers' folders with two recordings each; "
            "see --speaker-level"
        )
    return "a seeded split", corpus.take(enrol), corpus.take(test)


def experiment(
    corpus: Corpus,
    noises: Sequence[PathLike],
    work: Location,
    seed: int,
    runner: Runner,
) -> Findings:
    protocol, enrol, test = split_corpus(corpus, seed)
    names = [name_and_path(each)[0] for each in noises]
    if "babble" not in names:
        noises, names = ["babble", *noises], ["babble", *names]

    shared = runner.options_for_commands()
    mixing: dict[str, Any] = {
        "noise": noises,
        "snr": SNRS,
        "seed": seed,
        "format": "csv",
        "cut": not corpus.is_plain,
    }
    failures = set(mix(test, work / "noisy", **mixing, **shared).failures)
    mixed = Corpus.read(work / "noisy" / MANIFEST)
    conditions, errors = [(name, snr) for snr in SNRS for name in names], {}
    for system, settings in SYSTEMS.items():
        model = work / f"{system}.zarr"
        failures.update(train(enrol, model, seed=seed, **settings, **shared).failures)
        for condition in conditions:
            if not len(noisy := in_condition(mixed, *condition)):
                folder = condition_folder(*condition)
                raise KervoxError(
                    f"{corpus.name}: none of its recordings could be mixed as {folder}"
                )
            result = identify(model, noisy, closed_set=True, **shared)
            failures.update(result.failures)
            errors[(*condition, system)] = _Errors.of(result.wrong, result.labelled)

    rows: list[Sequence[object]] = []
    for condition in conditions:
        published = dict(zip(SYSTEMS, _PUBLISHED.get(condition, ()), strict=False))
        rows += [(*condition, s, *errors[(*condition, s)], published.get(s)) for s in SYSTEMS]
    averages = dict(zip(SYSTEMS, np.mean(list(_PUBLISHED.values()), axis=0).round(2), strict=False))
    for system in SYSTEMS:
        mean = round(float(np.mean([errors[(*each, system)].error for each in conditions])), 2)
        rows.append(("average", None, system, mean, None, None, None, averages.get(system)))
    title = (
        f"Table 1: per cent wrong among {len(set(enrol['speaker']))} speakers, by "
        f"{protocol}, with 95% intervals. The published values are on YOHO"
    )
    table = Table(title, ("noise", "snr", "system", *_Errors._fields, "published"), rows)
    figures = {f"figure-{2 + i}": _figure(errors, names, snr) for i, snr in enumerate(SNRS)}
    return Findings({"table-1": table}, figures, sorted(failures))


def _figure(errors: dict[tuple[str, int, str], _Errors], noises: list[str], snr: int) -> Figure:
    figure = Figure((7, 4.5), layout="constrained")
    panel = figure.subplots()
    for place, system in enumerate(SYSTEMS):
        middles = np.arange(len(noises)) + 0.2 * (place - 1.5)
        error, low, high, _ = np.array([errors[noise, snr, system] for noise in noises]).T
        panel.bar(middles, error, 0.18, yerr=(error - low, high - error), label=system)
    published = [
        (number + 0.2 * (place - 1.5), value)
        for number, noise in enumerate(noises)
        for place, value in enumerate(_PUBLISHED.get((noise, snr), ()))
    ]
    panel.plot(
        *zip(*published, strict=True), "D", color="black", mfc="white", label="published, on YOHO"
    )
    panel.set_xticks(range(len(noises)), noises, parse_math=False)
    panel.set(title=f"Speaker identification at {snr} dB SNR", ylabel="Per cent wrong")
    figure.legend(loc="outside lower center", ncols=5)
    return figure
