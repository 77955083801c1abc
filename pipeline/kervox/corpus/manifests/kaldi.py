"""Kaldi's `wav.scp`, with the `utt2spk` and `segments` beside it."""

import re
from collections import defaultdict
from collections.abc import Iterator

from kervox.corpus.manifests.lines import (
    Mention,
    command_error,
    line_error,
    numbered_lines,
    sole_speaker,
)
from kervox.storage.locations import Location

WAV_SCP = "wav.scp"


def read_kaldi(manifest: Location) -> Iterator[Mention]:
    speakers = _speakers(manifest.parent)
    for key, (number, path) in _table(manifest).items():
        if path.endswith("|") or path.startswith("|"):
            raise command_error(manifest, number)
        if re.search(r"\.ark:\d+$", path):
            raise line_error(manifest, number, "it is in an archive; give the audio's path")
        yield Mention(number, path, None if speakers is None else sole_speaker(speakers[key]))


def _speakers(folder: Location) -> dict[str, set[str]] | None:
    """Return those of each recording."""
    if not (folder / "utt2spk").exists():
        return None
    segments = _table(folder / "segments") if (folder / "segments").exists() else {}
    speakers = defaultdict(set)
    for key, (_, speaker) in _table(folder / "utt2spk").items():
        speakers[segments[key][1].split()[0] if key in segments else key].add(speaker)
    return speakers


def _table(file: Location) -> dict[str, tuple[int, str]]:
    """Return each key's line and value."""
    table: dict[str, tuple[int, str]] = {}
    for number, line in numbered_lines(file):
        match line.strip().split(maxsplit=1):
            case [key, value]:
                first, known = table.setdefault(key, (number, value))
                if known != value:
                    raise line_error(file, number, f"line {first} gives its key another value")
            case [_]:
                raise line_error(file, number, "expected a key, a space and a value")
    return table
