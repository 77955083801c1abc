"""Scratch for a later stage: the bytes of a task's segments, end to end in one file."""

import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kervox.corpus.columns import Row
from kervox.corpus.segment import Segment
from kervox.flow.operation import Output, Sink
from kervox.flow.outputs.journal import Entry, Journal, record
from kervox.flow.outputs.workspace import Workspace
from kervox.storage.locations import Location


class PieceSink(Sink):
    """Adds the columns `piece`, `first_byte` and `size`. It lives among a workspace's parts."""

    workspace: Workspace
    _draft: Path | None = None

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.workspace, self.folder = workspace, workspace.parts / name
        self._rows = {e.key: e.columns for e in Journal(workspace, self.folder / "journal").entries}

    def path_of(self, row: Row) -> Location:
        return self.folder / str(row["piece"])

    def finished(self, units: list[Segment]) -> list[Row | None]:
        return [self._rows.get(unit.key) for unit in units]

    def draft(self, segment: Segment, output: Output) -> None:
        self.append(output.content, output.columns)

    def append(self, content: Iterable[Any], row: Row) -> None:
        self._draft = self._draft or self.workspace.new_file()
        with self._draft.open("ab") as file:
            offset = file.tell()
            try:
                file.writelines(content)
                file.flush()
            except BaseException:
                file.truncate(offset)  # On a full disk, smaller segments may still fit.
                raise
            row.update(first_byte=offset, size=file.tell() - offset)

    def commit(self, drafts: list[tuple[Segment, Row, Any]]) -> list[Exception | None]:
        draft, name, self._draft = self._draft, uuid.uuid4().hex, None
        assert draft is not None
        self.workspace.put(draft, self.folder / name)
        for _, row, _ in drafts:
            row["piece"] = name
        entries = [Entry(segment.key, row) for segment, row, _ in drafts]
        record(self.workspace, self.folder / "journal", entries)
        return [None] * len(drafts)
