"""Names and random numbers that depend on what they are for, and not on who makes them."""

import hashlib
from numbers import Integral

import numpy as np

from kervox.errors import UsageError


def fingerprint(*facts: object) -> str:
    """Return a short name that changes when any of these plain values does."""
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def check_seed(seed: int) -> int:
    if not (isinstance(seed, Integral) and seed >= 0):
        raise UsageError(f"seed must be a whole number from 0, not {seed!r}")
    return int(seed)


def seeded(seed: int, *labels: object) -> "np.random.Generator":
    return np.random.default_rng([seed, int(fingerprint(*labels), 16)])
