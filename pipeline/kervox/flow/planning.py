"""Cutting a map into tasks: short recordings are packed into one, and long ones cut into several.

Costs are in CPU seconds.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from kervox.arrays import Array
from kervox.audio.formats import Access
from kervox.audio.signal import MAX_SAMPLES_AT_ONCE
from kervox.corpus.segment import Segment
from kervox.fingerprints import fingerprint
from kervox.flow.operation import Branch
from kervox.flow.progress import Progress
from kervox.flow.tasks import Task
from kervox.flow.work import Pack, Results, Scratch, decode_copy, work_on
from kervox.storage.locations import children, remove_tree

# A task runs for about this long, and for longer in proportion on a cluster of more threads than
# this. So the scheduler is asked for the same number of tasks per second at any size.
TASK_SECONDS, _THREADS_AT_THAT_LENGTH = 1.0, 100
# Opening, writing and recording one file.
_FILE_COST = 0.0004
# Joining a long segment's parts and encoding them, per million samples.
_JOINING_COST = 0.004

# Takes the numbers of some items, and their results.
Report = Callable[[Sequence[int], Results], None]


@dataclass
class Budget:
    """The cost of the next task. Tasks shrink as a run ends, so that workers finish together."""

    remaining: float
    threads: int

    @property
    def seconds(self) -> float:
        largest = TASK_SECONDS * max(1, self.threads / _THREADS_AT_THAT_LENGTH)
        return max(largest / 32, min(largest, self.remaining / (3 * self.threads)))

    def packs(self, costs: Any) -> Iterator[range]:
        """Group neighbouring items into tasks, spending the budget on them."""
        totals, start = np.concatenate([[0], np.cumsum(costs)]), 0
        while start < len(costs):
            stop = int(np.searchsorted(totals, totals[start] + self.seconds, "right")) - 1
            stop = max(start + 1, stop)
            self.remaining -= totals[stop] - totals[start]
            yield range(start, stop)
            start = stop


def shape_of(segment: Segment) -> tuple[int, int, int]:
    """Return a segment's rate, channels and length, as its header promises them."""
    _, sr, channels, length, *_ = segment.header
    stop = length if segment.end is None else min(length, round(segment.end * sr))
    return sr, channels if segment.channel is None else 1, max(0, stop - round(segment.start * sr))


class Plan:
    """A map's items: each a segment, and the branch that `owners` names for it.

    The items of one recording are neighbours, in order of time.
    """

    def __init__(
        self, branches: Sequence[Branch], segments: list[Segment], owners: list[int], report: Report
    ) -> None:
        self._branches, self._segments, self._owners = branches, segments, owners
        self._report, self._name = report, branches[owners[0]].operation.name
        self._uses_blas = any(operation.uses_blas for operation, _ in branches)
        sr, channels, length = np.fromiter(map(shape_of, segments), (float, 3), len(segments)).T
        rates = np.array([operation.cost + sink.cost for operation, sink in branches])
        self.costs: Array = channels * length / 1e6 * rates[owners] + _FILE_COST
        # Without a decoded copy, these would be decoded once to count their samples, and again.
        self._needs_copy: Array = np.zeros(len(segments), bool)
        for item in np.flatnonzero(channels * length > MAX_SAMPLES_AT_ONCE):
            self._needs_copy[item] = segments[item].header.access is Access.ESTIMATED
        # The branches that share a recording share its seconds in the progress.
        self.seconds: Array = length / sr / len(set(owners))
        changes = (a.path != b.path or a.member != b.member for a, b in pairwise(segments))
        firsts = np.flatnonzero([True, *changes])
        self._edges, self.recordings = np.append(firsts, len(segments)), len(firsts)
        self._workspace = next((s.workspace for _, s in branches if s.workspace is not None), None)

    def tasks(self, threads: int, progress: Progress) -> Iterator[Task]:
        budget, edges = Budget(float(self.costs.sum()), threads), self._edges
        costs = np.add.reduceat(self.costs, edges[:-1])
        longest = max(budget.seconds, TASK_SECONDS / 8)
        # Long recordings go first, so that short ones fill the other workers while they are joined.
        long = np.flatnonzero((costs > longest) | self._needs_copy[edges[:-1]]).tolist()
        for number in long:
            items = range(edges[number], edges[number + 1])
            yield from self._long_tasks(items, longest, budget, progress)
        short = np.delete(np.arange(self.recordings), long)
        for pack in budget.packs(costs[short]):
            yield self._packed(short[pack.start : pack.stop], progress)

    def _packed(self, recordings: Array, progress: Progress) -> Task:
        starts, stops = self._edges[recordings], self._edges[recordings + 1]
        items: Sequence[int] = range(starts[0], stops[-1])
        if recordings[-1] - recordings[0] >= len(recordings):
            items = np.concatenate(list(map(np.arange, starts, stops))).tolist()

        def then(result: Results | Exception) -> Iterable[Task]:
            if isinstance(result, Exception) and len(recordings) > 1:  # So that one fails alone.
                return [self._packed(each, progress) for each in recordings[:, None]]
            self._deliver(items, result)
            progress.stage.files_done += len(recordings)
            return ()

        task = self._task("files", items, float(self.seconds[_index(items)].sum()))
        task.then = then
        return task

    def _long_tasks(
        self, items: range, longest: float, budget: Budget, progress: Progress
    ) -> Iterator[Task]:
        """Yield a decode if it is needed, then packs of blocks and short segments, then joins."""
        first, workspace = self._segments[items[0]], self._workspace
        streams = first.header.access in (Access.STREAM, Access.ESTIMATED)
        scratch = None
        if workspace is not None:
            folder = workspace.parts / fingerprint(first.recording, first.stamp[:3])
            scratch = Scratch(workspace, folder, streams)
        steps, joined = self._steps(items, longest, scratch)
        # Without a decoded copy, a stream cannot be shared.
        is_one_step = len(steps) == 1 and not joined and not self._needs_copy[items[0]]
        if is_one_step or (streams and scratch is None):
            budget.remaining -= self.costs[_index(items)].sum()
            yield self._packed(np.searchsorted(self._edges, [items[0]]), progress)
            return

        decoding = [Task("decode", decode_copy, first, scratch, uses_blas=False)] * streams
        tasks: list[tuple[Task, Any, Any]] = []
        for pack in budget.packs([cost for *_, cost, _ in steps]):
            _, own, blocks, _, seconds = zip(*steps[pack.start : pack.stop], strict=True)
            task = self._task("blocks", own, sum(seconds), blocks, scratch, after=decoding)
            tasks.append((task, own, blocks))
        work = [task for task, _, _ in tasks]
        progress.skip(self.seconds[_index(items)].sum() - sum(task.seconds for task in work))
        late = self._beside_joining(joined, work, budget)
        early = decoding + work[: len(work) - late]
        joins = [
            (self._task("join", [n], 0, None, scratch, after=early), [n], [None]) for n in joined
        ]
        left, keeps_parts = len(tasks) + len(joins), False

        def then(own: Sequence[int], blocks: Sequence[Any], result: Any) -> Iterable[Task]:
            nonlocal left, keeps_parts
            # A block's error is left to its join, which computes any part that it finds missing.
            whole = [place for place, block in enumerate(blocks) if block is None]
            if not isinstance(result, Exception):
                rows, errors = result.rows(), result.errors
                failed = {n: errors[place] for n, place in enumerate(whole) if place in errors}
                result = Results.of([rows[place] for place in whole], failed)
            self._deliver([own[place] for place in whole], result)
            met = [result] if isinstance(result, Exception) else result.errors.values()
            keeps_parts |= any(isinstance(error, OSError) for error in met)  # As a full disk gives.
            if not (left := left - 1):
                progress.stage.files_done += 1
                if scratch and not keeps_parts:
                    remove_tree(scratch.folder)
            return ()

        for task, numbers, parts in [*tasks, *joins]:
            task.then = partial(then, numbers, parts)
        yield from (*early, *(join for join, _, _ in joins), *work[len(work) - late :])

    def _steps(
        self, items: range, longest: float, scratch: Scratch | None
    ) -> tuple[list[tuple[float, int, int | None, float, float]], list[int]]:
        """Return the time, item, block, cost and seconds of each step, and the items to join."""
        saved = set(children(scratch.folder)) if scratch else set()
        steps, joined = list[tuple[float, int, int | None, float, float]](), []
        is_shared = len({self._owners[item] for item in items}) > 1
        for item in items:
            segment, cost, seconds = self._segments[item], self.costs[item], self.seconds[item]
            sr, _, length = shape = shape_of(segment)
            blocks = self._branches[self._owners[item]].operation.blocks(*shape)
            if scratch is None or len(blocks) < 2 or (cost <= longest and not is_shared):
                steps.append((segment.start, item, None, cost, seconds))
                continue
            joined.append(item)
            for number, block in enumerate(blocks):
                if scratch.part(segment, block) not in saved:
                    time, share = segment.start + block.start / sr, len(block) / length
                    steps.append((time, item, number, share * cost, share * seconds))
        return sorted(steps, key=lambda step: step[0]), joined

    def _beside_joining(self, joined: list[int], work: list[Task], budget: Budget) -> int:
        """Return how many tasks to leave for workers that would idle while a run's last join runs.

        With too many, the join would catch up with them and compute their blocks again.
        """
        if len(joined) != 1 or budget.remaining > self.costs[joined[0]] / 8:
            return 0
        operation, sink = self._branches[self._owners[joined[0]]]
        share = (_JOINING_COST + sink.cost) / (operation.cost + sink.cost) * (budget.threads - 1)
        seconds = self.seconds[joined[0]] * share
        if 2 * seconds > sum(task.seconds for task in work):
            return 0
        return bisect_right(list(accumulate(task.seconds for task in reversed(work))), seconds)

    def _task(
        self,
        kind: str,
        items: Sequence[int],
        seconds: float,
        *more: Any,
        after: Sequence[Task] = (),
    ) -> Task:
        segments, owners = (
            each[items.start : items.stop] if isinstance(items, range) else [each[n] for n in items]
            for each in (self._segments, self._owners)
        )
        arguments = self._branches, Pack(segments), owners, *more  # type: ignore[arg-type]
        stage = f"{self._name}-{kind}"
        return Task(
            stage, work_on, *arguments, seconds=seconds, after=after, uses_blas=self._uses_blas
        )

    def _deliver(self, items: Sequence[int], result: Results | Exception) -> None:
        if isinstance(result, Exception):
            result = Results.of([{}] * len(items), dict.fromkeys(range(len(items)), result))
        self._report(items, result)


def _index(items: Sequence[int]) -> Any:
    return slice(items.start, items.stop) if isinstance(items, range) else items
