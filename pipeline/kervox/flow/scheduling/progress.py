"""Progress on standard error: a bar in a terminal, and occasional lines elsewhere."""

import sys
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import rich.progress

_SECONDS_BETWEEN_LINES = 10.0


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


class Progress:
    """Counts the seconds of audio done. Unless `shown`, it prints nothing."""

    def __init__(self, shown: bool) -> None:
        self.shown, self._label = shown, ""
        self._total = self._done = 0.0
        self._started = self._printed = time.monotonic()
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._end()

    def _end(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None
        elif self.shown and self._done:
            self.note(self._status())

    def note(self, text: str) -> None:
        if self.shown:
            print(text, file=sys.stderr, flush=True)

    def begin(self, total_seconds: float, stage: str = "") -> None:
        self._end()
        self._total, self._done, self._started = total_seconds, 0.0, time.monotonic()
        self._label = f"{stage}: " if stage else ""
        if self.shown and total_seconds and sys.stderr.isatty():
            from rich import console, progress

            self._bar = progress.Progress(
                progress.BarColumn(bar_width=24),
                progress.TextColumn("{task.description}"),
                console=console.Console(stderr=True),
            )
            self._bar.add_task(self._status(), total=total_seconds)
            self._bar.start()

    def revise(self, *, expected: float, actual: float) -> None:
        """Correct the total, once it is known how much of a file is left to do."""
        self._total += actual - expected

    def advance(self, seconds: float) -> None:
        self._done = min(self._done + seconds, self._total)
        if self._bar is not None:
            self._bar.update(
                self._bar.task_ids[0],
                completed=self._done,
                total=self._total,
                description=self._status(),
            )
        elif self._done and time.monotonic() - self._printed >= _SECONDS_BETWEEN_LINES:
            self._printed = time.monotonic()
            self.note(self._status())

    def _status(self) -> str:
        status = f"{self._label}{clock(self._done)} of {clock(self._total)} of audio"
        if not self._done:
            return status
        speed = self._done / (time.monotonic() - self._started)
        left = clock((self._total - self._done) / speed)
        return f"{status}, {speed:,.{0 if speed >= 10 else 1}f}x real time, {left} left"
