"""The speech detector: each frame's probability of speech, and its power that is speech."""

from typing import NamedTuple

import numpy as np

from kervox.arrays import Array
from kervox.denoisers.learned import heads, hearing
from kervox.denoisers.learned.cells import CELL_EDGES
from kervox.denoisers.learned.features import band_powers
from kervox.denoisers.learned.offset import without_offset
from kervox.dsp.spans import within
from kervox.kernels.network import stages
from kervox.kernels.network.architecture import Network


class Detection(NamedTuple):
    """One value per frame. `speech` and `noise` are powers, in any one unit."""

    probability: Array
    speech: Array
    noise: Array


def detect(network: Network, frames: Array, first: int, wanted: range) -> Detection:
    """Take one channel's frames as `Denoiser.estimate_noise` does."""
    frames = without_offset(frames)
    sight = network.architecture.reach, network.architecture.stride
    features, place = hearing.features_around(frames, first, wanted, CELL_EDGES, *sight)
    outputs = stages.run(network, heads.band_inputs(features))
    presence, share = heads.speech_logits(outputs[0, place], features[0, place])
    power = band_powers(frames[within(wanted, first)])
    speech, noise = (np.einsum("tb,tb->t", power, heads.logistic(z)) for z in (share, -share))
    # A short run of zeros within speech is bridged like any other pause.
    return Detection(heads.logistic(presence) * (speech + noise > 0), speech, noise)
