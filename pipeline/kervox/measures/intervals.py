"""Means with their confidence intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy


class Mean(NamedTuple):
    """`margin` is half of Student's 95% interval, which takes two values or more."""

    mean: float
    margin: float | None
    values: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Mean":
        count = len(values)
        if count < 2:
            return cls(values[0], None, count)
        error = np.std(values, ddof=1) / count**0.5
        margin = scipy.special.stdtrit(count - 1, 0.975) * error
        return cls(float(np.mean(values)), float(margin), count)

    def __str__(self) -> str:
        return f"{self.mean:.3f}" + ("" if self.margin is None else f" ± {self.margin:.3f}")
