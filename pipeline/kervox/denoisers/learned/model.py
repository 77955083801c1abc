"""A fitted model: three networks on the same features, and the floors under its gains."""

from typing import NamedTuple

from kervox.kernels.network.architecture import Network

ROLES = "gains", "treble", "speech"


class Floors(NamedTuple):
    """The least gain `always`, and what is added where speech is `buried` or already `clean`."""

    always: float = 0.0
    buried: float = 0.0
    clean: float = 0.0


class Model(NamedTuple):
    """`gains` covers up to 8 kHz and `treble` the rest. `speech` is the speech detector."""

    gains: Network
    treble: Network
    speech: Network
    floors: Floors

    @property
    def networks(self) -> dict[str, Network]:
        return {role: getattr(self, role) for role in ROLES}
