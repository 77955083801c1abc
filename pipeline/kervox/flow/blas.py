"""One BLAS thread per task: tiles are too small to share, and Dask already fills the cores."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  Compiled loops use SciPy's BLAS, so it must be loaded.

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit holds for the whole process, so the last thread to leave is the one to lift it."""
    global _users
    with _lock:
        if _users == 0:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _limit.close()
