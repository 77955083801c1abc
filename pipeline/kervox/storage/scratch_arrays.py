"""Arrays that one task leaves for another."""

import io
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kervox.arrays import Array
from kervox.storage.locations import Location


def write_arrays(file: Any, arrays: Iterable[ArrayLike]) -> None:
    for array in map(np.ascontiguousarray, arrays):
        # NumPy's own writer drops the cause of a failed write.
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        file.write(array.ravel().data)


def load_arrays(path: Location) -> list[Array]:
    content = path.read_bytes()
    file, arrays = io.BytesIO(content), []
    while file.tell() < len(content):
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        arrays.append(np.frombuffer(content, dtype, math.prod(shape), file.tell()).reshape(shape))
        file.seek(arrays[-1].nbytes, io.SEEK_CUR)
    return arrays


def save_array(path: Location, values: ArrayLike) -> None:
    write_arrays(buffer := io.BytesIO(), [values])
    path.write_bytes(buffer.getbuffer())


def load_array(path: Location) -> Array:
    return load_arrays(path)[0].copy()
