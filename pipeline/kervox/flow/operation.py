"""What the executor asks of an operation, and of the sink that takes its outputs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, NamedTuple, TypeAlias, TypeVar

from kervox.arrays import Array
from kervox.audio.signal import Signal
from kervox.corpus.columns import Row
from kervox.corpus.segment import Segment
from kervox.fingerprints import fingerprint
from kervox.flow.outputs.workspace import Workspace

# A block's result. A long segment's parts wait in scratch files, and outlast an interruption.
Part: TypeAlias = Sequence[Array]
# Each call goes through a segment's parts in order, loading or computing each as it is reached.
Parts: TypeAlias = Callable[[], Iterator[Part]]


@dataclass
class Output:
    """A segment's new columns, with any audio to write, or any bytes to keep for a later stage.

    `content` may add to `columns` while it is being read.
    """

    columns: Row = field(default_factory=dict)
    audio: Signal | None = None
    content: Iterable[Any] = ()


class _Travels:
    """Sent to workers without its private attributes, which are the client's or a cache."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


class Operation(_Travels):
    """Something that is done to each segment. By itself, it passes the audio through.

    Attributes
    ----------
    name, title
        What its tasks are called on Dask's dashboard, and its stage in the progress.
    version
        Its algorithm's. Raise it when results change, and old outputs are made again.
    cost
        Rough CPU seconds per million samples, by which tasks are sized.
    needs
        The files that workers have to reach for it, beside the corpus.
    preload
        Modules for local workers to start with, beside its own.
    """

    name: ClassVar[str] = "export"
    title: ClassVar[str] = "Exporting"
    version: int = 1
    uses_blas: ClassVar[bool] = False
    preload: ClassVar[tuple[str, ...]] = ()
    cost: float = 0.015
    needs: Sequence[str] = ()

    @property
    def settings(self) -> tuple[object, ...]:
        """Plain values that change whenever its results would."""
        return (self.name,)

    @property
    def key(self) -> str:
        """A fingerprint of its settings, its model and its algorithm's version."""
        # Version 1 is left unsaid, as it is in journals of format 1.
        return fingerprint(*self.settings, *([self.version] if self.version != 1 else []))

    def inputs(self, segment: Segment) -> tuple[object, ...]:
        """Return what a segment's result depends on, beside its own audio and `key`."""
        return ()

    def prepare(self, segments: list[Segment]) -> list[Segment]:
        """Set `extra` or `cause` in the client, on segments that are about to be worked on."""
        return segments

    def blocks(self, sr: int, channels: int, length: int) -> list[range]:
        """Return the spans of a segment that can be computed apart, whatever the workers."""
        return []

    def compute(self, segment: Segment, signal: Signal, block: range) -> Part:
        raise NotImplementedError

    def combine(self, segment: Segment, signal: Signal, parts: Parts) -> Output:
        return Output(audio=signal)

    def stream(self, blocks: Iterable[Array], sr: int, channels: int) -> Iterable[Array]:
        """Give the audio that `combine` would, of blocks whose total length is not yet known."""
        return blocks

    def settle(self, rows: list[Row]) -> None:
        """Finish several segments' columns in place, where that is faster done together."""


class Sink(_Travels):
    """Where outputs go. By itself it keeps nothing, and only returns their columns.

    With a `workspace`, long recordings are shared among workers.
    """

    workspace: Workspace | None = None
    cost: float = 0.0
    receives: ClassVar[bool] = False

    @property
    def settings(self) -> tuple[object, ...]:
        """Plain values that change whenever what it writes would."""
        return ()

    def units(self, segments: list[Segment]) -> tuple[list[Segment], Sequence[int]]:
        """Return the segments to work on, and which of them each row takes its result from."""
        return list(segments), range(len(segments))

    def finished(self, units: list[Segment]) -> list[Row | None]:
        """Return the columns that an earlier run left for each unit's key, if they still hold."""
        return [None] * len(units)

    def admit(self, segment: Segment) -> Segment:
        """Name a segment's output now that it has a header, or raise if that name is not free."""
        return segment

    def draft(self, segment: Segment, output: Output) -> Any:
        """On a worker, write what an output holds out of sight, and add to its columns."""

    def commit(self, drafts: list[tuple[Segment, Row, Any]]) -> list[Exception | None]:
        """On a worker, make drafts count as finished, and return each one's error, if any."""
        return [None] * len(drafts)

    def receive(self, results: list[tuple[Segment, Row]]) -> None:
        """In the client, take a task's finished rows, if the sink `receives` them."""


SomeOperation = TypeVar("SomeOperation", bound=Operation, covariant=True)
SomeSink = TypeVar("SomeSink", bound=Sink, covariant=True)


class BranchOf(NamedTuple, Generic[SomeOperation, SomeSink]):
    """An operation with its sink. The branches of one map share each recording's decode."""

    operation: SomeOperation
    sink: SomeSink


Branch: TypeAlias = BranchOf[Operation, Sink]
