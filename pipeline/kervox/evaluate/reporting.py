"""`report`: one offline page on a finished run."""

from typing import Any

import jinja2

from kervox.corpus.columns import Row, rows_of
from kervox.corpus.kinds.spreadsheets import read_cells
from kervox.errors import UsageError
from kervox.evaluate.pages.confusion import Confusion, confusion
from kervox.evaluate.pages.listening import listen
from kervox.flow.executor import Executor
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.progress import clock
from kervox.operations.manifests import MANIFEST
from kervox.operations.run import ENHANCED, TABLE
from kervox.speakers.model import UNKNOWN
from kervox.storage.locations import Location, PathLike, locate, read_range

REPORT = "report.html"
_FIRST_LINE = b"<!DOCTYPE html><!-- A Kervox report -->"
_MOST_FAILURES = 100


def report(
    output: PathLike,
    *,
    source: PathLike | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Location:
    """Write `report.html` into the output folder of `enhance` or `run`, and return its path.

    `source` is the corpus, if it has moved since. The other options are `workers`, `cluster`,
    `client` and `progress`, as for `export`.
    """
    root, runner = locate(output), Executor(**options)
    folder, page = root if (root / MANIFEST).exists() else root / ENHANCED, root / REPORT
    if not (folder / MANIFEST).exists():
        raise UsageError(f"{root}: it has no {MANIFEST}, so it is not a finished run's output")
    if page.exists() and not page.is_file():
        raise UsageError(f"{page}: a folder, which is never overwritten")
    if (
        page.exists()
        and read_range(page, 0, len(_FIRST_LINE)) not in (b"", _FIRST_LINE)
        and not overwrite
    ):
        raise UsageError(f"{page}: it is not Kervox's; move it, or pass --overwrite")
    if source is not None and not locate(source).exists():
        raise UsageError(f"{source}: no such file or folder")

    rows = list(rows_of(read_cells(folder / MANIFEST)))
    try:
        done = [row for row in rows if row["status"] == "ok"]
        failures = [(row["source"], row["cause"]) for row in rows if row["status"] != "ok"]
        clipped = {(row["path"], row.get("member")): int(row["clipped"]) for row in done}
        totals = {
            "files done": f"{len(clipped):,}",
            "of audio": clock(sum(float(row["duration"]) for row in done)),
            "failed": f"{len(failures):,}",
            "clipped samples": f"{sum(clipped.values()):,}",
        }
    except KeyError as error:
        raise UsageError(f"{folder / MANIFEST}: it has no column {error}") from None
    except (ValueError, TypeError) as error:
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


def _confusion(table: Location, done: list[Row]) -> Confusion | None:
    if not table.exists() or not done:
        return None
    truths = {row.get(name): row["speaker"] for row in done for name in ("path", "source", "id")}
    try:
        named = [
            (row.get("id") or row["path"], row["speaker"]) for row in rows_of(read_cells(table))
        ]
    except UsageError:  # Every row failed, so it lists none.
        return None
    pairs = [(str(truths[row]), str(name)) for row, name in named if truths.get(row) is not None]
    return confusion(pairs, UNKNOWN)
