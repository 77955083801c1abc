"""A local noise estimate for each frequency, from a bounded stretch of time around each frame.

Power is averaged in cells of frames. The quietest cell nearby gives a first estimate, and the
cells that are not far above it give the final one. Nothing is recursive, so a frame's estimate
is the same wherever a block begins. Digital silence counts as missing, not as quiet.
"""

import numpy as np

from kervox.arrays import Array
from kervox.compiling import compiled
from kervox.dsp.tapers import hann_taper

CELL_FRAMES = 8
_MINIMUM_CELLS, _SMOOTHING_CELLS, _REFINING_CELLS = 16, 8, 16
# Mean over minimum, for stationary noise.
_MINIMUM_BIAS = 2.0
# A cell this many times above the first estimate is as likely speech as noise.
_SPEECH_RATIO = 2.0
# The estimate stays within this ratio of the cell's peak, so that whitened frames stay finite.
_LOWEST_RATIO = 1e-12


def reach(cell_frames: int = CELL_FRAMES) -> int:
    """Return the frames on each side that an estimate depends on."""
    return cell_frames * (_MINIMUM_CELLS + _SMOOTHING_CELLS + _REFINING_CELLS + 1) + 1


def noise_amplitude(frames: Array, first: int, cell_frames: int = CELL_FRAMES) -> Array:
    """Return the noise's root mean power as float32, shaped (cells, frequency).

    `frames` is (time, frequency) and begins at frame `first`; silence lies beyond both ends.
    Frame t is in row t // cell_frames - first // cell_frames.
    """
    power, filled, peaks = _cell_power(frames.view(np.float32), first % cell_frames, cell_frames)
    smoothed = _across_bins(power)
    # A cell with few frames is unreliable, so it has to be much quieter to set the minimum.
    with np.errstate(divide="ignore", invalid="ignore"):
        minimum = _running_minimum(np.where(filled > 0, smoothed / filled, np.inf), _MINIMUM_CELLS)
    weights = np.repeat(filled, power.shape[1], axis=1)
    rough = _MINIMUM_BIAS * _weighted_mean(minimum, weights, np.ones(2 * _SMOOTHING_CELLS + 1))

    with np.errstate(over="ignore"):
        excess = np.square(smoothed / (_SPEECH_RATIO * rough + 1e-300))
    weights /= 1 + np.square(np.minimum(excess, 1e30))
    noise = _weighted_mean(power, weights, hann_taper(_REFINING_CELLS))
    amplitude: Array = np.sqrt(np.maximum(noise, _LOWEST_RATIO * peaks + 1e-60))
    return amplitude.astype(np.float32)


def _across_bins(power: Array) -> Array:
    padded = np.concatenate([power[:, :1], power, power[:, -1:]], axis=1)
    mean: Array = (padded[:, :-2] + power + padded[:, 2:]) / 3
    return mean


@compiled
def _cell_power(parts: Array, lead: int, cell_frames: int) -> tuple[Array, Array, Array]:
    """Return each cell's mean power, the fraction of its frames that count, and its peak.

    A frame counts unless it or a neighbour is silent: beside silence it is partly empty.
    """
    count, bins = parts.shape[0], parts.shape[1] // 2
    cells = (lead + count + cell_frames - 1) // cell_frames
    power, filled, peaks = np.zeros((cells, bins)), np.zeros((cells, 1)), np.zeros((cells, 1))
    totals = np.zeros(count + 2)
    for t in range(count):
        row, total = parts[t], 0.0
        for i in range(2 * bins):
            total += np.float64(row[i]) ** 2
        totals[t + 1] = total
    for t in range(count):
        cell = (lead + t) // cell_frames
        peaks[cell, 0] = max(peaks[cell, 0], totals[t + 1])
        if totals[t] > 0 and totals[t + 1] > 0 and totals[t + 2] > 0:
            filled[cell, 0] += 1 / cell_frames
            row, sums = parts[t], power[cell]
            for f in range(bins):
                sums[f] += np.float64(row[2 * f]) ** 2 + np.float64(row[2 * f + 1]) ** 2
    for cell in range(cells):
        scale = 1 / max(filled[cell, 0] * cell_frames, 1.0)
        for f in range(bins):
            power[cell, f] *= scale
    return power, filled, peaks


@compiled
def _running_minimum(values: Array, reach: int) -> Array:
    """Return the minimum within `reach` rows, or 0 where all of those are infinite."""
    rows, bins = values.shape
    minimum = np.full((rows, bins), np.inf)
    for row in range(rows):
        lowest = minimum[row]
        for other in range(max(row - reach, 0), min(row + reach + 1, rows)):
            candidates = values[other]
            for f in range(bins):
                lowest[f] = min(lowest[f], candidates[f])
        for f in range(bins):
            lowest[f] = lowest[f] if lowest[f] < np.inf else 0.0
    return minimum


@compiled
def _weighted_mean(values: Array, weights: Array, window: Array) -> Array:
    """Return the mean over a window of rows, or 0 where nothing in it has weight."""
    rows, bins = values.shape
    reach = len(window) // 2
    means, totals = np.zeros((rows, bins)), np.zeros((rows, bins))
    for row in range(rows):
        mean, total = means[row], totals[row]
        for other in range(max(row - reach, 0), min(row + reach + 1, rows)):
            taper, weight, value = window[other - row + reach], weights[other], values[other]
            for f in range(bins):
                mean[f] += taper * weight[f] * value[f]
                total[f] += taper * weight[f]
        for f in range(bins):
            mean[f] /= max(total[f], 1e-300)
    return means
