"""The settings of `--method learned`."""

from dataclasses import dataclass
from functools import cached_property

from kervox.arrays import Array
from kervox.denoisers.interface import Denoiser, setting
from kervox.denoisers.learned.cells import HOP_MS
from kervox.denoisers.learned.choice import Choice, choose
from kervox.denoisers.learned.model import Floors
from kervox.dsp.stft import Stft

# CPU seconds per million samples: for all but the network, and per product in a frame.
_FIXED_COST, _PRODUCT_COST = 0.02, 8e-8


@dataclass(frozen=True, kw_only=True)
class LearnedDenoiser(Denoiser):
    """Kernel machines that were fitted on speech and noise, and give each bin a gain."""

    model: str | None = setting(None, "default, large, or a file from fit-denoiser.")

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self._choice

    @cached_property
    def _choice(self) -> Choice:
        return choose(self.model)

    @property
    def inputs(self) -> list[str]:
        return self._choice.files

    @property
    def identity(self) -> tuple[object, ...]:
        return type(self).__name__, self.max_attenuation, self._choice.digest

    def stft(self, sr: int) -> Stft:
        return Stft(sr, HOP_MS)

    @property
    def reach(self) -> int:
        from kervox.denoisers.learned import gains

        return gains.reach(self._choice.model)

    @property
    def cost(self) -> float:
        return _FIXED_COST + _PRODUCT_COST * self._choice.products

    def estimate_noise(self, frames: Array, first: int, wanted: range) -> Array:
        # Imported late: the command line reads the settings, and should not wait for numba.
        from kervox.denoisers.learned import gains

        model = self._choice.model
        if self.max_attenuation is not None:
            model = model._replace(floors=Floors())
        return gains.estimate_noise(model, frames, first, wanted)
