"""Speech and noise levels, as mean powers, of a signal that comes in blocks."""

from collections.abc import Iterable, Iterator

import numpy as np
import scipy

from kervox.arrays import Array

_ENVELOPE_SECONDS, _HANGOVER_SECONDS, _MARGIN_DB = 0.03, 0.2, 15.9
_TELEPHONE_HZ = (300, 3400)
_OCTAVES = 20


def mean_power(blocks: Iterable[Array]) -> float:
    energy, length = np.array([(block @ block, len(block)) for block in blocks]).sum(axis=0)
    return float(energy / length)


def active_power(blocks: Iterable[Array], sr: int, peak: float) -> float:
    """Return the active speech level of ITU-T P.56, method B, of one channel.

    Speech is active while its envelope is above a threshold, and for a hangover afterwards. The
    threshold is the one that lies 15.9 dB under the level that it gives. Thresholds are octaves
    below the channel's `peak`, not below full scale, so that gain does not matter.
    """
    pole, half = np.exp(-1 / (_ENVELOPE_SECONDS * sr)), round(_HANGOVER_SECONDS * sr) // 2
    thresholds = peak * 2.0 ** np.arange(-_OCTAVES, 1)
    state, before, active = np.zeros(2), np.zeros(2 * half), np.zeros(len(thresholds))
    energy, length = 0.0, 0
    for block in blocks:
        envelope, state = scipy.signal.lfilter(
            [(1 - pole) ** 2], [1, -2 * pole, pole**2], np.abs(block), zi=state
        )
        envelope = np.concatenate([before, envelope])
        held = scipy.ndimage.maximum_filter1d(envelope, 2 * half + 1, origin=half)[2 * half :]
        active += [np.count_nonzero(held >= each) for each in thresholds]
        before, energy, length = envelope[-2 * half :], energy + block @ block, length + len(block)
    if energy == 0:
        return 0.0
    levels_db = 10 * np.log10(energy / active[active > 0])
    excess = levels_db - 20 * np.log10(thresholds[active > 0]) - _MARGIN_DB
    crossed = np.flatnonzero(excess <= 0)
    if len(crossed) == 0 or crossed[0] == 0:  # Isolated clicks, which have no such threshold.
        return float(energy / length)
    pair = [crossed[0], crossed[0] - 1]
    return float(10 ** (np.interp(0, excess[pair], levels_db[pair]) / 10))


def telephone_band(blocks: Iterable[Array], sr: int) -> Iterator[Array]:
    """Yield what lies from 300 to 3,400 Hz, by fourth-order Butterworth edges."""
    low, high = _TELEPHONE_HZ
    edges, kind = ((low, high), "bandpass") if 2 * high < sr else (low, "highpass")
    sections = scipy.signal.butter(4, edges, kind, fs=sr, output="sos")
    state = np.zeros((len(sections), 2))
    for block in blocks:
        filtered, state = scipy.signal.sosfilt(sections, block, zi=state)
        yield filtered
