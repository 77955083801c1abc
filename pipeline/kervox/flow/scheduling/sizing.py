"""How much audio goes into a block, and how much into a task."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from kervox.corpus.records import Recording
from kervox.corpus.signals import Signal
from kervox.denoisers import Denoiser
from kervox.dsp.spans import split
from kervox.errors import UsageError
from kervox.flow.scheduling.runner import Runner

Item = TypeVar("Item")

# A task holds at most this many samples in memory at a time.
MAX_SAMPLES_AT_ONCE = 2**23
# A task runs for about this long, and for longer in proportion on a cluster of more threads than
# this. So the scheduler is asked for the same number of tasks per second at any size.
_TASK_CPU_SECONDS, _THREADS_AT_THAT_LENGTH = 1.0, 100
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
    return int(1e6 * _TASK_CPU_SECONDS / denoiser.cost)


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
        largest = int(self.largest * max(1, self.threads / _THREADS_AT_THAT_LENGTH))
        return max(largest // 32, min(largest, self.remaining // (3 * self.threads)))

    def pack(self, items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
        """Group neighbouring items into tasks, spending the budget on them."""
        pack, total, most = list[Item](), 0, self.samples
        for item in items:
            cost = size(item)
            if pack and total + cost > most:
                self.remaining -= total
                yield pack
                pack, total, most = [], 0, self.samples
            pack.append(item)
            total += cost
        if pack:
            self.remaining -= total
            yield pack


def packs_of(
    items: Sequence[Item],
    size: Callable[[Item], int],
    runner: Runner,
    largest: int = 4 * MAX_SAMPLES_AT_ONCE,
) -> Iterable[list[Item]]:
    """Pack whole recordings into tasks that stream through them."""
    return Budget(sum(map(size, items)), runner.threads, largest).pack(items, size) if items else ()
