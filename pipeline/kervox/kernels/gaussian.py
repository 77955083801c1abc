"""The Gaussian kernel exp(-|x - y|^2 / c), for real and complex samples."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from kervox.arrays import Array
from kervox.errors import UsageError

_VALUES_IN_CACHE, _FEWEST_ROWS = 2**16, 32


def as_real(samples: Array) -> Array:
    """View complex samples as twice as many real features, which keeps their distances."""
    if not np.iscomplexobj(samples):
        return samples
    return np.ascontiguousarray(samples).view(samples.real.dtype)


def inner_products(left: Array, right: Array) -> Array:
    """Return the products of all pairs of rows; leading axes are batches."""
    products: Array = left @ np.swapaxes(right, -1, -2)
    return products


def energies(samples: Array) -> Array:
    """Return each row's squared length."""
    squares: Array = np.einsum("...i,...i->...", samples, samples)
    return squares


def gaussian_kernel(x: ArrayLike, y: ArrayLike | None = None, *, c: float) -> Array:
    """Return the kernel between every row of `x` and every row of `y`.

    Parameters
    ----------
    x, y
        Real or complex samples, shaped (samples, features). `y` defaults to `x`. The kernel
        has their precision.
    c
        The kernel variance. It is 1 / gamma in scikit-learn, and 2 sigma^2 elsewhere.
    """
    left, right = _factors(x, x if y is None else y, c)
    kernel = _exponential(inner_products(left, right))
    if y is None:
        np.einsum("...ii->...i", kernel)[:] = 1
    return kernel


def kernel_blocks(x: Array, y: Array, *, c: float) -> Iterator[Array]:
    """Yield the kernel a few rows at a time, in one buffer that stays in the cache."""
    step = max(_VALUES_IN_CACHE // len(y), _FEWEST_ROWS)
    right = _factors(x[:0], y, c)[1].T.copy()
    buffer = np.empty((min(step, len(x)), len(y)), right.dtype)
    for start in range(0, len(x), step):
        rows = as_real(x[start : start + step])
        left = _with_columns(rows, energies(rows), 1)
        yield _exponential(np.matmul(left, right, out=buffer[: len(rows)]))


def kernel_product(x: Array, y: Array, weights: Array, *, c: float) -> Array:
    """Return `gaussian_kernel(x, y) @ weights`, without ever holding that kernel."""
    return np.concatenate([block @ weights for block in kernel_blocks(x, y, c=c)])


def lower_kernel(x: Array, *, c: float) -> Array:
    """Return the kernel of `x` with itself. Only its lower triangle may be read."""
    (left, right), kernel = _factors(x, x, c), np.zeros((len(x), len(x)))
    step, right = max(_FEWEST_ROWS, _VALUES_IN_CACHE // len(x)), right.T.copy()
    for start in range(0, len(x), step):
        stop = start + step
        _exponential(np.matmul(left[start:stop], right[:, :stop], out=kernel[start:stop, :stop]))
    np.fill_diagonal(kernel, 1)
    return kernel


def _factors(x: ArrayLike, y: ArrayLike, c: float) -> tuple[Array, Array]:
    """Two more columns make one matrix product give the whole exponent."""
    if not c > 0:
        raise UsageError(f"c must be positive, not {c}")
    left, right = np.asarray(x), np.asarray(y)
    dtype = np.result_type(left, right, np.float32)
    left, right = (as_real(each.astype(dtype, copy=False)) for each in (left, right))
    return (
        _with_columns(left, energies(left), 1),
        _with_columns(2 * right, -1, -energies(right)) / float(c),
    )


def _exponential(exponents: Array) -> Array:
    return np.exp(np.minimum(exponents, 0, out=exponents), out=exponents)


def _with_columns(samples: Array, first: Array | float, second: Array | float) -> Array:
    wider = np.empty((*samples.shape[:-1], samples.shape[-1] + 2), samples.dtype)
    wider[..., :-2], wider[..., -2], wider[..., -1] = samples, first, second
    return wider
