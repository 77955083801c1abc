"""What an experiment gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from matplotlib.figure import Figure

from kervox.errors import Failure


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]

    def cells(self) -> list[list[str]]:
        return [["" if cell is None else str(cell) for cell in row] for row in self.rows]

    def __str__(self) -> str:
        """Return it as Markdown, with its columns lined up."""
        lines = [list(self.columns), *self.cells()]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        body = (" | ".join(map(str.ljust, line, widths)) for line in lines)
        return "\n".join([self.title, "", *(f"| {line} |" for line in body)])


@dataclass(frozen=True)
class Findings:
    """Tables and figures by the stems of their files, and the recordings that were left out."""

    tables: dict[str, Table]
    figures: dict[str, Figure]
    failures: list[Failure] = field(default_factory=list)
