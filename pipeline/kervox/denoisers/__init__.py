"""The enhancement methods, behind one interface."""

from dataclasses import fields
from typing import Any

from kervox.denoisers.interface import Denoiser
from kervox.denoisers.kpca import KpcaDenoiser
from kervox.denoisers.learned.denoiser import LearnedDenoiser
from kervox.denoisers.specsub import SpecsubDenoiser
from kervox.denoisers.subspace import SubspaceDenoiser
from kervox.errors import UsageError

# The first is the default.
METHODS: dict[str, type[Denoiser]] = {
    "learned": LearnedDenoiser,
    "kpca": KpcaDenoiser,
    "specsub": SpecsubDenoiser,
    "subspace": SubspaceDenoiser,
}

__all__ = ["METHODS", "Denoiser", "make_denoiser"]


def make_denoiser(method: str | None = None, **settings: Any) -> Denoiser:
    """Return the named method with these settings, or say which of them is wrong.

    Without a name it is the first method that has the most of them.
    """
    if method is None:
        method = max(METHODS, key=lambda name: len(settings.keys() & _settings_of(name)))
    if method not in METHODS:
        raise UsageError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    known = _settings_of(method)
    for name in settings:
        if name not in known:
            raise UsageError(f"{method} has no setting {name!r}; it has {', '.join(known)}")
    return METHODS[method](**settings)


def _settings_of(method: str) -> list[str]:
    return [field.name for field in fields(METHODS[method])]
