"""The local cluster: one process per worker, listening on loopback only."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from distributed import Client

_LOOPBACK = "127.0.0.1"
_DASHBOARD_PORT = 8787

_WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # With Dask's own threshold, glibc hands every block's arrays back to the kernel.
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
}


@contextmanager
def local_cluster(workers: int) -> Iterator["Client"]:
    """Start a cluster with a dashboard, and yield a client that is not made Dask's default."""
    with ExitStack() as stack:
        stack.enter_context(_process_state_for_workers())
        start_method = _begin_loading_workers()

        import dask
        from distributed import Client, LocalCluster

        config = {
            "distributed.worker.multiprocessing-method": start_method,
            "distributed.nanny.pre-spawn-environ": _WORKER_ENVIRONMENT,
        }
        stack.enter_context(dask.config.set(config))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"Port \d+ is already in use")
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                protocol="tcp",
                host=_LOOPBACK,
                dashboard_address=f"{_LOOPBACK}:{_DASHBOARD_PORT}",
                worker_dashboard_address=None,
                silence_logs=logging.CRITICAL,
            )
        stack.enter_context(cluster)
        yield stack.enter_context(Client(cluster, set_as_default=False))


def _begin_loading_workers() -> str:
    """Load the workers' libraries once, while this process loads Dask; return the start method."""
    if sys.platform != "linux":  # Elsewhere, system libraries do not survive a fork.
        return "spawn"
    from multiprocessing import forkserver

    in_use = [name for name in list(sys.modules) if name.startswith("kervox.flow.")]
    forkserver.set_forkserver_preload(["kervox.flow.clusters.worker_preload", *in_use])
    forkserver.ensure_running()
    return "forkserver"


@contextmanager
def _process_state_for_workers() -> Iterator[None]:
    """Set what workers inherit, and put it back afterwards.

    The main module is hidden, or `multiprocessing` would run the caller's script in each worker.
    """
    main = sys.modules["__main__"]
    saved = {name: os.environ.get(name) for name in (*_WORKER_ENVIRONMENT, "PYTHONHASHSEED")}
    sys.modules["__main__"] = ModuleType("__main__")
    os.environ.update(_WORKER_ENVIRONMENT)
    try:
        yield
    finally:
        sys.modules["__main__"] = main
        for name, value in saved.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
