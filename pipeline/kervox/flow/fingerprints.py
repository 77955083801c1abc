"""Names and random numbers that depend on what they are for, and not on who makes them."""

import hashlib
from numbers import Integral

import numpy as np

from kervox.corpus.records import Source
from kervox.errors import UsageError


def fingerprint(*facts: object) -> str:
    """Return a short name that changes when any of these plain values does."""
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def source_fingerprint(source: Source, *facts: object) -> str:
    """Return one that changes when a source's audio may have, but not with its speaker."""
    return fingerprint(source.path, source.name, source.size, source.mtime_ns, *facts)


def check_seed(seed: int) -> int:
    if not (isinstance(seed, Integral) and seed >= 0):
        raise UsageError(f"seed must be a whole number from 0, not {seed!r}")
    return int(seed)


def seeded(seed: int, *labels: object) -> "np.random.Generator":
    return np.random.default_rng([seed, int(fingerprint(*labels), 16)])
