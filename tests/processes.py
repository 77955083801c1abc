"""Starting real programs for a test, and ending them."""

import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import partial

import psutil

LOOPBACK = "127.0.0.1"


def command(*arguments, module="kervox"):
    return [sys.executable, "-m", module, *map(str, arguments)]


def wait_until(condition):
    deadline = time.monotonic() + 40
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def free_port():
    with socket.create_server((LOOPBACK, 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def family_of(process):
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


@contextmanager
def server(arguments, **options):
    """Yield a process, and kill it with its children afterwards."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen(list(map(str, arguments)), **quiet | options) as process:
        try:
            yield process
        finally:
            for member in family_of(process):
                with suppress(psutil.NoSuchProcess):
                    member.kill()


def kervox_process(*arguments, **options):
    # Tests run in a shell's background inherit an ignored SIGINT.
    heed_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return server(
        command(*arguments),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=heed_interrupts,
        **options,
    )
