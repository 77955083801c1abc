"""The stack of kernel machines that takes features to each cell's gain.

A stage projects a time-frequency patch of the state onto a sphere, takes the Gaussian kernel
between that point and its basis, and adds the kernel components to the state.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from kervox.arrays import Array
from kervox.compiling import compiled
from kervox.denoisers.learned.layout import BANDS, CELLS, CHANNELS, STAGES, Model, Stage
from kervox.denoisers.learned.spheres import kernel_on_sphere

_VALUES_IN_CACHE = 2**14


class Trace(NamedTuple):
    """A stage's working, with one row per frame and band."""

    state: Array
    projected: Array
    points: Array
    scales: Array
    kernel: Array


def first_state(model: Model, features: Array) -> Array:
    """Take (clips, time, bands, features, band cells) to (clips, time, bands * channels)."""
    inputs = features.reshape(-1, len(model["input"]))
    state: Array = (inputs @ model["input"]).reshape(*features.shape[:2], BANDS * CHANNELS)
    state += model["bias"]
    return state


@cache
def shifts(stage: Stage) -> Array:
    """Return each tap's offset in rows and columns of the projected state."""
    return np.array([(frames, bands * stage.dimensions) for frames, bands in stage.taps])


def project(model: Model, stage: Stage, state: Array) -> tuple[Array, Array, Array]:
    """Return the projected state, each patch's point, and the scale that put it on the sphere."""
    projected = state.reshape(-1, stage.width) @ model[f"{stage.name}.metric"]
    projected = projected.reshape(*state.shape[:2], -1)
    taps, centre = model[f"{stage.name}.taps"], model[f"{stage.name}.centre"]
    points = _sum_taps(projected, taps, shifts(stage), centre).reshape(-1, stage.dimensions)
    return projected, points, _onto_sphere(points)


def _expand(model: Model, stage: Stage, points: Array) -> tuple[Array, Array]:
    """Return the points' kernel with the basis, and what that adds to the state."""
    kernel = kernel_on_sphere(points, model[f"{stage.name}.basis"])
    return kernel, kernel @ model[f"{stage.name}.coefficients"]


def advance(model: Model, stage: Stage, state: Array) -> Array:
    """Take the state through one stage, in place, and return the stage's points."""
    points, rows = project(model, stage, state)[1], state.reshape(-1, stage.width)
    step = _VALUES_IN_CACHE // stage.basis_size
    for start in range(0, len(rows), step):
        rows[start : start + step] += _expand(model, stage, points[start : start + step])[1]
    return points


def run(model: Model, features: Array) -> tuple[Array, Array]:
    """Return the last state, and the last stage's points."""
    state = first_state(model, features)
    for stage in STAGES[:-1]:
        advance(model, stage, state)
    return state, advance(model, STAGES[-1], state)


def run_traced(model: Model, features: Array) -> tuple[Array, list[Trace]]:
    """Return the last state, and all that gradients need."""
    state, traces = first_state(model, features), list[Trace]()
    for stage in STAGES:
        projected, points, scales = project(model, stage, state)
        kernel, added = _expand(model, stage, points)
        traces.append(Trace(state, projected, points, scales, kernel))
        state = state + added.reshape(state.shape)
    return state, traces


def snr_of(features: Array) -> Array:
    return features[..., 0, :].reshape(*features.shape[:2], CELLS)


def logits_of(model: Model, features: Array, state: Array) -> Array:
    """Return the logits of the gains, (clips, time, cells)."""
    logits: Array = (state.reshape(-1, CHANNELS) @ model["output"]).reshape(*state.shape[:2], CELLS)
    logits += model["direct"] * snr_of(features)
    return logits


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
