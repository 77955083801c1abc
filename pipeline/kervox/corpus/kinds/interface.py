"""What the readers and writers of every kind of corpus have in common."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from kervox.corpus.columns import Columns
from kervox.corpus.notes import Notes
from kervox.storage.locations import Location

KINDS = ("csv", "kaldi", "lhotse", "nemo", "audiofolder", "parquet", "webdataset")
SHARD_SUFFIXES = {"parquet": ".parquet", "webdataset": ".tar"}
# Where each kind's manifest lies in an output folder.
MANIFESTS = {
    "csv": "manifest.csv",
    "kaldi": "kaldi/wav.scp",
    "lhotse": "cuts.jsonl.gz",
    "nemo": "manifest.jsonl",
    "audiofolder": "metadata.jsonl",
}
SHARDS = "shards"

# What a writer gives: each file's bytes, in pieces, by its name in the manifest's folder.
Files: TypeAlias = dict[str, Iterable[bytes]]


@dataclass
class Listing:
    """What a reader gives: rows under Kervox's column names, before their paths are looked for.

    `files` are the manifests that were read, and `passed_over` counts other files by extension.
    """

    columns: Columns
    kind: str
    folder: Location
    files: list[Location] = field(default_factory=list)
    notes: Notes = field(default_factory=dict)
    passed_over: Counter[str] = field(default_factory=Counter)
    earlier_outputs: list[Location] = field(default_factory=list)
    is_folder: bool = False
