"""The forward pass, from (clips, frames, bands, inputs) to (clips, frames, bands, outputs).

A stage projects a time-frequency patch of the state onto a sphere, takes the Gaussian kernel
between that point and its basis, and adds the kernel components to the state. The state is shaped
(clips, steps, bands * channels).
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from kervox.arrays import Array
from kervox.compiling import compiled
from kervox.kernels.network.architecture import Network, Stage, Weights
from kervox.kernels.network.spheres import kernel_on_sphere

_VALUES_IN_CACHE = 2**16


class Trace(NamedTuple):
    """What a stage's gradients need of its forward pass."""

    state: Array
    projected: Array
    points: Array
    scales: Array
    kernel: Array


def by_machine(values: Array, machines: int) -> Array:
    """View (..., machines * width) as (machines, rows, width)."""
    return values.reshape(-1, machines, values.shape[-1] // machines).swapaxes(0, 1)


def product(values: Array, matrices: Array) -> Array:
    """Multiply each machine's part of the last axis by that machine's matrix."""
    machines, _, width = matrices.shape
    result = np.empty((*values.shape[:-1], machines * width), np.float32)
    np.matmul(by_machine(values, machines), matrices, out=by_machine(result, machines))
    return result


def into_steps(values: Array, stride: int) -> Array:
    """Take (clips, frames, bands, width) to (clips, steps, bands * stride * width).

    Zeros fill the last step.
    """
    clips, frames, bands, width = values.shape
    steps = np.empty((clips, -(-frames // stride), bands, stride, width), np.float32)
    steps[:, -1] = 0
    for phase in range(stride):
        taken = values[:, phase::stride]
        steps[:, : taken.shape[1], :, phase] = taken
    return steps.reshape(*steps.shape[:2], -1)


def first_state(weights: Weights, steps: Array) -> Array:
    state = product(steps, weights["input"])
    state += weights["input.bias"].ravel()
    return state


def outputs_of(network: Network, state: Array, frames: int) -> Array:
    architecture, weights = network
    steps = product(state, weights["output"])
    steps += weights["output.bias"].ravel()
    shape = architecture.bands, architecture.stride, architecture.outputs
    in_time = steps.reshape(*steps.shape[:2], *shape).swapaxes(2, 3)
    return in_time.reshape(len(steps), -1, shape[0], shape[2])[:, :frames]


@cache
def shifts(stage: Stage) -> Array:
    """Return each tap's offset in rows and columns of the projected state."""
    return np.array([(steps, bands * stage.dimensions) for steps, bands in stage.taps])


def project(weights: Weights, stage: Stage, state: Array) -> tuple[Array, Array, Array]:
    """Return the projected state, each patch's point, and the scale that put it on the sphere."""
    projected = product(state, weights[f"{stage.name}.metric"])
    taps, centre = weights[f"{stage.name}.taps"], weights[f"{stage.name}.centre"]
    points = _sum_taps(projected, taps, shifts(stage), centre.ravel())
    return projected, points, _onto_sphere(points.reshape(-1, stage.dimensions))


def expand(weights: Weights, stage: Stage, points: Array) -> tuple[Array, Array]:
    """Return the kernel by machine, and what its components add to each row of the state."""
    basis, coefficients = weights[f"{stage.name}.basis"], weights[f"{stage.name}.coefficients"]
    machines, _, width = coefficients.shape
    kernel = kernel_on_sphere(by_machine(points, machines), basis)
    added = np.empty((*points.shape[:-1], machines * width), np.float32)
    np.matmul(kernel, coefficients, out=by_machine(added, machines))
    return kernel, added


def advance(weights: Weights, stage: Stage, state: Array) -> None:
    """Take the state through one stage, in place."""
    rows = state.reshape(-1, state.shape[-1])
    points = project(weights, stage, state)[1].reshape(len(rows), -1)
    count = max(1, _VALUES_IN_CACHE // rows.shape[1])
    for start in range(0, len(rows), count):
        rows[start : start + count] += expand(weights, stage, points[start : start + count])[1]


def run(network: Network, inputs: Array) -> Array:
    """Return the network's outputs. The first frame begins a step."""
    architecture, weights = network
    state = first_state(weights, into_steps(inputs, architecture.stride))
    for stage in architecture.stages:
        advance(weights, stage, state)
    return outputs_of(network, state, inputs.shape[1])


@compiled
def _sum_taps(projected: Array, taps: Array, shifts: Array, centre: Array) -> Array:
    clips, frames, width = projected.shape
    sums = np.empty_like(projected)
    for clip in range(clips):
        for t in range(frames):
            row = sums[clip, t]
            for i in range(width):
                row[i] = centre[i]
            for tap in range(len(taps)):
                other, across = t + shifts[tap, 0], shifts[tap, 1]
                if 0 <= other < frames:
                    start, source = np.uint64(max(-across, 0)), np.uint64(max(across, 0))
                    for j in range(np.uint64(width - abs(across))):
                        row[start + j] += taps[tap, start + j] * projected[clip, other, source + j]
    return sums


@compiled
def _onto_sphere(points: Array) -> Array:
    """Scale each row, in place, to a mean square of 1, and return the scales."""
    rows, dimensions = points.shape
    scales = np.empty(rows, np.float32)
    for row in range(rows):
        energy = np.float32(1e-6)
        for i in range(dimensions):
            energy += points[row, i] * points[row, i]
        scales[row] = energy
    for row in range(rows):
        scales[row] = np.sqrt(np.float32(dimensions) / scales[row])
    for row in range(rows):
        scale = scales[row]
        for i in range(dimensions):
            points[row, i] *= scale
    return scales
