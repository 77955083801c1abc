"""Segmental SNR, fwsegSNR, LLR, WSS and SIG/BAK/OVL, as Hu and Loizou (2008) define them."""

from functools import cache

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from kervox.arrays import Array
from kervox.kernels.gaussian import energies

_FRAME_SECONDS = 0.03
_FRAMES_AT_ONCE = 256
_SNR_RANGE = (-10, 35)
_TINY = np.finfo(float).eps
HIGHEST_HZ = 4000

# fmt: off
_CENTRES = np.array([
    50, 120, 190, 260, 330, 400, 470, 540, 617.372, 703.378, 798.717, 904.128, 1020.38, 1148.30,
    1288.72, 1442.54, 1610.70, 1794.16, 1993.93, 2211.08, 2446.71, 2701.97, 2978.04, 3276.17,
    3597.63,
])
_WIDTHS = np.array([
    *[70] * 7, 77.3724, 86.0056, 95.3398, 105.411, 116.256, 127.914, 140.423, 153.823, 168.154,
    183.457, 199.776, 217.153, 235.631, 255.255, 276.072, 298.126, 321.465, 346.136,
])
# A constant, and a weight for each band's SNR.
_RATINGS = {
    "sig": (0.567, [
        0.021, -0.028, 0.088, -0.031, 0.048, -0.049, 0.065, 0.009, 0.011, 0.033, -0.040, -0.002,
        0.041, -0.007, 0.033, 0.018, -0.007, 0.044, -0.001, 0.021, -0.002, 0.017, -0.030, 0.073,
        0.043,
    ]),
    "bak": (1.013, [
        -0.030, -0.022, 0.030, -0.048, 0.034, 0.002, 0.006, 0.037, 0.017, -0.016, -0.008, 0.019,
        0.024, -0.002, 0.010, 0.030, -0.018, 0.046, 0.022, 0.005, 0.030, -0.028, -0.028, 0.019,
        0.005,
    ]),
    "ovl": (0.446, [
        -0.003, -0.026, 0.066, -0.036, 0.038, -0.023, 0.037, 0.022, 0.014, 0.009, -0.030, 0.004,
        0.044, -0.005, 0.017, 0.018, -0.001, 0.051, 0.009, 0.011, 0.011, -0.002, -0.021, 0.043,
        0.031,
    ]),
}
# fmt: on


def frame_measures(clean: Array, processed: Array, sr: int) -> dict[str, float]:
    """Return the measures by name, with `uncapped_llr`; or nothing if no frame can be measured.

    Frames in which `clean` is digitally silent are left out, since they have no spectrum to match.
    """
    length = round(_FRAME_SECONDS * sr)
    count = (len(clean) - length) // (length // 4)
    if count < 1:
        return {}
    window = 0.5 * (1 - np.cos(2 * np.pi * np.arange(1, length + 1) / (length + 1)))
    views = [sliding_window_view(x, length)[:: length // 4][:count] for x in (clean, processed)]
    parts = []
    for start in range(0, count, _FRAMES_AT_ONCE):
        frames = np.stack([view[start : start + _FRAMES_AT_ONCE] for view in views]) * window
        sounding = frames[0].any(axis=1)
        parts.append(_per_frame(frames if sounding.all() else frames[:, sounding], sr))
    seg_snr, fwseg_snr, llr, wss, band_snr = map(np.concatenate, zip(*parts, strict=True))
    if not len(seg_snr):
        return {}
    ratings = {
        name: float(np.clip(constant + band_snr.mean(axis=0) @ weights, 1, 5))
        for name, (constant, weights) in _RATINGS.items()
    }
    return ratings | {
        "seg_snr": float(seg_snr.mean()),
        "fwseg_snr": float(fwseg_snr.mean()),
        "llr": _mean_of_lowest(np.minimum(llr, 2)),
        "uncapped_llr": _mean_of_lowest(llr),
        "wss": _mean_of_lowest(wss),
    }


def _mean_of_lowest(values: Array) -> float:
    return float(np.sort(values)[: max(1, round(0.95 * len(values)))].mean())


def _per_frame(frames: Array, sr: int) -> tuple[Array, Array, Array, Array, Array]:
    """`frames` is shaped (2, time, samples), with the clean ones first."""
    clean, error = energies(frames[0]), energies(frames[0] - frames[1])
    seg_snr = 10 * np.log10(clean / (error + _TINY * clean))

    size = 1 << (2 * frames.shape[2] - 1).bit_length()
    padded = np.zeros((*frames.shape[:2], size), np.float32)
    padded[..., : frames.shape[2]] = frames
    spectrum, bands = np.abs(scipy.fft.rfft(padded))[..., :-1], _bands(sr, size)
    totals = np.maximum(spectrum.sum(axis=2, keepdims=True).astype(float), 1e-300)
    magnitude = spectrum[..., : len(bands)].astype(float)
    wanted, heard = magnitude @ bands / totals + 1e-30
    band_snr = 10 * np.log10(wanted**2 / np.maximum((wanted - heard) ** 2, _TINY))
    fwseg_snr = np.average(band_snr, axis=1, weights=wanted**0.2)

    levels = 10 * np.log10(np.maximum(np.square(magnitude) @ bands, 1e-10))
    seg_snr, fwseg_snr, band_snr = (np.clip(x, *_SNR_RANGE) for x in (seg_snr, fwseg_snr, band_snr))
    return seg_snr, fwseg_snr, _llr(frames, 16 if sr >= 10_000 else 10), _wss(levels), band_snr


@cache
def _bands(sr: int, size: int) -> Array:
    """Return the weights, shaped (bins, bands), up to the last bin that has any."""
    distances = (np.arange(size // 2)[:, None] - np.floor(_CENTRES * size / sr)) * sr / size
    weights = _WIDTHS[0] / _WIDTHS * np.exp(-11 * (distances / _WIDTHS) ** 2)
    weights[weights <= np.exp(-30 / 4.606)] = 0
    used: Array = weights[: np.flatnonzero(weights.any(axis=1))[-1] + 1]
    return used


def _llr(frames: Array, order: int) -> Array:
    length = frames.shape[2]
    lagged = [np.vecdot(frames[..., : length - k], frames[..., k:]) for k in range(order + 1)]
    correlation = np.stack(lagged, axis=2)
    # So that a silent or a purely tonal frame has a predictor too.
    correlation[..., 0] = correlation[..., 0] * (1 + 1e-13) + 1e-300
    lags = np.arange(order + 1)
    matrices = (correlation / correlation[..., :1])[..., np.abs(lags[:, None] - lags)]
    predictors = np.linalg.solve(matrices[..., 1:, 1:], -matrices[..., 1:, :1])
    filters = np.concatenate([np.ones_like(predictors[..., :1, :]), predictors], axis=2)
    best, actual = np.maximum((filters.mT @ matrices[0] @ filters)[..., 0, 0], _TINY)
    ratio: Array = np.log(actual / best)
    return ratio


def _wss(levels: Array) -> Array:
    """Klatt's weighted spectral slope, from band levels in dB shaped (2, time, bands)."""
    slopes, below = np.diff(levels), levels[..., :-1]
    places, rising = np.arange(slopes.shape[2]), slopes > 0
    # As in Loizou's program, the search up a slope stops one band short of its top.
    summit = np.minimum.accumulate(np.where(rising, len(places), places)[..., ::-1], axis=2)
    last_rise = np.maximum.accumulate(np.where(rising, places, -1), axis=2)
    peaks = np.take_along_axis(levels, np.where(rising, summit[..., ::-1] - 1, last_rise + 1), 2)
    weights = 20 / (20 + levels.max(axis=2, keepdims=True) - below) / (1 + peaks - below)
    distance: Array = np.average((slopes[0] - slopes[1]) ** 2, axis=1, weights=weights.mean(axis=0))
    return distance
