"""Which model a run uses, in a form that is cheap to send to workers."""

from functools import lru_cache
from typing import NamedTuple

from kervox.denoisers.learned import model_file
from kervox.denoisers.learned.model import Model
from kervox.errors import RecordingError
from kervox.storage.locations import PathLike, from_text


class Choice(NamedTuple):
    """`name` is a shipped model's name, or an absolute path.

    `digest` and `products` are the model's as it was chosen; see `model_file.Loaded`.
    """

    name: str
    digest: str
    products: float

    @property
    def files(self) -> list[str]:
        """The files that workers have to reach for it."""
        return [] if self.name in model_file.SHIPPED else [self.name]

    @property
    def model(self) -> Model:
        return _unchanged(self)


def choose(model: PathLike | None) -> Choice:
    """Check a shipped model's name, or a file from `fit_denoiser`."""
    path = model_file.find(model)
    # Workers have their own copies of the shipped models, wherever Kervox is installed.
    name = next((size for size, file in model_file.SHIPPED.items() if file is path), str(path))
    _, digest, products = model_file.load(path)
    return Choice(name, digest, products)


@lru_cache(maxsize=4)
def _unchanged(choice: Choice) -> Model:
    loaded = model_file.load(model_file.SHIPPED.get(choice.name) or from_text(choice.name))
    if loaded.digest != choice.digest:
        raise RecordingError("the model has changed since the run began")
    return loaded.model
