"""Enhancing a corpus into a folder: what is finished, what to order, and the manifest."""

from kervox.corpus.records import Failure, Recording, Source
from kervox.corpus.writing import output_format
from kervox.errors import RecordingError
from kervox.flow.enhance_branch.jobs import run_orders
from kervox.flow.enhance_branch.tasks import Plan
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.outputs.destinations import OutputGuard, OutputNames
from kervox.flow.outputs.journal import Entry, Journal
from kervox.flow.outputs.publishing import Order, Row, publish_manifest
from kervox.flow.outputs.results import RunResult
from kervox.flow.scheduling.runner import Runner


class CorpusRun:
    """One run. The caller holds the workspace."""

    def __init__(self, plan: Plan, catalogue: Catalogue, overwrite: bool) -> None:
        self._plan, self._catalogue = plan, catalogue
        self._listing = listing = catalogue.listing
        self._journal = Journal(plan.workspace, plan.output)
        self._guard = OutputGuard(plan.output, self._journal, [listing], overwrite)
        self._names = OutputNames(listing.sources)
        self._entries: dict[Source, Entry] = {}
        self._failures = list(listing.failures)

    def run(self, runner: Runner) -> RunResult:
        self._guard.check_manifest()
        pending = [source for source in self._listing.sources if not self._is_finished(source)]
        up_to_date = len(self._entries)
        runner.needs.read(*self._plan.denoiser.inputs)
        recordings, unreadable = self._catalogue.survey(pending, runner)
        orders = [order for recording in recordings if (order := self._order(recording))]
        runner.progress.fail(self._failures)

        outcomes = run_orders(self._plan, orders, runner)
        self._entries.update((order.recording.source, entry) for order, entry in outcomes.done)
        self._failures += unreadable + outcomes.failures
        self._finish()
        seconds = sum(entry.length / entry.sr for _, entry in outcomes.done)
        return RunResult(len(outcomes.done), up_to_date, seconds, sorted(self._failures))

    def _is_finished(self, source: Source) -> bool:
        for name in (source.name, self._names.as_flac(source.name)):
            for entry in self._journal.describing(name):
                if entry.recipe == self._plan.recipe_for(source):
                    self._entries[source] = entry
                    return True
        return False

    def _order(self, recording: Recording) -> Order | None:
        source = recording.source
        name = self._names.for_recording(recording)
        try:
            self._guard.check(name, source)
        except RecordingError as error:
            self._failures.append(Failure.of(source.name, error))
            return None
        return Order(recording, name, output_format(recording), self._plan.recipe_for(source))

    def _finish(self) -> None:
        workspace = self._plan.workspace
        speakers = {source.name: source.speaker for source in self._listing.sources}
        rows = [
            Row("", speakers.get(name, ""), name, "failed", why) for name, why in self._failures
        ]
        rows += [Row.of(source, entry) for source, entry in self._entries.items()]
        rows.sort(key=lambda row: row.source)
        entries = self._entries.values()
        workspace.note_corpus(self._catalogue.root)
        publish_manifest(workspace, self._plan.output, self._journal, entries, Row._fields, rows)
        if not self._failures:
            workspace.clear_parts()
