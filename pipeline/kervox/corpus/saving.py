"""Saving a table alone, as `Corpus.write` does. Each file appears whole."""

import filecmp
import tempfile
from pathlib import Path

from kervox.corpus.columns import CAUSE, LENGTH, Columns, get, row_count, without_collections
from kervox.corpus.kinds.interface import KINDS, MANIFESTS, Files
from kervox.corpus.kinds.kaldi import WAV_SCP
from kervox.corpus.notes import notes_name
from kervox.corpus.standard import MEASURED, without_run
from kervox.errors import UsageError
from kervox.storage.locations import Location, children

_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".ndjson", ".parquet")
# The columns that a kind's manifest cannot do without.
NEEDED = {"lhotse": (*MEASURED[1:], LENGTH), "nemo": ("duration",)}


def manifest_for(path: Location, format: str | None, default: str) -> tuple[str, Location | None]:
    """Return the kind to write and its manifest, or None for a kind that holds audio."""
    if format not in (None, *KINDS):
        raise UsageError(f"format must be one of {', '.join(KINDS)}, not {format!r}")
    name = path.name.lower().removesuffix(".gz")
    if name == WAV_SCP:
        return "kaldi", path
    if name.endswith(_TABLE_SUFFIXES) and format != "kaldi":
        is_json = "json" in name.rpartition(".")[2]
        kind = format or (default if is_json else "csv")
        return (kind if kind in ("lhotse", "nemo") else "csv"), path
    if (kind := format or default) not in ("csv", "kaldi", "lhotse", "nemo"):
        return kind, None
    return kind, path / MANIFESTS[kind].rpartition("/")[2]


def table_to_save(columns: Columns, kind: str) -> Columns:
    """Refuse a row that cannot be honoured, since a manifest would pass it off as a good one."""
    if CAUSE in columns:
        for id_, cause in zip(get(columns, "id"), get(columns, CAUSE), strict=True):
            if cause:
                raise UsageError(f"{id_}: {cause}")
    if kind != "csv":
        return without_run(columns)
    places = ("id", "path", "start", "end", "channel")
    return {name: columns.get(name) or [None] * row_count(columns) for name in places} | columns


def save_files(manifest: Location, files: Files, overwrite: bool) -> None:
    """Write a manifest's files. One that holds something else is replaced only on `overwrite`."""
    folder = manifest.parent
    folder.mkdir(parents=True, exist_ok=True)
    near = folder if isinstance(folder, Path) else None
    with tempfile.TemporaryDirectory(prefix=".kervox-", dir=near) as scratch:
        drafts = {name: Path(scratch, name) for name in files}
        for name, draft in drafts.items():
            with draft.open("wb") as file, without_collections():
                file.writelines(files[name])
        drafts = {
            name: draft
            for name, draft in drafts.items()
            if draft.stat().st_size or name == manifest.name
        }
        # A Kaldi file from before would be read as part of the new folder.
        known = ("utt2", "spk2", "segments", "text", "exact", "reco2")
        is_kaldi = manifest.name == WAV_SCP
        stale = [each for each in children(folder) if is_kaldi and each.name.startswith(known)]
        stale = [each for each in stale if each.name not in drafts]
        changed = [
            folder / n for n, draft in drafts.items() if n[0] != "." and _differs(folder / n, draft)
        ]
        if (stale or changed) and not overwrite:
            raise UsageError(
                f"{[*changed, *stale][0]}: it exists; pass overwrite=True to replace it"
            )
        for each in (*stale, folder / notes_name(manifest.name)):
            each.unlink(missing_ok=True)
        for name, draft in drafts.items():
            target = folder / name
            draft.replace(target) if isinstance(target, Path) else target.upload(draft)


def _differs(path: Location, draft: Path) -> bool:
    return path.exists() and not (
        isinstance(path, Path) and filecmp.cmp(path, draft, shallow=False)
    )
