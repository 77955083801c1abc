"""Decoded copies of long streams, which can seek, so that workers can share them."""

from kervox.corpus.formats import AudioFormat
from kervox.corpus.reading import probe, read_in_order
from kervox.corpus.records import Access, Recording, Source
from kervox.corpus.writing import write_audio
from kervox.flow.outputs.workspace import Workspace
from kervox.storage.locations import Location, status_of


def decoded_copy(workspace: Workspace, recording: Recording, path: Location) -> Recording:
    """Make the copy at `path`, unless an interrupted run has."""
    if not path.exists():
        file, kind = workspace.new_file(), AudioFormat("W64", "FLOAT")
        write_audio(file, read_in_order(recording), kind, recording.sr, recording.channels)
        workspace.put(file, path)
    copy = probe(Source(recording.name, str(path), "", status_of(path).size, 0))
    return recording._replace(path=copy.path, access=Access.SEEK, length=copy.length)
