"""How many workers one client and scheduler could feed: a projection from their CPU per task."""

import time
from dataclasses import replace

import kervox
from benchmarks.common import SCRATCH, heading, make_corpus, row
from kervox.audio.conversion import Conversion
from kervox.denoisers import make_denoiser
from kervox.flow import planning
from kervox.flow.executor import Executor
from kervox.flow.operation import Branch
from kervox.flow.outputs.ownership import Ownership
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.sinks.folder import FolderSink
from kervox.flow.work import Results, work_on
from kervox.operations.enhance import Enhance

WORKERS, TASKS = 1000, 60


def pretend(branches, segments, owners):
    """Return what `work_on` does, without the work."""
    rows = [
        {
            "path": each.output,
            "sr": 16000,
            "channels": 1,
            "length": each.header.length,
            "clipped": 0,
        }
        for each in segments
    ]
    return Results.of(rows, {})


class Timed(Executor):
    """Sizes tasks for a run that never ends on WORKERS, and times the client while they run."""

    def run(self, tasks, *, here=False):
        start, self.tasks = time.process_time(), 0

        def counted():
            for task in tasks:
                self.tasks += 1
                yield task

        super().run(counted())
        self.cpu_seconds = time.process_time() - start


def copies(corpus, count):
    """Return that many rows, with names of their own, since pickle would send equal ones once."""
    (segment,) = corpus.segments
    header, names = segment.probe(), (f"speaker/{number}.wav" for number in range(count))
    many = replace(corpus)
    segments = [
        segment._replace(id=n[:-4], label=n, name=n, path=f"/corpus/{n}", header=header._replace())
        for n in names
    ]
    vars(many)["_stamped"] = segments, set()
    return many


def projection():
    """One worker does its work, and the tasks of the others only carry their load."""
    heading(
        "Files of", "Per task", "A worker's time", "Client and scheduler", "Per file", "Workers fed"
    )
    output, operation = SCRATCH / "fed", Enhance(make_denoiser())
    budget = planning.Budget
    planning.Budget = lambda remaining, threads: budget(float("inf"), WORKERS)
    planning.work_on = pretend
    with (executor := Timed(workers=2)).writing(Workspace.inside(output), output) as workspace:
        for seconds in (300, 30, 10, 1):
            corpus = kervox.Corpus.read(make_corpus(f"fed-{seconds}", 1, seconds))
            branch = Branch(
                operation, FolderSink(Ownership(output, workspace, "", (), True), Conversion())
            )
            (segment,) = (each._replace(header=each.probe()) for each in corpus.segments)
            cost = planning.Plan([branch], [segment], [0], None).costs[0]
            count = int(budget(float("inf"), WORKERS).seconds / cost)

            sample = [
                segment._replace(path=f"{corpus.base}{'/.' * (n % 2)}/0.wav", output=str(n))
                for n in range(count // 8)
            ]
            work_on([branch], sample[:1], [0])
            start = time.process_time()
            work_on([branch], sample, [0] * len(sample))
            work = (time.process_time() - start) * count / len(sample)

            for tasks in (4, TASKS):
                executor.map(copies(corpus, count * tasks), branch)
            spent = executor.cpu_seconds / executor.tasks
            row(
                f"{seconds} s",
                f"{count:,}",
                f"{work:.1f} s",
                f"{spent * 1e3:.1f} ms",
                f"{spent / count * 1e6:.1f} us",
                f"{work / spent:,.0f}",
            )
    planning.Budget, planning.work_on = budget, work_on
