"""The one loop over a corpus: it resumes, reads headers, packs tasks and gathers failures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kervox.corpus.columns import CAUSE, Row, without_collections
from kervox.corpus.corpus import Corpus
from kervox.corpus.segment import Segment
from kervox.errors import Failure, RecordingError, UsageError, cause_of, logger
from kervox.fingerprints import fingerprint
from kervox.flow.headers import read_headers
from kervox.flow.operation import Branch
from kervox.flow.planning import Plan, shape_of
from kervox.flow.runner import Runner
from kervox.flow.work import Results


@dataclass
class Mapped:
    """What a branch gave. `rows` has each row's new columns, or only its `CAUSE` if it failed.

    `done` and `up_to_date` count the sink's units, and `seconds` is the audio in `done`.
    """

    rows: list[Row]
    failures: list[Failure]
    done: int
    up_to_date: int
    seconds: float

    @property
    def succeeded(self) -> list[int]:
        return [number for number, row in enumerate(self.rows) if CAUSE not in row]


class Executor(Runner):
    """Maps operations over a corpus, and gathers the results of other calls."""

    def map(self, corpus: Corpus, *branches: Branch) -> list[Mapped]:
        """Run each branch on its unfinished rows, from one decode of each recording."""
        for operation, _ in branches:
            self.preload += [type(operation).__module__, *operation.preload]
            self.needs.read(*operation.needs)
        self.needs.read(*[each.path for each in corpus.segments if not each.cause][:1])
        return _Map(self, corpus, branches).run()

    def durations(self, corpus: Corpus) -> list[float]:
        """Return each row's seconds by its recording's header, or 0 if that cannot be read."""
        headers = read_headers(self, (each for each in corpus.segments if not each.cause))
        found = (
            each._replace(header=each.header or headers.get(each.recording))
            for each in corpus.segments
        )
        shapes = (shape_of(each) if isinstance(each.header, tuple) else (1, 0, 0) for each in found)
        return [length / sr for sr, _, length in shapes]


class _Map:
    def __init__(self, runner: Runner, corpus: Corpus, branches: Sequence[Branch]) -> None:
        self._runner, self._corpus, self._branches = runner, corpus, branches
        self._units, self._unit_of_row = zip(
            *(s.units(corpus.segments) for _, s in branches), strict=True
        )
        self._rows: list[list[Any]] = [[None] * len(units) for units in self._units]
        self._bugs, self._shown = set[str](), set[Failure]()

    def run(self) -> list[Mapped]:
        owners = range(len(self._branches))
        pending = [self._resume(owner) for owner in owners]
        finished = [
            sum(row is not None and CAUSE not in row for row in rows) for rows in self._rows
        ]
        self._probe(pending)
        pending = [self._admit(owner, pending[owner]) for owner in owners]
        if any(pending):
            self._work(pending)
        return [self._mapped(owner, pending[owner], finished[owner]) for owner in owners]

    @without_collections()
    def _resume(self, owner: int) -> list[int]:
        """Give each unit its key, and return those that no earlier run has finished."""
        (operation, sink), units = self._branches[owner], self._units[owner]
        key, settings = operation.key, sink.settings
        for number, unit in enumerate(units):
            if not unit.cause:
                facts = *unit.place, *settings, *operation.inputs(unit)
                own = fingerprint(unit.path, unit.name, unit.size, unit.mtime_ns, key, *facts)
                units[number] = unit._replace(key=own)
        rows = self._rows[owner] = sink.finished(units)
        for number, unit in enumerate(units):
            if unit.cause:
                self._fail(owner, number, RecordingError(unit.cause))
        return [number for number, row in enumerate(rows) if row is None]

    def _probe(self, pending: list[list[int]]) -> None:
        waiting = [(owner, number) for owner, numbers in enumerate(pending) for number in numbers]
        headers = read_headers(self._runner, (self._units[o][number] for o, number in waiting))
        for owner, number in waiting:
            unit = self._units[owner][number]
            if isinstance(header := unit.header or headers[unit.recording], Exception):
                self._fail(owner, number, header)
            else:
                self._units[owner][number] = unit._replace(header=header)

    @without_collections()
    def _admit(self, owner: int, pending: list[int]) -> list[int]:
        (operation, sink), units = self._branches[owner], self._units[owner]
        admitted = []
        for number in pending:
            try:
                if self._rows[owner][number] is None:
                    units[number] = sink.admit(units[number])
                    admitted.append(number)
            except RecordingError as error:
                self._fail(owner, number, error)
        prepared = operation.prepare([units[number] for number in admitted]) if admitted else []
        for number, unit in zip(admitted, prepared, strict=True):
            units[number] = unit
            if unit.cause:
                self._fail(owner, number, RecordingError(unit.cause))
        return [number for number in admitted if not units[number].cause]

    def _work(self, pending: list[list[int]]) -> None:
        items = [(owner, number) for owner, numbers in enumerate(pending) for number in numbers]
        ranks = dict[tuple[str, str], int]()

        def place(item: tuple[int, int]) -> tuple[int, float]:
            unit = self._units[item[0]][item[1]]
            return ranks.setdefault(unit.recording, len(ranks)), unit.start

        items.sort(key=place)
        ranks.clear()
        delivered = list[tuple[Sequence[int], Results]]()

        def report(some: Sequence[int], results: Results) -> None:
            delivered.append((some, results))
            for position, error in results.errors.items():
                self._fail(*items[some[position]], error)
            for owner, (_, sink) in enumerate(self._branches):
                if sink.receives:
                    rows = enumerate(zip(some, results.rows(), strict=True))
                    done = (pair for position, pair in rows if position not in results.errors)
                    sink.receive([(segments[n], row) for n, row in done if items[n][0] == owner])

        segments = [self._units[owner][number] for owner, number in items]
        plan = Plan(self._branches, segments, [owner for owner, _ in items], report)
        runner, seconds = self._runner, float(plan.seconds.sum())
        here = runner.is_brief(float(plan.costs.sum()), shared=plan.recordings > 1)
        titles = (b.operation.title for b, own in zip(self._branches, pending, strict=True) if own)
        runner.progress.begin(*dict.fromkeys(titles), seconds=seconds, files=plan.recordings)
        runner.run(plan.tasks(1 if here else runner.threads, runner.progress), here=here)
        while delivered:
            some, results = delivered.pop()
            for item, row in zip(some, results.rows(), strict=True):
                owner, number = items[item]
                self._rows[owner][number] = self._rows[owner][number] or row

    def _fail(self, owner: int, number: int, error: Exception) -> None:
        if isinstance(error, UsageError):  # A model or a setting is at fault, not the recording.
            raise error
        failure = Failure(self._units[owner][number].label, cause_of(error))
        for note in getattr(error, "__notes__", ()):
            if (place := note.rpartition("\n")[0]) not in self._bugs:
                self._bugs.add(place)
                logger.error("A bug in Kervox stopped %s. %s", failure.name, note)
        if failure not in self._shown:
            self._shown.add(failure)
            self._runner.progress.fail([failure])
        self._rows[owner][number] = {CAUSE: failure.cause}

    def _mapped(self, owner: int, worked_on: list[int], finished: int) -> Mapped:
        units, own = self._units[owner], self._rows[owner]
        done = [_seconds(units[n], own[n]) for n in worked_on if CAUSE not in own[n]]
        rows = [own[number] for number in self._unit_of_row[owner]]
        failures = {
            Failure(u.label, row[CAUSE]) for u, row in zip(units, own, strict=True) if CAUSE in row
        }
        return Mapped(rows, sorted(failures), len(done), finished, sum(done))


def _seconds(unit: Segment, row: Row) -> float:
    """A header's length may be an estimate, so that of any audio that was written is taken."""
    sr, _, length = (row["sr"], 0, row["length"]) if "length" in row else shape_of(unit)
    return float(length / sr)
