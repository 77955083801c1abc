"""The files below a folder, and a plain folder's recordings with the transcripts beside them."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kervox.audio.formats import AUDIO_SUFFIXES, looks_like_audio
from kervox.corpus.columns import CAUSE, Columns
from kervox.corpus.kinds.interface import Listing
from kervox.corpus.names import stem_of
from kervox.corpus.text_files import Lines, decoded
from kervox.errors import cause_of
from kervox.storage.locations import STORE_MARKER, WORK_FOLDER, Location, read_range
from kervox.storage.remote import RemotePath, side_by_side

# Asking for the first bytes of every transcript and shard would take longer than the job.
_NOT_AUDIO = {".txt", ".csv", ".tsv", ".json", ".jsonl", ".lab", ".textgrid", ".md", ".parquet"}
_TRANSCRIPT_SUFFIXES = (".normalized.txt", ".txt", ".lab", ".TXT", ".LAB")
_LONGEST_TRANSCRIPT = 2**20


@dataclass
class Tree:
    """Names below `root`, without hidden files, links that loop, stores and earlier outputs."""

    root: Location
    audio: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    earlier_outputs: list[Location] = field(default_factory=list)


def holds_audio(path: Location) -> bool:
    return looks_like_audio(read_range(path, 0, 12))


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def by_extension(names: Iterable[str]) -> Counter[str]:
    return Counter(suffix_of(name) or "without an extension" for name in names)


def list_tree(root: Location) -> Tree:
    tree = Tree(root.resolve())
    names = _objects(root, tree) if isinstance(root, RemotePath) else _files(tree)
    doubtful = [n for n in names if suffix_of(n) not in AUDIO_SUFFIXES]
    tree.audio = list(set(names).difference(doubtful))

    def is_audio(name: str) -> bool:
        with suppress(OSError):
            return suffix_of(name) not in _NOT_AUDIO and holds_audio(root / name)
        return False

    for name, heard in zip(doubtful, _each(root)(is_audio, doubtful), strict=True):
        (tree.audio if heard else tree.others).append(name)
    tree.audio.sort()
    tree.others.sort()
    return tree


def _each(root: Location) -> Any:
    return side_by_side if isinstance(root, RemotePath) else map


def _files(tree: Tree) -> list[str]:
    names, root = [], str(tree.root)
    # Each folder waits with its real path, its name, and the real paths of the links above it.
    waiting: list[tuple[str, str, tuple[str, ...]]] = [(root, "", (root,))]
    while waiting:
        folder, prefix, above = waiting.pop()
        try:
            with os.scandir(folder) as found:
                entries = {entry.name: entry for entry in found}
        except OSError as error:
            tree.unreadable[prefix[:-1] or "."] = cause_of(error)
            continue
        if prefix and (WORK_FOLDER in entries or STORE_MARKER in entries):
            tree.earlier_outputs += [Path(folder)] * (WORK_FOLDER in entries)
            continue
        for name, entry in entries.items():
            is_link = entry.is_symlink()
            if name.startswith("."):
                continue
            if os.path.isdir(entry) if is_link else entry.is_dir():
                real = os.path.realpath(entry) if is_link else entry.path
                chain = (*above, folder) if is_link else above
                if not (is_link and any(Path(each).is_relative_to(real) for each in chain)):
                    waiting.append((real, f"{prefix}{name}/", chain))
            elif os.path.isfile(entry) or not os.path.exists(entry) if is_link else entry.is_file():
                names.append(prefix + name)
    return names


def _objects(root: RemotePath, tree: Tree) -> list[str]:
    objects, work, marker = root.files(), f"/{WORK_FOLDER}/", f"/{STORE_MARKER}"
    outputs = {name.partition(work)[0] for name in objects if work in name}
    passed_over = outputs | {name.removesuffix(marker) for name in objects if name.endswith(marker)}
    tree.earlier_outputs += [root / name for name in sorted(outputs)]

    def is_visible(name: str) -> bool:
        parts = name.split("/")
        folders = ("/".join(parts[:count]) for count in range(1, len(parts)))
        hidden = any(not part or part.startswith(".") for part in parts)
        return not hidden and passed_over.isdisjoint(folders)

    return list(filter(is_visible, objects))


def read_folder(tree: Tree, encoding: str | None) -> Listing:
    """A recording's text is in LibriSpeech's `.trans.txt`, or in a file named after it."""
    names, root, others = tree.audio + list(tree.unreadable), tree.root, set(tree.others)
    base = str(root).rstrip("/")
    columns: Columns = {"path": [f"{base}/{name}" for name in names]}
    if tree.unreadable:
        columns[CAUSE] = list(map(tree.unreadable.get, names))
    used, spoken = [name for name in tree.others if name.endswith(".trans.txt")], {}
    for chapter in used:
        folder = chapter[: chapter.rfind("/") + 1]
        for key, _, text in (
            line.strip().partition(" ") for line in Lines(root / chapter, encoding)
        ):
            spoken[folder + key] = text

    def text_of(name: str) -> str | None:
        stem = stem_of(name)
        for file in (each + suffix for suffix in _TRANSCRIPT_SUFFIXES for each in (stem, name)):
            if file in others:
                used.append(file)
                with suppress(OSError, UnicodeError):
                    return decoded(
                        read_range(root / file, 0, _LONGEST_TRANSCRIPT), encoding
                    ).strip()
        return spoken.get(stem)

    if any(name.endswith(_TRANSCRIPT_SUFFIXES) for name in others):
        texts = list(_each(root)(text_of, names))
        columns |= {"text": texts} if any(text is not None for text in texts) else {}
    if spoken and all(stem_of(name) in spoken for name in names):
        columns["id"] = [stem_of(name).rpartition("/")[2] for name in names]
    passed_over = by_extension(others.difference(used))
    return Listing(columns, "csv", root, passed_over=passed_over, is_folder=True)
