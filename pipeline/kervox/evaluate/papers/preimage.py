"""Leitner and Pernkopf's Table 1 and Figures 1 to 3: pre-images on synthetic data."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from kervox.arrays import Array
from kervox.dsp.spans import split
from kervox.evaluate.papers.findings import Findings, Table
from kervox.evaluate.papers.toy_data import METHODS, TOY_SETS
from kervox.fingerprints import seeded
from kervox.flow.runner import Runner
from kervox.flow.tasks import Task
from kervox.kernels.gaussian import as_real
from kervox.kernels.kernel_pca import KernelPCA
from kervox.measures.intervals import Mean

REALISATIONS = 100
_REALISATIONS_PER_TASK = 10
_VARIANTS = list(product((True, False), METHODS))
# The paper gives no weights. At 1, abrahamsen differs from kwok as it does there.
_REGULARISATION = {"abrahamsen": 1.0, "honeine": 0.0}
_CENTRING = {True: "centred", False: "uncentred"}


def experiment(seed: int, runner: Runner) -> Findings:
    parts = list(split(range(REALISATIONS), _REALISATIONS_PER_TASK))
    rows = []
    for name, toy in TOY_SETS.items():
        errors = np.concatenate(
            runner.gather(Task("pre-images", _errors, name, seed, p) for p in parts)
        )
        labels = [("", "noisy"), *((_CENTRING[centred], method) for centred, method in _VARIANTS)]
        for label, values, published in zip(labels, errors.T, toy.published, strict=True):
            mean, margin, _ = Mean.of(values)
            rows.append((name, *label, round(mean, 4), round(margin or 0, 4), published))
    columns = ("data", "centring", "method", "rmse", "margin", "published")
    title = f"Table 1: RMSE over {REALISATIONS} realisations, with its 95% margin"
    figures = {
        "figure-1": _figure([("square", 6, True), ("square", 6, False)], seed),
        "figure-2": _figure([("sine", 15, True), ("spiral", 20, True)], seed),
        "figure-3": _figure([("complex", 7, True), ("complex", 7, False)], seed),
    }
    return Findings({"table-1": Table(title, columns, rows)}, figures)


def _denoised(name: str, noisy: Array, components: int, centred: bool, method: str) -> Array:
    c, weight = TOY_SETS[name].c, _REGULARISATION.get(method)
    model = KernelPCA(components, c=c, centred=centred, preimage=method, regularisation=weight)
    return model.fit(noisy).denoise(noisy)


def _errors(name: str, seed: int, realisations: range) -> Array:
    """Return the RMSE of the noisy data and of each variant, with a row per realisation."""
    toy, rows = TOY_SETS[name], []
    for number in realisations:
        clean, noisy = toy.draw(seeded(seed, name, number))
        results = [noisy, *(_denoised(name, noisy, toy.components, *each) for each in _VARIANTS)]
        rows.append([np.linalg.norm(each - clean) / len(clean) ** 0.5 for each in results])
    return np.array(rows)


def _figure(rows: Sequence[tuple[str, int, bool]], seed: int) -> Figure:
    figure = Figure((12, 6.4), layout="constrained")
    for (name, components, centred), panels in zip(rows, figure.subplots(2, 4), strict=True):
        noisy = TOY_SETS[name].draw(seeded(seed, name, 0))[1]
        for method, panel in zip(METHODS, panels, strict=True):
            before = as_real(noisy)
            after = as_real(_denoised(name, noisy, components, centred, method))
            moves = list(np.stack([before, after], axis=1))
            panel.add_collection(LineCollection(moves, colors="tab:green", linewidths=0.6))
            panel.plot(*before.T, ".", color="tab:blue", markersize=3, label="noisy")
            panel.plot(*after.T, ".", color="tab:red", markersize=3, label="denoised")
            panel.set_title(f"{name}, {_CENTRING[centred]}: {method}", fontsize=10)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure
