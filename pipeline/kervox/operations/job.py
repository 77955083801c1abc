"""The options that commands share, and reading a command's input with them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any, TypeAlias

from kervox.audio.conversion import Conversion
from kervox.corpus.columns import LINE
from kervox.corpus.corpus import Corpus
from kervox.corpus.kinds.interface import KINDS
from kervox.errors import UsageError, logger
from kervox.flow.executor import Executor
from kervox.storage.locations import Location, PathLike

Source: TypeAlias = PathLike | Corpus | Iterable[PathLike]

_RUNNING = ("workers", "cluster", "client", "progress")
_READING = ("root", "encoding", "segments", "channels", "speaker_level")
_CONVERTING = tuple(field.name for field in fields(Conversion))


class Job:
    """One call of a command. It takes the shared options out of those that it was given.

    What is left is in `settings`. A command that takes none says so with `has_settings`.
    """

    def __init__(
        self, options: dict[str, Any], *, writes_audio: bool = False, has_settings: bool = False
    ) -> None:
        def take(names: Iterable[str]) -> dict[str, Any]:
            return {name: options.pop(name) for name in names if name in options}

        self.executor, self._reading = Executor(**take(_RUNNING)), take(_READING)
        self._keep, self.overwrite = options.pop("keep", None), options.pop("overwrite", False)
        self.conversion = Conversion(**take(_CONVERTING if writes_audio else ()))
        layout = take(("format", "cut") if writes_audio else ())
        self.format, self.cut = layout.get("format"), bool(layout.get("cut"))
        if self.format not in (None, *KINDS):
            raise UsageError(f"format must be one of {', '.join(KINDS)}, not {self.format!r}")
        self.settings = options
        if options and not has_settings:
            raise UsageError(f"there is no option {next(iter(options))!r}")
        # The identities of all that was read, which no output may replace.
        self.sources = set[Any]()
        self.passed_over = Counter[str]()

    @property
    def chooses_rows(self) -> bool:
        """Whether any option makes the rows other than the input's own."""
        cuts = self._reading.get("segments"), self._reading.get("channels") == "separate"
        return self._keep is not None or any(cuts)

    def read(
        self,
        source: Source,
        output: Location | None = None,
        *,
        main: bool = True,
        keep: bool = True,
    ) -> Corpus:
        """Read an input. The options that choose rows apply only to the `main` one."""
        reading = self._reading
        if not main:
            reading = {name: reading[name] for name in ("encoding",) if name in reading}
        if isinstance(source, Corpus):
            cuts = reading.get("segments"), reading.get("channels", "together")
            corpus = replace(source).resegmented(*cuts, reading.get("encoding"))
        else:
            corpus = Corpus.read(source, **reading)
        for folder in corpus.earlier_outputs:
            if output is None or folder != output.resolve():
                logger.warning("Passed over %s: it is the output of an earlier run", folder)
        self.sources |= corpus.identities
        self.passed_over += corpus.passed_over
        _check_some_exist(corpus)
        return self.kept(corpus) if main and keep else corpus

    def kept(self, corpus: Corpus) -> Corpus:
        if self._keep is not None:
            corpus = corpus.keep(self._keep)
        if not len(corpus):
            raise UsageError(f"{corpus.name}: no rows are left to work on")
        return corpus


def _check_some_exist(corpus: Corpus) -> None:
    """One wrong folder loses every row, and is one mistake."""
    segments = corpus.segments
    if not corpus.is_folder and segments and all("No such file" in each.cause for each in segments):
        rows = "lines" if LINE in corpus.table else "rows"
        raise UsageError(
            f"{corpus.name}: none of its {rows} names a file that exists, such as "
            f"{segments[0].path}; give the folder that its paths start from with --root"
        )
