"""What is computed on one batch of mixtures while a model is fitted."""

from typing import NamedTuple

import numpy as np

from kervox.arrays import Array
from kervox.denoisers.learned import features, gains, loss, preimage, stages
from kervox.denoisers.learned.gradients import model_gradient
from kervox.denoisers.learned.layout import BINS, CELL_EDGES, HOP_MS, SR, STAGES, Model
from kervox.denoisers.learned.mixtures import Mixer
from kervox.denoisers.learned.spheres import fit_on_sphere
from kervox.dsp.stft import Stft

_STFT = Stft(SR, HOP_MS)
_FIRST_KERNEL_WIDTH = 0.6


class Batch(NamedTuple):
    """Frames shaped (clips, time, frequency), and the noisy ones' features."""

    clean: Array
    noisy: Array
    features: Array


def make_batch(mixer: Mixer) -> Batch:
    speech, noise = mixer.clips()
    ends = ((0, 0), (_STFT.hop_length, _STFT.hop_length))
    clean, noisy = (_STFT.analyse(np.pad(samples, ends)) for samples in (speech, speech + noise))
    return Batch(clean, noisy, np.stack([features.describe(features.measure(x, 0)) for x in noisy]))


def initialise(batch: Batch, model: Model, rng: np.random.Generator) -> Model:
    """Give a blank model random metrics, and each stage the greedy kernel PCA of its patches."""

    def randomise(name: str, scale: float) -> None:
        model[name][:] = rng.normal(0, scale / np.sqrt(len(model[name])), model[name].shape)

    randomise("input", 0.6)
    randomise("output", 0.2)
    model["direct"] += 1
    state = stages.first_state(model, batch.features)
    for stage in STAGES:
        randomise(f"{stage.name}.metric", 0.6)
        randomise(f"{stage.name}.taps", 1)
        points = stages.project(model, stage, state)[1]
        basis, coefficients = fit_on_sphere(points, stage.basis_size, _FIRST_KERNEL_WIDTH, rng)
        model[f"{stage.name}.basis"] = basis
        # The first component is nearly constant.
        mixing = rng.normal(0, 0.3, (stage.basis_size - 1, stage.width))
        model[f"{stage.name}.coefficients"][:] = coefficients[:, 1:] @ mixing
        stages.advance(model, stage, state)
    return model


def loss_of(batch: Batch, model: Model) -> float:
    per_bin = gains.spread(gains.cell_gains(model, batch.features), CELL_EDGES, BINS + 1)
    return loss.loss_and_gradient(per_bin, batch.noisy, batch.clean)[0]


def gradient(batch: Batch, model: Model) -> Model:
    """Return the loss's gradient by all but the pre-image, which it goes without."""
    traces, state, _, slope = _pass(batch, model)
    return model_gradient(model, batch.features, traces, state, slope)


def preimage_bases(batch: Batch, model: Model, rng: np.random.Generator) -> tuple[Array, Array]:
    return preimage.choose_bases(stages.run(model, batch.features)[1], rng)


def preimage_equations(batch: Batch, model: Model, bases: Array, coefficients: Array) -> Array:
    traces, _, cell_gains, slope = _pass(batch, model)
    per_bin = gains.spread(cell_gains, CELL_EDGES, BINS + 1)
    curvature = _onto_cells(loss.curvature(per_bin, batch.noisy)) * np.square(1 - cell_gains)
    return preimage.normal_equations(bases, coefficients, traces[-1].points, slope, curvature)


def _pass(batch: Batch, model: Model) -> tuple[list[stages.Trace], Array, Array, Array]:
    """Return the traces, the last state, the cells' gains and the loss's slope by their logits."""
    state, traces = stages.run_traced(model, batch.features)
    cell_gains = gains.logistic(stages.logits_of(model, batch.features, state))
    per_bin = gains.spread(cell_gains, CELL_EDGES, BINS + 1)
    by_bins = loss.loss_and_gradient(per_bin, batch.noisy, batch.clean)[1]
    return traces, state, cell_gains, _onto_cells(by_bins) * cell_gains * (1 - cell_gains)


def _onto_cells(by_bins: Array) -> Array:
    """The adjoint of spreading."""
    identity = np.eye(len(CELL_EDGES) - 1, dtype=np.float32)
    by_cells: Array = by_bins @ gains.spread(identity, CELL_EDGES, BINS + 1).T
    return by_cells
