"""A confusion matrix of bounded size."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

_MOST_SPEAKERS = 20
OTHERS = "(others)"


class Confusion(NamedTuple):
    """`counts[i][j]` files of speaker `rows[i]` were named `columns[j]`."""

    rows: list[str]
    columns: list[str]
    counts: list[list[int]]
    speakers: int
    right: int
    files: int


def confusion(pairs: Sequence[tuple[str, str]], unknown: str) -> Confusion | None:
    """Take each file's true and given name. It keeps the speakers with the most errors."""
    speakers = {truth for truth, _ in pairs}
    if not speakers & {named for _, named in pairs}:  # The folders are not speakers' names.
        return None
    errors = Counter(truth for truth, named in pairs if truth != named)
    rows = sorted(sorted(speakers, key=lambda name: (-errors[name], name))[:_MOST_SPEAKERS])
    shown = {*rows, unknown}
    cells = Counter((truth, named if named in shown else OTHERS) for truth, named in pairs)
    extra = [name for name in (OTHERS, unknown) if any(cells[truth, name] for truth in rows)]
    columns = list(dict.fromkeys(rows + extra))
    counts = [[cells[truth, named] for named in columns] for truth in rows]
    return Confusion(rows, columns, counts, len(speakers), len(pairs) - errors.total(), len(pairs))
