"""The least gain in each frame.

In heavy noise the network removes weak speech with the noise, and recognisers are hurt more by
those holes than by some noise. So the floor rises there, but only while someone speaks. It also
rises in audio that is clean already, where there is more to harm than to gain.
"""

import numpy as np

from kervox.arrays import Array
from kervox.denoisers.learned.cells import CELLS
from kervox.denoisers.learned.features import cell_power, local_mean
from kervox.denoisers.learned.model import Floors

REACH = 62
_PRESENCE_REACH = 30
# The SNRs between which speech stops being buried, and between which audio becomes clean.
_BURIED_DB, _CLEAN_DB = (6, 15), (21, 30)
# Someone is taken to speak where this share of the power is kept.
_SPOKEN_SHARE = 0.2
# Rumble below 300 Hz buries no speech, and infrasound does not make audio noisy.
_SPEECH_CELLS, _AUDIBLE_CELLS = slice(10, CELLS), slice(3, CELLS)


def least_gains(floors: Floors, features: Array, gains: Array) -> Array:
    """Take one clip's features and its cells' gains to a floor shaped (frames, 1)."""
    power, everywhere = cell_power(features), np.ones(len(gains))

    def parts(cells: slice) -> tuple[Array, Array]:
        total = np.einsum("tc->t", power[:, cells]).astype(float)
        kept = np.minimum(np.einsum("tc,tc->t", power[:, cells], gains[:, cells]), total)
        return kept, total - kept

    def snr(speech: Array, noise: Array) -> Array:
        speech, noise = (local_mean(each, everywhere, REACH) + 1e-30 for each in (speech, noise))
        return 10 * np.log10(speech / noise)

    kept, removed = parts(_SPEECH_CELLS)
    # Frames count by their speech, so that pauses do not lower this SNR.
    buried = np.interp(snr(kept * kept, kept * removed), _BURIED_DB, (floors.buried, 0))
    spoken = local_mean(kept / (kept + removed), everywhere, _PRESENCE_REACH) / _SPOKEN_SHARE
    clean = np.interp(snr(*parts(_AUDIBLE_CELLS)), _CLEAN_DB, (0, floors.clean))
    least: Array = floors.always + np.maximum(buried * np.minimum(spoken, 1), clean)
    return least.astype(np.float32)[:, None]
