"""Conditions on a table's columns, in SQL's syntax."""

import re
from contextlib import suppress
from itertools import combinations
from typing import Any

import duckdb
import numpy as np
import pyarrow

from kervox.corpus.cells import hint_of, to_arrow
from kervox.corpus.columns import Column, Columns
from kervox.errors import UsageError

_SEALED = {"enable_external_access": False, "python_enable_replacements": False, "threads": 1}


def mentions(condition: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", condition, re.IGNORECASE) is not None


def rows_where(columns: Columns, condition: str) -> list[int]:
    """Return the rows for which the condition is true."""
    used = {n: _for_sql(c) for n, c in columns.items() if n == "id" or mentions(condition, n)}
    # A CSV's 1.50 is kept as text, and still has to compare as a number.
    numbers = {name: cast for name in used if (cast := _as_numbers(used[name])) is not None}
    errors = []
    with duckdb.connect(config=_SEALED) as connection:  # type: ignore[arg-type]
        for count in range(len(numbers) + 1):
            for names in combinations(numbers, count):
                table = pyarrow.table(used | {name: numbers[name] for name in names})
                try:
                    result = connection.from_arrow(table).select(
                        duckdb.SQLExpression(_with_end_quoted(condition))
                    )
                    if result.types != ["BOOLEAN"]:
                        raise UsageError(f"--keep {condition}: it is not true or false")
                    truths = result.to_arrow_table()[0].fill_null(False)
                except duckdb.Error as error:
                    errors.append(str(error).partition("\n")[0])
                else:
                    if len(truths) != len(table):
                        raise UsageError(f"--keep {condition}: it is not about one row")
                    return list(np.flatnonzero(truths.to_numpy()).tolist())
    raise UsageError(f"--keep {condition}: {errors[0]} The columns are {', '.join(columns)}")


def _for_sql(column: Column) -> Any:
    if isinstance(column, list) and hint_of(column).endswith("text"):
        column = [text and text.encode(errors="replace").decode() for text in column]
    return to_arrow(column)[0]


def _as_numbers(column: Any) -> Any:
    if pyarrow.types.is_string(column.type):
        with suppress(ValueError):
            return column.cast(pyarrow.float64())
    return None


def _with_end_quoted(condition: str) -> str:
    """`end` is a column here, and in SQL it also closes a CASE."""
    quoted_or_end = r"""'[^']*'|"[^"]*"|\b(end)\b"""
    if mentions(re.sub(quoted_or_end, "", condition), "case"):
        return condition
    return re.sub(quoted_or_end, lambda m: '"end"' if m[1] else m[0], condition, flags=re.I)
