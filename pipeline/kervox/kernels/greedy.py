"""Greedy kernel PCA: a Gram-Schmidt basis in feature space, and PCA in its coordinates."""

from typing import NamedTuple

import numpy as np

from kervox.arrays import Array
from kervox.kernels.gaussian import as_real, kernel_blocks
from kervox.kernels.selection import select_in_blocks, select_looking_ahead

_POOL_PER_BASIS_SAMPLE, _SMALLEST_POOL = 5, 500
_SIGNS_AT_ONCE = 8
# Up to this, squaring the basis's condition number costs no digit that matters.
_WELL_CONDITIONED = 1e7


class GreedyFit(NamedTuple):
    """A sample x projects to `k(x, samples[basis]) @ coefficients - offsets`.

    `eigenvalues` are those of the approximated kernel matrix, and `error` is the training
    samples' mean squared distance from the basis's span.
    """

    basis: Array
    coefficients: Array
    offsets: Array
    eigenvalues: Array
    error: float


def fit_greedy(
    samples: Array,
    *,
    c: float,
    size: int,
    components: int | None,
    max_error: float = 0.0,
    look_ahead: int | None = 8,
    centred: bool = True,
) -> GreedyFit:
    """Select up to `size` samples, stopping early at `max_error`, and find the components.

    Without `look_ahead`, they are selected in blocks, and from a seeded pool if there are many.
    """
    real, pool = as_real(samples).astype(float, copy=False), np.arange(len(samples))
    size = min(size, len(real))
    if look_ahead is not None:
        basis, coordinates = select_looking_ahead(real, c, size, max_error, look_ahead)
    else:
        pool_size = max(_POOL_PER_BASIS_SAMPLE * size, _SMALLEST_POOL)
        if not max_error and 2 * pool_size < len(real):
            pool = np.random.default_rng(0).choice(len(real), pool_size, replace=False)
        basis, coordinates = select_in_blocks(real[pool], c, size, max_error)
        if len(basis) < size and len(pool) < len(real):  # The others may hold more.
            pool = np.arange(len(real))
            basis, coordinates = select_in_blocks(real, c, size, max_error)

    whitener = np.linalg.inv(np.triu(coordinates[:, basis]))
    if len(pool) == len(real):
        sums, products = coordinates.sum(axis=1), coordinates @ coordinates.T
    else:
        sums, products = _moments(real, real[pool[basis]], whitener, c)
    error = max(1 - float(np.trace(products)) / len(real), 0.0)
    mean = centred * sums / len(real)
    values, vectors = _components(products - np.outer(mean, sums), len(real), components)
    for start in range(0, len(values), _SIGNS_AT_ONCE):  # The same signs as exact kernel PCA.
        some = vectors[:, start : start + _SIGNS_AT_ONCE]
        projections = some.T @ coordinates - (mean @ some)[:, None]
        some *= np.sign(
            projections[np.arange(len(projections)), np.abs(projections).argmax(axis=1)]
        )
    return GreedyFit(pool[basis], whitener @ vectors, mean @ vectors, values, error)


def _moments(samples: Array, basis: Array, whitener: Array, c: float) -> tuple[Array, Array]:
    """Return the sum of all samples' coordinates, and that of their outer products."""
    whiten_last = np.square(whitener).sum() < _WELL_CONDITIONED
    sums, products = np.zeros(len(basis)), np.zeros(whitener.shape)
    for kernel in kernel_blocks(samples, basis, c=c):
        rows = kernel if whiten_last else kernel @ whitener
        sums += np.ones(len(rows)) @ rows
        products += rows.T @ rows
    return (sums @ whitener, whitener.T @ products @ whitener) if whiten_last else (sums, products)


def _components(scatter: Array, samples: int, wanted: int | None) -> tuple[Array, Array]:
    """Return eigenvalues and vectors, with zeros for those that are lost in rounding or lacking."""
    values, vectors = np.linalg.eigh(scatter)
    values, vectors = values[::-1][:wanted], vectors[:, ::-1][:, :wanted]
    found = int((values > 10 * samples * np.finfo(float).eps * max(values[0], 1)).sum())
    lacking = 0 if wanted is None else wanted - found
    return np.pad(values[:found], (0, lacking)), np.pad(vectors[:, :found], ((0, 0), (0, lacking)))
