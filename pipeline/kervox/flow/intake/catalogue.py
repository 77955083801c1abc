"""A command's input, whether it is a file, a folder or a store."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kervox.corpus.discovery import Listing, is_store, list_corpus
from kervox.corpus.records import Failure, Recording, Source
from kervox.flow.intake.survey import survey
from kervox.flow.outputs.results import log_passed_over
from kervox.flow.scheduling.runner import Runner


@dataclass(frozen=True)
class Catalogue:
    """`stored` is a store's index, which makes reading headers unnecessary."""

    root: Path
    listing: Listing
    stored: dict[Source, Recording] | None = None

    @classmethod
    def of(cls, root: Path, speaker_level: int = 1, output: Path | None = None) -> "Catalogue":
        if is_store(root):
            from kervox.corpus.store import read_index

            stored = {recording.source: recording for recording in read_index(root)}
            return cls(root, Listing(list(stored)), stored)
        listing = list_corpus(root, speaker_level)
        log_passed_over(listing, output)
        return cls(root, listing)

    def without(self, names: Container[str]) -> "Catalogue":
        sources = [source for source in self.listing.sources if source.name not in names]
        return replace(self, listing=replace(self.listing, sources=sources, failures=[]))

    def located(self, failures: Sequence[Failure]) -> list[Failure]:
        """Put the root before their names, for a command that has several inputs."""
        folder = self.root.parent if self.root.is_file() else self.root
        return sorted(Failure(str(folder / name), cause) for name, cause in failures)

    def survey(
        self, sources: Sequence[Source], runner: Runner, *, small: bool = False
    ) -> tuple[list[Recording], list[Failure]]:
        if self.stored is None:
            return survey(sources, runner, small=small)
        return [self.stored[source] for source in sources], []
