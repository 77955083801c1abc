"""Speech or noise to draw excerpts from, decoded once so that draws are cheap."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import soxr

from kervox.arrays import Array
from kervox.corpus.records import Failure, Recording, Source
from kervox.corpus.signals import stream_samples
from kervox.errors import KervoxError, RecordingError
from kervox.flow.fingerprints import fingerprint
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.outcomes import process
from kervox.flow.scheduling.runner import Runner
from kervox.flow.scheduling.sizing import packs_of, work_in
from kervox.flow.scheduling.tasks import attempt_each
from kervox.storage.locations import Location, read_range

_SHORTEST_SECONDS = 0.25


class Excerpt(NamedTuple):
    path: Location
    start: int

    def read(self, most: int) -> Array:
        return np.frombuffer(read_range(self.path, 4 * self.start, 4 * most), np.float32).copy()

    def looped(self, length: int) -> Array:
        """Return `length` samples, going round from the recording's end to its beginning."""
        first = self.read(length)
        rest = Excerpt(self.path, 0).read(min(self.start, length - len(first)))
        return np.resize(np.concatenate([first, rest]), length)


@dataclass(frozen=True)
class Pool:
    """Decoded recordings. `odds` is the running total of their chances of being drawn."""

    sources: list[Source]
    paths: list[Location]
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
    workspace: Workspace,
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
    folder = workspace.new_folder()
    runner.progress.begin(
        "Decoding", seconds=sum(r.seconds for r in recordings), files=len(recordings)
    )
    work = partial(attempt_each, partial(_decode, workspace, folder, sr))
    outcomes = process(runner, "decode", work, packs_of(recordings, work_in, runner))
    decoded = {_path(each, folder): (each.source, length) for each, length in outcomes.done}
    failures = catalogue.located(failures + outcomes.failures)
    if not decoded:
        name, cause = failures[0]
        raise KervoxError(f"{catalogue.root}: none of its recordings can be used; {name}: {cause}")
    paths = sorted(decoded, key=str)
    sources, sizes = [decoded[p][0] for p in paths], np.array([decoded[p][1] for p in paths])
    return Pool(sources, paths, sizes, np.cumsum(sizes**length_power), failures)


def _path(recording: Recording, folder: Location) -> Location:
    return folder / fingerprint(recording.name)


def _decode(workspace: Workspace, folder: Location, sr: int, recording: Recording) -> int:
    """Write the channels' mean as float32 at the rate `sr`, and return its length."""
    resampler, heard = soxr.ResampleStream(recording.sr, sr, 1), False
    with (draft := workspace.new_file()).open("wb") as file:
        for block in stream_samples(recording):
            mono = block.mean(axis=0, dtype=np.float32)
            heard |= bool(np.ptp(mono))
            file.write(resampler.resample_chunk(mono))
        file.write(resampler.resample_chunk(np.zeros(0, np.float32), last=True))
        length = file.tell() // 4
    workspace.put(draft, _path(recording, folder))
    if not heard:
        raise RecordingError("it is silent")
    if length < _SHORTEST_SECONDS * sr:
        raise RecordingError(f"it is shorter than {_SHORTEST_SECONDS} s")
    return length
