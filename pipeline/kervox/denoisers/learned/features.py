"""What the model sees of a spectrogram. None of it depends on the recording's gain."""

from typing import NamedTuple

import numpy as np

from kervox.arrays import Array
from kervox.compiling import compiled
from kervox.denoisers.learned.cells import BAND_CELLS, BANDS, BINS, CELL_EDGES, CELLS, FEATURES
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
    amplitude = cell_amplitude(frames, edges)
    floor = noise_floor.noise_amplitude(amplitude.astype(np.complex64), first, _FLOOR_FRAMES)
    rows = np.arange(first, first + len(frames)) // _FLOOR_FRAMES - first // _FLOOR_FRAMES
    loudness = amplitude[:, _LEVEL_CELLS].mean(axis=1, dtype=float)
    level = local_mean(loudness, loudness > 0, _LEVEL_REACH)
    return Powers(*_relative(amplitude, floor, rows, np.where(level > 0, level, 1)))


def cell_amplitude(frames: Array, edges: Array) -> Array:
    """Return the root mean power of each cell's bins. Bins that the frames lack are silent."""
    rows = frames.reshape(-1, frames.shape[-1]).view(np.float32)
    return _pool(rows, edges, 1 / np.diff(edges)).reshape(*frames.shape[:-1], -1)


def band_powers(frames: Array) -> Array:
    """Return the summed power of each band's bins. The last band includes all above 8 kHz."""
    edges = np.append(CELL_EDGES[:-1:BAND_CELLS], max(BINS, frames.shape[-1]))
    powers: Array = np.square(cell_amplitude(frames, edges), dtype=float) * np.diff(edges)
    return powers


def local_mean(values: Array, counted: Array, reach: int) -> Array:
    """Return the tapered mean of the `counted` values within reach, or 0 where there are none."""
    window = hann_taper(reach)
    sums, weights = (np.convolve(x, window)[reach:-reach] for x in (values * counted, counted))
    mean: Array = sums / np.maximum(weights, 1e-30)
    return mean


def cell_power(features: Array, feature: int = 1) -> Array:
    """Undo `describe` for the cells below 8 kHz, but for a factor. Feature 2 is their floor."""
    power: Array = features[..., :BANDS, feature, :] / _LOG_SCALES[feature, 0]
    np.exp(power, out=power)
    return power.reshape(*power.shape[:-2], CELLS)


def log_band_snr(features: Array) -> Array:
    """Return the log of each band's power over its noise floor, from what `describe` gave."""
    ones = np.ones(BAND_CELLS, np.float32)
    power, floor = (cell_power(features, each).reshape(-1, BAND_CELLS) @ ones for each in (1, 2))
    ratios: Array = np.log(2.8 * power / floor).reshape(*features.shape[:-3], BANDS)
    return ratios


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
    bands = total.shape[1] // BAND_CELLS
    ratios = np.empty((len(total), bands, FEATURES, BAND_CELLS), np.float32)
    for t in range(len(total)):
        for band in range(bands):
            for i in range(BAND_CELLS):
                power, noise = total[t, band * BAND_CELLS + i], floor[t, band * BAND_CELLS + i]
                ratios[t, band, 0, i] = np.float32(0.37) * (power / noise + np.float32(0.1))
                ratios[t, band, 1, i] = np.float32(10) * power
                ratios[t, band, 2, i] = np.float32(28) * noise
    return ratios
