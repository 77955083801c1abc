"""`report`: one offline page on a finished run."""

from typing import TYPE_CHECKING

import jinja2

from kervox.corpus.tables import read_table
from kervox.errors import UsageError
from kervox.evaluate.pages.confusion import Confusion, confusion
from kervox.evaluate.pages.listening import listen
from kervox.flow.both_branches import ENHANCED, TABLE
from kervox.flow.outputs.destinations import check_own_file
from kervox.flow.outputs.publishing import MANIFEST, Row
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.progress import clock
from kervox.flow.scheduling.runner import Runner
from kervox.speakers.model import UNKNOWN
from kervox.storage.locations import Location, PathLike, locate

if TYPE_CHECKING:
    from distributed import Client

REPORT = "report.html"
_FIRST_LINE = b"<!DOCTYPE html><!-- A Kervox report -->"
_MOST_FAILURES = 100


def report(
    output: PathLike,
    *,
    source: PathLike | None = None,
    workers: int | None = None,
    cluster: PathLike | None = None,
    client: "Client | None" = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Location:
    """Write `report.html` into the output folder of `enhance` or `run`, and return its path.

    `source` is the corpus, if it has moved since. The other options are `enhance`'s.
    """
    root, runner = locate(output), Runner(workers, cluster, client, progress)
    folder, page = root if (root / MANIFEST).exists() else root / ENHANCED, root / REPORT
    if not (folder / MANIFEST).exists():
        raise UsageError(f"{root}: it has no {MANIFEST}, so it is not a finished run's output")
    check_own_file(page, _FIRST_LINE, [], overwrite)
    if source is not None and not locate(source).exists():
        raise UsageError(f"{source}: no such file or folder")

    rows = read_table(folder / MANIFEST, Row._fields)
    done = [row for row in rows if row["status"] == "ok"]
    failures = [(row["source"], row["cause"]) for row in rows if row["status"] != "ok"]
    try:
        totals = {
            "files done": f"{len(done):,}",
            "of audio": clock(sum(float(row["duration"]) for row in done)),
            "failed": f"{len(failures):,}",
            "clipped samples": f"{sum(int(row['clipped']) for row in done):,}",
        }
    except ValueError as error:
        raise UsageError(f"{folder / MANIFEST}: a number is damaged: {error}") from None
    corpus = Workspace.inside(folder).noted_corpus() if source is None else locate(source)
    workspace = Workspace.beside(page.resolve())
    with workspace.held(page), runner:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("kervox.evaluate", "pages"), autoescape=True
        )
        html = templates.get_template(REPORT).render(
            title=root.resolve().name,
            totals=totals,
            failed=len(failures),
            failures=failures[:_MOST_FAILURES],
            confusion=_confusion(root / TABLE, done),
            **listen(done, folder, corpus, runner),
        )
        workspace.write_whole(page, html.encode(errors="replace"))
    return page


def _confusion(table: Location, done: list[dict[str, str]]) -> Confusion | None:
    if not table.exists():
        return None
    truths = {row[column]: row["speaker"] for row in done for column in ("path", "source")}
    named = read_table(table, ("path", "speaker"))
    pairs = [(truths[row["path"]], row["speaker"]) for row in named if truths.get(row["path"])]
    return confusion(pairs, UNKNOWN)
