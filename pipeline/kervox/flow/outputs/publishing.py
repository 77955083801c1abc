"""Giving finished files their names, each after the journal has claimed it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from kervox.arrays import Array
from kervox.corpus.formats import AudioFormat
from kervox.corpus.records import Recording, Source
from kervox.corpus.tables import table_bytes
from kervox.corpus.writing import write_audio
from kervox.flow.outputs.journal import Entry, Journal, record
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.tasks import attempt
from kervox.storage.locations import Location
from kervox.storage.remote import RemotePath, side_by_side

MANIFEST = "manifest.csv"


class Row(NamedTuple):
    """A manifest's row. `path` is below the output folder and `source` below the corpus root."""

    path: str
    speaker: str
    source: str
    status: str
    cause: str = ""
    duration: float | None = None
    sample_rate: int | None = None
    channels: int | None = None
    clipped: int | None = None

    @classmethod
    def of(cls, source: Source, entry: Entry) -> "Row":
        audio = round(entry.length / entry.sr, 6), entry.sr, entry.channels, entry.clipped
        return cls(entry.name, source.speaker, source.name, "ok", "", *audio)


class Order(NamedTuple):
    """One file to make. `name` is below the output folder."""

    recording: Recording
    output_name: str
    format: AudioFormat
    recipe: str

    @property
    def name(self) -> str:
        return self.recording.name

    @property
    def seconds(self) -> float:
        return self.recording.seconds


class Draft(NamedTuple):
    """A finished file that does not have its name yet."""

    file: Path
    entry: Entry


def write_draft(workspace: Workspace, order: Order, samples: Iterable[Array]) -> Draft:
    file, sr, channels = workspace.new_file(), order.recording.sr, order.recording.channels
    written = write_audio(file, samples, order.format, sr, channels)
    return Draft(file, Entry.of(file, order.output_name, order.recipe, sr, channels, *written))


def publish(
    workspace: Workspace, output: Location, drafts: Sequence[Draft | Exception]
) -> list[Entry | Exception]:
    """Return each draft's entry, or the error that it was or that it met."""

    def put(draft: Draft) -> Entry:
        workspace.put(draft.file, f"{output}/{draft.entry.name}")
        if isinstance(output, RemotePath):
            return draft.entry._replace(mtime_ns=(output / draft.entry.name).status().mtime_ns)
        return draft.entry

    def try_to_put(draft: Draft | Exception) -> Entry | Exception:
        return attempt(put, draft) if isinstance(draft, Draft) else draft

    finished = [draft for draft in drafts if isinstance(draft, Draft)]
    try:
        workspace.check_held()
        record(workspace, [draft.entry for draft in finished])
    except OSError as error:
        for draft in finished:
            draft.file.unlink(missing_ok=True)
        return [error.with_traceback(None) if isinstance(d, Draft) else d for d in drafts]
    if not isinstance(output, RemotePath):
        return list(map(try_to_put, drafts))
    # Only now are the objects' own stamps known, without which a rerun would have to hash them.
    results = side_by_side(try_to_put, drafts)
    record(workspace, [result for result in results if isinstance(result, Entry)])
    return results


def publish_manifest(
    workspace: Workspace,
    output: Location,
    journal: Journal,
    entries: Iterable[Entry],
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
) -> None:
    """Put the manifest in place, and reduce the journal to it and these entries."""
    (file := workspace.new_file()).write_bytes(table_bytes(columns, rows))
    # The old manifest stays claimed until the new one has taken its place.
    journal.compact([*entries, Entry.of(file, MANIFEST, ""), *journal.describing(MANIFEST)])
    workspace.put(file, output / MANIFEST)
