"""The local cluster: one process per worker, listening on loopback only."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distributed import Client

LOOPBACK = "127.0.0.1"
DASHBOARD_ADDRESS = f"{LOOPBACK}:8787"

_WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # With Dask's own threshold, glibc hands every block's arrays back to the kernel.
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
}


# Dask's watchers wake every 10 to 20 ms by default, and take the GIL from the task each time.
_DASK_DEFAULTS = {
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.low-level-log-length": 10,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.profile.interval": "100ms",
    "distributed.worker.memory.monitor-interval": "500ms",
    "distributed.scheduler.allowed-failures": 1,
    # Or Dask closes a nanny for good if its worker is down again 15 s after an earlier crash.
    "distributed.deploy.lost-worker-timeout": "365d",
}


def default_workers() -> int:
    from dask.system import CPU_COUNT

    return int(CPU_COUNT)


@contextmanager
def local_cluster(
    workers: int,
    options: Mapping[str, Any] = {},
    config: Mapping[str, Any] = {},
    preload: Sequence[str] = (),
) -> Iterator["Client"]:
    """Start a cluster with a dashboard, and yield a client that is not made Dask's default.

    `options` go to `LocalCluster`, and `config` to Dask. Workers `preload` those modules.
    """
    with ExitStack() as stack:
        stack.enter_context(_process_state_for_workers())
        start_method = _begin_loading_workers(preload)

        import dask
        import distributed.utils
        from distributed import Client, LocalCluster

        from kervox.flow.clusters.dashboard import DaskPagesOnDemand

        # Or Dask would load pandas here, to name it for a fork server that is running already.
        distributed.utils._forkserver_preload_set = True
        processes = {
            "distributed.worker.multiprocessing-method": start_method,
            "distributed.nanny.pre-spawn-environ": _WORKER_ENVIRONMENT,
        }
        stack.enter_context(dask.config.set({**_DASK_DEFAULTS, **processes, **config}))
        defaults: dict[str, Any] = {
            "n_workers": workers,
            "threads_per_worker": 1,
            "protocol": "tls" if options.get("security") else "tcp",
            "host": None if "interface" in options else LOOPBACK,
            "dashboard_address": DASHBOARD_ADDRESS,
            "scheduler_kwargs": {"dashboard": False},
            "silence_logs": logging.CRITICAL,
        }
        if options.get("processes", True):
            # The process that they are forked from may be older than the caller's credentials.
            defaults["env"] = dict(os.environ)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"Port \d+ is already in use")
            cluster = stack.enter_context(LocalCluster(**{**defaults, **options}))
        if "scheduler_kwargs" not in options:
            DaskPagesOnDemand(cluster.scheduler)
        yield stack.enter_context(Client(cluster, set_as_default=False))


def _begin_loading_workers(preload: Sequence[str]) -> str:
    """Load the workers' libraries once, while this process loads Dask; return the start method."""
    if sys.platform != "linux":  # Elsewhere, system libraries do not survive a fork.
        return "spawn"
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload([f"{__package__}.worker_preload", *dict.fromkeys(preload)])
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
