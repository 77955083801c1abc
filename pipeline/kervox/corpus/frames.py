"""Columns to and from pandas."""

import os
from contextlib import suppress
from typing import Any

import pandas
import pyarrow

from kervox.corpus.cells import to_arrow
from kervox.corpus.columns import Column, Columns
from kervox.errors import UsageError


def frame_of(columns: Columns) -> pandas.DataFrame:
    return pandas.DataFrame({name: _series(name, column) for name, column in columns.items()})


def _series(name: str, column: Column) -> Any:
    array, is_mixed = to_arrow(column)
    if name in ("start", "end", "channel"):
        array = array.cast(pyarrow.int64() if name == "channel" else pyarrow.float64())
    if is_mixed or array.type.num_fields:
        typed = not isinstance(column, list)
        return pandas.Series(column, dtype=pandas.ArrowDtype(array.type) if typed else object)
    # NumPy's integers and truths cannot be missing, so they would become floats and objects.
    is_exact = pyarrow.types.is_integer(array.type) or pyarrow.types.is_boolean(array.type)
    return array.to_pandas(
        types_mapper=pandas.ArrowDtype if is_exact and array.null_count else None
    )


def columns_of(frame: Any) -> Columns:
    frame = pandas.DataFrame(frame.to_pandas() if hasattr(frame, "to_pandas") else frame)
    if frame.columns.has_duplicates:
        raise UsageError("the frame has two columns of one name")
    if frame.index.name is not None and frame.index.name not in frame:
        frame = frame.reset_index()
    return {str(name): _column(frame[name]) for name in frame.columns}


def _column(series: Any) -> Column:
    if series.dtype != object and not isinstance(series.dtype, pandas.StringDtype):
        with suppress(pyarrow.ArrowException):
            array = pyarrow.array(series)
            return array if hasattr(array, "chunks") else pyarrow.chunked_array([array])
    return [_plain(value) for value in series.astype(object).where(series.notna(), None)]


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value
