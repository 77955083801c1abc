"""Locations as zarr and xarray take them, and the checksums of what Kervox keeps in zarr."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zarr.codecs import Crc32cCodec
from zarr.storage import FsspecStore

from kervox.storage.locations import Location
from kervox.storage.remote import STORAGE_OPTIONS

# Every chunk is written, so that one which is missing is known to be lost, and each has a checksum.
EVERY_CHUNK: Any = {"write_empty_chunks": True}
CHECKSUM = Crc32cCodec()
_CHECKSUMS = "checksums"


def for_zarr(path: Location) -> Any:
    return path if isinstance(path, Path) else FsspecStore.from_url(path.url, STORAGE_OPTIONS)


def with_checksums(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the attributes, with one more that holds the checksum of each."""
    own = {name: value for name, value in attributes.items() if name != _CHECKSUMS}
    return own | {_CHECKSUMS: json.dumps({name: _checksum(value) for name, value in own.items()})}


def check_attributes(attributes: Mapping[str, Any]) -> None:
    """Raise ValueError, naming an attribute that has changed since it was written."""
    if not isinstance(checksums := attributes.get(_CHECKSUMS), str):
        raise ValueError(f"attribute {_CHECKSUMS} is missing")
    for name, checksum in json.loads(checksums).items():
        if name not in attributes or _checksum(attributes[name]) != checksum:
            raise ValueError(f"attribute {name} does not match its checksum")


def _checksum(value: Any) -> int:
    return zlib.crc32(json.dumps(value, sort_keys=True).encode())
