"""`mix`: a clean corpus in, and a noisy one out."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from kervox.corpus.records import Failure, Recording
from kervox.errors import RecordingError, UsageError
from kervox.evaluate.mix_noises import Noise, one_or_more
from kervox.evaluate.mix_tasks import LEVELS, MixOrder, MixPlan, mix_files
from kervox.flow.fingerprints import check_seed
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.outputs.destinations import OutputGuard, OutputNames, check_output_folder
from kervox.flow.outputs.journal import Journal
from kervox.flow.outputs.publishing import Row, publish_manifest
from kervox.flow.outputs.results import RunResult, log_failures
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.outcomes import process
from kervox.flow.scheduling.runner import Runner
from kervox.flow.scheduling.sizing import MAX_SAMPLES_AT_ONCE, packs_of, work_in
from kervox.storage.locations import PathLike, locate

if TYPE_CHECKING:
    from distributed import Client

_COLUMNS = (*Row._fields, "noise", "offset", "snr", "gain")
_MOST_DB = 200


def mix(
    clean: PathLike,
    output: PathLike,
    *,
    noise: PathLike | Sequence[PathLike],
    snr: float | Sequence[float],
    level: str = "active",
    telephone: bool = False,
    seed: int = 0,
    workers: int | None = None,
    cluster: PathLike | None = None,
    client: "Client | None" = None,
    overwrite: bool = False,
    speaker_level: int = 1,
    progress: bool = False,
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

    The other options are `enhance`'s.
    """
    output = locate(output)
    if level not in LEVELS:
        raise UsageError(f"level must be one of {', '.join(LEVELS)}, not {level!r}")
    snrs = list(dict.fromkeys(np.atleast_1d(snr).tolist()))
    if not snrs or not all(isinstance(db, int | float) and abs(db) <= _MOST_DB for db in snrs):
        raise UsageError(f"snr must be numbers from -{_MOST_DB} to {_MOST_DB}, not {snr!r}")
    runner = Runner(workers, cluster, client, progress)
    catalogue = Catalogue.of(clean, speaker_level, output)
    noises = [Noise(each, catalogue) for each in one_or_more(noise)]
    if not noises or len({each.name for each in noises}) < len(noises):
        raise UsageError("give one or more noises with different names; see NAME=PATH")
    if catalogue.is_one_recording and output.suffix.lower() == catalogue.root.suffix.lower():
        raise UsageError(f"{output}: mix writes a folder, with a manifest; name a folder")
    check_output_folder(catalogue, output)

    folder = output.resolve()
    plan = MixPlan(level, telephone, check_seed(seed), folder, Workspace.inside(folder))
    with runner.writing(plan.workspace, output):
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
        self._plan, self._catalogue = plan, catalogue
        self._noises, self._snrs = noises, snrs
        self._journal = Journal(plan.workspace, plan.output)
        self._names = OutputNames(catalogue.listing.sources)
        inputs = (catalogue, *(noise.catalogue for noise in noises))
        listings = [each.listing for each in inputs if each is not None]
        self._guard = OutputGuard(plan.output, self._journal, listings, overwrite)
        self._failures = set(catalogue.listing.failures)

    def run(self, runner: Runner) -> RunResult:
        self._guard.check_manifest()
        recordings, unreadable = self._catalogue.survey(self._catalogue.listing.sources, runner)
        self._failures.update(unreadable)
        rates, bad_noise = sorted({recording.sr for recording in recordings}), []
        for noise in self._noises:
            bad_noise += noise.prepare(rates, self._plan.workspace, runner)
        work = [each for r in recordings for n in self._noises if (each := self._order(r, n))]

        def size(order: MixOrder) -> int:
            return work_in(order.recording) * len(self._snrs)

        runner.progress.begin("Mixing", seconds=sum(o.seconds for o in work), files=len(work))
        packs, plan = packs_of(work, size, runner, MAX_SAMPLES_AT_ONCE), self._plan
        outcomes = process(runner, "mix", partial(mix_files, plan), packs, small=len(work) <= 1)
        self._failures.update(outcomes.failures)

        entries = [entry for _, mixed in outcomes.done for entry, _ in mixed]
        rows: list[tuple[Any, ...]] = [
            (*Row.of(order.recording.source, entry), *order.drawn[1:], snr, round(gain, 6))
            for order, mixed in outcomes.done
            for snr, (entry, gain) in zip(order.names, mixed, strict=True)
        ]
        rows.sort(key=lambda row: row[0])
        rows += [(*Row("", "", n, "failed", why), *[None] * 4) for n, why in sorted(self._failures)]
        plan.workspace.note_corpus(self._catalogue.root)
        publish_manifest(plan.workspace, plan.output, self._journal, entries, _COLUMNS, rows)
        seconds = sum(entry.length / entry.sr for entry in entries)
        return RunResult(len(entries), 0, seconds, sorted([*self._failures, *bad_noise]))

    def _order(self, recording: Recording, noise: Noise) -> MixOrder | None:
        name = self._names.for_recording(recording)
        several = len(self._noises) * len(self._snrs) > 1
        names = {
            snr: f"{condition_folder(noise.name, snr)}/{name}" if several else name
            for snr in self._snrs
        }
        try:
            for each in names.values():
                self._guard.check(each)
            drawn = noise.draw(recording, self._plan.seed)
        except RecordingError as error:
            self._failures.add(Failure.of(recording.source.name, error))
            return None
        return MixOrder(recording, noise.name, drawn, names)
