"""A Dask scheduler and workers as separate programs, and the cluster.yaml that names them."""

import json
from contextlib import contextmanager

from tests.processes import LOOPBACK, command, is_listening, server, wait_until


def cluster_file(folder, **settings):
    (path := folder / "cluster.yaml").write_text(json.dumps(settings))
    return path


def address_file(folder, address, **settings):
    return cluster_file(folder, type="address", options={"address": address}, **settings)


@contextmanager
def scheduler(port, *flags, **options):
    where = "--host", LOOPBACK, "--port", port, "--dashboard-address", f"{LOOPBACK}:0"
    with server(command("scheduler", *where, *flags, module="dask"), **options) as process:
        wait_until(lambda: is_listening(port))
        yield process


def worker(address, *flags, **options):
    where = "--host", LOOPBACK, "--dashboard-address", f"{LOOPBACK}:0", "--no-dashboard"
    size = "--nthreads", 1, "--no-nanny"
    return server(command("worker", address, *where, *size, *flags, module="dask"), **options)
