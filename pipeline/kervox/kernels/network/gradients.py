"""The chain rule through the stages: from the outputs' gradient to every array's."""

from collections.abc import Callable

import numpy as np

from kervox.arrays import Array
from kervox.compiling import compiled
from kervox.kernels.network import stages
from kervox.kernels.network.architecture import Network, Stage, Weights
from kervox.kernels.network.stages import Trace, by_machine, into_steps, product

_LN2 = float(np.log(2))


def run_traced(network: Network, inputs: Array) -> tuple[Array, Callable[[Array], Weights]]:
    """Return the outputs, and a function from a loss's gradient by them to that by the weights."""
    architecture, weights = network
    steps = into_steps(inputs, architecture.stride)
    state, traces = stages.first_state(weights, steps), list[Trace]()
    for stage in architecture.stages:
        projected, points, scales = stages.project(weights, stage, state)
        kernel, added = stages.expand(weights, stage, points)
        traces.append(Trace(state, projected, points, scales, kernel))
        state = np.add(added, state, out=added)

    def pull_back(by_outputs: Array) -> Weights:
        bands, by_steps = architecture.bands, into_steps(by_outputs, architecture.stride)
        gradient = {"output": _outer(state, by_steps, bands), "output.bias": _sum(by_steps, bands)}
        by_state = product(by_steps, weights["output"].mT)
        for stage, trace in zip(architecture.stages[::-1], traces[::-1], strict=True):
            gradient |= _back_through(weights, stage, trace, by_state)
        gradient["input"] = _outer(steps, by_state, bands)
        return gradient | {"input.bias": _sum(by_state, bands)}

    return stages.outputs_of(network, state, inputs.shape[1]), pull_back


def _outer(left: Array, right: Array, machines: int) -> Array:
    products: Array = by_machine(left, machines).mT @ by_machine(right, machines)
    return products


def _sum(values: Array, machines: int) -> Array:
    rows = values.reshape(-1, values.shape[-1])
    sums: Array = np.ones(len(rows), np.float32) @ rows
    return sums.reshape(machines, -1)


def _back_through(weights: Weights, stage: Stage, trace: Trace, by_state: Array) -> Weights:
    """Return a stage's gradients, and move `by_state`, in place, to before the stage."""
    name, machines = stage.name, len(trace.kernel)
    by_rows = by_machine(by_state, machines)
    by_exponent = by_rows @ _transposed(weights[f"{name}.coefficients"], _LN2)
    by_exponent *= trace.kernel
    by_sums = np.empty_like(trace.points)
    basis = _transposed(weights[f"{name}.basis"])
    np.matmul(by_exponent, basis, out=by_machine(by_sums, machines))
    by_points, points = (values.reshape(-1, stage.dimensions) for values in (by_sums, trace.points))
    _back_from_sphere(by_points, points, trace.scales)
    by_projected, by_taps = _back_through_taps(
        by_sums, trace.projected, weights[f"{name}.taps"], stages.shifts(stage)
    )
    gradient = {
        f"{name}.coefficients": trace.kernel.mT @ by_rows,
        f"{name}.basis": by_machine(trace.points, machines).mT @ by_exponent,
        f"{name}.centre": _sum(by_sums, machines),
        f"{name}.taps": by_taps,
        f"{name}.metric": _outer(trace.state, by_projected, machines),
    }
    by_state += product(by_projected, _transposed(weights[f"{name}.metric"]))
    return gradient


def _transposed(matrices: Array, scale: float = 1) -> Array:
    """BLAS has faster kernels for small matrices that are not transposed."""
    scaled: Array = np.multiply(matrices.mT, np.float32(scale), order="C")
    return scaled


@compiled
def _back_from_sphere(by_points: Array, points: Array, scales: Array) -> None:
    rows, dimensions = points.shape
    for row in range(rows):
        radial, scale = np.float32(0), scales[row]
        for i in range(dimensions):
            radial += by_points[row, i] * points[row, i]
        radial /= np.float32(dimensions)
        for i in range(dimensions):
            by_points[row, i] = scale * (by_points[row, i] - radial * points[row, i])


@compiled
def _back_through_taps(
    by_sums: Array, projected: Array, taps: Array, shifts: Array
) -> tuple[Array, Array]:
    clips, frames, width = projected.shape
    by_projected, by_taps = np.zeros_like(projected), np.zeros_like(taps)
    for clip in range(clips):
        for t in range(frames):
            row = by_sums[clip, t]
            for tap in range(len(taps)):
                other, across = t + shifts[tap, 0], shifts[tap, 1]
                if 0 <= other < frames:
                    start, source = np.uint64(max(-across, 0)), np.uint64(max(across, 0))
                    count = np.uint64(width - abs(across))
                    for j in range(count):
                        by_projected[clip, other, source + j] += (
                            taps[tap, start + j] * row[start + j]
                        )
                    for j in range(count):
                        by_taps[tap, start + j] += (
                            projected[clip, other, source + j] * row[start + j]
                        )
    return by_projected, by_taps
