"""Speech or noise to draw excerpts from, decoded once so that draws are cheap."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soxr

from kervox.arrays import Array
from kervox.corpus.records import Failure, Recording, Source
from kervox.corpus.signals import stream_samples
from kervox.errors import KervoxError, RecordingError
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.outputs.workspace import fingerprint
from kervox.flow.scheduling.runner import Runner, Task, attempt
from kervox.flow.scheduling.sizing import packed_jobs

_SHORTEST_SECONDS = 0.25


class Excerpt(NamedTuple):
    path: Path
    start: int

    def read(self, most: int) -> Array:
        return np.fromfile(self.path, np.float32, most, offset=4 * self.start)

    def looped(self, length: int) -> Array:
        """Return `length` samples, going round from the recording's end to its beginning."""
        first = self.read(length)
        rest = np.fromfile(self.path, np.float32, min(self.start, length - len(first)))
        return np.resize(np.concatenate([first, rest]), length)


@dataclass(frozen=True)
class Pool:
    """Decoded recordings. `odds` is the running total of their chances of being drawn."""

    sources: list[Source]
    paths: list[Path]
    lengths: Array
    odds: Array
    failures: list[Failure]

    def choose(self, count: int, rng: np.random.Generator) -> Array:
        chosen: Array = np.searchsorted(self.odds, rng.random(count) * self.odds[-1])
        return chosen

    def draw(self, count: int, length: int, rng: np.random.Generator) -> list[Excerpt]:
        chosen = self.choose(count, rng)
        # Starts beyond either end are moved back, so that the ends are heard as often.
        last, margin = np.maximum(self.lengths[chosen] - length, 0), length // 6
        starts = np.clip(rng.integers(-margin, last + margin), 0, last)
        return [Excerpt(self.paths[i], int(s)) for i, s in zip(chosen, starts, strict=True)]


def decode_pool(
    catalogue: Catalogue,
    folder: Path,
    sr: int,
    most_seconds: float,
    length_power: float,
    runner: Runner,
) -> Pool:
    """Decode recordings, in a shuffled order, until there are `most_seconds` of them.

    A recording is drawn in proportion to its length raised to `length_power`.
    """
    recordings, failures = catalogue.survey(catalogue.listing.sources, runner)
    failures += catalogue.listing.failures
    recordings.sort(key=lambda recording: fingerprint(recording.source.name))
    ends = np.cumsum([recording.seconds for recording in recordings])
    recordings = recordings[: np.searchsorted(ends, most_seconds) + 1]
    decoded: dict[Path, tuple[Source, int]] = {}

    def task_for(pack: list[Recording]) -> Task:
        return Task("decode", _decode_all, pack, folder, sr, seconds=sum(r.seconds for r in pack))

    def collect(recording: Recording, result: Any) -> None:
        if isinstance(result, BaseException):
            failures.append(Failure.of(recording.source.name, result))
        else:
            decoded[_path(recording, folder)] = recording.source, result

    runner.progress.begin(sum(recording.seconds for recording in recordings), "Decoding")
    runner.run(packed_jobs(recordings, runner.threads, task_for, collect))
    failures = catalogue.located(failures)
    if not decoded:
        name, cause = failures[0]
        raise KervoxError(f"{catalogue.root}: none of its recordings can be used; {name}: {cause}")
    paths = sorted(decoded)
    sources, sizes = [decoded[p][0] for p in paths], np.array([decoded[p][1] for p in paths])
    return Pool(sources, paths, sizes, np.cumsum(sizes**length_power), failures)


def _path(recording: Recording, folder: Path) -> Path:
    return folder / fingerprint(recording.source.name)


def _decode_all(recordings: Sequence[Recording], folder: Path, sr: int) -> list[int | Exception]:
    return [attempt(_decode, recording, folder, sr) for recording in recordings]


def _decode(recording: Recording, folder: Path, sr: int) -> int:
    """Write the channels' mean as float32 at the rate `sr`, and return its length."""
    resampler, heard = soxr.ResampleStream(recording.sr, sr, 1), False
    with _path(recording, folder).open("wb") as file:
        for block in stream_samples(recording):
            mono = block.mean(axis=0, dtype=np.float32)
            heard |= bool(np.ptp(mono))
            file.write(resampler.resample_chunk(mono))
        file.write(resampler.resample_chunk(np.zeros(0, np.float32), last=True))
        length = file.tell() // 4
    if not heard:
        raise RecordingError("it is silent")
    if length < _SHORTEST_SECONDS * sr:
        raise RecordingError(f"it is shorter than {_SHORTEST_SECONDS} s")
    return length
