"""Integrated loudness by ITU-R BS.1770, of a signal that comes in blocks."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import scipy.signal
from pyloudnorm import IIRfilter

from kervox.arrays import Array

# A gating block lasts four steps.
_STEP_SECONDS, _STEPS = 0.1, 4
_OFFSET_DB, _ABSOLUTE_GATE_LUFS, _RELATIVE_GATE = -0.691, -70, 0.1
_SHELF_HZ = 1500.0
# The weights of left, right, centre, (low frequencies,) and the two surround channels.
_SURROUND_WEIGHTS = {5: (1, 1, 1, 1.41, 1.41), 6: (1, 1, 1, 0, 1.41, 1.41)}


@cache
def _k_weighting(sr: int) -> Array:
    stages = [IIRfilter(0.0, 0.5, 38.0, sr, "high_pass")]
    if sr > 2 * _SHELF_HZ:
        stages.append(IIRfilter(4.0, 0.5**0.5, _SHELF_HZ, sr, "high_shelf"))
    return np.array([[*stage.b, *stage.a] for stage in stages])


class LoudnessMeter:
    """Keeps ten numbers per second. A signal under 0.4 s is measured as one gating block."""

    def __init__(self, blocks: Iterable[Array], sr: int, channels: int) -> None:
        sections, step = _k_weighting(sr), round(_STEP_SECONDS * sr)
        weights = np.array(_SURROUND_WEIGHTS.get(channels, (1,) * channels), float)
        state, rest, steps = np.zeros((len(sections), channels, 2)), np.zeros(0), [np.zeros(0)]
        self.peak = 0.0
        for block in blocks:
            self.peak = max(self.peak, float(block.max()), -float(block.min()))
            weighted, state = scipy.signal.sosfilt(sections, block, zi=state)
            power = np.concatenate([rest, weights @ np.square(weighted)])
            whole = len(power) // step * step
            steps.append(power[:whole].reshape(-1, step).sum(axis=1))
            rest = power[whole:]
        energies = np.concatenate(steps)
        if len(energies) >= _STEPS:
            self._powers = np.convolve(energies, np.full(_STEPS, 1 / (_STEPS * step)), "valid")
        else:
            length = max(1, len(energies) * step + len(rest))
            self._powers = np.array([(energies.sum() + rest.sum()) / length])

    def loudness(self, gain: float = 1.0) -> float | None:
        """Return the LUFS after a gain, or None if all of the signal is under the absolute gate."""
        powers = self._powers * gain**2
        powers = powers[powers > 10 ** ((_ABSOLUTE_GATE_LUFS - _OFFSET_DB) / 10)]
        if not len(powers):
            return None
        gated = powers[powers > _RELATIVE_GATE * powers.mean()]
        return float(_OFFSET_DB + 10 * np.log10(gated.mean()))

    def gain_to(self, lufs: float) -> float:
        """Return the gain that gives that loudness, or 1 for silence."""
        gain = 1 / self.peak if self.peak else 1.0
        # A gain moves blocks across the absolute gate, so it is measured again.
        for _ in range(3):
            if (reached := self.loudness(gain)) is not None:
                gain *= 10 ** ((lufs - reached) / 20)
        return gain
