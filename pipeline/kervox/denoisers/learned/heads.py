"""What the three networks are given, and how their outputs become gains and probabilities.

Features are shaped (clips, frames, bands, features, band cells), and logits (clips, frames, cells).
"""

import numpy as np

from kervox.arrays import Array
from kervox.denoisers.learned.architectures import GUIDE_CELLS
from kervox.denoisers.learned.cells import BANDS, TREBLE_CELLS
from kervox.denoisers.learned.features import log_band_snr

# Beyond this, models differ in their logits and not in what can be heard.
_MOST_GUIDE = 8.0
# The treble's logits start from those near 7 kHz, and gain their own part from 8 to 9 kHz.
_ANCHOR_CELLS = slice(-10, -4)
TREBLE_FADE = np.minimum((np.arange(TREBLE_CELLS, dtype=np.float32) + 0.5) / 4, 1)


def band_inputs(features: Array) -> Array:
    """Return the inputs of the gains' network, which are also the speech detector's."""
    return features[:, :, :BANDS].reshape(*features.shape[:2], BANDS, -1)


def band_snr(features: Array) -> Array:
    return features[:, :, :BANDS, 0]


def logits_of(outputs: Array, snr: Array) -> Array:
    """A cell's logit is a line in its log SNR. The outputs are the intercepts, then the slopes.

    So detail that the state has no room for still reaches the gains.
    """
    cells = snr.shape[-1]
    logits: Array = outputs[..., cells:] * snr
    logits += outputs[..., :cells]
    return logits.reshape(*logits.shape[:2], -1)


def by_outputs(by_logits: Array, snr: Array) -> Array:
    """The adjoint of `logits_of`."""
    by_intercepts = by_logits.reshape(snr.shape)
    return np.concatenate([by_intercepts, by_intercepts * snr], axis=-1)


def treble_inputs(features: Array, logits: Array) -> Array:
    """Return the features from 6 kHz up and the logits below 8 kHz, as one band."""
    guide = sum(logits[..., cell::GUIDE_CELLS] for cell in range(GUIDE_CELLS)) / GUIDE_CELLS
    upper = features[:, :, BANDS - 1 :].reshape(*features.shape[:2], -1)
    return np.concatenate([upper, np.clip(guide, -_MOST_GUIDE, _MOST_GUIDE) / 3], -1)[:, :, None]


def treble_snr(features: Array) -> Array:
    return features[:, :, BANDS:, 0].reshape(*features.shape[:2], 1, TREBLE_CELLS)


def with_treble(logits: Array, own_part: Array) -> Array:
    """Return the logits of all cells, given the treble network's departures from its anchor."""
    anchor, edge = logits[..., _ANCHOR_CELLS].mean(axis=-1, keepdims=True), _ANCHOR_CELLS.stop
    # Audio at 16 kHz is filtered from 7.5 kHz up, so the network expects no speech there.
    bridge = np.maximum(logits[..., edge:], anchor)
    return np.concatenate([logits[..., :edge], bridge, anchor + TREBLE_FADE * own_part], axis=-1)


def speech_logits(outputs: Array, features: Array) -> tuple[Array, Array]:
    """Return the logits of each frame's probability of speech, and of its share in each band.

    A share's logit is a log SNR, so the network gives only what the noise floor gets wrong.
    """
    return outputs[..., 0].mean(axis=-1), outputs[..., 1] + log_band_snr(features)


def logistic(logits: Array) -> Array:
    values: Array = np.tanh(0.5 * logits)
    values *= 0.5
    values += 0.5
    return values
