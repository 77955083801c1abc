"""Locations as zarr and xarray take them."""

from pathlib import Path
from typing import Any

from zarr.storage import FsspecStore

from kervox.storage.locations import Location
from kervox.storage.remote import STORAGE_OPTIONS


def for_zarr(path: Location) -> Any:
    return path if isinstance(path, Path) else FsspecStore.from_url(path.url, STORAGE_OPTIONS)
