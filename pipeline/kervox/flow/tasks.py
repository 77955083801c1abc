"""A call for a worker, and how its errors come back."""

import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from kervox.errors import KervoxError
from kervox.flow.blas import one_blas_thread


class Call(NamedTuple):
    """The part of a task that a worker gets. It is called with its dependencies' results."""

    stage: str
    seconds: float
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    uses_blas: bool

    def __call__(self, *earlier: Any) -> Any:
        if error := next((result for result in earlier if isinstance(result, Exception)), None):
            return error
        try:
            with one_blas_thread() if self.uses_blas else nullcontext():
                return self.function(*self.arguments)
        except Exception as error:
            return portable(error)


class Task:
    """A call for a worker. One that raises, or that kills its workers, has the error as `result`.

    Attributes
    ----------
    stage, seconds
        Its name on the dashboard, and the audio that it does.
    after
        The tasks that it depends on. If one of them fails, so does it, with the same error.
    then
        Called in the client with its result, and returns any further tasks.
    """

    def __init__(
        self,
        stage: str,
        function: Callable[..., Any],
        *arguments: Any,
        seconds: float = 0.0,
        after: Sequence["Task"] = (),
        uses_blas: bool = True,
    ) -> None:
        self.stage, self.seconds, self.after = stage, seconds, after
        self.call = Call(stage, seconds, function, arguments, uses_blas)
        self.then: Callable[[Any], Iterable[Task]] = lambda result: ()
        self.result: Any = None


def portable(error: Exception) -> Exception:
    """Return an error as a value. If it is a bug, it keeps the worker's traceback as a note."""
    if not isinstance(error, KervoxError | OSError):
        error.add_note("In a worker:\n" + "".join(traceback.format_exception(error)).rstrip())
    error.__context__ = None
    return error.with_traceback(None)
