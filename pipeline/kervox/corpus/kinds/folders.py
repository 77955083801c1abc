"""The files below a folder, and a plain folder's recordings with the transcripts beside them."""

import os
from collections import Counter, deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from kervox.audio.formats import AUDIO_SUFFIXES, MEDIA_SUFFIXES
from kervox.audio.recognition import HEAD_BYTES, begins_like_audio, is_recording
from kervox.corpus.columns import CAUSE, Columns
from kervox.corpus.kinds.interface import Listing
from kervox.corpus.names import stem_of
from kervox.corpus.text_files import Lines, decoded
from kervox.errors import cause_of
from kervox.storage.locations import STORE_MARKER, WORK_FOLDER, Location, open_bytes, read_range
from kervox.storage.remote import RemotePath, side_by_side

_TRANSCRIPT_SUFFIXES = (".normalized.txt", ".txt", ".lab", ".TXT", ".LAB")
_LONGEST_TRANSCRIPT = 2**20


@dataclass
class Tree:
    """Names below `root`, without hidden files, links that loop, stores and earlier outputs.

    `unread` counts, by kind, what is passed over although it may be or hold a recording.
    """

    root: Location
    audio: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    earlier_outputs: list[Location] = field(default_factory=list)
    unread: Counter[str] = field(default_factory=Counter)


def holds_audio(path: Location) -> bool:
    return begins_like_audio(read_range(path, 0, HEAD_BYTES))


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
        return is_recording(suffix_of(name), partial(open_bytes, f"{tree.root}/{name}"))

    for name, heard in zip(doubtful, _each(root)(is_audio, doubtful), strict=True):
        (tree.audio if heard else tree.others).append(name)
    tree.audio.sort()
    tree.others.sort()
    return tree


def _each(root: Location) -> Any:
    return side_by_side if isinstance(root, RemotePath) else map


def _files(tree: Tree) -> list[str]:
    """Each folder is listed once, under its own name if it has one below the root."""
    names, seen, above = [], set[tuple[int, int]](), set(map(str, tree.root.parents))
    waiting = deque([(str(tree.root), "")])
    while waiting:
        folder, prefix = waiting.pop()
        try:
            if (identity := ((status := os.stat(folder)).st_dev, status.st_ino)) in seen:
                tree.unread["second links to a folder"] += 1
                continue
            seen.add(identity)
            with os.scandir(folder) as found:
                entries = {entry.name: entry for entry in found}
        except OSError as error:
            tree.unreadable[prefix[:-1] or "."] = cause_of(error)
            continue
        if prefix and (WORK_FOLDER in entries or STORE_MARKER in entries):
            tree.earlier_outputs += [Path(folder)] * (WORK_FOLDER in entries)
            continue
        for name, entry in sorted(entries.items()):
            if name[0] == ".":
                _count_hidden(tree, name)
            elif not entry.is_symlink() and entry.is_dir():
                waiting.append((entry.path, f"{prefix}{name}/"))
            elif entry.is_symlink() and os.path.isdir(entry):
                real = os.path.realpath(entry)
                if real not in above and not f"{folder}/".startswith(f"{real}/"):
                    waiting.appendleft((real, f"{prefix}{name}/"))
            elif entry.is_file(follow_symlinks=False) or _is_file_or_missing(entry):
                names.append(prefix + name)
            else:
                tree.unread["pipes or devices"] += 1
    return names


def _is_file_or_missing(entry: os.DirEntry[str]) -> bool:
    return os.path.isfile(entry) or not os.path.exists(entry)


def _count_hidden(tree: Tree, name: str) -> None:
    if suffix_of(name) in MEDIA_SUFFIXES and not name.startswith("._"):  # Those are macOS's notes.
        tree.unread["hidden"] += 1


def _objects(root: RemotePath, tree: Tree) -> list[str]:
    objects, work, marker = root.files(), f"/{WORK_FOLDER}/", f"/{STORE_MARKER}"
    outputs = {name.partition(work)[0] for name in objects if work in name}
    passed_over = outputs | {name.removesuffix(marker) for name in objects if name.endswith(marker)}
    tree.earlier_outputs += [root / name for name in sorted(outputs)]

    @cache
    def is_listed(folder: str) -> bool:
        parent, slash, name = folder.rpartition("/")
        return (
            name[:1] not in "." and folder not in passed_over and (not slash or is_listed(parent))
        )

    names = []
    for name in objects:
        folder, slash, own = name.rpartition("/")
        if not slash or is_listed(folder):
            names.append(name) if own[:1] not in "." else _count_hidden(tree, own)
    return names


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
    passed_over = by_extension(others.difference(used)) + tree.unread
    return Listing(columns, "csv", root, passed_over=passed_over, is_folder=True)
