"""How much audio goes into a block, and how much into a task."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from kervox.corpus.records import Recording
from kervox.corpus.signals import Signal
from kervox.denoisers import Denoiser
from kervox.dsp.spans import split
from kervox.errors import UsageError
from kervox.flow.scheduling.runner import Job, Task, for_each

Item = TypeVar("Item")

# A task holds at most this many samples in memory, and runs for about this many CPU seconds.
MAX_TASK_SAMPLES = 2**23
_TASK_CPU_SECONDS = 1.0
# Opening, writing and recording a file cost about as much as denoising this many samples.
_FILE_OVERHEAD_SAMPLES = 8000

_BLOCK_SAMPLES = 2**20
_SHORTEST_BLOCK_SECONDS, _LONGEST_BLOCK_SECONDS = 2.0, 60.0


def check_block_seconds(block_seconds: float | None) -> None:
    if block_seconds is not None and not 0.01 <= block_seconds <= 3600:
        raise UsageError(f"block_seconds must be from 0.01 to 3600, not {block_seconds}")


def work_in(recording: Recording) -> int:
    return recording.samples + _FILE_OVERHEAD_SAMPLES


def task_samples(denoiser: Denoiser) -> int:
    return min(MAX_TASK_SAMPLES, int(1e6 * _TASK_CPU_SECONDS / denoiser.cost))


def plan_blocks(
    audio: Recording | Signal, denoiser: Denoiser, seconds: float | None
) -> list[range]:
    """Return each block's frames. The workers have no say, so any cluster can resume a file."""
    if seconds is None:
        seconds = min(_BLOCK_SAMPLES, task_samples(denoiser)) / (audio.sr * audio.channels)
        seconds = min(max(seconds, _SHORTEST_BLOCK_SECONDS), _LONGEST_BLOCK_SECONDS)
    stft = denoiser.stft(audio.sr)
    size = max(1, round(seconds * stft.sr / stft.hop_length))
    return list(split(range(stft.frame_count(audio.length)), size))


@dataclass
class Budget:
    """The samples for the next task. Tasks shrink as a run ends, so workers finish together."""

    remaining: int
    threads: int
    largest: int

    @property
    def samples(self) -> int:
        return max(self.largest // 32, min(self.largest, self.remaining // (3 * self.threads)))

    def pack(self, items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
        """Group neighbouring items into tasks, spending the budget on them."""
        pack, total = list[Item](), 0
        for item in items:
            if pack and total + size(item) > self.samples:
                self.remaining -= total
                yield pack
                pack, total = [], 0
            pack.append(item)
            total += size(item)
        if pack:
            self.remaining -= total
            yield pack


def packed_jobs(
    recordings: Sequence[Recording],
    threads: int,
    task_for: Callable[[list[Recording]], Task],
    collect: Callable[[Recording, Any], None],
) -> Iterator[Job]:
    """Pack whole recordings into tasks that stream through them, and so may be larger."""
    budget = Budget(sum(map(work_in, recordings)), threads, 4 * MAX_TASK_SAMPLES)
    return (for_each(task_for, pack, collect) for pack in budget.pack(recordings, work_in))
