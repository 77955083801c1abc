"""What every enhancement method provides."""

import math
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar, get_args

from kervox.arrays import Array
from kervox.dsp.stft import Stft
from kervox.errors import UsageError


def setting(default: Any, meaning: str, **limits: Any) -> Any:
    """Declare a setting once, for Python and the command line.

    `limits` are `least` and `most` (inclusive) for a number, or `choices`.
    """
    return field(default=default, metadata={"meaning": meaning, **limits})


@dataclass(frozen=True, kw_only=True)
class Denoiser(ABC):
    """A method with its settings. It is small, immutable and cheap to send to workers."""

    # Raise a method's version when its results change, so that its old outputs are made again.
    version: ClassVar[int] = 1

    max_attenuation: float | None = setting(
        None,
        "Reduce noise by at most this many dB; 0 changes nothing. By default the method decides.",
        least=0,
        most=math.inf,
    )

    def __post_init__(self) -> None:
        for declared in fields(self):
            value, limits = getattr(self, declared.name), declared.metadata
            if "least" not in limits or (value is None and declared.default is None):
                continue
            whole = int in (declared.type, *get_args(declared.type))
            valid = isinstance(value, Integral if whole else Real)
            if not (valid and limits["least"] <= value <= limits["most"]):
                raise UsageError(
                    f"{declared.name} must be a {'whole ' * whole}number from {limits['least']:g} "
                    f"to {limits['most']:g}, not {value!r}"
                )
            # Plain numbers, so that equal settings are recorded equally.
            object.__setattr__(self, declared.name, int(value) if whole else float(value))

    @property
    def amount(self) -> float:
        """The fraction of the estimated noise that is taken away."""
        return 1.0 if self.max_attenuation is None else 1 - 10 ** (-self.max_attenuation / 20)

    @property
    def identity(self) -> tuple[object, ...]:
        """Plain values that change whenever the result would."""
        return type(self).__name__, asdict(self)

    @property
    def inputs(self) -> list[str]:
        """The files that it needs on each worker."""
        return []

    def stft(self, sr: int) -> Stft:
        """Return the grid of the frames that it works on: by default, the store's."""
        return Stft(sr)

    @property
    @abstractmethod
    def reach(self) -> int:
        """The frames on each side that a frame's result depends on."""

    @property
    @abstractmethod
    def cost(self) -> float:
        """Rough CPU seconds per million samples, by which tasks are sized."""

    @abstractmethod
    def estimate_noise(self, frames: Array, first: int, wanted: range) -> Array:
        """Return what to subtract from the `wanted` frames of one channel.

        `frames` is complex64, shaped (time, frequency), and begins at frame `first`. It holds
        `reach` frames on each side of `wanted`, or as many as the recording has.
        """
