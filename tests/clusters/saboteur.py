"""Preloaded into workers. It logs and holds their tasks, and dies on reading a poisoned file."""

import os
import signal
import time
from pathlib import Path

from kervox.audio import sndfile
from kervox.flow import tasks

POISONED_RATE = 16001


class Log:
    """The tasks that workers have begun, each as its stage, its seconds and its process."""

    def __init__(self):
        self._path = Path(os.environ["KERVOX_TEST_LOG"])
        self._limit = self._path.with_name("limit")

    def clear(self):
        self._path.write_text("")
        self.release()

    def tasks(self):
        lines = (line.split() for line in self._path.read_text().split("\n")[:-1])
        return [(stage, float(seconds), int(pid)) for stage, seconds, pid in lines]

    def hold_after(self, count):
        self._limit.write_text(str(count))

    def release(self):
        self._limit.write_text("inf")

    def begin(self, stage, seconds):
        with self._path.open("a") as file:
            file.write(f"{stage} {seconds} {os.getpid()}\n")
        number = len(self.tasks())
        while number > float(self._limit.read_text() or 0):
            time.sleep(0.01)


def dask_setup(worker):
    run, read = tasks.Call.__call__, sndfile._read

    def logged(call, *earlier):
        Log().begin(call.stage, call.seconds)
        return run(call, *earlier)

    def read_or_die(file, *arguments):
        if file.samplerate == POISONED_RATE:
            os.kill(os.getpid(), signal.SIGKILL)
        return read(file, *arguments)

    tasks.Call.__call__, sndfile._read = logged, read_or_die
