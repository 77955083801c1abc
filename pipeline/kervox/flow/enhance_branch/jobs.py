"""Turning orders into jobs: short files are packed into tasks, and long ones cut into several."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate

from kervox.corpus.records import Access
from kervox.flow.enhance_branch import tasks
from kervox.flow.enhance_branch.tasks import Plan
from kervox.flow.intake.decoding import decoded_copy
from kervox.flow.outputs.publishing import Order
from kervox.flow.scheduling.outcomes import Outcomes
from kervox.flow.scheduling.runner import Runner
from kervox.flow.scheduling.sizing import (
    MAX_SAMPLES_AT_ONCE,
    Budget,
    plan_blocks,
    task_samples,
    work_in,
)
from kervox.flow.scheduling.tasks import Job, Task
from kervox.storage.locations import children, remove_tree

_BRIEF_CPU_SECONDS = 3.0
# In CPU seconds per million samples, as a denoiser's cost is.
_REDUCING_COST = 0.007


def run_orders(plan: Plan, orders: Sequence[Order], runner: Runner) -> Outcomes[Order]:
    """Make the files. Each one's result is its journal entry."""
    outcomes = Outcomes[Order](runner.progress)
    if not orders:
        return outcomes
    total, largest = sum(map(_size, orders)), task_samples(plan.denoiser)
    # Starting a cluster would take longer than one short file, and much of one worker's brief job.
    small = len(orders) == 1 and total <= largest
    small |= runner.is_solo and total * plan.denoiser.cost <= 1e6 * _BRIEF_CPU_SECONDS
    budget = Budget(total, 1 if small else runner.threads, largest)

    def jobs() -> Iterator[Job]:
        # Long files go first, so that short ones fill the other workers while they are reduced.
        longest_whole = min(max(budget.samples, largest // 8), MAX_SAMPLES_AT_ONCE)
        for order in orders:
            if _size(order) > longest_whole:
                yield _long_file_job(plan, order, budget, runner, outcomes)
        short = (order for order in orders if _size(order) <= longest_whole)
        for pack in budget.pack(short, _size):
            yield outcomes.of_pack("enhance-files", partial(tasks.enhance_files, plan), pack)

    branches = ["Enhancing"] if plan.cache is None else ["Enhancing", "Speakers: features"]
    runner.progress.begin(*branches, seconds=sum(o.seconds for o in orders), files=len(orders))
    runner.run(jobs(), small=small)
    return outcomes


def _size(order: Order) -> int:
    return work_in(order.recording)


def _long_file_job(
    plan: Plan, order: Order, budget: Budget, runner: Runner, outcomes: Outcomes[Order]
) -> Job:
    recording, folder, expected = order.recording, tasks.parts_folder(plan, order), order.seconds
    if recording.access is Access.STREAM:
        (recording,) = yield [
            Task("decode", decoded_copy, plan.workspace, recording, folder / "decoded")
        ]
        if isinstance(recording, BaseException):
            outcomes.add(order, recording)
            return
        order = order._replace(recording=recording)

    stft, saved = plan.denoiser.stft(recording.sr), {path.name for path in children(folder)}
    blocks = plan_blocks(recording, plan.denoiser, plan.block_seconds)
    missing = [block for block in blocks if tasks.part_name(block) not in saved]
    work = [
        Task(
            "denoise-blocks",
            tasks.denoise_blocks,
            *(plan, order, pack),
            seconds=sum(map(len, pack)) * stft.hop_length / stft.sr,
        )
        for pack in budget.pack(missing, lambda b: len(b) * stft.hop_length * recording.channels)
    ]
    runner.progress.skip(expected - sum(task.seconds for task in work))
    if plan.cache is not None:
        work.insert(0, Task("mel-power", plan.cache.add_once, recording))
    reduce = Task("overlap-add", tasks.reduce_blocks, plan, order, blocks)
    if late := _tasks_beside_reducing(plan, order, work, budget):
        outcome = (yield [*work[:-late], reduce, *work[-late:]])[-late - 1]
    else:
        errors = [result for result in (yield work) if isinstance(result, BaseException)]
        (outcome,) = errors[:1] or (yield [reduce])
    if not isinstance(outcome, OSError):  # After a full disk, the saved blocks are still good.
        remove_tree(folder)
    outcomes.add(order, outcome)


def _tasks_beside_reducing(plan: Plan, order: Order, work: list[Task], budget: Budget) -> int:
    """Return how many to leave for workers that would idle while a run's last file is reduced.

    With too many, the reducer would catch up with them and compute their blocks again.
    """
    seconds = order.seconds * _REDUCING_COST / plan.denoiser.cost * (budget.threads - 1)
    is_last = budget.remaining <= _size(order) // 8
    if not is_last or 2 * seconds > sum(task.seconds for task in work):
        return 0
    return bisect_right(list(accumulate(task.seconds for task in reversed(work))), seconds)
