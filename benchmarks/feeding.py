"""How many workers one client and scheduler could feed: a projection from their CPU per task."""

import time
from functools import partial

from kervox.flow.enhance_branch.tasks import Plan, enhance_files
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.outputs.publishing import Order
from kervox.flow.scheduling.outcomes import process
from kervox.flow.scheduling.sizing import Budget, task_samples, work_in

from benchmarks.common import SCRATCH, heading, make_corpus, row
from kervox.audio.reading import probe
from kervox.denoisers import make_denoiser
from kervox.fingerprints import fingerprint
from kervox.flow.blas import one_blas_thread
from kervox.flow.outputs.journal import Entry
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.runner import Runner

WORKERS, TASKS = 1000, 200


def pretend(plan, orders):
    return [Entry(each.output_name, each.recipe, 1, 1, each.recipe * 2) for each in orders]


def distinct(order, number):
    """Pickle would send equal objects once."""
    name = f"speaker/{number}.wav"
    source = order.recording.source._replace(name=name, path=f"/corpus/{name}")
    recording = order.recording._replace(source=source, path=source.path)
    return Order(recording, name, order.format, fingerprint(number))


def projection():
    """Tasks are sized for 1,000 workers. One does its work, and the others only carry its load."""
    heading("Files of", "Per task", "A worker's time", "Client and scheduler", "Workers fed")
    plan = Plan(make_denoiser(), None, SCRATCH / "fed", Workspace.inside(SCRATCH / "fed"))
    with (runner := Runner(2, None, None, False)).writing(plan.workspace, plan.output):
        for seconds in (300, 30, 10, 1):
            (source,) = Catalogue.of(make_corpus(f"fed-{seconds}", 1, seconds)).listing.sources
            order = Order(recording := probe(source), source.name, recording.format, "")
            count = Budget(10**15, WORKERS, task_samples(plan.denoiser)).samples // work_in(
                recording
            )
            with one_blas_thread():
                enhance_files(plan, [order])
                start, sample = time.process_time(), [order] * (count // 8)
                enhance_files(
                    plan, [each._replace(output_name=str(n)) for n, each in enumerate(sample)]
                )
                work = (time.process_time() - start) * count / len(sample)

            pack = [distinct(order, number) for number in range(count)]
            process(runner, "warm-up", partial(pretend, plan), [pack] * 4)
            start = time.process_time()
            process(runner, "enhance-files", partial(pretend, plan), [pack] * TASKS)
            cost = (time.process_time() - start) / TASKS
            row(
                f"{seconds} s",
                f"{count:,}",
                f"{work:.1f} s",
                f"{cost * 1e3:.1f} ms",
                f"{work / cost:,.0f}",
            )
