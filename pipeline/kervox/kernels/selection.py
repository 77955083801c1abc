"""Choosing the samples whose span in feature space holds most of the others."""

from typing import NamedTuple

import numpy as np

from kervox.arrays import Array
from kervox.kernels.gaussian import energies, gaussian_kernel

# A sample with less residual energy than this already lies in the basis's span.
SPANNED = 1e-10
_FIRST_CAPACITY = 64
_CANDIDATES, _CHOSEN_AT_ONCE = 40, 20


class Selection(NamedTuple):
    """The chosen indices, and every sample's Gram-Schmidt coordinates, (basis, samples)."""

    basis: Array
    coordinates: Array


def select_in_blocks(samples: Array, c: float, size: int, max_error: float) -> Selection:
    """Draw candidates by their residuals, and keep those that lower the error most."""
    rng, residuals, basis = np.random.default_rng(0), np.ones(len(samples)), list[int]()
    coordinates = np.empty((0, len(samples)))
    while len(basis) < size and residuals.max() > SPANNED:
        excess = residuals.sum() - max_error * len(samples) if max_error else np.inf
        if basis and excess <= 0:
            break
        row, priority = len(basis), residuals / rng.standard_exponential(len(samples))
        drawn = np.argpartition(-priority, min(_CANDIDATES, len(samples)) - 1)[:_CANDIDATES]
        unexplained = gaussian_kernel(samples[drawn], samples, c=c)
        unexplained -= coordinates[:row, drawn].T @ coordinates[:row]
        unexplained[np.arange(len(drawn)), drawn] = residuals[drawn]
        chosen, steps = _best_candidates(
            unexplained, drawn, min(_CHOSEN_AT_ONCE, size - row), excess
        )
        if not chosen:
            break
        basis += drawn[chosen].tolist()
        coordinates = _with_room(coordinates, len(basis), size)
        added = np.matmul(steps, unexplained, out=coordinates[row : len(basis)])
        residuals -= energies(added.T)
        residuals[basis[row:]] = 0
    return Selection(np.array(basis), coordinates[: len(basis)])


def _best_candidates(
    unexplained: Array, drawn: Array, most: int, excess: float
) -> tuple[list[int], Array]:
    """Return which rows to take, in order, and the matrix that makes them coordinates."""
    among, overlaps = unexplained[:, drawn], unexplained @ unexplained.T
    factor, chosen = np.zeros((most, len(drawn))), list[int]()
    own = among.diagonal().copy()
    captured = overlaps.diagonal().copy()
    mixing = np.zeros_like(factor)
    # Dividing by a far smaller residual than the largest would magnify rounding errors.
    least = max(SPANNED, 1e-3 * own.max())
    while len(chosen) < most and (excess > 0 or not chosen):
        gains = np.where(own > least, captured, -1) / np.maximum(own, least)
        if own[best := int(gains.argmax())] <= least:
            break
        step, scale = len(chosen), own[best] ** -0.5
        factor[step] = new = (among[best] - factor[:, best] @ factor) * scale
        mixing[step] = -scale * factor[:step, best] @ mixing[:step]
        mixing[step, best] += scale
        # Each remaining row's overlap with the new coordinates, before they are taken from it.
        shared = mixing[step] @ overlaps
        shared -= (mixing[:step] @ shared) @ factor[:step]
        captured += new * (new * gains[best] - 2 * shared)
        own -= new * new
        chosen.append(best)
        excess -= gains[best]
    return chosen, mixing[: len(chosen)]


def _with_room(coordinates: Array, rows: int, most: int) -> Array:
    """Grow them as they fill, since `max_error` may stop the selection long before `most`."""
    if rows <= len(coordinates):
        return coordinates
    grown = np.empty((min(max(2 * rows, _FIRST_CAPACITY), most), coordinates.shape[1]))
    grown[: len(coordinates)] = coordinates
    return grown


def select_looking_ahead(
    samples: Array, c: float, size: int, max_error: float, look_ahead: int
) -> Selection:
    """The paper's way: one sample at a time, each after some trial steps."""
    scaled_energies = energies(samples) / c
    coordinates = np.empty((0, len(samples)))

    def orthogonalise(pivot: int, row: int, residuals: Array) -> None:
        """One Gram-Schmidt step: fill a row of coordinates, and take it from the residuals."""
        exponents = samples @ (samples[pivot] * (2 / c)) - scaled_energies - scaled_energies[pivot]
        kernel = np.exp(np.minimum(exponents, 0))
        kernel -= coordinates[:row, pivot] @ coordinates[:row]
        np.divide(kernel, np.sqrt(residuals[pivot]), out=coordinates[row])
        residuals -= np.square(coordinates[row])
        residuals[pivot] = 0

    residuals, basis = np.ones(len(samples)), list[int]()
    while len(basis) < size and residuals.max() > SPANNED:
        if basis and residuals.mean() <= max_error:
            break
        row = len(basis)
        coordinates = _with_room(coordinates, row + look_ahead, size + look_ahead)
        trial, steps = residuals.copy(), 0
        while look_ahead > 1 and steps < look_ahead and trial.max() > SPANNED:
            orthogonalise(int(trial.argmax()), row + steps, trial)
            steps += 1
        basis.append(_best_direction(coordinates[row : row + steps], residuals))
        orthogonalise(basis[-1], row, residuals)
    return Selection(np.array(basis), coordinates[: len(basis)])


def _best_direction(ahead: Array, residuals: Array) -> int:
    """Franc's rule: the sample whose direction holds most energy in the trial coordinates."""
    if len(ahead) <= 1:  # Every direction is the same.
        return int(residuals.argmax())
    lengths = np.einsum("ij,ij->j", ahead, ahead)
    captured = np.einsum("ij,ij->j", (ahead @ ahead.T) @ ahead, ahead)
    # Dividing by a far smaller residual than the largest would magnify rounding errors.
    sound = lengths > max(SPANNED, 1e-3 * lengths.max())
    return int(np.where(sound, captured / np.maximum(lengths, SPANNED), -1).argmax())
