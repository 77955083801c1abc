"""What the estimators share: scikit-learn's conventions, extended to complex samples."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, validate_data

from kervox.arrays import Array
from kervox.errors import UsageError


def check_count(name: str, count: int | None) -> None:
    if count is not None and (not isinstance(count, Integral) or count < 1):
        raise UsageError(f"{name} must be a whole number from 1, not {count}")


class KernelTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    def _validated(self, X: ArrayLike, *, reset: bool) -> Array:
        if np.iscomplexobj(np.asarray(X)):
            samples: Array = np.ascontiguousarray(X, dtype=complex)
            validate_data(self, samples.real, reset=reset)
            check_array(samples.imag)
        else:
            samples = validate_data(self, X, reset=reset, dtype=float, order="C")
        return samples

    def _like(self, X: ArrayLike, fitted: Array) -> Array:
        """Check new samples, and give them the type of the fitted ones."""
        samples = self._validated(X, reset=False)
        if np.iscomplexobj(samples) and not np.iscomplexobj(fitted):
            raise UsageError("X is complex, but the components were fitted on real samples")
        return samples.astype(fitted.dtype, copy=False)
