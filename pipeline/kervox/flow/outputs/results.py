"""What a run reports."""

import logging
from dataclasses import dataclass
from pathlib import Path

from kervox.corpus.discovery import Listing
from kervox.corpus.records import Failure

logger = logging.getLogger("kervox")


def log_passed_over(listing: Listing, output: Path | None) -> None:
    for folder in listing.earlier_outputs:
        if output is None or folder != output.resolve():
            logger.warning("Passed over %s: it is the output of an earlier run", folder)


@dataclass(frozen=True)
class RunResult:
    """The outcome of `enhance` or `ingest`.

    Attributes
    ----------
    done, up_to_date
        The files that this run finished, and those that an earlier run had.
    seconds
        The duration of the audio in `done`.
    failures
        Each bad file's name and cause. They are also logged, to the `kervox` logger.
    """

    done: int
    up_to_date: int
    seconds: float
    failures: list[Failure]


def log_failures(failures: list[Failure]) -> None:
    for name, cause in failures:
        logger.warning("Failed: %s: %s", name if name.isprintable() else ascii(name), cause)
