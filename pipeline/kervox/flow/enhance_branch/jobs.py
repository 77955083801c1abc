"""Turning orders into jobs: short files are packed into tasks, and long ones cut into several."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from kervox.corpus.reading import decode_to
from kervox.corpus.records import Access
from kervox.flow.enhance_branch import tasks
from kervox.flow.enhance_branch.tasks import Order, Plan
from kervox.flow.scheduling.runner import Job, Runner, Task, for_each
from kervox.flow.scheduling.sizing import Budget, plan_blocks, task_samples, work_in

# Receives each order with its journal entry, or with the exception that stopped it.
Collect: TypeAlias = Callable[[Order, Any], None]

_BRIEF_CPU_SECONDS = 3.0


def run_orders(plan: Plan, orders: Sequence[Order], runner: Runner, collect: Collect) -> None:
    total, largest = sum(map(_size, orders)), task_samples(plan.denoiser)
    # Starting a cluster would take longer than one short file, and much of one worker's brief job.
    small = len(orders) <= 1 and total <= largest
    small |= runner.is_solo and total * plan.denoiser.cost <= 1e6 * _BRIEF_CPU_SECONDS
    budget = Budget(total, 1 if small else runner.threads, largest)
    runner.progress.begin(sum(order.recording.seconds for order in orders))
    runner.run(_jobs(plan, orders, budget, runner, collect), small=small)


def _size(order: Order) -> int:
    return work_in(order.recording)


def _jobs(
    plan: Plan, orders: Sequence[Order], budget: Budget, runner: Runner, collect: Collect
) -> Iterator[Job]:
    def task_for(pack: list[Order]) -> Task:
        seconds = sum(order.recording.seconds for order in pack)
        return Task("enhance-files", tasks.enhance_files, plan, pack, seconds=seconds)

    # Long files go first, so that short ones fill the other workers while they are reduced.
    longest_whole = max(budget.samples, budget.largest // 8)
    for order in orders:
        if _size(order) > longest_whole:
            yield _long_file_job(plan, order, budget, runner, collect)
    short = (order for order in orders if _size(order) <= longest_whole)
    for pack in budget.pack(short, _size):
        yield for_each(task_for, pack, collect)


def _long_file_job(
    plan: Plan, order: Order, budget: Budget, runner: Runner, collect: Collect
) -> Job:
    recording, folder = order.recording, tasks.parts_folder(plan, order)
    expected = recording.seconds
    if recording.access is Access.STREAM:
        (recording,) = yield [Task("decode", decode_to, recording, folder / "decoded")]
        if isinstance(recording, BaseException):
            collect(order, recording)
            return
        order = order._replace(recording=recording)

    stft = plan.denoiser.stft(recording.sr)
    blocks = plan_blocks(recording, plan.denoiser, plan.block_seconds)
    missing = [block for block in blocks if not tasks.part_path(plan, order, block).exists()]
    work = [
        Task(
            "denoise-blocks",
            tasks.denoise_blocks,
            *(plan, order, pack),
            seconds=sum(map(len, pack)) * stft.hop_length / stft.sr,
        )
        for pack in budget.pack(missing, lambda b: len(b) * stft.hop_length * recording.channels)
    ]
    runner.progress.revise(expected=expected, actual=sum(task.seconds for task in work))
    if plan.cache is not None:
        work.insert(0, Task("mel-power", plan.cache.add, [recording]))
    results = yield work

    errors = [result for result in results if isinstance(result, BaseException)]
    (outcome,) = errors[:1] or (
        yield [Task("overlap-add", tasks.reduce_blocks, plan, order, blocks)]
    )
    if not isinstance(outcome, OSError):  # After a full disk, the saved blocks are still good.
        shutil.rmtree(folder, ignore_errors=True)
    collect(order, outcome)
