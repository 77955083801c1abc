"""Leitner and Pernkopf's synthetic data sets, and their Table 1.

The paper gives no sample counts. Its square's noise and its sine's range are not those printed:
the values here are the ones that give its "Noisy" column and its results.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kervox.arrays import Array

METHODS = ("mika", "kwok", "abrahamsen", "honeine")


class ToySet(NamedTuple):
    """`published` is the RMSE of the noisy data, then of `METHODS` centred, then uncentred."""

    curve: Callable[[np.random.Generator], Array]
    variance: float
    components: int
    c: float
    published: tuple[float, ...]
    is_complex: bool = False

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return clean and noisy samples, shaped (samples, features)."""
        clean = self.curve(rng)
        noisy = clean + rng.normal(0, self.variance**0.5, clean.shape)
        return (clean.view(complex), noisy.view(complex)) if self.is_complex else (clean, noisy)


def _square(rng: np.random.Generator) -> Array:
    along, side = rng.uniform(-0.5, 0.5, 100), np.arange(100) % 4
    return ((along + 0.5j) * 1j**side)[:, None].view(float)


def _sine(rng: np.random.Generator) -> Array:
    x = rng.random(200)
    return np.column_stack([x, np.sin(2 * np.pi * x)])


def _spiral(rng: np.random.Generator) -> Array:
    t = rng.uniform(0, 4 * np.pi, 200)
    return np.column_stack([0.1 * t * np.cos(t), 0.1 * t * np.sin(t)])


# fmt: off
TOY_SETS = {
    "square": ToySet(_square, 0.01, 7, 0.25,
                     (0.142, 0.123, 0.115, 0.117, 0.127, 0.116, 0.116, 0.116, 0.126)),
    "sine": ToySet(_sine, 0.0025, 15, 0.1,
                   (0.071, 0.063, 0.060, 0.060, 0.084, 0.060, 0.060, 0.060, 0.060)),
    "spiral": ToySet(_spiral, 0.005, 20, 0.1,
                     (0.100, 0.091, 0.089, 0.087, 0.111, 0.091, 0.089, 0.087, 0.111)),
    "complex": ToySet(_square, 0.01, 7, 0.25,
                      (0.142, 0.123, 0.115, 0.117, 0.126, 0.115, 0.115, 0.115, 0.126), True),
}
# fmt: on
