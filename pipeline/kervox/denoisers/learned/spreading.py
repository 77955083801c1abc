"""From the cells' gains to the bins'."""

from functools import cache

import numpy as np

from kervox.arrays import Array
from kervox.compiling import compiled
from kervox.denoisers.learned.cells import edges_for


def spread(values: Array, bins: int) -> Array:
    """Interpolate the last axis linearly from the cells' centres to the bins."""
    rows = _interpolate(values.reshape(-1, values.shape[-1]), *_neighbours(bins))
    return rows.reshape(*values.shape[:-1], bins)


def scaled(frames: Array, gains: Array) -> Array:
    """Return contiguous frames times a gain for each bin. NumPy would make the gains complex."""
    parts = _scale(frames.reshape(-1).view(np.float32), gains.reshape(-1))
    return parts.view(np.complex64).reshape(frames.shape)


def onto_cells(by_bins: Array) -> Array:
    """The adjoint of `spread`."""
    by_cells: Array = by_bins @ _adjoint(by_bins.shape[-1])
    return by_cells


@cache
def _adjoint(bins: int) -> Array:
    return spread(np.eye(len(edges_for(bins)) - 1, dtype=np.float32), bins).T.copy()


@cache
def _neighbours(bins: int) -> tuple[Array, Array]:
    """Return the cell whose centre is below each bin, and how far the bin is toward the next."""
    edges = edges_for(bins)
    places = np.interp(np.arange(bins), (edges[:-1] + edges[1:] - 1) / 2, np.arange(len(edges) - 1))
    below = np.minimum(places.astype(np.uint32), len(edges) - 3)
    return below, (places - below).astype(np.float32)


@compiled
def _scale(parts: Array, gains: Array) -> Array:
    result = np.empty_like(parts)
    for i in range(len(gains)):
        result[2 * i], result[2 * i + 1] = parts[2 * i] * gains[i], parts[2 * i + 1] * gains[i]
    return result


@compiled
def _interpolate(values: Array, below: Array, shares: Array) -> Array:
    result = np.empty((len(values), len(below)), np.float32)
    for t in range(len(values)):
        for f in range(len(below)):
            low, high = values[t, below[f]], values[t, below[f] + np.uint32(1)]
            result[t, f] = low + shares[f] * (high - low)
    return result
