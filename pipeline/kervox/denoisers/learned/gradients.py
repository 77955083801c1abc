"""The chain rule through the stages: from the logits' gradient to every array's."""

import numpy as np

from kervox.arrays import Array
from kervox.compiling import compiled
from kervox.denoisers.learned.layout import BAND_CELLS, CHANNELS, STAGES, Model, Stage
from kervox.denoisers.learned.stages import Trace, shifts, snr_of

_LN2 = float(np.log(2))


def model_gradient(
    model: Model, features: Array, traces: list[Trace], state: Array, by_logits: Array
) -> Model:
    """`traces` and the last `state` are those of the pass that gave the logits."""
    per_band = by_logits.reshape(-1, BAND_CELLS)
    gradient = {
        "output": state.reshape(-1, CHANNELS).T @ per_band,
        "direct": np.einsum("ctf,ctf->f", by_logits, snr_of(features)),
    }
    by_state = (per_band @ model["output"].T).reshape(state.shape)
    for stage, trace in zip(STAGES[::-1], traces[::-1], strict=True):
        gradient |= _back_through(model, stage, trace, by_state)
    inputs = features.reshape(-1, len(model["input"]))
    gradient["input"] = inputs.T @ by_state.reshape(-1, CHANNELS)
    gradient["bias"] = by_state.sum(axis=(0, 1))
    return gradient


def _back_through(model: Model, stage: Stage, trace: Trace, by_state: Array) -> Model:
    """Return a stage's gradients, and move `by_state`, in place, to before the stage."""
    name, by_rows = stage.name, by_state.reshape(-1, stage.width)
    by_exponent = by_rows @ (_LN2 * model[f"{name}.coefficients"].T)
    by_exponent *= trace.kernel
    by_points = by_exponent @ model[f"{name}.basis"].T
    _back_from_sphere(by_points, trace.points, trace.scales)
    by_sums = by_points.reshape(trace.projected.shape)
    by_projected, by_taps = _back_through_taps(
        by_sums, trace.projected, model[f"{name}.taps"], shifts(stage)
    )
    by_projected = by_projected.reshape(-1, stage.dimensions)
    gradient = {
        f"{name}.coefficients": trace.kernel.T @ by_rows,
        f"{name}.basis": trace.points.T @ by_exponent,
        f"{name}.centre": by_sums.sum(axis=(0, 1)),
        f"{name}.taps": by_taps,
        f"{name}.metric": trace.state.reshape(-1, stage.width).T @ by_projected,
    }
    by_rows += by_projected @ model[f"{name}.metric"].T
    return gradient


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
