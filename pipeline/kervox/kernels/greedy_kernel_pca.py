"""Greedy kernel PCA as a scikit-learn estimator."""

from typing import Self

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from kervox.arrays import Array
from kervox.errors import UsageError
from kervox.kernels.estimator import KernelTransformer, check_count
from kervox.kernels.gaussian import kernel_product
from kervox.kernels.greedy import fit_greedy


class GreedyKernelPCA(KernelTransformer):
    """Kernel PCA within the span of a few selected samples. Memory is linear in the data.

    Parameters
    ----------
    n_components, c, centred
        As in `KernelPCA`, which this equals once every sample is selected.
    basis_size
        The most samples to select.
    max_error
        Stop sooner, once the mean squared distance from the span (0 to 1) is at most this.
    look_ahead
        Select as the paper does, with this many trial steps before each choice; 1 takes the
        largest residual. By default, samples are selected in blocks, which is far faster.

    Attributes
    ----------
    basis_, basis_indices_
        The selected samples, in order, and their rows in the training set.
    eigenvalues_
        Of the approximated kernel matrix, descending.
    error_
        The mean squared distance reached.

    References
    ----------
    M.-S. Kim, I.-H. Yang and H.-J. Yu, "Robust Speaker Identification using Greedy Kernel PCA".
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        c: float = 1.0,
        basis_size: int = 200,
        max_error: float = 0.0,
        look_ahead: int | None = None,
        centred: bool = True,
    ) -> None:
        self.n_components = n_components
        self.c = c
        self.basis_size = basis_size
        self.max_error = max_error
        self.look_ahead = look_ahead
        self.centred = centred

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Select the basis, and find the components of `X` in its span."""
        for name in ("n_components", "basis_size", "look_ahead"):
            check_count(name, getattr(self, name))
        if not (self.c > 0 and self.max_error >= 0):
            raise UsageError("c must be positive, and max_error 0 or more")
        samples = self._validated(X, reset=True)
        fit = fit_greedy(
            samples,
            c=self.c,
            size=self.basis_size,
            components=self.n_components,
            max_error=self.max_error,
            look_ahead=self.look_ahead,
            centred=self.centred,
        )
        self.basis_, self.basis_indices_ = samples[fit.basis], fit.basis
        self.eigenvalues_, self.error_ = fit.eigenvalues, fit.error
        self._coefficients, self._offsets = fit.coefficients, fit.offsets
        self._n_features_out = len(fit.eigenvalues)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return the projections of `X`, shaped (samples, components)."""
        check_is_fitted(self)
        samples = self._like(X, self.basis_)
        projections = kernel_product(samples, self.basis_, self._coefficients, c=self.c)
        projections -= self._offsets
        return projections
