"""Stretches of samples or frames, held as ranges."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from kervox.arrays import Array

Item = TypeVar("Item")


def widen(span: range, margin: int) -> range:
    """Return the span with `margin` more on each side."""
    return range(span.start - margin, span.stop + margin)


def intersect(first: range, second: range) -> range:
    """Return what two spans share. If that is nothing, the result is empty but well ordered."""
    start = max(first.start, second.start)
    return range(start, max(start, min(first.stop, second.stop)))


def within(span: range, origin: int) -> slice:
    """Return the span's place in an array whose first element is number `origin`."""
    return slice(span.start - origin, span.stop - origin)


def split(span: range, size: int) -> Iterator[range]:
    """Cut the span into parts of `size`, and a shorter last one."""
    for start in range(span.start, span.stop, size):
        yield range(start, min(start + size, span.stop))


def excerpt(values: Array, origin: int, span: range) -> Array:
    """Return `span` of the last axis, which begins at `origin`, with zeros beyond its ends."""
    held = intersect(span, range(origin, origin + values.shape[-1]))
    if len(held) == len(span):
        return values[..., within(span, origin)]
    padded = np.zeros((*values.shape[:-1], len(span)), values.dtype)
    if held:
        padded[..., within(held, span.start)] = values[..., within(held, origin)]
    return padded


def batches(items: Sequence[Item], size: int) -> Iterator[list[Item]]:
    """Yield the items `size` at a time."""
    return (list(items[start : start + size]) for start in range(0, len(items), size))
