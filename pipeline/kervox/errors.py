"""The exceptions that Kervox raises, and the failures that it lists."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

logger = logging.getLogger("kervox")


class KervoxError(Exception):
    """The root of Kervox's exceptions."""


class UsageError(KervoxError, ValueError):
    """A wrong call: a bad setting, array or path. The command line exits with status 2."""


class RecordingError(KervoxError):
    """One recording cannot be processed. The message is the cause; a run adds the name."""


class MiscountedError(RecordingError):
    """A recording's header gave the wrong length, so it has to be read again to its end."""


class ClusterError(KervoxError):
    """The cluster cannot be started or used, or was lost. Finished work is kept."""


class Failure(NamedTuple):
    """A file, or a segment by its id, that could not be processed."""

    name: str
    cause: str


def cause_of(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error) if isinstance(error, KervoxError) else f"{type(error).__name__}: {error}"


def log_failures(failures: Iterable[Failure]) -> None:
    for name, cause in failures:
        logger.warning("Failed: %s: %s", name if name.isprintable() else ascii(name), cause)


def missing_extra(extra: str) -> str:
    return f"it needs an extra: run pip install '.[{extra}]' in Kervox's folder"
