"""The last step: in each band, greedy kernel PCA of the patches and a ridge-regression pre-image.

The stages share one basis among bands. This adds what is particular to each band to the logits.
"""

import numpy as np

from kervox.arrays import Array
from kervox.denoisers.learned.layout import BAND_CELLS, BANDS, PREIMAGE_BASIS_SIZE, Model
from kervox.denoisers.learned.spheres import fit_on_sphere, kernel_on_sphere

_LEAST_RIDGE = 1e-3
# The curvature leaves out the coupling of neighbouring cells, so a whole step would overshoot.
_DAMPING = 0.2
# Where gains saturate there is no curvature, and nothing else would bound the step.
_MOST_CORRECTION = 2.5


def correction(model: Model, points: Array) -> Array:
    """Take the last stage's points to what is added to the logits, (frames, bands, cells)."""
    added: Array = _kernel(model["preimage.basis"], points) @ model["preimage.weights"]
    return added.swapaxes(0, 1)


def choose_bases(points: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return each band's basis, and the coefficients of its kernel principal components."""
    fits = [fit_on_sphere(band, PREIMAGE_BASIS_SIZE, 1.0, rng) for band in _by_band(points)]
    bases, coefficients = zip(*fits, strict=True)
    return np.stack(bases), np.stack(coefficients)


def normal_equations(
    bases: Array, coefficients: Array, points: Array, slope: Array, curvature: Array
) -> Array:
    """Return each cell's weighted Gram matrix, with the right-hand side as one more column.

    `slope` and `curvature` are the loss's, by the logits. Summed over batches, the result is all
    that `solve` needs.
    """
    size = PREIMAGE_BASIS_SIZE
    components = _kernel(bases, points) @ coefficients
    slope, curvature = (values.reshape(-1, BANDS, BAND_CELLS) for values in (slope, curvature))
    equations = np.empty((BANDS, BAND_CELLS, size, size + 1), np.float32)
    for band, rows in enumerate(components):
        equations[band, :, :, size] = -slope[:, band].T @ rows
        for cell in range(BAND_CELLS):
            equations[band, cell, :, :size] = (rows * curvature[:, band, cell, None]).T @ rows
    return equations


def solve(bases: Array, coefficients: Array, equations: Array, batches: int) -> Model:
    """Return the pre-image's arrays: one damped Newton step from no correction."""
    gram, right = equations[..., :-1], equations[..., -1:]
    ridge = max(_LEAST_RIDGE, 1 / batches) * np.einsum("...ii->...i", gram).mean(axis=-1) + 1e-30
    steps = np.linalg.solve(gram + ridge[..., None, None] * np.eye(gram.shape[-1]), right)
    lengths = np.linalg.norm(steps, axis=2, keepdims=True) + 1e-30
    steps *= np.minimum(_DAMPING, _MOST_CORRECTION / lengths)
    weights = coefficients @ steps[..., 0].swapaxes(1, 2)
    return {"preimage.basis": bases, "preimage.weights": weights.astype(np.float32)}


def _by_band(points: Array) -> Array:
    return points.reshape(-1, BANDS, points.shape[-1]).swapaxes(0, 1)


def _kernel(bases: Array, points: Array) -> Array:
    return kernel_on_sphere(_by_band(points), bases)
