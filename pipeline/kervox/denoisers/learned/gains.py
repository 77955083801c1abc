"""From one channel's frames to the gain on each bin, and the noise that those gains take out."""

import numpy as np

from kervox.arrays import Array
from kervox.compiling import compiled
from kervox.denoisers.learned import features, preimage, stages
from kervox.denoisers.learned.layout import BINS, CELL_EDGES, CELLS, STAGE_REACH, Model
from kervox.denoisers.learned.offset import OFFSET_REACH, without_offset
from kervox.denoisers.learned.treble import treble_edges, treble_gains
from kervox.dsp.spans import intersect, widen, within

REACH = OFFSET_REACH + features.REACH + STAGE_REACH


def estimate_noise(model: Model, frames: Array, first: int, wanted: range) -> Array:
    """See `Denoiser.estimate_noise`."""
    frames, bins = without_offset(frames), frames.shape[1]
    edges = np.concatenate([CELL_EDGES, treble_edges(bins)])
    seen = intersect(widen(wanted, STAGE_REACH), range(first, first + len(frames)))
    total, floor = (
        values[within(seen, first)] for values in features.measure(frames, first, edges)
    )
    gains = cell_gains(model, features.describe(features.Powers(total, floor))[None])[0]
    if bins > BINS + 1:
        gains = np.hstack([gains, treble_gains(gains, total, floor)])
    removed = spread(1 - gains[within(wanted, seen.start)], edges, bins)
    noise: Array = frames[within(wanted, first)] * removed
    return noise


def cell_gains(model: Model, inputs: Array) -> Array:
    """Take features to gains in [0, 1], shaped (clips, time, cells)."""
    state, points = stages.run(model, inputs)
    logits = stages.logits_of(model, inputs, state)
    logits += preimage.correction(model, points).reshape(*logits.shape[:2], CELLS)
    return logistic(logits)


def logistic(logits: Array) -> Array:
    values: Array = 0.5 + 0.5 * np.tanh(0.5 * logits)
    return values


def spread(values: Array, edges: Array, bins: int) -> Array:
    """Interpolate the last axis linearly from the cells' centres to the bins."""
    places = np.interp(np.arange(bins), (edges[:-1] + edges[1:] - 1) / 2, np.arange(len(edges) - 1))
    below = np.minimum(places.astype(np.uint32), len(edges) - 3)
    shares = (places - below).astype(np.float32)
    rows = _interpolate(values.reshape(-1, values.shape[-1]), below, shares)
    return rows.reshape(*values.shape[:-1], bins)


@compiled
def _interpolate(values: Array, below: Array, shares: Array) -> Array:
    result = np.empty((len(values), len(below)), np.float32)
    for t in range(len(values)):
        for f in range(len(below)):
            low, high = values[t, below[f]], values[t, below[f] + np.uint32(1)]
            result[t, f] = low + shares[f] * (high - low)
    return result
