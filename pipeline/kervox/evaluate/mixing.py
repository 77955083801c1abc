"""`mix`: a clean corpus in, and a noisy one out."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kervox.corpus.manifest import MANIFEST, Row
from kervox.corpus.records import Failure, Recording
from kervox.errors import RecordingError, UsageError
from kervox.evaluate.mix_noises import Drawn, Noise
from kervox.evaluate.mix_tasks import LEVELS, MixOrder, MixPlan, mix_files
from kervox.flow.enhance_branch.corpus_run import manifest_row, publish_manifest
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.outputs.destinations import OutputNames, check_output_folder, check_replaceable
from kervox.flow.outputs.journal import Entry, Journal
from kervox.flow.outputs.results import RunResult, log_failures
from kervox.flow.outputs.workspace import Workspace, check_seed
from kervox.flow.scheduling.progress import Progress
from kervox.flow.scheduling.runner import Runner, Task, for_each
from kervox.flow.scheduling.sizing import MAX_TASK_SAMPLES, Budget, work_in

if TYPE_CHECKING:
    from distributed import Client

_COLUMNS = (*Row._fields, "noise", "offset", "snr", "gain")
_MOST_DB = 200


def mix(
    clean: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    noise: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    snr: float | Sequence[float],
    level: str = "active",
    telephone: bool = False,
    seed: int = 0,
    workers: int | None = None,
    client: "Client | None" = None,
    overwrite: bool = False,
    speaker_level: int = 1,
    progress: bool = False,
) -> RunResult:
    """Write the corpus's tree under `output` with noise added, and a manifest.

    Parameters
    ----------
    noise, snr
        One or several of each. A noise is `white`, `pink`, `babble`, or a file, folder or store.
        With several conditions, each has a folder such as `white-5dB`.
    level
        The speech's level is its `active` level by ITU-T P.56, or that of the `whole` file.
    telephone
        Measure both levels from 300 to 3,400 Hz. The audio is not filtered.

    The other options are `enhance`'s.
    """
    source, output = Path(clean), Path(output)
    if level not in LEVELS:
        raise UsageError(f"level must be one of {', '.join(LEVELS)}, not {level!r}")
    snrs = list(dict.fromkeys(np.atleast_1d(snr).tolist()))
    if not snrs or not all(isinstance(db, int | float) and abs(db) <= _MOST_DB for db in snrs):
        raise UsageError(f"snr must be numbers from -{_MOST_DB} to {_MOST_DB}, not {snr!r}")
    runner = Runner(client, workers, Progress(progress))
    catalogue = Catalogue.of(source, speaker_level, output)
    given = [noise] if isinstance(noise, str | os.PathLike) else noise
    noises = [Noise(each, catalogue) for each in given]
    if not noises or len({each.name for each in noises}) < len(noises):
        raise UsageError("give one or more noises with different names; see NAME=PATH")
    if source.is_file() and output.suffix.lower() == source.suffix.lower():
        raise UsageError(f"{output}: mix writes a folder, with a manifest; name a folder")
    check_output_folder(source, output)

    folder = output.resolve()
    plan = MixPlan(level, telephone, check_seed(seed), folder, Workspace.inside(folder))
    with plan.workspace.held(output), runner:
        result = _MixRun(plan, catalogue, noises, snrs, overwrite).run(runner)
    log_failures(result.failures)
    return result


def condition_folder(noise: str, snr: float) -> str:
    return f"{noise}-{snr:g}dB"


class _MixRun:
    def __init__(
        self,
        plan: MixPlan,
        catalogue: Catalogue,
        noises: list[Noise],
        snrs: list[float],
        overwrite: bool,
    ) -> None:
        self._plan, self._catalogue, self._overwrite = plan, catalogue, overwrite
        self._noises, self._snrs = noises, snrs
        self._journal = Journal(plan.workspace, plan.output)
        self._names = OutputNames(catalogue.listing.sources)
        self._entries, self._rows = list[Entry](), list[tuple[object, ...]]()
        self._failures = set(catalogue.listing.failures)

    def run(self, runner: Runner) -> RunResult:
        try:
            self._check_replaceable(MANIFEST)
        except RecordingError as error:
            raise UsageError(str(error)) from None
        recordings, unreadable = self._catalogue.survey(self._catalogue.listing.sources, runner)
        self._failures.update(unreadable)
        rates, bad_noise = sorted({recording.sr for recording in recordings}), []
        for noise in self._noises:
            bad_noise += noise.prepare(rates, self._plan.workspace, runner)
        work = [each for r in recordings for n in self._noises if (each := self._order(r, n))]

        def task_for(pack: list[tuple[MixOrder, Drawn]]) -> Task:
            seconds = sum(order.recording.seconds for order, _ in pack)
            return Task("mix", mix_files, self._plan, [order for order, _ in pack], seconds=seconds)

        def size(item: tuple[MixOrder, Drawn]) -> int:
            return work_in(item[0].recording) * len(self._snrs)

        budget = Budget(sum(map(size, work)), runner.threads, MAX_TASK_SAMPLES)
        runner.progress.begin(sum(order.recording.seconds for order, _ in work), "Mixing")
        packs = budget.pack(work, size)
        runner.run((for_each(task_for, p, self._collect) for p in packs), small=len(work) <= 1)

        failed = [
            (*Row("", "", n, "failed", why), *[None] * 4) for n, why in sorted(self._failures)
        ]
        rows = sorted(self._rows, key=lambda row: str(row[0])) + failed
        self._plan.workspace.note_corpus(self._catalogue.root)
        publish_manifest(
            self._plan.workspace, self._plan.output, self._journal, self._entries, _COLUMNS, rows
        )
        seconds = sum(entry.length / entry.sr for entry in self._entries)
        return RunResult(len(self._entries), 0, seconds, sorted([*self._failures, *bad_noise]))

    def _check_replaceable(self, name: str) -> None:
        for catalogue in (self._catalogue, *(noise.catalogue for noise in self._noises)):
            if catalogue is not None:
                listing = catalogue.listing
                check_replaceable(self._plan.output, name, self._journal, listing, self._overwrite)

    def _order(self, recording: Recording, noise: Noise) -> tuple[MixOrder, Drawn] | None:
        name = self._names.for_recording(recording)
        several = len(self._noises) * len(self._snrs) > 1
        names = {
            snr: f"{condition_folder(noise.name, snr)}/{name}" if several else name
            for snr in self._snrs
        }
        try:
            for each in names.values():
                self._check_replaceable(each)
            drawn = noise.draw(recording, self._plan.seed)
        except RecordingError as error:
            self._failures.add(Failure.of(recording.source.name, error))
            return None
        return MixOrder(recording, noise.name, drawn.excerpts, names), drawn

    def _collect(self, item: tuple[MixOrder, Drawn], outcome: Any) -> None:
        order, drawn = item
        if isinstance(outcome, BaseException):
            self._failures.add(Failure.of(order.recording.source.name, outcome))
            return
        for snr, (entry, gain) in zip(order.names, outcome, strict=True):
            self._entries.append(entry)
            row = manifest_row(order.recording.source, entry)
            self._rows.append((*row, drawn.label, drawn.offset, snr, round(gain, 6)))
