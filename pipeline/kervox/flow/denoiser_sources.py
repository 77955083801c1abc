"""The speech and noise that a denoiser is fitted on, decoded once so that draws are cheap."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soxr

from kervox.arrays import Array
from kervox.corpus.records import Failure, Recording
from kervox.corpus.signals import stream_samples
from kervox.denoisers.learned.layout import SR
from kervox.denoisers.learned.mixtures import LONGEST_EXCERPT
from kervox.errors import KervoxError, RecordingError
from kervox.flow.catalogue import Catalogue
from kervox.flow.runner import Runner, Task, attempt
from kervox.flow.sizing import packed_jobs
from kervox.flow.workspace import fingerprint

_SHORTEST_SECONDS = 0.25


class Excerpt(NamedTuple):
    path: Path
    start: int

    def read(self) -> Array:
        return np.fromfile(self.path, np.float32, LONGEST_EXCERPT, offset=4 * self.start)


@dataclass(frozen=True)
class Pool:
    """Decoded recordings. `odds` is the running total of their chances of being drawn."""

    paths: list[Path]
    lengths: Array
    odds: Array
    failures: list[Failure]

    def draw(self, count: int, rng: np.random.Generator) -> list[Excerpt]:
        chosen = np.searchsorted(self.odds, rng.random(count) * self.odds[-1])
        # Starts beyond either end are moved back, so that the ends are heard as often.
        last, margin = np.maximum(self.lengths[chosen] - LONGEST_EXCERPT, 0), LONGEST_EXCERPT // 6
        starts = np.clip(rng.integers(-margin, last + margin), 0, last)
        return [Excerpt(self.paths[i], int(s)) for i, s in zip(chosen, starts, strict=True)]


def decode_pool(
    catalogue: Catalogue, folder: Path, most_seconds: float, length_power: float, runner: Runner
) -> Pool:
    """Decode recordings, in a shuffled order, until there are `most_seconds` of them.

    A recording is drawn in proportion to its length raised to `length_power`.
    """
    recordings, failures = catalogue.survey(catalogue.listing.sources, runner)
    failures += catalogue.listing.failures
    recordings.sort(key=lambda recording: fingerprint(recording.source.name))
    ends = np.cumsum([recording.seconds for recording in recordings])
    recordings = recordings[: np.searchsorted(ends, most_seconds) + 1]
    lengths: dict[Path, int] = {}

    def task_for(pack: list[Recording]) -> Task:
        return Task("decode", _decode_all, pack, folder, seconds=sum(r.seconds for r in pack))

    def collect(recording: Recording, result: Any) -> None:
        if isinstance(result, BaseException):
            failures.append(Failure.of(recording.source.name, result))
        else:
            lengths[_path(recording, folder)] = result

    runner.progress.begin(sum(recording.seconds for recording in recordings), "Decoding")
    runner.run(packed_jobs(recordings, runner.threads, task_for, collect))
    failures = sorted(Failure(str(catalogue.path_of(name)), cause) for name, cause in failures)
    if not lengths:
        name, cause = failures[0]
        raise KervoxError(f"{catalogue.root}: none of its recordings can be used; {name}: {cause}")
    paths = sorted(lengths)
    sizes = np.array([lengths[path] for path in paths])
    return Pool(paths, sizes, np.cumsum(sizes**length_power), failures)


def _path(recording: Recording, folder: Path) -> Path:
    return folder / fingerprint(recording.source.name)


def _decode_all(recordings: Sequence[Recording], folder: Path) -> list[int | Exception]:
    return [attempt(_decode, recording, folder) for recording in recordings]


def _decode(recording: Recording, folder: Path) -> int:
    """Write the channels' mean as float32 at 16 kHz, and return its length."""
    resampler, heard = soxr.ResampleStream(recording.sr, SR, 1), False
    with _path(recording, folder).open("wb") as file:
        for block in stream_samples(recording):
            mono = block.mean(axis=0, dtype=np.float32)
            heard |= bool(np.ptp(mono))
            file.write(resampler.resample_chunk(mono))
        file.write(resampler.resample_chunk(np.zeros(0, np.float32), last=True))
        length = file.tell() // 4
    if not heard:
        raise RecordingError("it is silent")
    if length < _SHORTEST_SECONDS * SR:
        raise RecordingError(f"it is shorter than {_SHORTEST_SECONDS} s")
    return length
