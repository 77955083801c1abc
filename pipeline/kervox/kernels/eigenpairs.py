"""The leading eigenpairs of one large kernel matrix, given by its lower triangle."""

import numpy as np
import scipy.linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from kervox.arrays import Array

# Of a residual, relative to its eigenvalue, whose own error is about the square of this.
_TOLERANCE = 1e-9


def symmetric_times(lower: Array, vector: Array) -> Array:
    """Reading one triangle halves the memory traffic, which is all that this costs."""
    product: Array = scipy.linalg.blas.dsymv(1.0, lower.T, vector)
    return product


def top_eigenpairs(lower: Array, means: Array, count: int) -> tuple[Array, Array]:
    """Return those of the matrix centred by equation 5, with its rows' `means`. It is changed."""
    size, shifts = len(lower), means - means.mean() / 2

    def centred_times(vector: Array) -> Array:
        # No NumPy dot here: its BLAS threads would spin against SciPy's.
        product = symmetric_times(lower, vector)
        product -= shifts * vector.sum() + (shifts * vector).sum()
        return product

    start = np.random.default_rng(0).standard_normal(size)
    if size > 200 and count < size // 10 and np.abs(centred_times(start)).max() > 1e-9:
        operator, kept = LinearOperator(lower.shape, centred_times, dtype=float), 3 * count // 2 + 8
        values, vectors = eigsh(operator, count, which="LA", v0=start, ncv=kept, tol=_TOLERANCE)
    else:
        lower -= shifts
        lower -= shifts[:, None]
        # All of them: LAPACK's subset drivers can return too few when eigenvalues repeat.
        values, vectors = scipy.linalg.eigh(lower.T, lower=False, overwrite_a=True, driver="evd")
    return values[::-1][:count], vectors[:, ::-1][:, :count]
