"""Columns that the client keeps in the journal, so that a run which makes a table resumes."""

from kervox.corpus.columns import Row
from kervox.corpus.segment import Segment
from kervox.flow.operation import Sink
from kervox.flow.outputs.journal import Entry, record
from kervox.flow.outputs.ownership import Ownership


class TableSink(Sink):
    """Workers use the workspace, for the parts of long recordings, only if it `is_shared`."""

    receives = True

    def __init__(self, ownership: Ownership, is_shared: bool) -> None:
        self._ownership = ownership
        self.workspace = ownership.workspace if is_shared else None

    def finished(self, units: list[Segment]) -> list[Row | None]:
        return [self._ownership.computed(unit.key) for unit in units]

    def receive(self, results: list[tuple[Segment, Row]]) -> None:
        workspace = self._ownership.workspace
        record(workspace, workspace.journal, [Entry(unit.key, row) for unit, row in results])
