"""What a run reports."""

import logging
from dataclasses import dataclass

from kervox.corpus.records import Failure

logger = logging.getLogger("kervox")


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
