"""Speech and noise levels, as mean powers."""

import numpy as np
import scipy

from kervox.arrays import Array

_ENVELOPE_SECONDS, _HANGOVER_SECONDS, _MARGIN_DB = 0.03, 0.2, 15.9
_TELEPHONE_HZ = (300, 3400)


def active_power(samples: Array, sr: int) -> float:
    """Return the active speech level of ITU-T P.56, method B, of one channel.

    Speech is active while its envelope is above a threshold, and for a hangover afterwards. The
    threshold is the one that lies 15.9 dB under the level that it gives.
    """
    energy = float(samples @ samples)
    if energy == 0:
        return 0.0
    pole = np.exp(-1 / (_ENVELOPE_SECONDS * sr))
    envelope = scipy.signal.lfilter([(1 - pole) ** 2], [1, -2 * pole, pole**2], np.abs(samples))
    hangover = round(_HANGOVER_SECONDS * sr) // 2
    held = scipy.ndimage.maximum_filter1d(
        envelope, 2 * hangover + 1, mode="constant", origin=hangover
    )
    # Octaves below the envelope's peak, not below full scale, so that gain does not matter.
    thresholds = held.max() * 2.0 ** np.arange(-20, 1)
    levels_db = 10 * np.log10([energy / np.count_nonzero(held >= each) for each in thresholds])
    excess = levels_db - 20 * np.log10(thresholds) - _MARGIN_DB
    crossed = np.flatnonzero(excess <= 0)
    if len(crossed) == 0 or crossed[0] == 0:  # Isolated clicks, which have no such threshold.
        return energy / len(samples)
    pair = [crossed[0], crossed[0] - 1]
    return float(10 ** (np.interp(0, excess[pair], levels_db[pair]) / 10))


def telephone_band(samples: Array, sr: int) -> Array:
    """Return what lies from 300 to 3,400 Hz, by fourth-order Butterworth edges."""
    low, high = _TELEPHONE_HZ
    edges, kind = ((low, high), "bandpass") if 2 * high < sr else (low, "highpass")
    sections = scipy.signal.butter(4, edges, kind, fs=sr, output="sos")
    filtered: Array = scipy.signal.sosfilt(sections, samples)
    return filtered
