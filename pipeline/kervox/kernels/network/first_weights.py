"""The weights that a fit starts from."""

import numpy as np

from kervox.arrays import Array
from kervox.kernels.network import stages
from kervox.kernels.network.architecture import Architecture, Network, blank
from kervox.kernels.network.spheres import fit_on_sphere

_KERNEL_WIDTH = 0.6


def from_examples(architecture: Architecture, inputs: Array, rng: np.random.Generator) -> Network:
    """Return random metrics, with the greedy kernel PCA of each stage's patches in `inputs`.

    All bands start with the same matrices.
    """
    weights = (network := blank(architecture)).weights

    def randomise(name: str, scale: float) -> None:
        rows, columns = weights[name].shape[-2:]
        weights[name][:] = rng.normal(0, scale / np.sqrt(rows), (rows, columns))

    randomise("input", 0.6)
    randomise("output", 0.1)
    state = stages.first_state(weights, stages.into_steps(inputs, architecture.stride))
    for stage in architecture.stages:
        randomise(f"{stage.name}.metric", 0.6)
        randomise(f"{stage.name}.taps", 1)
        points = stages.project(weights, stage, state)[1].reshape(-1, stage.dimensions)
        basis, components = fit_on_sphere(points, stage.basis_size, _KERNEL_WIDTH, rng)
        weights[f"{stage.name}.basis"][:] = basis
        coefficients = weights[f"{stage.name}.coefficients"]
        # The first component is nearly constant.
        mixing = rng.normal(0, 0.3, (stage.basis_size - 1, coefficients.shape[-1]))
        coefficients[:] = components[:, 1:] @ mixing
        stages.advance(weights, stage, state)
    return network


def grown(small: Network, fresh: Network) -> Network:
    """Return a network of `fresh`'s larger shape that gives the same outputs as `small`.

    Stages are matched by name. What is new keeps its fresh weights, and is not yet listened to.
    """
    old, new = small.architecture, fresh.architecture
    weights = {name: values.copy() for name, values in fresh.weights.items()}

    def place(name: str, source: Array, *shape: int) -> None:
        weights[name].reshape(shape or weights[name].shape)[*map(slice, source.shape)] = source

    weights["output"][:] = 0
    for name in ("input", "input.bias", "output", "output.bias"):
        place(name, small.weights[name])
    kept = {stage.name: stage for stage in old.stages}
    for stage in new.stages:
        name, machines = stage.name, new.machines(stage)
        by_band = machines, -1, new.bands // machines, new.channels
        weights[f"{name}.coefficients"].reshape(by_band)[..., : old.channels] = 0
        if (before := kept.get(name)) is None:
            continue
        metric, taps, centre, basis, coefficients = (
            small.weights[f"{name}.{part}"]
            for part in ("metric", "taps", "centre", "basis", "coefficients")
        )
        # New dimensions start at zero, and their fresh rows of the basis give them a gradient.
        weights[f"{name}.metric"][:] = weights[f"{name}.centre"][:] = 0
        metric = metric.reshape(machines, -1, old.channels, before.dimensions)
        place(f"{name}.metric", metric, machines, -1, new.channels, stage.dimensions)
        place(f"{name}.taps", taps.reshape(len(taps), machines, -1), len(taps), machines, -1)
        place(f"{name}.centre", centre)
        place(f"{name}.basis", basis * np.sqrt(before.dimensions / stage.dimensions))
        coefficients = coefficients.reshape(machines, before.basis_size, -1, old.channels)
        place(f"{name}.coefficients", coefficients, *by_band)
    return Network(new, weights)
