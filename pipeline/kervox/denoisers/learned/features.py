"""What the model sees of a spectrogram. None of it depends on the recording's gain."""

from typing import NamedTuple

import numpy as np

from kervox.arrays import Array
from kervox.compiling import compiled
from kervox.denoisers.learned.layout import BAND_CELLS, BANDS, CELL_EDGES, CELLS, FEATURES
from kervox.dsp import noise_floor
from kervox.dsp.tapers import hann_taper

_FLOOR_FRAMES = 4
_LEVEL_REACH = 127
# Infrasound says nothing of how loud the speech is.
_LEVEL_CELLS = slice(3, CELLS)
# Power this far below the local level counts as none.
_NEGLIGIBLE = 1e-5
_LOG_SCALES = np.repeat(np.array([[0.5], [0.3], [0.3]], np.float32), BAND_CELLS, axis=1)

REACH = max(noise_floor.reach(_FLOOR_FRAMES), _LEVEL_REACH)


class Powers(NamedTuple):
    """Each cell's power and its noise floor, (time, cells), in units of the local level."""

    total: Array
    floor: Array


def measure(frames: Array, first: int, edges: Array = CELL_EDGES) -> Powers:
    """Pool (time, frequency) frames, which begin at frame `first`, into cells at `edges`."""
    amplitude = _pool(frames.view(np.float32), edges, 1 / np.diff(edges))
    floor = noise_floor.noise_amplitude(amplitude.astype(np.complex64), first, _FLOOR_FRAMES)
    rows = np.arange(first, first + len(frames)) // _FLOOR_FRAMES - first // _FLOOR_FRAMES
    loudness = amplitude[:, _LEVEL_CELLS].mean(axis=1, dtype=float)
    level = local_mean(loudness, loudness > 0, _LEVEL_REACH)
    return Powers(*_relative(amplitude, floor, rows, np.where(level > 0, level, 1)))


def local_mean(values: Array, counted: Array, reach: int) -> Array:
    """Return the tapered mean of the `counted` values within reach, or 0 where there are none."""
    window = hann_taper(reach)
    sums, weights = (np.convolve(x, window)[reach:-reach] for x in (values * counted, counted))
    mean: Array = sums / np.maximum(weights, 1e-30)
    return mean


def describe(powers: Powers) -> Array:
    """Return logs of the SNR, the power and the floor, as (time, bands, features, band cells).

    The constants bring each near zero mean and unit variance.
    """
    features = _ratios(powers.total, powers.floor)
    np.log(features, out=features)
    features *= _LOG_SCALES
    return features


@compiled
def _pool(parts: Array, edges: Array, shares: Array) -> Array:
    """Return each cell's root mean power. Bins that the frames lack are silent."""
    amplitude = np.zeros((len(parts), len(edges) - 1), np.float32)
    bins = min(parts.shape[1] // 2, edges[-1])
    power, means = np.zeros(edges[-1]), np.zeros(len(edges) - 1)
    for t in range(len(parts)):
        row, pooled = parts[t], amplitude[t]
        for f in range(bins):
            power[f] = np.float64(row[2 * f]) ** 2 + np.float64(row[2 * f + 1]) ** 2
        for cell in range(len(means)):
            start, total = np.uint64(edges[cell]), 0.0
            while start < np.uint64(edges[cell + 1]):
                total += power[start]
                start += np.uint64(1)
            means[cell] = total
        for cell in range(len(means)):
            pooled[cell] = np.sqrt(means[cell] * shares[cell])
    return amplitude


@compiled
def _relative(amplitude: Array, floor: Array, rows: Array, level: Array) -> tuple[Array, Array]:
    total, noise = np.empty_like(amplitude), np.empty_like(amplitude)
    for t in range(len(amplitude)):
        scale, heard, under = 1 / level[t], amplitude[t], floor[rows[t]]
        for cell in range(len(heard)):
            total[t, cell] = min((heard[cell] * scale) ** 2, 1e12) + _NEGLIGIBLE
            noise[t, cell] = min((under[cell] * scale) ** 2, 1e12) + _NEGLIGIBLE
    return total, noise


@compiled
def _ratios(total: Array, floor: Array) -> Array:
    ratios = np.empty((len(total), BANDS, FEATURES, BAND_CELLS), np.float32)
    for t in range(len(total)):
        for band in range(BANDS):
            for i in range(BAND_CELLS):
                power, noise = total[t, band * BAND_CELLS + i], floor[t, band * BAND_CELLS + i]
                ratios[t, band, 0, i] = np.float32(0.37) * (power / noise + np.float32(0.1))
                ratios[t, band, 1, i] = np.float32(10) * power
                ratios[t, band, 2, i] = np.float32(28) * noise
    return ratios
