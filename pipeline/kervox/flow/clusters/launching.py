"""Starting or joining the cluster that a cluster.yaml describes."""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
from distributed import Client, Security
from distributed.core import Status
from distributed.utils import silence_logging_cmgr

from kervox.errors import ClusterError
from kervox.flow.clusters.local import DASHBOARD_ADDRESS, LOOPBACK, default_workers, local_cluster
from kervox.flow.clusters.options import is_job_queue, manager_of
from kervox.flow.clusters.settings import Settings

_SECONDS_TO_CLOSE = 60


@contextmanager
def launch(
    settings: Settings, workers: int | None, preload: list[str]
) -> Iterator[tuple[Client, int]]:
    """Yield a client, and the threads that its cluster is expected to grow to."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({**_tls_config(settings), **settings.config}))
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", r"Port \d+ is already in use")
                client, expected = _start(settings, workers, preload, stack)
        except Exception as error:
            cause = str(error).strip() or type(error).__name__
            raise ClusterError(f"{settings.file}: the cluster did not start: {cause}") from error
        yield client, expected


def _start(
    settings: Settings, workers: int | None, preload: list[str], stack: ExitStack
) -> tuple[Client, int]:
    options, seconds = dict(settings.options), settings.seconds_to_wait
    if settings.type == "address":
        defaults = {"timeout": seconds, "set_as_default": False}
        client = _within(seconds + 1, lambda: Client(**{**defaults, **options}))
        stack.callback(_close, client)
        return client, 0

    if settings.is_local:
        if workers is not None:
            options |= {"n_workers": workers, "threads_per_worker": 1}
        if settings.tls is not None:
            options["security"] = Security()
        count = max(1, default_workers() // options.get("threads_per_worker", 1))
        client = stack.enter_context(local_cluster(count, options, settings.config, preload))
        cluster: Any = client.cluster
    else:
        manager = manager_of(settings)
        if settings.type == "ssh":
            options = _with_ssh_defaults(options)
        elif is_job_queue(manager):
            options = _with_queue_defaults(options, manager)
        cluster = _within(seconds, lambda: manager(**options))
        stack.callback(_close, cluster)
        client = Client(cluster, set_as_default=False)
        stack.callback(_close, client)
        if is_job_queue(manager):
            _submit_jobs(cluster, settings, workers)

    if settings.adapt is None:
        return client, len(getattr(cluster, "plan", ()))
    # By default Dask would leave all of the window's short tasks to a few workers, and would
    # give workers back in the pauses between stages.
    cluster.adapt(
        minimum=max(1, settings.adapt.minimum),
        maximum=settings.adapt.maximum,
        target_duration="100ms",
        wait_count=30,
    )
    return client, settings.adapt.maximum


def _tls_config(settings: Settings) -> dict[str, Any]:
    if (tls := settings.tls) is None:
        return {}
    config = {"require-encryption": True, "default-scheme": "tls", "tls.ca-file": str(tls.ca_file)}
    for role in ("client", "scheduler", "worker"):
        config |= {f"tls.{role}.cert": str(tls.cert), f"tls.{role}.key": tls.key and str(tls.key)}
    return {f"distributed.comm.{key}": value for key, value in config.items()}


def _with_ssh_defaults(options: dict[str, Any]) -> dict[str, Any]:
    """Nothing stops the remote processes if this one is killed, so they get timeouts."""
    at_home = {"host": LOOPBACK} if set(options["hosts"]) <= {LOOPBACK, "localhost"} else {}
    scheduler = {"port": 0, "dashboard_address": DASHBOARD_ADDRESS, "idle_timeout": "10 minutes"}
    worker = {"death_timeout": 60, "dashboard_address": f"{LOOPBACK}:0"}
    return options | {
        "scheduler_options": scheduler | at_home | options.get("scheduler_options", {}),
        "worker_options": worker | at_home | options.get("worker_options", {}),
    }


def _with_queue_defaults(options: dict[str, Any], manager: Any) -> dict[str, Any]:
    """The scheduler has to listen on the cluster's network, so it gets keys made for this run."""
    name = options.get("config_name") or manager.job_cls.default_config_name()

    def configured(key: str) -> Any:
        return options.get(key) or dask.config.get(f"jobqueue.{name}.{key}", None)

    defaults: dict[str, Any] = {
        "processes": configured("processes") or configured("cores"),
        "security": Security() if Security().require_encryption else True,
        "shared_temp_directory": configured("shared_temp_directory") or str(Path.home()),
    }
    scheduler = {"dashboard_address": DASHBOARD_ADDRESS} | (configured("scheduler_options") or {})
    options = defaults | options | {"scheduler_options": scheduler, "n_workers": 0}
    return options | {"security": options["security"] or None}


def _submit_jobs(cluster: Any, settings: Settings, workers: int | None) -> None:
    """Wait until the queue has taken them, since Dask would only log a refusal."""

    async def submitted() -> None:
        await cluster
        for name, job in list(cluster.workers.items()):
            if job.job_id is None:
                try:
                    await job  # Again, to hear why.
                except Exception:
                    del cluster.workers[name]
                    job.status = Status.failed
                    raise

    cluster.scale(1 if settings.adapt else workers or settings.options.get("n_workers") or 1)
    cluster.sync(submitted, callback_timeout=settings.seconds_to_wait)


def _within(seconds: float, start: Callable[[], Any]) -> Any:
    """Cluster managers can wait for ever, and cannot be interrupted."""
    started: Future[Any] = Future()

    def run() -> None:
        try:
            started.set_result(start())
        except BaseException as error:
            started.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(seconds)
    if thread.is_alive():
        raise TimeoutError(f"no answer within {seconds:g} s")
    return started.result()


def _close(resource: Any) -> None:
    with suppress(Exception):  # Its other end may be gone.
        _within(_SECONDS_TO_CLOSE, resource.close)
