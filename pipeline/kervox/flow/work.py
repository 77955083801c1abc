"""What a worker does with a task's segments. It reads and writes the audio itself."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, groupby
from typing import Any, NamedTuple

from kervox.audio.formats import Header
from kervox.audio.raw import RawAudio, raw_bytes
from kervox.audio.reading import decode_whole
from kervox.audio.signal import Signal
from kervox.corpus.columns import Row
from kervox.corpus.segment import Segment, release_shards
from kervox.errors import MiscountedError, UsageError
from kervox.flow.operation import Branch, Operation, Part
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.tasks import portable
from kervox.storage.locations import Location, is_url, prefetch, status_of
from kervox.storage.scratch_arrays import load_arrays, write_arrays

_PREFETCHED_BYTES = 2**20
_SETTLED_AT_ONCE = 64
_HEADER = Segment._fields.index("header")


class Results(NamedTuple):
    """The columns of a task's segments, and the errors of some, by position.

    The rows stay pickled until they are needed, so that they cost the client nothing while it has
    workers to feed.
    """

    pickled: bytes
    errors: dict[int, Exception]

    @classmethod
    def of(cls, rows: list[Row], errors: dict[int, Exception]) -> "Results":
        return cls(pickle.dumps(rows, pickle.HIGHEST_PROTOCOL), errors)

    def rows(self) -> list[Row]:
        return list(pickle.loads(self.pickled))


class Pack(list[Segment]):
    """Segments that are pickled column by column, which costs the client a tenth as much."""

    def __reduce__(self) -> tuple[Any, ...]:
        columns = _transposed(self, len(Segment._fields))
        if has_headers := all(columns[_HEADER]):
            columns += _transposed(columns[_HEADER], len(Header._fields))
            columns[_HEADER] = []
        return _unpack, (list(map(_joined, columns)), has_headers)


def _transposed(rows: Sequence[tuple[Any, ...]], width: int) -> list[list[Any]]:
    cells = list(chain.from_iterable(rows))
    return [cells[column::width] for column in range(width)]


def _joined(column: list[Any]) -> Any:
    """Pickle takes long to remember each string, so a column of them is sent as one."""
    with suppress(TypeError):
        if column and (text := "\0".join(column)).count("\0") == len(column) - 1:
            return text
    return column


def _unpack(packed: list[Any], has_headers: bool) -> list[Segment]:
    columns = [each.split("\0") if isinstance(each, str) else each for each in packed]
    if has_headers:
        columns[_HEADER] = list(map(Header, *columns[len(Segment._fields) :]))
    return list(map(Segment, *columns[: len(Segment._fields)]))


class Scratch(NamedTuple):
    """A long recording's folder of parts, which holds its `decoded` copy if it cannot seek."""

    workspace: Workspace
    folder: Location
    decoded: bool

    def part(self, segment: Segment, block: range) -> Location:
        return self.folder / f"{segment.key}-{block.start}-{block.stop}"


def decode_copy(segment: Segment, scratch: Scratch) -> None:
    """Decode a stream once for all the tasks that share it, unless an interrupted run has."""
    if not (copy := scratch.folder / "samples").exists():
        with (draft := scratch.workspace.new_file()).open("wb") as file:
            blocks = decode_whole(segment.opener, segment.header)
            file.writelines(raw_bytes(blocks, segment.header.format.dtype))
        scratch.workspace.put(draft, copy)
        release_shards()


def work_on(
    branches: Sequence[Branch],
    segments: Sequence[Segment],
    owners: Sequence[int],
    blocks: Sequence[int | None] | None = None,
    scratch: Scratch | None = None,
) -> Results:
    """Do each segment for the branch that `owners` names, decoding each recording once.

    Where `blocks` has a number, only that block of the segment is computed, and saved as a part.
    """
    rows: list[Row] = [{} for _ in segments]
    errors, drafts = dict[int, Exception](), [list[tuple[int, Any]]() for _ in branches]
    settled = [0] * len(branches)

    def settle(owner: int) -> None:
        branches[owner].operation.settle([rows[n] for n, _ in drafts[owner][settled[owner] :]])
        settled[owner] = len(drafts[owner])

    def work(number: int, recording: Signal) -> None:
        segment, (operation, sink) = segments[number], branches[owners[number]]
        signal = segment.crop(recording)
        if blocks and scratch and (block := blocks[number]) is not None:
            _save_part(operation, segment, signal, block, scratch)
            return
        parts = partial(_parts, operation, segment, signal, scratch)
        output = operation.combine(segment, signal, parts)
        drafts[owners[number]].append((number, sink.draft(segment, output)))
        rows[number] = output.columns

    if not (scratch or is_url(segments[0].path)):
        prefetch({segment.path for segment in segments}, _PREFETCHED_BYTES)
    for _, numbers in groupby(range(len(segments)), lambda number: segments[number].recording):
        recording = None
        for number in numbers:
            segment, owner = segments[number], owners[number]
            try:
                try:
                    work(number, recording := recording or _open(segment, scratch))
                except MiscountedError:
                    if blocks and blocks[number] is not None:
                        raise  # The join reads it all, where each block would have to.
                    work(number, recording := segment.open_recording(recount=True))
            except UsageError:  # A model or a setting is at fault, not the recording.
                raise
            except Exception as error:
                errors[number] = portable(error)
            if len(drafts[owner]) - settled[owner] == _SETTLED_AT_ONCE:
                settle(owner)
    release_shards()
    for owner, own in enumerate(drafts):
        if own:
            settle(owner)
            outcomes = branches[owner].sink.commit([(segments[n], rows[n], d) for n, d in own])
            errors |= {n: error for (n, _), error in zip(own, outcomes, strict=True) if error}
    return Results.of(rows, errors)


def _open(segment: Segment, scratch: Scratch | None) -> Signal:
    if scratch is None or not scratch.decoded:
        return segment.open_recording()
    path, (kind, sr, channels, *_) = scratch.folder / "samples", segment.header
    return RawAudio(str(path), 0, status_of(path).size, sr, channels, kind.dtype).open()


def _save_part(
    operation: Operation, segment: Segment, signal: Signal, number: int, scratch: Scratch
) -> None:
    # A stream's length was an estimate when its blocks were counted, so some may not exist.
    for block in operation.blocks(signal.sr, signal.channels, signal.length)[number : number + 1]:
        with (draft := scratch.workspace.new_file()).open("wb") as file:
            write_arrays(file, operation.compute(segment, signal, block))
        scratch.workspace.put(draft, scratch.part(segment, block))


def _parts(
    operation: Operation, segment: Segment, signal: Signal, scratch: Scratch | None
) -> Iterator[Part]:
    for block in operation.blocks(signal.sr, signal.channels, signal.length):
        part = None
        with suppress(FileNotFoundError, ValueError):  # It is not saved yet, or was cut short.
            part = scratch and load_arrays(scratch.part(segment, block))
        yield part or operation.compute(segment, signal, block)
