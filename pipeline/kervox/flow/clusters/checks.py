"""What a worker has to have before it is given work."""

from dataclasses import dataclass, field
from functools import lru_cache

from kervox.errors import ClusterError
from kervox.flow.outputs.workspace import Workspace
from kervox.storage.locations import Location, from_text


@dataclass
class Needs:
    """Paths to read, and workspaces to write in."""

    readable: list[str] = field(default_factory=list)
    writable: list[Workspace] = field(default_factory=list)

    def read(self, *paths: str | Location) -> None:
        for path in paths:
            if (text := str(from_text(str(path)).resolve())) not in self.readable:
                self.readable.append(text)

    def write(self, workspace: Workspace) -> None:
        self.writable.append(workspace)

    def check(self) -> None:
        """Raise unless this process has all of them. It remembers a success."""
        _check(tuple(self.readable), tuple(self.writable))


@lru_cache(maxsize=8)
def _check(readable: tuple[str, ...], writable: tuple[Workspace, ...]) -> None:
    for path in readable:
        try:
            cause = "" if from_text(path).exists() else "no such file or folder there"
        except OSError as error:
            cause = str(error.strerror)
        if cause:
            raise ClusterError(f"cannot read {path}: {cause}")
    for workspace in writable:
        try:
            workspace.check_held()
            workspace.new_draft().write_bytes(b"")
        except OSError as error:
            output = workspace.folder.parent
            raise ClusterError(f"cannot write to {output}: {error.strerror}") from None
