"""What a command that writes audio returns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from kervox.errors import Failure


@dataclass(frozen=True)
class RunResult:
    """The outcome of a command that writes audio or a store.

    Attributes
    ----------
    done, up_to_date
        The files or segments that this run finished, and those that an earlier run had.
    seconds
        The duration of the audio in `done`.
    failures
        Each bad file's name, or segment's id, and cause. They are also logged, to `kervox`.
    left_over
        The outputs of earlier runs on this corpus that no row has now. They are not removed.
    passed_over
        How many of a folder's files are not recordings, by extension.
    below_loudness
        The rows whose peaks kept them from reaching the loudness that was asked for.
    """

    done: int
    up_to_date: int
    seconds: float
    failures: list[Failure]
    left_over: int = 0
    passed_over: Mapping[str, int] = field(default_factory=Counter)
    below_loudness: int = 0
