"""`report`: one offline page on a finished run."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

from kervox.corpus.manifest import MANIFEST, Row
from kervox.corpus.tables import read_table
from kervox.errors import UsageError
from kervox.evaluate.pages.confusion import Confusion, confusion
from kervox.evaluate.pages.listening import listen
from kervox.flow.both_branches import ENHANCED, TABLE
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.progress import Progress, clock
from kervox.flow.scheduling.runner import Runner
from kervox.speakers.model import UNKNOWN

if TYPE_CHECKING:
    from distributed import Client

REPORT = "report.html"
_FIRST_LINE = b"<!DOCTYPE html><!-- A Kervox report -->"
_MOST_FAILURES = 100


def report(
    output: str | os.PathLike[str],
    *,
    source: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    client: "Client | None" = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Path:
    """Write `report.html` into the output folder of `enhance` or `run`, and return its path.

    `source` is the corpus, if it has moved since. The other options are `enhance`'s.
    """
    root, runner = Path(output), Runner(client, workers, Progress(progress))
    folder, page = root if (root / MANIFEST).exists() else root / ENHANCED, root / REPORT
    if not (folder / MANIFEST).exists():
        raise UsageError(f"{root}: it has no {MANIFEST}, so it is not a finished run's output")
    if page.exists() and not overwrite:
        with page.open("rb") as file:
            if file.read(len(_FIRST_LINE)) != _FIRST_LINE:
                raise UsageError(f"{page}: it is not Kervox's; move it, or pass --overwrite")
    if source is not None and not os.path.exists(source):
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
    corpus = Workspace.inside(folder).noted_corpus() if source is None else Path(source)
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


def _confusion(table: Path, done: list[dict[str, str]]) -> Confusion | None:
    if not table.exists():
        return None
    truths = {row[column]: row["speaker"] for row in done for column in ("path", "source")}
    named = read_table(table, ("path", "speaker"))
    pairs = [(truths[row["path"]], row["speaker"]) for row in named if truths.get(row["path"])]
    return confusion(pairs, UNKNOWN)
