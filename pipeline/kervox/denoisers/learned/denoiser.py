"""The settings of `--method learned`."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from kervox.arrays import Array
from kervox.denoisers.interface import Denoiser, setting
from kervox.denoisers.learned import model_file
from kervox.denoisers.learned.layout import HOP_MS, Model
from kervox.dsp.stft import Stft
from kervox.errors import RecordingError
from kervox.storage.locations import from_text, locate


@dataclass(frozen=True, kw_only=True)
class LearnedDenoiser(Denoiser):
    """Kernel machines that were fitted on speech and noise, and give each bin a gain."""

    model: str | None = setting(
        None, "A model from fit-denoiser. By default, the one that comes with Kervox."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model is not None:
            # Workers may have another working directory.
            object.__setattr__(self, "model", str(locate(self.model).resolve()))
        _ = self._digest

    @cached_property
    def _digest(self) -> str:
        """That of the model as it was when these settings were made."""
        return _load(self.model).digest

    @property
    def inputs(self) -> list[str]:
        return [] if self.model is None else [self.model]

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

        return gains.estimate_noise(_unchanged(self.model, self._digest), frames, first, wanted)


def _load(path: str | None) -> model_file.Loaded:
    return model_file.load(model_file.SHIPPED if path is None else from_text(path))


@lru_cache(maxsize=4)
def _unchanged(path: str | None, digest: str) -> Model:
    loaded = _load(path)
    if loaded.digest != digest:
        raise RecordingError("the model has changed since the run began")
    return loaded.model
