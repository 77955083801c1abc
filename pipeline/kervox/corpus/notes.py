"""What a manifest's format cannot hold, in a hidden file beside it: mainly its columns' types.

A manifest opens without its notes, and a note that no longer fits is ignored.
"""

from contextlib import suppress
from typing import Any, TypeAlias

from kervox.corpus.cells import from_json, to_json
from kervox.storage.locations import WORK_FOLDER, Location

# `types` has each column's hint, and `root` the folder that relative paths start from. `features`
# has Hugging Face's description of columns, and `cut_fields` names those that Lhotse's cuts held.
# `plain` says that the table knows no more than a listing of its folder would.
Notes: TypeAlias = dict[str, Any]
TRAVELLING = ("features", "cut_fields")
_VERSION = 1


def notes_name(name: str) -> str:
    folder, slash, file = name.rpartition("/")
    return f"{folder}{slash}.{file}.kervox"


def read_notes(manifest: Location) -> Notes:
    """Return the notes beside a manifest or, in an output folder, among its journal."""
    for name in (notes_name(manifest.name), f"{WORK_FOLDER}/{notes_name(manifest.name)}"):
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            notes = from_json((manifest.parent / name).read_bytes())
            if notes.pop("version") == _VERSION:
                return dict(notes)
    return {}


def notes_bytes(notes: Notes) -> bytes:
    return to_json({"version": _VERSION, **{key: value for key, value in notes.items() if value}})
