"""Values as text or JSON, and the hints that give them their types back."""

import base64
import json
from contextlib import suppress
from typing import Any

import msgspec

from kervox.corpus.columns import Column, compact, mapped, values

# A hint says what a column of text holds: text, in which an empty cell is missing; text that is
# never missing; or JSON. Any other hint is an Arrow type.
TEXT, FULL_TEXT, JSON = "text", "full text", "json"
_PLAIN_ARROW_TYPES = ("string", "int64", "double", "bool", "null")

_encoder = msgspec.json.Encoder(enc_hook=lambda value: _plain(value), decimal_format="string")


def _plain(value: Any) -> Any:
    if isinstance(value, msgspec.Struct):
        return msgspec.to_builtins(value, enc_hook=_plain)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def to_json(value: Any) -> bytes:
    try:
        return _encoder.encode(value)
    except UnicodeError:  # A file name's bytes that are not UTF-8, which JSON can only escape.
        return json.dumps(value, default=_plain).encode()


def json_lines(items: list[Any]) -> bytes:
    try:
        return _encoder.encode_lines(items)
    except UnicodeError:
        return b"".join(to_json(item) + b"\n" for item in items)


def from_json(text: bytes | str) -> Any:
    try:
        return msgspec.json.decode(text)
    except ValueError:  # Python's json module writes NaN and lone surrogates, and reads them.
        return json.loads(text)


def hint_of(column: Column) -> str:
    if isinstance(column, list):
        kinds = set(map(type, column))
        return FULL_TEXT if kinds == {str} else TEXT if kinds <= {str, type(None)} else JSON
    if (kind := str(column.type)) not in _PLAIN_ARROW_TYPES:
        import pyarrow

        return base64.b64encode(pyarrow.schema([("", column.type)]).serialize()).decode()
    return JSON if kind not in ("string", "null") else TEXT if column.null_count else FULL_TEXT


def to_cells(column: list[Any], hint: str) -> list[Any]:
    """Return values as text, for a format that has no types. A missing one is empty."""
    if hint in (TEXT, FULL_TEXT):
        return [value or "" for value in column]

    def cell(value: Any) -> str:
        if value is None or type(value) in (int, float):
            return "" if value is None else repr(value)
        text = to_json(value).decode()
        return from_json(text) if hint != JSON and text.startswith('"') else text

    return list(map(cell, column))


def from_cells(column: Column, hint: str | None) -> Column:
    """Undo `to_cells`. Without a hint, numbers are those that print the same: 007 stays text."""
    with suppress(ValueError):  # If it was edited and its hint no longer fits, it stays text.
        if hint == FULL_TEXT:
            return mapped(column, lambda cells: [cell or "" for cell in cells])
        if hint is None:
            return mapped(column, _inferred)
        if hint != TEXT:
            parse = _parsed if hint == JSON or _arrow_type(hint).num_fields else str
            parsed = mapped(column, lambda cells: [parse(cell) if cell else None for cell in cells])
            return with_type(parsed, hint)
    if not isinstance(column, list):  # A reader that compacts its cells leaves none of them empty.
        return column
    return compact([cell or None for cell in column])


def _inferred(cells: list[Any]) -> list[Any]:
    text = f"[{','.join([cell or 'null' for cell in cells])}]"
    parsed: list[Any] = msgspec.json.decode(text, type=list[int | float | bool | None])
    is_exact = len(parsed) == len(cells) and "null" not in cells
    if is_exact and (
        to_json(parsed).decode() == text or to_cells(parsed, JSON) == [c or "" for c in cells]
    ):
        return parsed
    raise ValueError("they are text")


def _parsed(cell: str) -> Any:
    return float(cell) if cell in ("nan", "inf", "-inf") else from_json(cell)


def with_type(column: Column, hint: str | None) -> Column:
    """Return values that came as JSON with their Arrow type, if the hint names one that fits."""
    if hint in (None, TEXT, FULL_TEXT, JSON):
        return column
    import pyarrow

    kind, given = _arrow_type(hint), values(column)
    with suppress(pyarrow.ArrowException, ValueError, TypeError):
        return pyarrow.chunked_array([pyarrow.array(_revived(given, kind), kind)])
    with suppress(pyarrow.ArrowException, ValueError, TypeError):
        return pyarrow.chunked_array([pyarrow.array(given).cast(kind)])
    return column


def _revived(given: list[Any], kind: Any) -> list[Any]:
    """Undo JSON's spelling of the types that Arrow cannot cast from text."""
    from datetime import time, timedelta

    python_types = {"binary": bytes, "time32": time, "time64": time, "duration": timedelta}
    python_type = next((t for name, t in python_types.items() if name in str(kind)), None)
    if python_type is None or kind.num_fields:
        return given
    return [None if value is None else msgspec.convert(value, python_type) for value in given]


def _arrow_type(hint: Any) -> Any:
    import pyarrow

    return pyarrow.ipc.read_schema(pyarrow.py_buffer(base64.b64decode(hint))).types[0]


def to_arrow(column: Column) -> tuple[Any, bool]:
    """Return a column as Arrow, and whether its values are so mixed that they became JSON text."""
    import pyarrow

    if not isinstance(column, list):
        return column, False
    with suppress(pyarrow.ArrowException, UnicodeError, OverflowError):
        array = pyarrow.chunked_array([column])
        # Arrow would give every dict the keys of all, and Parquet cannot hold one without keys.
        if "struct" not in str(array.type) or (
            "struct<>" not in str(array.type) and array.to_pylist() == column
        ):
            return array, False
    cells = [None if value is None else to_json(value).decode() for value in column]
    return pyarrow.chunked_array([cells], pyarrow.string()), True
