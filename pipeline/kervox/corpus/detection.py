"""Telling what kind of corpus a path holds, and listing it with that kind's reader."""

import re
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from kervox.corpus.columns import concatenate, get, row_count, take, values
from kervox.corpus.kinds import shards
from kervox.corpus.kinds.folders import (
    Tree,
    by_extension,
    holds_audio,
    list_tree,
    read_folder,
    suffix_of,
)
from kervox.corpus.kinds.interface import MANIFESTS, SHARDS, Listing
from kervox.corpus.kinds.json_tables import read_json_table
from kervox.corpus.kinds.kaldi import WAV_SCP, read_kaldi
from kervox.corpus.kinds.lhotse import read_lhotse
from kervox.corpus.kinds.spreadsheets import read_spreadsheet
from kervox.corpus.notes import read_notes
from kervox.corpus.text_files import json_items
from kervox.errors import UsageError, logger
from kervox.storage.locations import Location, is_store, read_range

_SPREADSHEETS = (".csv", ".tsv", ".tab", ".txt", ".lst", ".list")
_JSON = (".jsonl", ".ndjson", ".json")
_WORKBOOKS = (".xlsx", ".xls", ".ods")
_LHOTSE_FIELDS = {"sources", "recording", "supervisions", "tracks", "recording_id"}
_METADATA = re.compile(r"(.*/)?metadata\.(csv|jsonl|parquet)")
_OWN_HEADER = b"path,speaker,source,status,cause"

# Gives the function that finds the files of a manifest in a folder.
Finders = Callable[[Location], Callable[[str], str]]


def is_recording(path: Location) -> bool:
    """Tell whether a path is one audio file, and not a corpus."""
    known = (*_SPREADSHEETS, *_JSON, *_WORKBOOKS, ".scp", ".parquet", ".tar", ".tgz")
    return path.is_file() and (_suffix(path) not in known or holds_audio(path))


def list_corpus(source: Location, encoding: str | None, finders: Finders) -> Listing:
    """Return what a path lists."""
    if is_store(source):
        from kervox.corpus.store import read_table

        return Listing(read_table(source), "csv", source)
    if is_recording(source):
        file = source.parent.resolve() / source.name
        return Listing({"path": [str(file)]}, "csv", file.parent, is_folder=True)
    if source.is_file():
        return _read_manifest(source, encoding, finders)
    if not source.is_dir():
        raise UsageError(f"{source}: no such file or folder")
    if (source / WAV_SCP).is_file():
        return _read_manifest(source / WAV_SCP, encoding, finders)
    tree = list_tree(source)
    return replace(_read_tree(tree, encoding, finders), earlier_outputs=tree.earlier_outputs)


def _suffix(file: Location) -> str:
    return suffix_of(file.name.lower().removesuffix(".gz"))


def _read_manifest(file: Location, encoding: str | None, finders: Finders) -> Listing:
    if (suffix := _suffix(file)) in _WORKBOOKS:
        raise UsageError(f"{file}: it is a workbook; save it as CSV UTF-8")
    if suffix == ".scp":
        return read_kaldi(file, encoding, finders(file.parent))
    if suffix in _SPREADSHEETS:
        return read_spreadsheet(file, encoding)
    if suffix not in _JSON:
        return shards.read_shards([file], file.parent, encoding)
    items: Any = json_items(file, encoding, checked=False)
    with closing(items):
        _, first = next(items, (0, None))
    fields = set(first) if isinstance(first, dict) else set()
    is_lhotse = fields & _LHOTSE_FIELDS and not fields & {"audio_filepath", "file_name", "path"}
    return (read_lhotse if is_lhotse else read_json_table)(file, encoding)


def _read_tree(tree: Tree, encoding: str | None, finders: Finders) -> Listing:
    root, others = tree.root, set(tree.others)
    packed = [root / name for name in tree.others if name.lower().endswith(shards.SUFFIXES)]
    if MANIFESTS["csv"] in others and read_range(root / MANIFESTS["csv"], 0, 64).startswith(
        _OWN_HEADER
    ):
        written = [name for kind, name in MANIFESTS.items() if kind != "csv" and name in others]
        if packed := [shard for shard in packed if shard.parent == root / SHARDS]:
            if not written and not tree.audio:
                return shards.read_shards(packed, root, encoding)
            written = []
        return _read_output(tree, written[0] if len(written) == 1 else "", encoding, finders)
    if listing := _read_metadata(tree, encoding, finders):
        return listing
    if not tree.audio and packed:
        return shards.read_shards(packed, root, encoding)
    lhotse = [
        n for n in tree.others if re.fullmatch(r"[^/]*(cuts|recordings)[^/]*\.jsonl?(\.gz)?", n)
    ]
    if not tree.audio and len(lhotse) == 1:
        return _read_manifest(root / lhotse[0], encoding, finders)
    return read_folder(tree, encoding)


def _read_output(tree: Tree, manifest: str, encoding: str | None, finders: Finders) -> Listing:
    """Return the audio that an output folder holds now, with the columns of its manifest."""
    found = read_folder(tree, encoding)
    own = tree.root / MANIFESTS["csv"]
    if read_notes(own).get("plain") or b",id," not in read_range(own, 0, 2**10).partition(b"\n")[0]:
        found.passed_over -= by_extension([own.name])
        return found
    present = set(found.columns["path"])
    for name in filter(None, (manifest, MANIFESTS["csv"])):
        with suppress(UsageError):  # It lists no finished row.
            listing = _read_manifest(tree.root / name, encoding, finders)
            # Absolute paths name other files once the folder has been moved or copied.
            paths = list(map(finders(tree.root), values(listing.columns["path"])))
            rows = [row for row, path in enumerate(paths) if path in present]
            if rows:
                listed, columns = set(paths), take(listing.columns | {"path": paths}, rows)
                unlisted = [
                    row for row, path in enumerate(found.columns["path"]) if path not in listed
                ]
                listing.columns = concatenate(
                    [columns, *([take(found.columns, unlisted)] if unlisted else [])]
                )
                listing.folder, listing.is_folder = tree.root, True
                return listing
    return found


def _read_metadata(tree: Tree, encoding: str | None, finders: Finders) -> Listing | None:
    """Follow Hugging Face's metadata, with a file for each split, or LJSpeech's."""
    parts = []
    for name in filter(_METADATA.fullmatch, tree.others):
        head = read_range(file := tree.root / name, 0, 2**16)
        is_ljspeech = name == "metadata.csv" and b"|" in head and (tree.root / "wavs").is_dir()
        if is_ljspeech or name.endswith("parquet") or b"file_name" in head.replace(b"\0", b""):
            part = _read_manifest(file, encoding, finders)
            part.columns["path"] = list(map(finders(file.parent), get(part.columns, "path")))
            if folder := name.rpartition("/")[0]:
                split = [folder.rpartition("/")[2]] * row_count(part.columns)
                part.columns = {"split": split} | part.columns
            parts.append(part)
    if not parts:
        return None
    columns, files = concatenate([p.columns for p in parts]), [p.files[0] for p in parts]
    listed = set(get(columns, "path"))
    unlisted = [name for name in tree.audio if f"{tree.root}/{name}" not in listed]
    if unlisted:
        logger.warning("Passed over %d recordings that %s does not list", len(unlisted), files[0])
    passed_over = by_extension([*unlisted, *(n for n in tree.others if tree.root / n not in files)])
    return Listing(columns, parts[0].kind, tree.root, files, parts[0].notes, passed_over)
