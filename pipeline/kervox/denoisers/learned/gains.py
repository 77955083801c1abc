"""From one channel's frames to the gain on each bin, and the noise that those gains take out."""

import math
from functools import lru_cache

from kervox.arrays import Array
from kervox.denoisers.learned import floors, heads, hearing
from kervox.denoisers.learned.cells import BANDS, edges_for
from kervox.denoisers.learned.model import Model
from kervox.denoisers.learned.offset import without_offset
from kervox.denoisers.learned.spreading import scaled, spread
from kervox.dsp.spans import within
from kervox.kernels.network import stages
from kervox.kernels.network.architecture import Architecture, Network


def reach(model: Model) -> int:
    """Return the frames on each side that a frame's gains depend on."""
    return hearing.REACH + _margin(model.gains.architecture, model.treble.architecture)


@lru_cache(maxsize=4)
def _margin(lower: Architecture, treble: Architecture) -> int:
    return lower.reach + max(treble.reach, floors.REACH) + treble.stride


def estimate_noise(model: Model, frames: Array, first: int, wanted: range) -> Array:
    """See `Denoiser.estimate_noise`."""
    frames, bins = without_offset(frames), frames.shape[1]
    lower, treble = model.gains.architecture, model.treble.architecture
    sight = _margin(lower, treble), math.lcm(lower.stride, treble.stride)
    features, place = hearing.features_around(frames, first, wanted, edges_for(bins), *sight)
    logits = lower_logits(model.gains, features)
    if features.shape[2] > BANDS:
        outputs = stages.run(model.treble, heads.treble_inputs(features, logits))
        logits = heads.with_treble(logits, heads.logits_of(outputs, heads.treble_snr(features)))
    gains = heads.logistic(logits[0])
    least = floors.least_gains(model.floors, features[0], gains)
    removed = spread((1 - gains[place]) * (1 - least[place]), bins)
    return scaled(frames[within(wanted, first)], removed)


def lower_logits(network: Network, features: Array) -> Array:
    """Return the logits of the gains below 8 kHz."""
    outputs = stages.run(network, heads.band_inputs(features))
    return heads.logits_of(outputs, heads.band_snr(features))
