"""`mix`: a clean corpus in, and a noisy one out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kervox.arrays import Array
from kervox.audio.conversion import highest_peak
from kervox.audio.signal import Signal
from kervox.corpus.columns import texts
from kervox.corpus.corpus import Corpus
from kervox.corpus.segment import Segment
from kervox.dsp.levels import active_power, mean_power, telephone_band
from kervox.errors import RecordingError, UsageError, log_failures
from kervox.fingerprints import check_seed
from kervox.flow.operation import Operation, Output, Parts
from kervox.flow.outputs.workspace import Workspace
from kervox.operations.audio_output import check_output_folder, write_folder
from kervox.operations.job import Job, Source
from kervox.operations.noises import Noise, one_or_more
from kervox.operations.results import RunResult
from kervox.storage.locations import PathLike, locate

_LEVELS = ("active", "whole")
_MOST_DB = 200


@dataclass
class _Levels:
    """How levels are measured. All conditions share it, so a segment's is measured once."""

    level: str
    telephone: bool
    _last: tuple[Any, float] = field(default=(None, 0.0), repr=False)

    def of_speech(self, segment: Segment, signal: Signal) -> float:
        if self._last[0] != (place := (segment.recording, segment.place)):
            powers = [self.power(signal, each, self.level) for each in range(signal.channels)]
            self._last = place, float(np.mean(powers))
        return self._last[1]

    def power(self, signal: Signal, channel: int, level: str) -> float:
        """An offset is not sound, so it does not count."""
        facts = [
            (b[channel].sum(dtype=float), b[channel].min(), b[channel].max())
            for b in signal.blocks()
        ]
        sums, lowest, highest = np.array(facts).T
        mean = sums.sum() / signal.length
        blocks: Iterator[Array] = (block[channel] - mean for block in signal.blocks())
        if self.telephone:
            blocks = telephone_band(blocks, signal.sr)
        peak = max(highest.max() - mean, mean - lowest.min())
        return active_power(blocks, signal.sr, peak) if level == "active" else mean_power(blocks)


class Mix(Operation):
    """One noise at one SNR. Levels and the peak are each a pass over the whole segment."""

    name, title, cost, preload = "mix", "Mixing", 0.06, ("scipy.signal", "scipy.ndimage")

    def __init__(
        self, noise: Noise, snr: float, levels: _Levels, seed: int, workspace: Workspace
    ) -> None:
        self._noise, self._workspace = noise, workspace
        self.noise, self.snr, self.levels, self.seed = noise.name, snr, levels, seed

    @property
    def settings(self) -> tuple[object, ...]:
        return self.name, self._noise.key, float(self.snr), repr(self.levels), self.seed

    def prepare(self, segments: list[Segment]) -> list[Segment]:
        return [self._noise.drawn_for(segment, self._workspace) for segment in segments]

    def combine(self, segment: Segment, signal: Signal, parts: Parts) -> Output:
        if not any(block.any() for block in signal.blocks()):
            raise RecordingError("it is silent, so it has no SNR")
        noise = segment.extra.signal(segment, signal.sr, signal.length, self.seed)
        if (noise_power := self.levels.power(noise, 0, "whole")) == 0:
            raise RecordingError(f"the stretch of {self.noise} that it drew is silent")
        scale = (
            self.levels.of_speech(segment, signal) / noise_power / 10 ** (self.snr / 10)
        ) ** 0.5
        shape = signal.sr, signal.channels, signal.length
        mixture = Signal(lambda span: signal.samples(span) + scale * noise.samples(span), *shape)
        peak = max(float(np.abs(block).max()) for block in mixture.blocks())
        gain = min(1.0, highest_peak(segment.header.format.written) / peak)
        _, label, offset = segment.extra
        columns = {"noise": label, "offset": offset, "snr": self.snr, "gain": round(gain, 6)}
        return Output(columns, mixture.scaled(gain))


def mix(
    clean: Source,
    output: PathLike,
    *,
    noise: PathLike | Sequence[PathLike],
    snr: float | Sequence[float],
    level: str = "active",
    telephone: bool = False,
    seed: int = 0,
    **options: Any,
) -> RunResult:
    """Write the corpus's tree under `output` with noise added, and a manifest.

    Parameters
    ----------
    noise, snr
        One or several of each. A noise is `white`, `pink`, `babble`, or a file or corpus.
        With several conditions, each has a folder such as `white-5dB`.
    level
        The speech's level is its `active` level by ITU-T P.56, or that of the `whole` file.
    telephone
        Measure both levels from 300 to 3,400 Hz. The audio is not filtered.
    **options
        Those of `export`.

    Returns
    -------
    RunResult
    """
    job, output, seed = Job(options, writes_audio=True), locate(output), check_seed(seed)
    if level not in _LEVELS:
        raise UsageError(f"level must be one of {', '.join(_LEVELS)}, not {level!r}")
    snrs = list(dict.fromkeys(np.atleast_1d(snr).tolist()))
    if not snrs or not all(isinstance(db, int | float) and abs(db) <= _MOST_DB for db in snrs):
        raise UsageError(f"snr must be numbers from -{_MOST_DB} to {_MOST_DB}, not {snr!r}")
    snrs = [int(db) if db == int(db) else db for db in snrs]
    corpus = job.read(clean, output)
    noises = [Noise(each, corpus, job, seed) for each in one_or_more(noise)]
    if not noises or len({each.name for each in noises}) < len(noises):
        raise UsageError("give one or more noises with different names; see NAME=PATH")
    if corpus.is_recording and output.suffix.lower() == locate(corpus.name).suffix.lower():
        raise UsageError(f"{output}: mix writes a folder, with a manifest; name a folder")
    check_output_folder(corpus, output, job.overwrite)

    levels, several = _Levels(level, bool(telephone)), len(noises) * len(snrs) > 1
    with job.executor.writing(Workspace.inside(output), output) as workspace:
        operations = {
            f"{condition_folder(each.name, db)}/" * several: Mix(each, db, levels, seed, workspace)
            for each in noises
            for db in snrs
        }
        result, _, _ = write_folder(job, corpus, output, workspace, operations)
    failures = sorted(
        {*result.failures, *(failure for each in noises for failure in each.failures)}
    )
    log_failures(failures)
    return replace(result, failures=failures)


def condition_folder(noise: str, snr: float) -> str:
    return f"{noise}-{snr:g}dB"


def in_condition(mixed: Corpus, noise: str, snr: float) -> Corpus:
    """Return the rows of one of several conditions, with the ids and names of their clean rows."""
    prefix, ids = f"{condition_folder(noise, snr)}/", texts(mixed.table, "id")
    own = mixed.take(row for row, id_ in enumerate(ids) if id_.startswith(prefix))
    own = own.with_columns({"id": [id_.removeprefix(prefix) for id_ in own["id"]]})
    return replace(own, base=f"{mixed.base}/{prefix[:-1]}")
