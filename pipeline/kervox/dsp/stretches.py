"""From each frame's probability of speech to stretches of speech."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from kervox.arrays import Array

# A run of speech lasts while its probability stays above this share of the threshold.
_HYSTERESIS = 0.4
# It counts only if it is at the threshold for this long. Noise seldom is, and speech nearly always.
_SURE_SECONDS = 0.08
# A pause is judged by the speech's level over these times, down to this far under its loud frames.
_PAUSE_SECONDS, _DEEPEST_DB = (0.05, 0.15, 0.35), 40
# Of two equally good pauses, the one that leaves longer pieces wins.
_LENGTH_BONUS_DB = 4


def find_stretches(
    probability: Array, frame_rate: float, threshold: float, min_pause: float
) -> list[range]:
    """Return the frames of each stretch. Pauses under `min_pause` seconds are part of it."""
    starts, stops = _runs(probability >= _HYSTERESIS * threshold)
    sure = np.append(0, np.cumsum(probability >= threshold))
    counts = sure[stops] - sure[starts] >= _SURE_SECONDS * frame_rate
    starts, stops = starts[counts], stops[counts]
    is_pause = starts[1:] - stops[:-1] >= min_pause * frame_rate
    starts = np.append(starts[:1], starts[1:][is_pause])
    stops = np.append(stops[:-1][is_pause], stops[-1:])
    return list(map(range, starts.tolist(), stops.tolist()))


def padded(stretches: list[range], margin: int, frames: int) -> list[range]:
    """Widen each stretch, but only to the middle of a pause and to the recording's ends."""
    middles = [(a.stop + b.start) // 2 for a, b in pairwise(stretches)]
    bounds = [0, *middles, frames]
    return [
        range(max(span.start - margin, bounds[n]), min(span.stop + margin, bounds[n + 1]))
        for n, span in enumerate(stretches)
    ]


def cut_at_pauses(span: range, power: Array, frame_rate: float, longest: int) -> Iterator[range]:
    """Cut a stretch into pieces of at most `longest` frames, where its speech is quietest."""
    start, shortest = span.start, max(1, min(longest // 4, round(frame_rate)))
    level = (
        _pause_level(power[span.start : span.stop], frame_rate) if len(span) > longest else power
    )
    while span.stop - start > longest:
        cuts = np.arange(start + shortest, min(start + longest, span.stop - shortest) + 1)
        lengths = np.minimum(cuts - start, span.stop - cuts) / longest
        cut = int(cuts[np.argmin(level[cuts - span.start] - _LENGTH_BONUS_DB * lengths)])
        yield range(start, start := cut)
    yield range(start, span.stop)


def _runs(is_set: Array) -> tuple[Array, Array]:
    edges = np.flatnonzero(np.diff(is_set, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _pause_level(power: Array, frame_rate: float) -> Array:
    """Return dB that are lowest in the middle of pauses that are both deep and long."""
    import scipy.ndimage

    least = np.percentile(power, 90) * 10 ** (-_DEEPEST_DB / 10) + 1e-300
    level, sizes = 10 * np.log10(power + least), (int(s * frame_rate) | 1 for s in _PAUSE_SECONDS)
    smoothed: Array = np.mean([scipy.ndimage.uniform_filter1d(level, n) for n in sizes], axis=0)
    return smoothed
