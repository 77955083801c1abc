"""Commands whose result is a table: its columns, and the file that `--output` names."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from kervox.corpus.columns import Columns, get, making_way, texts, visible
from kervox.corpus.corpus import Corpus
from kervox.corpus.paths import name_below
from kervox.corpus.standard import without_run
from kervox.corpus.writing import manifest_files
from kervox.errors import UsageError
from kervox.flow.operation import Sink
from kervox.flow.outputs.ownership import Ownership
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.sinks.table import TableSink
from kervox.operations.job import Job
from kervox.storage.locations import PathLike, is_store, locate, read_range
from kervox.storage.remote import RemotePath


def with_results(corpus: Corpus, rows: Sequence[int], results: Mapping[str, list[Any]]) -> Corpus:
    """Return these rows with their results first. A plain folder adds only its ids."""
    given = without_run(visible(corpus.take(rows).table))
    is_plain = corpus.is_plain
    spans = {name: get(given, name) for name in ("id", "start", "end", "channel")}
    others = making_way({n: c for n, c in given.items() if n != "path"}, results)
    table = {"path": given["path"], **results} | (
        {"id": given["id"]} if is_plain else spans | others
    )
    return replace(corpus, table=table, is_folder=is_plain)


def printable(corpus: Corpus) -> Columns:
    """Return a table of results as it is written, with its paths below the corpus's folder."""
    columns = dict(corpus.table)
    if corpus.source is not None and is_store(corpus.source):
        columns["path"] = texts(columns, "member")
        del columns["member"]
    else:
        columns["path"] = [name_below(path, corpus.base) for path in get(columns, "path")]
    return {name: c for name, c in columns.items() if name != "id" or not corpus.is_folder}


class TableOutput:
    """The file `name` of an output folder, and the sink that lets its rows resume."""

    def __init__(self, ownership: Ownership, name: str, *, is_shared: bool) -> None:
        self._ownership, self._name = ownership, name
        if (ownership.folder / name).is_dir():
            raise UsageError(f"{ownership.folder / name}: a folder, which is never overwritten")
        # A table that no journal knows is checked later: it is safe if it comes out the same.
        path = ownership.folder / name
        if name in ownership.names or not (path.exists() and read_range(path, 0, 5) == b"path,"):
            ownership.require(name)
        self.sink = TableSink(ownership, is_shared)

    def save(self, corpus: Corpus) -> None:
        files = manifest_files(printable(corpus), "csv", self._name, {"root": corpus.base})
        self._ownership.write(files)
        self._ownership.close()
        self._ownership.workspace.clear_parts()


@contextmanager
def table_output(job: Job, corpus: Corpus, output: PathLike | None) -> Iterator[tuple[Sink, Any]]:
    """Start the job, and yield its sink and the function that saves its table, if it has a file."""
    if output is None:
        with job.executor:
            yield Sink(), lambda corpus: None
        return
    path = locate(output).resolve()
    workspace = Workspace.beside(path)
    # The table may be on the client's own disk, where another machine's workers cannot write.
    is_shared = job.executor.is_local or isinstance(path, RemotePath)
    with workspace.held(path), job.executor:
        ownership = Ownership(path.parent, workspace, corpus.origin, job.sources, job.overwrite)
        table = TableOutput(ownership, path.name, is_shared=is_shared)
        yield table.sink, table.save
