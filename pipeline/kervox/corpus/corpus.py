"""`Corpus`: a table of segments."""

import codecs
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import kervox
from kervox.corpus import columns as table
from kervox.corpus.assembly import completed, found_paths, names_of
from kervox.corpus.columns import CAUSE, LENGTH, Columns, Row
from kervox.corpus.detection import list_corpus
from kervox.corpus.kinds.interface import Listing
from kervox.corpus.kinds.rttm import cut_into_turns
from kervox.corpus.measuring import is_known, separate_channels, with_measures
from kervox.corpus.notes import TRAVELLING, Notes
from kervox.corpus.paths import PathFinder, base_of
from kervox.corpus.saving import NEEDED, manifest_for, save_files, table_to_save
from kervox.corpus.segment import Segment
from kervox.corpus.stamping import make_segments
from kervox.corpus.standard import MEASURED, column_for, standardised
from kervox.corpus.writing import manifest_files
from kervox.errors import UsageError
from kervox.storage.locations import Location, PathLike, is_url, locate, status_of

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """A table in which each row is a segment: a stretch of a recording, with any other columns.

    `id` and `path` are always there. `start` and `end` are seconds, and `channel` counts from 0;
    where they are missing, the row is the whole recording. A corpus never changes: its methods
    return new ones. `len(corpus)` counts its rows, `corpus["text"]` is a column as a list, and
    iterating gives each row as a dict.

    Attributes
    ----------
    kind : str
        The kind of manifest that it came as, which is also what commands write by default.
    base : str
        The folder that its recordings are named from.

    Examples
    --------
    >>> import kervox
    >>> corpus = kervox.Corpus.read(kervox.DEMO_CORPUS).keep("speaker = 'john'")
    >>> len(corpus), corpus["id"][0]
    (8, 'john/1')
    """

    table: Columns
    base: str
    kind: str = "csv"
    source: Location | None = None
    manifests: list[Location] = field(default_factory=list)
    notes: Notes = field(default_factory=dict)
    passed_over: Counter[str] = field(default_factory=Counter)
    earlier_outputs: list[Location] = field(default_factory=list)
    is_folder: bool = False

    @classmethod
    def read(
        cls,
        source: PathLike | Iterable[PathLike],
        *,
        root: PathLike | None = None,
        encoding: str | None = None,
        segments: PathLike | None = None,
        channels: str = "together",
        speaker_level: int = 1,
    ) -> "Corpus":
        """Read a corpus of any kind, without decoding its audio.

        Parameters
        ----------
        source
            A file, folder, manifest, shard or store, or a list of audio files.
        root
            The folder that relative paths start from. By default they are looked for from the
            manifest's folder and from the working folder.
        encoding
            That of its text files, if they are not UTF-8, UTF-16 or Windows-1252.
        segments
            An RTTM file, whose turns become the rows.
        channels
            `separate` makes a row of each channel.
        speaker_level
            Which folder below `base` names the speaker, if the corpus names none.

        Returns
        -------
        Corpus
        """
        if encoding is not None:
            try:
                codecs.lookup(encoding)
            except LookupError:
                raise UsageError(f"there is no encoding named {encoding!r}") from None
        if isinstance(source, list | tuple):
            paths = [str(locate(path)) for path in source]
            corpus = cls._of(Listing({"path": paths}, "csv", Path()), None, root, speaker_level)
        else:
            path = locate(source)  # type: ignore[arg-type]
            try:
                listing = list_corpus(path, encoding, lambda f: _finder(f, root, {}))
            except OSError as error:
                raise UsageError(f"{error.filename or path}: {error.strerror}") from None
            corpus = cls._of(listing, path, root, speaker_level)
        return corpus.resegmented(segments, channels, encoding)

    @classmethod
    def from_frame(
        cls, frame: Any, *, root: PathLike | None = None, speaker_level: int = 1
    ) -> "Corpus":
        """Make a corpus of a pandas data frame, or of a dict of columns.

        Parameters
        ----------
        frame
            It has a `path` column. Its other columns are read as a manifest's are.
        root, speaker_level
            As for `read`.

        Returns
        -------
        Corpus
        """
        from kervox.corpus.frames import columns_of

        columns = columns_of(frame)
        if (path := column_for("path", columns)) is None:
            raise UsageError("the frame has no column named path")
        attributes = getattr(frame, "attrs", {}).get("kervox", {})
        folder = locate(attributes.get("base") or ".")
        listing = Listing(standardised(columns, path), attributes.get("kind", "csv"), folder)
        listing.notes = attributes.get("notes", {})
        return cls._of(listing, None, root, speaker_level)

    @classmethod
    def _of(
        cls, listing: Listing, source: Location | None, root: PathLike | None, level: int
    ) -> "Corpus":
        columns = listing.columns
        name = str(listing.files[0] if listing.files else source or "the table")
        if level < 1:
            raise UsageError(f"speaker_level must be 1 or more, not {level}")
        if not table.row_count(columns):
            raise UsageError(
                f"{source or name}: no recordings found (hidden files, and stores or earlier "
                "outputs inside it, are passed over)"
            )
        base = str(listing.folder.resolve()).rstrip("/")
        if not listing.is_folder:
            paths = found_paths(columns, name, _finder(listing.folder, root, listing.notes))
            usable = [
                p for p, cause in zip(paths, table.get(columns, CAUSE), strict=True) if not cause
            ]
            preferred = listing.notes.get("root", base) if root is None else locate(root).resolve()
            columns, base = columns | {"path": paths}, base_of(usable or paths, str(preferred))
        by_folder = "speaker" not in columns or (listing.is_folder and level != 1)
        columns = completed(columns, base, level if by_folder else None, name)
        notes = {key: listing.notes[key] for key in TRAVELLING if listing.notes.get(key)}
        facts = listing.files, notes, listing.passed_over, listing.earlier_outputs
        return cls(columns, base, listing.kind, source, *facts, listing.is_folder)

    def __len__(self) -> int:
        return table.row_count(self.table)

    def __getitem__(self, name: str) -> list[Any]:
        if name not in self.table and name not in ("start", "end", "channel", "speaker"):
            raise KeyError(name)
        return list(table.get(self.table, name))

    def __iter__(self) -> Iterator[Row]:
        return table.rows_of(table.visible(self.table))

    def __repr__(self) -> str:
        return f"<Corpus of {len(self):,} segments: {', '.join(self.columns)}>"

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(table.visible(self.table))

    @property
    def name(self) -> str:
        """What messages call it."""
        return str(self.source or self.base)

    @property
    def is_recording(self) -> bool:
        """Whether it was read from one audio file."""
        return self.is_folder and self.source is not None and self.source.is_file()

    @property
    def is_plain(self) -> bool:
        """Whether its rows are a folder's whole files, with no more than their paths tell."""
        return self.is_folder and set(self.columns) <= {"id", "path", "speaker"}

    @property
    def origin(self) -> str:
        """Tells the outputs of this corpus from another's."""
        source = self.source and self.source.resolve()
        return str(source.parent if source and source.name == "wav.scp" else source or self.base)

    def keep(self, condition: str) -> "Corpus":
        """Return the rows for which a condition holds.

        Parameters
        ----------
        condition
            In SQL's syntax, such as `duration > 2 and speaker in ('ann', 'bob')`. If it needs
            `duration`, `sample_rate` or `channels` and the table lacks them, headers are read.

        Returns
        -------
        Corpus
        """
        from kervox.corpus.conditions import mentions, rows_where

        corpus = self.measured([name for name in MEASURED if mentions(condition, name)])
        absent = {
            name: [None] * len(self)
            for name in ("start", "end", "channel")
            if name not in self.table
        }
        rows = rows_where(table.visible(corpus.table) | absent, condition)
        if corpus is not self:  # A file that cannot be measured is a failure, and is not dropped.
            rows = sorted(
                {*rows, *(r for r, cause in enumerate(table.get(corpus.table, CAUSE)) if cause)}
            )
        return corpus.take(rows)

    def take(self, rows: Iterable[int]) -> "Corpus":
        """Return the rows at these positions."""
        return replace(self, table=table.take(self.table, list(rows)))

    def with_columns(self, columns: Mapping[str, Any]) -> "Corpus":
        """Return it with these columns added or replaced. Each has a value for every row."""
        return replace(self, table=self.table | dict(columns))

    def to_frame(self) -> "pandas.DataFrame":
        """Return the table as a pandas data frame, which `from_frame` takes back."""
        from kervox.corpus.frames import frame_of

        spans = {
            name: table.get(self.table, name)
            for name in ("start", "end", "channel")
            if name not in self.table
        }
        frame = frame_of(table.visible(self.table) | spans)
        frame.attrs["kervox"] = {"base": self.base, "kind": self.kind, "notes": self.notes}
        return frame

    def write(self, path: PathLike, format: str | None = None, *, overwrite: bool = False) -> None:
        """Write the table as a manifest that names the audio where it is.

        Parameters
        ----------
        path
            The manifest, or a folder for it.
        format
            `csv`, `kaldi`, `lhotse` or `nemo`. By default the name tells, or else `kind`. A
            folder of `audiofolder`, `parquet` or `webdataset` holds the audio too, so
            `kervox.export` writes it.
        overwrite
            Replace a file that holds something else.
        """
        kind, manifest = manifest_for(locate(path), format, self.kind)
        if manifest is None:
            kervox.export(self, path, format=kind, overwrite=overwrite)
            return
        columns = table_to_save(self.measured(NEEDED.get(kind, ())).table, kind)
        save_files(manifest, manifest_files(columns, kind, manifest.name, self.notes), overwrite)

    def resegmented(
        self, segments: PathLike | None, channels: str, encoding: str | None
    ) -> "Corpus":
        """Return it cut into an RTTM file's turns, and with `separate` channels."""
        if channels not in ("together", "separate"):
            raise UsageError(f"channels must be together or separate, not {channels!r}")
        corpus = self
        if segments is not None:
            if not (rttm := locate(segments)).is_file():
                raise UsageError(f"{rttm}: no such file")
            turns = cut_into_turns(self.table, names_of(self.table, self.base), rttm, encoding)
            columns = completed(turns, self.base, None, str(rttm))
            corpus = replace(self, table=columns, manifests=[*self.manifests, rttm])
        if channels == "separate":
            corpus = replace(corpus, table=separate_channels(corpus.table, corpus.segments))
        return corpus

    def measured(self, names: Iterable[str] = (*MEASURED, LENGTH)) -> "Corpus":
        """Return it with those columns, from its recordings' headers where they are missing."""
        if all(is_known(self.table, name) for name in names):
            return self
        return replace(self, table=with_measures(self.table, self.segments))

    @cached_property
    def _stamped(self) -> tuple[list[Segment], set[Any]]:
        return make_segments(self.table, self.base, self.base if self.is_folder else None)

    @property
    def segments(self) -> list[Segment]:
        """The rows as workers get them, with their files as they were when first asked for."""
        return self._stamped[0]

    @property
    def identities(self) -> set[Any]:
        """Those of its recordings and manifests, which no output may replace."""
        return self._stamped[1] | {
            status_of(file).identity for file in self.manifests if file.exists()
        }


def _finder(folder: Location, root: PathLike | None, notes: Notes) -> Callable[[str], str]:
    if root is not None:
        return PathFinder([str(locate(root).resolve())]).find
    roots = [str(folder.resolve())]
    if (noted := notes.get("root")) and (is_url(noted) or os.path.isdir(noted)):
        return PathFinder([noted]).find
    return PathFinder(roots if is_url(roots[0]) else [*roots, os.getcwd()]).find
