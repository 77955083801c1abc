"""The features of the frames that a network needs for a block of one channel."""

from kervox.arrays import Array
from kervox.denoisers.learned import features
from kervox.denoisers.learned.offset import OFFSET_REACH
from kervox.dsp.spans import intersect, widen, within

# The frames on each side that a frame's features depend on.
REACH = OFFSET_REACH + features.REACH


def features_around(
    frames: Array, first: int, wanted: range, edges: Array, margin: int, stride: int
) -> tuple[Array, slice]:
    """Return the features within `margin` of `wanted` as one clip, and the place of `wanted` in it.

    The clip begins at a multiple of `stride`, so that blocks do not change a network's steps.
    """
    seen = intersect(widen(wanted, margin), range(first, first + len(frames)))
    seen = range(seen.start + -seen.start % stride, seen.stop)
    powers = (values[within(seen, first)] for values in features.measure(frames, first, edges))
    return features.describe(features.Powers(*powers))[None], within(wanted, seen.start)
