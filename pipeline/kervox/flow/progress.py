"""A run's progress: a bar in a terminal, plain lines elsewhere, and the dashboard's figures."""

import sys
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    import rich.progress

_SECONDS_BETWEEN_LINES = 10.0
_FAILURES_SHOWN, _STAGES_SHOWN = 100, 20


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


@dataclass
class Stage:
    """Work that is counted in seconds of audio, in files, or not at all.

    It has several names when its tasks serve both branches.
    """

    names: Sequence[str]
    seconds: float = 0.0
    files: int = 0
    seconds_done: float = 0.0
    files_done: int = 0
    by_worker: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None

    @property
    def elapsed(self) -> float:
        return max((self.ended or time.monotonic()) - self.started, 1e-9)

    @property
    def share(self) -> float:
        """The fraction that is done."""
        if self.seconds:
            return min(self.seconds_done / self.seconds, 1)
        return self.files_done / self.files if self.files else float(self.ended is not None)

    def figures(self) -> dict[str, str]:
        """Return what is known of it, as text."""
        known = {}
        if self.seconds:
            known["audio"] = f"{clock(self.share * self.seconds)} of {clock(self.seconds)}"
        if self.files:
            known["files"] = f"{self.files_done:,} of {self.files:,}"
        if self.seconds_done:
            known["speed"] = _speed(self.seconds_done / self.elapsed)
        if self.share and self.ended is None:
            known["left"] = clock(self.elapsed * (1 / self.share - 1))
        return known

    def __str__(self) -> str:
        units = {"audio": "of audio", "files": "files", "speed": "real time", "left": "left"}
        parts = (f"{value} {units[name]}" for name, value in self.figures().items())
        return f"{self.names[0]}: {', '.join(parts) or 'running'}"


def _speed(ratio: float) -> str:
    return f"{ratio:,.{0 if ratio >= 10 else 1}f}x"


class Progress:
    """Unless `shown`, it prints nothing."""

    def __init__(self, shown: bool) -> None:
        self.shown, self.stage = shown, Stage(["Working"])
        self._stages = deque[Stage](maxlen=_STAGES_SHOWN)
        self._failures, self._failed = deque[tuple[str, str]](maxlen=_FAILURES_SHOWN), 0
        self._printed = time.monotonic()
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.end()

    def note(self, text: str) -> None:
        if self.shown:
            print(text, file=sys.stderr, flush=True)

    def begin(self, *names: str, seconds: float = 0.0, files: int = 0) -> None:
        self.end()
        self.stage = Stage(names, seconds, files)
        self._stages.append(self.stage)

    def end(self) -> None:
        if self.stage.ended is not None:
            return
        self.stage.ended = time.monotonic()
        if self._bar is not None:
            self._bar.stop()
            self._bar = None
        if self.stage.seconds_done:
            self.note(str(self.stage))

    def skip(self, seconds: float) -> None:
        """Take audio off the total, once it is known that an earlier run has done it."""
        self.stage.seconds -= seconds

    def advance(self, seconds: float, worker: str = "") -> None:
        self.stage.seconds_done += seconds
        self.stage.by_worker[worker] += seconds

    def fail(self, failures: Sequence[tuple[str, str]]) -> None:
        self._failures.extend(failures)
        self._failed += len(failures)

    def tick(self) -> None:
        """Show the state, if it is time to."""
        if not self.shown or self.stage.ended is not None:
            return
        if sys.stderr.isatty():
            self._draw()
        elif time.monotonic() - self._printed >= _SECONDS_BETWEEN_LINES:
            self._printed = time.monotonic()
            self.note(str(self.stage))

    def snapshot(self, workers: Sequence[str]) -> dict[str, Any]:
        """Return what the dashboard's page shows."""
        stage = self.stage
        return {
            "stages": [
                {"name": name, "share": each.share, "ended": bool(each.ended), **each.figures()}
                for each in self._stages or [stage]
                for name in each.names
            ],
            "workers": [
                [name, clock(stage.by_worker[name]), _speed(stage.by_worker[name] / stage.elapsed)]
                for name in sorted(workers)
            ],
            "failed": self._failed,
            "failures": list(self._failures),
        }

    def _draw(self) -> None:
        if self._bar is None:
            from rich import console, progress

            self._bar = progress.Progress(
                progress.BarColumn(bar_width=12),
                progress.TextColumn("{task.description}"),
                console=console.Console(stderr=True),
                transient=True,
            )
            self._bar.add_task("", total=1)
            self._bar.start()
        self._bar.update(
            self._bar.task_ids[0], completed=self.stage.share, description=str(self.stage)
        )
