"""The shapes of the shipped networks. A model's file holds its own, so these only start fits."""

from kervox.denoisers.learned.cells import BAND_CELLS, BANDS, CELLS, FEATURES, TREBLE_CELLS
from kervox.kernels.network.architecture import Architecture, Stage, local_stage, wide_stage

_BAND_INPUTS = FEATURES * BAND_CELLS
# The treble network hears the mean logit of each four cells below it.
GUIDE_CELLS = 4


def _stages(plan: str, local: int, wide: tuple[int, int]) -> tuple[Stage, ...]:
    """A stage's name is its kind, its taps' spacing and a letter that tells repeats apart."""
    return tuple(
        wide_stage(name, int(name[1:-1]), *wide)
        if name[0] == "W"
        else local_stage(name, int(name[1:-1]), local, local)
        for name in plan.split()
    )


def _gains(plan: str, channels: int, wide: tuple[int, int]) -> Architecture:
    stages = _stages(plan, channels, wide)
    return Architecture(BANDS, _BAND_INPUTS, 2 * BAND_CELLS, channels, 2, stages)


GAINS = {
    "default": _gains("L1a L2a W1a L4a W3a L8a L1b W9a L2b W1b L1c L1d", 48, (64, 96)),
    "large": _gains(
        "L1a L1e L2a W1a L3a L4a W3a L8a W2a L1b L16a W9a L2b L5a W5a W1b L1c L1d", 80, (96, 160)
    ),
}
TREBLE = Architecture(
    bands=1,
    inputs=FEATURES * TREBLE_CELLS + _BAND_INPUTS + CELLS // GUIDE_CELLS,
    outputs=2 * TREBLE_CELLS,
    channels=64,
    stride=2,
    stages=_stages("W1a W3a W1b", 0, (48, 64)),
)
SPEECH = Architecture(
    BANDS, _BAND_INPUTS, 2, 32, 4, _stages("L1a W1a L2a W2a W6a L1b W1b", 32, (64, 96))
)


def shipped(size: str) -> dict[str, Architecture]:
    """Return the architecture of each of a model's networks."""
    return {"gains": GAINS[size], "treble": TREBLE, "speech": SPEECH}
