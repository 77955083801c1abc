"""Folders that the demo and the experiments fill as they please."""

from kervox.errors import UsageError
from kervox.storage.locations import Location, is_occupied


def claim_folder(folder: Location, marker: str) -> None:
    """Take a folder that is new, empty or was claimed with this marker before."""
    if not (folder / marker).exists() and is_occupied(folder):
        raise UsageError(f"{folder}: it holds other files; name a new or empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / marker).write_bytes(b"")
