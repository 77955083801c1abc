"""Ids for rows that came without, and file names that are made from ids."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from kervox.fingerprints import fingerprint

_UNSAFE = re.compile(r'^\.|[\0-\x1f/\\%:*?"<>|]')
_LONGEST_NAME_BYTES = 200


def escaped(text: str, unsafe: re.Pattern[str]) -> str:
    return unsafe.sub(lambda match: "".join(f"%{ord(char) & 0xFF:02X}" for char in match[0]), text)


def stem_of(name: str) -> str:
    stem, _, suffix = name.rpartition(".")
    return stem if stem[-1:] not in "/." and "/" not in suffix else name


def unique(names: Iterable[str], fold: bool = False) -> list[str]:
    """Number the repeats, so that no two are equal, even in case if it is to `fold`."""
    names = list(names)
    keys = [name.casefold() for name in names] if fold else names
    if len(taken := set(keys)) == len(keys):
        return names
    seen = Counter[str]()
    for row, key in enumerate(list(keys)):
        seen[key] += 1
        if seen[key] > 1:
            while f"{key}-{seen[key]}" in taken:
                seen[key] += 1
            taken.add(f"{key}-{seen[key]}")
            names[row] = f"{names[row]}-{seen[key]}"
    return names


def make_ids(
    names: Sequence[str],
    starts: Sequence[float | None],
    ends: Sequence[float | None],
    channels: Sequence[int | None],
) -> list[str]:
    """Return each row's recording without its extension, with any milliseconds and channel."""
    shared = {stem for stem, count in Counter(map(stem_of, set(names))).items() if count > 1}
    ids = []
    for name, start, end, channel in zip(names, starts, ends, channels, strict=True):
        made = name if (stem := stem_of(name)) in shared else stem
        if start or end is not None:
            made += f"-{1000 * (start or 0):08.0f}" + (
                "" if end is None else f"-{1000 * end:08.0f}"
            )
        ids.append(made if channel is None else f"{made}-ch{channel}")
    return ids


def file_stem(id_: str, folder: str = "") -> str:
    """Return a name in `folder` that an id cannot lead out of."""
    name = escaped(id_.removeprefix(f"{folder}/") if folder else id_, _UNSAFE)
    if len(name.encode(errors="replace")) > _LONGEST_NAME_BYTES:
        name = f"{name[: _LONGEST_NAME_BYTES // 8]}-{fingerprint(id_)}"
    return f"{folder}/{name}" if folder else name


def cut_stems(ids: Iterable[str], names: Iterable[str]) -> list[str]:
    """Return each segment's own file, less its extension: its id, in its recording's folder."""
    pairs = zip(ids, names, strict=True)
    return unique((file_stem(id_, name.rpartition("/")[0]) for id_, name in pairs), fold=True)
