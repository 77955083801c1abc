"""Lhotse's JSON Lines: recordings with the supervisions beside them, or cuts."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from kervox.corpus.manifests.lines import (
    Mention,
    command_error,
    line_error,
    numbered_lines,
    sole_speaker,
)
from kervox.errors import UsageError
from kervox.storage.locations import Location


def read_lhotse(manifest: Location) -> Iterator[Mention]:
    speakers: dict[str, set[str]] = defaultdict(set)
    files: dict[str, tuple[int, str]] = {}

    def take_supervision(number: int, supervision: Any) -> None:
        if supervision.get("speaker") is not None:
            speakers[supervision["recording_id"]].add(str(supervision["speaker"]))

    def take_recording_or_cut(number: int, item: Any) -> None:
        recording = item.get("recording", item)
        for supervision in item.get("supervisions", ()):
            take_supervision(number, {**supervision, "recording_id": recording["id"]})
        for source in recording["sources"]:
            if source["type"] == "command":
                raise command_error(manifest, number)
            if source["type"] not in ("file", "url") or not isinstance(source["source"], str):
                raise line_error(manifest, number, "its audio is not in a file of its own")
            files.setdefault(source["source"], (number, recording["id"]))

    supervisions = manifest.parent / manifest.name.replace("recordings", "supervisions")
    if supervisions.name != manifest.name and supervisions.exists():
        _take_each(supervisions, take_supervision)
    _take_each(manifest, take_recording_or_cut)
    labelled = bool(speakers)
    for path, (number, key) in files.items():
        yield Mention(number, path, sole_speaker(speakers[key]) if labelled else None)


def _take_each(file: Location, take: Callable[[int, Any], None]) -> None:
    for number, line in numbered_lines(file):
        try:
            if line.strip():
                take(number, json.loads(line))
        except UsageError:
            raise
        except (ValueError, RecursionError):
            raise line_error(file, number, "expected one JSON object on each line") from None
        except (KeyError, TypeError, AttributeError):
            problem = "expected a Lhotse recording, or a cut of one recording"
            raise line_error(file, number, problem) from None
