"""Kernel PCA as a scikit-learn estimator that can also denoise."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from kervox.arrays import Array
from kervox.errors import UsageError
from kervox.kernels.eigenpairs import symmetric_times, top_eigenpairs
from kervox.kernels.estimator import KernelTransformer, check_count
from kervox.kernels.gaussian import as_real, inner_products, kernel_product, lower_kernel
from kervox.kernels.preimages import find_preimages
from kervox.kernels.rules import PreimageRule

MAX_SAMPLES = 30_000
_WEIGHTS_AT_ONCE = 2**20


class KernelPCA(KernelTransformer):
    """Principal components in the feature space of the kernel exp(-|x - y|^2 / c).

    Samples may be real or complex, shaped (samples, features).

    Parameters
    ----------
    n_components
        How many components to keep, at most one per sample. None keeps all with any variance.
    c
        The kernel variance: 1 / gamma in scikit-learn's terms.
    centred
        Whether to remove the samples' mean in feature space.
    preimage
        How `denoise` returns from feature space: one of `PREIMAGES`.
    regularisation
        The weight lambda of `abrahamsen` (by default 0.001) and `honeine` (by default 0).
    max_iter, tol
        A pre-image stops after `max_iter` steps, or once its weights move by less than `tol`.

    Attributes
    ----------
    eigenvalues_
        (components,): of the kernel matrix, descending. Those lost in rounding are 0.
    eigenvectors_
        (samples, components): unit vectors whose largest entry is positive.
    X_fit_
        The training samples.

    References
    ----------
    C. Leitner and F. Pernkopf, "The Pre-Image Problem and Kernel PCA for Speech Enhancement".
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        c: float = 1.0,
        centred: bool = True,
        preimage: str = "kwok",
        regularisation: float | None = None,
        max_iter: int = 100,
        tol: float = 1e-6,
    ) -> None:
        self.n_components = n_components
        self.c = c
        self.centred = centred
        self.preimage = preimage
        self.regularisation = regularisation
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the components of `X`."""
        self._rule()
        wanted = self.n_components
        check_count("n_components", wanted)
        self.X_fit_ = self._validated(X, reset=True).copy()
        size = len(self.X_fit_)
        if size > MAX_SAMPLES:
            raise UsageError(
                f"exact kernel PCA takes at most {MAX_SAMPLES:,} samples, not {size:,}: "
                "its memory grows with their square, so use GreedyKernelPCA"
            )

        kernel = lower_kernel(self.X_fit_, c=self.c)
        means = symmetric_times(kernel, np.full(size, self.centred / size))
        values, vectors = top_eigenpairs(kernel, means, min(wanted or size, size))
        values[values <= size * np.finfo(float).eps * max(values[0], 1)] = 0
        kept = len(values) if wanted else np.count_nonzero(values)
        values, vectors = values[:kept], vectors[:, :kept]
        vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(kept)])
        self.eigenvalues_, self.eigenvectors_ = values, vectors
        self._alphas = vectors / np.sqrt(np.where(values > 0, values, np.inf))
        # Equation 5's centring of new samples' kernel, moved into the weights.
        self._weights = self._alphas - self.centred * self._alphas.mean(axis=0)
        self._offsets = means @ self._weights
        self._n_features_out = kept
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> Array:
        """Fit, and return the training samples' projections."""
        projections: Array = self.fit(X).eigenvectors_ * np.sqrt(self.eigenvalues_)
        return projections

    def transform(self, X: ArrayLike) -> Array:
        """Return the projections of `X`, shaped (samples, components). They are real."""
        check_is_fitted(self)
        return self._project(self._like(X, self.X_fit_))

    def denoise(self, X: ArrayLike) -> Array:
        """Project `X` on the components and return the pre-images, shaped as `X` is.

        Iterative methods start at `X`. One that does not converge gives its last estimate.
        """
        check_is_fitted(self)
        samples = as_real(self.X_fit_)[None]
        gram = inner_products(samples, samples)
        noisy, size = self._like(X, self.X_fit_), len(self.X_fit_)
        step = max(_WEIGHTS_AT_ONCE // size, size // 4)
        found = [
            find_preimages(
                self._rule(),
                (self._project(rows) @ self._alphas.T)[None],
                samples,
                gram,
                c=self.c,
                centred=self.centred,
                starts=as_real(rows)[None],
            )[0]
            for rows in np.split(noisy, range(step, len(noisy), step))
        ]
        return np.concatenate(found).view(self.X_fit_.dtype)

    def _rule(self) -> PreimageRule:
        return PreimageRule(self.preimage, self.regularisation, self.max_iter, self.tol)

    def _project(self, samples: Array) -> Array:
        projections = kernel_product(samples, self.X_fit_, self._weights, c=self.c)
        projections -= self._offsets
        return projections
