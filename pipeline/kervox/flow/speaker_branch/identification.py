"""`identify` and `verify`."""

from typing import TYPE_CHECKING

from kervox.corpus.tables import table_bytes
from kervox.errors import UsageError
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.outputs.destinations import check_table
from kervox.flow.outputs.results import log_failures
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.runner import Runner
from kervox.flow.speaker_branch.decisions import (
    Identification,
    Identity,
    Verification,
    identities,
    verdicts,
)
from kervox.flow.speaker_branch.model_file import names_in, read_attributes
from kervox.flow.speaker_branch.scoring import Matches, match_recordings
from kervox.storage.locations import Location, PathLike, locate

if TYPE_CHECKING:
    from distributed import Client

# Less audio than this is scored before a cluster could start.
_SMALL_CORPUS_BYTES = 16e6


def identify(
    model: PathLike,
    source: PathLike,
    *,
    output: PathLike | None = None,
    closed_set: bool = False,
    workers: int | None = None,
    cluster: PathLike | None = None,
    client: "Client | None" = None,
    overwrite: bool = False,
    speaker_level: int = 1,
    progress: bool = False,
) -> Identification:
    """Name the speaker of a file, or of each recording in a corpus.

    Parameters
    ----------
    output
        A CSV file for the rows. It replaces an earlier one, and other files only on `overwrite`.
    closed_set
        Name the nearest speaker however low the score. Without speech the answer is still unknown.

    The other options are `enhance`'s.
    """
    attributes = read_attributes(path := locate(model))
    runner = Runner(workers, cluster, client, progress)
    catalogue = Catalogue.of(source, speaker_level)
    if output is None:
        return identities(attributes, _match(path, catalogue, None, runner), closed_set)

    table = locate(output)
    check_table(table, Identity._fields, [catalogue.listing], overwrite)
    workspace = Workspace.beside(table)
    with workspace.held(table):
        result = identities(attributes, _match(path, catalogue, None, runner), closed_set)
        save_table(table, result, workspace)
    return result


def verify(
    model: PathLike,
    speaker: str,
    source: PathLike,
    *,
    workers: int | None = None,
    cluster: PathLike | None = None,
    client: "Client | None" = None,
    progress: bool = False,
) -> Verification:
    """Accept or reject each recording as `speaker`'s, by the model's threshold."""
    attributes = read_attributes(path := locate(model))
    names = names_in(attributes)
    if speaker not in names:
        raise UsageError(f"{model}: no speaker named {speaker} is enrolled")
    if attributes["calibration"] is None:
        raise UsageError(f"{model}: it has no threshold; train it with the robust recipe")
    runner, catalogue = Runner(workers, cluster, client, progress), Catalogue.of(source)
    matches = _match(path, catalogue, names.index(speaker), runner)
    return verdicts(attributes["calibration"]["threshold"], matches)


def save_table(table: Location, result: Identification, workspace: Workspace) -> None:
    workspace.write_whole(table, table_bytes(Identity._fields, result.rows))


def _match(model: Location, catalogue: Catalogue, claimed: int | None, runner: Runner) -> Matches:
    sources = catalogue.listing.sources
    small = len(sources) == 1 or sum(source.size for source in sources) < _SMALL_CORPUS_BYTES
    runner.needs.read(model)
    with runner:
        recordings, unreadable = catalogue.survey(sources, runner, small=small)
        matches, failures = match_recordings(model.resolve(), recordings, claimed, runner, small)
    failures = sorted(catalogue.listing.failures + unreadable + failures)
    log_failures(failures)
    return matches, failures
