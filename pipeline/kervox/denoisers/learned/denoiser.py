"""The settings of `--method learned`."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kervox.arrays import Array
from kervox.denoisers.interface import Denoiser, setting
from kervox.denoisers.learned import model_file
from kervox.denoisers.learned.layout import HOP_MS
from kervox.dsp.stft import Stft
from kervox.errors import RecordingError, UsageError


@dataclass(frozen=True, kw_only=True)
class LearnedDenoiser(Denoiser):
    """Kernel machines that were fitted on speech and noise, and give each bin a gain."""

    model: str | None = setting(
        None, "A model from fit-denoiser. By default, the one that comes with Kervox."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model is not None:
            if not isinstance(self.model, str | os.PathLike):
                raise UsageError(f"model must be a path, not {self.model!r}")
            # Workers may have another working directory.
            object.__setattr__(self, "model", os.path.abspath(self.model))
        _ = self._digest

    @cached_property
    def _digest(self) -> str:
        """That of the model as it was when these settings were made."""
        return self._load().digest

    def _load(self) -> model_file.Loaded:
        return model_file.load(model_file.SHIPPED if self.model is None else Path(self.model))

    @property
    def identity(self) -> tuple[object, ...]:
        return type(self).__name__, self.max_attenuation, self._digest

    def stft(self, sr: int) -> Stft:
        return Stft(sr, HOP_MS)

    @property
    def reach(self) -> int:
        from kervox.denoisers.learned import gains

        return gains.REACH

    @property
    def cost(self) -> float:
        return 0.05

    def estimate_noise(self, frames: Array, first: int, wanted: range) -> Array:
        # Imported late: the command line reads the settings, and should not wait for numba.
        from kervox.denoisers.learned import gains

        model, digest = self._load()
        if digest != self._digest:
            raise RecordingError("the model has changed since the run began")
        return gains.estimate_noise(model, frames, first, wanted)
