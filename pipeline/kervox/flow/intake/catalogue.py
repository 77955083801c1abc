"""A command's input, whether it is a file, a folder, a manifest or a store."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace

from kervox.corpus.discovery import Listing, is_store, list_audio
from kervox.corpus.manifests.kaldi import WAV_SCP
from kervox.corpus.manifests.listing import is_manifest, list_manifest
from kervox.corpus.reading import probe
from kervox.corpus.records import Failure, Recording, Source
from kervox.errors import UsageError
from kervox.flow.intake.survey import survey
from kervox.flow.outputs.results import logger
from kervox.flow.scheduling.runner import Runner
from kervox.storage.locations import Location, PathLike, locate


@dataclass(frozen=True)
class Catalogue:
    """`stored` is a store's index, which makes reading headers unnecessary."""

    root: Location
    listing: Listing
    stored: dict[Source, Recording] | None = None
    is_one_recording: bool = False

    @classmethod
    def of(
        cls, given: PathLike, speaker_level: int = 1, output: Location | None = None
    ) -> "Catalogue":
        root = locate(given)
        if speaker_level < 1:
            raise UsageError(f"speaker_level must be 1 or more, not {speaker_level}")
        try:
            catalogue = cls._list(root, speaker_level)
        except OSError as error:
            raise UsageError(f"{root}: {error.strerror}") from None
        listing = catalogue.listing
        if not listing.sources and not listing.failures:
            raise UsageError(
                f"{root}: no recordings found (hidden files, and stores or earlier outputs "
                "inside it, are passed over)"
            )
        for folder in listing.earlier_outputs:
            if output is None or folder != output.resolve():
                logger.warning("Passed over %s: it is the output of an earlier run", folder)
        return catalogue

    @classmethod
    def _list(cls, root: Location, speaker_level: int) -> "Catalogue":
        if is_store(root):
            from kervox.corpus.store import read_index

            stored = {recording.source: recording for recording in read_index(root)}
            return cls(root, Listing(root, list(stored)), stored)
        if root.is_file():
            if is_manifest(root):
                return cls(root, list_manifest(root, speaker_level))
            return cls(root, list_audio(root), is_one_recording=True)
        listing = list_audio(root, speaker_level)
        if (root / WAV_SCP).is_file():
            if not listing.sources:
                return cls(root, list_manifest(root / WAV_SCP, speaker_level))
            logger.warning("Passed over %s: to follow it, name it as the input", root / WAV_SCP)
        return cls(root, listing)

    def without(self, names: Container[str]) -> "Catalogue":
        sources = [source for source in self.listing.sources if source.name not in names]
        return replace(self, listing=replace(self.listing, sources=sources, failures=[]))

    def located(self, failures: Sequence[Failure]) -> list[Failure]:
        """Put the root before their names, for a command that has several inputs."""
        return sorted(Failure(str(self.listing.base / name), cause) for name, cause in failures)

    def survey(
        self,
        sources: Sequence[Source],
        runner: Runner,
        examine: Callable[[Source], Recording] = probe,
        *,
        small: bool = False,
    ) -> tuple[list[Recording], list[Failure]]:
        """Return the recordings that `examine` accepts, in order of name, and the other files."""
        runner.needs.read(*(source.path for source in self.listing.sources[:1]))
        if self.stored is None:
            return survey(sources, runner, examine, small)
        return [self.stored[source] for source in sources], []
