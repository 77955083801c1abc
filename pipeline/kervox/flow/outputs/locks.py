"""Keeping a second run out of an output. A lock ends with its owner."""

import json
import os
import random
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from kervox.storage.locations import Location, children
from kervox.storage.remote import RemotePath

_BEAT_SECONDS, _LEASE_SECONDS = 2.0, 30.0
_TRIES = 4


class LockedError(Exception):
    """Another run holds the lock."""


def lock(folder: Location) -> AbstractContextManager[None]:
    return _lease(folder / "locks") if isinstance(folder, RemotePath) else _file_lock(folder)


@contextmanager
def _file_lock(folder: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    held = FileLock(folder / "lock", blocking=False)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held.acquire()
    except Timeout:
        raise LockedError from None
    try:
        yield
    finally:
        held.release()


@contextmanager
def _lease(folder: RemotePath) -> Iterator[None]:
    """Object stores have no locks. A run writes its claim, and has won if it then sees no other."""
    claim, owner, ended = folder / uuid.uuid4().hex, _owner(os.getpid()), threading.Event()

    def beat() -> None:
        claim.write_bytes(json.dumps({"owner": owner, "time": time.time()}).encode())

    def keep_beating() -> None:
        while not ended.wait(_BEAT_SECONDS):
            with suppress(OSError):
                beat()

    for _ in range(_TRIES):
        for rival in children(folder):
            _outlast(rival)
        beat()
        if children(folder) == [claim]:
            break
        claim.unlink()  # Two began together.
        time.sleep(random.random())
    else:
        raise LockedError
    heart = threading.Thread(target=keep_beating, daemon=True)
    heart.start()
    try:
        yield
    finally:
        ended.set()
        heart.join()
        claim.unlink(missing_ok=True)


def _outlast(claim: Location) -> None:
    """Remove a dead run's claim, or raise. Another machine's run is alive if its claim changes."""
    with suppress(FileNotFoundError):
        first = claim.read_bytes()
        owner = json.loads(first)["owner"]
        if owner["machine"] != _machine():
            deadline = time.monotonic() + _LEASE_SECONDS
            while time.monotonic() < deadline:
                time.sleep(_BEAT_SECONDS / 4)
                if claim.read_bytes() != first:
                    raise LockedError
        elif _owner(owner["pid"]) == owner:
            raise LockedError
        claim.unlink()


def _owner(pid: int) -> dict[str, Any] | None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            started = round(process.create_time() - psutil.boot_time(), 1)
            return {"machine": _machine(), "pid": pid, "started": started}
    return None


def _machine() -> str:
    """Name the space that process numbers belong to. Containers may share a host name."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return socket.gethostname()
