"""The Gaussian kernel for points whose coordinates have a mean square of 1.

There exp(-|x - b|^2 / c) is a constant times exp(2 x.b / c). So a basis holds the scaled vectors
b as columns, the coefficients hold the constants, and the kernel is one product and one power.
"""

import numpy as np

from kervox.arrays import Array
from kervox.kernels.greedy import fit_greedy

_MOST_SAMPLES = 3000


def kernel_on_sphere(points: Array, basis: Array) -> Array:
    kernel: Array = points @ basis
    return np.exp2(kernel, out=kernel)


def fit_on_sphere(
    points: Array, size: int, width: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the basis and the components' coefficients of greedy kernel PCA.

    The kernel variance is `width` times the points' squared length.
    """
    sample, dimensions = rng.permutation(points)[:_MOST_SAMPLES], points.shape[1]
    c = width * dimensions
    fit = fit_greedy(sample, c=c, size=size, components=size, centred=False)
    basis = np.zeros((dimensions, size), np.float32)
    coefficients = np.zeros((size, size), np.float32)
    basis[:, : len(fit.basis)] = sample[fit.basis].T * (2 / c / np.log(2))
    coefficients[: len(fit.basis)] = fit.coefficients * np.exp(-2 / width)
    return basis, coefficients
