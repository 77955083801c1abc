"""Arrays that one task leaves for another."""

import io

import numpy as np
from numpy.typing import ArrayLike

from kervox.arrays import Array
from kervox.storage.locations import Location


def save_array(path: Location, values: ArrayLike) -> None:
    np.save(buffer := io.BytesIO(), values, allow_pickle=False)
    path.write_bytes(buffer.getbuffer())


def load_array(path: Location) -> Array:
    values: Array = np.load(io.BytesIO(path.read_bytes()))
    return values
