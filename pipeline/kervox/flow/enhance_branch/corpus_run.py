"""Enhancing a corpus into a folder: what is finished, what to order, and the manifest."""

import os
from collections.abc import Sequence
from pathlib import Path

from kervox.corpus.manifest import MANIFEST, Row
from kervox.corpus.records import Failure, Recording, Source
from kervox.corpus.tables import write_table
from kervox.corpus.writing import output_format
from kervox.errors import RecordingError, UsageError
from kervox.flow.enhance_branch.jobs import run_orders
from kervox.flow.enhance_branch.tasks import Order, Plan
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.outputs.destinations import OutputNames, check_replaceable
from kervox.flow.outputs.journal import Entry, Journal
from kervox.flow.outputs.results import RunResult
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.runner import Runner


class CorpusRun:
    """One run. The caller holds the workspace."""

    def __init__(self, plan: Plan, catalogue: Catalogue, overwrite: bool) -> None:
        self._plan, self._catalogue, self._overwrite = plan, catalogue, overwrite
        self._listing = listing = catalogue.listing
        self._journal = Journal(plan.workspace, plan.output)
        self._names = OutputNames(listing.sources)
        self._entries: dict[Source, Entry] = {}
        self._failures = list(listing.failures)

    def run(self, runner: Runner) -> RunResult:
        try:
            self._check_replaceable(MANIFEST)
        except RecordingError as error:
            raise UsageError(str(error)) from None
        pending = [source for source in self._listing.sources if not self._is_finished(source)]
        up_to_date = len(self._entries)
        recordings, unreadable = self._catalogue.survey(pending, runner)
        self._failures += unreadable

        orders = [order for recording in recordings if (order := self._order(recording))]
        run_orders(self._plan, orders, runner, self._collect)
        self._finish()
        made = [self._entries[source] for source in pending if source in self._entries]
        seconds = sum(entry.length / entry.sr for entry in made)
        return RunResult(len(made), up_to_date, seconds, sorted(self._failures))

    def _check_replaceable(self, name: str, source: Source | None = None) -> None:
        output, overwrite = self._plan.output, self._overwrite
        check_replaceable(output, name, self._journal, self._listing, overwrite, source)

    def _is_finished(self, source: Source) -> bool:
        recipe = self._plan.recipe_for(source)
        for name in (source.name, self._names.as_flac(source.name)):
            for entry in self._journal.describing(name):
                if entry.recipe == recipe:
                    self._entries[source] = entry
                    return True
        return False

    def _order(self, recording: Recording) -> Order | None:
        source = recording.source
        name = self._names.for_recording(recording)
        try:
            self._check_replaceable(name, source)
        except RecordingError as error:
            self._failures.append(Failure.of(source.name, error))
            return None
        return Order(recording, name, output_format(recording), self._plan.recipe_for(source))

    def _collect(self, order: Order, outcome: Entry | BaseException) -> None:
        if isinstance(outcome, Entry):
            self._entries[order.recording.source] = outcome
        else:
            self._failures.append(Failure.of(order.recording.source.name, outcome))

    def _finish(self) -> None:
        workspace = self._plan.workspace
        speakers = {source.name: source.speaker for source in self._listing.sources}
        rows = [
            Row("", speakers.get(name, ""), name, "failed", why) for name, why in self._failures
        ]
        rows += [manifest_row(source, entry) for source, entry in self._entries.items()]
        rows.sort(key=lambda row: row.source)
        entries = list(self._entries.values())
        workspace.note_corpus(self._catalogue.root)
        publish_manifest(workspace, self._plan.output, self._journal, entries, Row._fields, rows)
        if not self._failures:
            workspace.clear_parts()


def manifest_row(source: Source, entry: Entry) -> Row:
    audio = round(entry.length / entry.sr, 6), entry.sr, entry.channels, entry.clipped
    return Row(entry.name, source.speaker, source.name, "ok", "", *audio)


def publish_manifest(
    workspace: Workspace,
    output: Path,
    journal: Journal,
    entries: Sequence[Entry],
    columns: Sequence[str],
    rows: Sequence[Sequence[object]],
) -> None:
    """Put the manifest in place, and reduce the journal to it and these entries."""
    write_table(draft := workspace.new_draft(), columns, rows)
    # The old manifest stays claimed until the new one has taken its place.
    journal.compact([*entries, Entry.of(draft, MANIFEST, ""), *journal.describing(MANIFEST)])
    os.replace(draft, output / MANIFEST)
