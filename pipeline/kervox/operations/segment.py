"""`segment`: a row for each stretch of speech."""

from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kervox.audio.signal import Signal
from kervox.corpus.corpus import Corpus
from kervox.corpus.segment import Segment
from kervox.corpus.subdividing import subdivided
from kervox.dsp.stretches import cut_at_pauses, find_stretches, padded
from kervox.errors import Failure, UsageError, log_failures
from kervox.flow.operation import Branch, Output, Parts
from kervox.operations.in_memory import signal_of
from kervox.operations.job import Job, Source
from kervox.operations.speech_detection import DetectSpeech, SpeechFrames, detect_in, frames_of
from kervox.operations.table_output import table_output
from kervox.storage.locations import PathLike

_RANGES = {
    "min_pause": (0, 3600),
    "max_duration": (0.5, 10**6),
    "padding": (0, 60),
    "threshold": (0.01, 0.99),
}


class Stretch(NamedTuple):
    """`start` and `end` are seconds in the recording, and `snr` is in dB."""

    start: float
    end: float
    snr: float | None


@dataclass(frozen=True)
class Segmentation:
    """The outcome of `segment`.

    Attributes
    ----------
    rows
        Each stretch of speech, in the order of the input's rows.
    corpus
        The same rows with their files and other columns, for the next command. An array has none.
    without_speech
        The names of the input's rows in which no speech was found.
    done, up_to_date
        The input's rows that this run listened to, and those that an earlier run had.
    failures
        Each bad file's name and cause.
    """

    rows: list[Stretch]
    corpus: Corpus | None = field(default=None, compare=False)
    without_speech: list[str] = field(default_factory=list)
    done: int = field(default=1, compare=False)
    up_to_date: int = field(default=0, compare=False)
    failures: list[Failure] = field(default_factory=list)


class FindStretches(DetectSpeech):
    """Adds `stretches`, a list of what `Stretch` holds."""

    name = "segment"

    def __init__(self, model: PathLike | None, **rules: float) -> None:
        super().__init__(model)
        for name, (least, most) in _RANGES.items():
            if not (isinstance(value := rules[name], Real) and least <= value <= most):
                raise UsageError(f"{name} must be from {least:,} to {most:,}, not {value!r}")
        self.rules = {name: float(value) for name, value in rules.items()}

    @property
    def settings(self) -> tuple[object, ...]:
        return *super().settings, self.rules

    def combine(self, segment: Segment, signal: Signal, parts: Parts) -> Output:
        stretches = self.stretches(frames_of(parts(), signal.sr), signal, segment.start)
        return Output({"stretches": list(map(list, stretches))})

    def stretches(self, frames: SpeechFrames, signal: Signal, offset: float) -> list[Stretch]:
        rules, rate, count = self.rules, frames.frame_rate, len(frames.probability)
        spans = find_stretches(frames.probability, rate, rules["threshold"], rules["min_pause"])
        # The last frame's end is moved out to the recording's, which may add half a frame.
        longest, found = int(rules["max_duration"] * rate - 0.6), []

        def seconds(frame: int) -> float:
            if frame == count:
                return round(offset + signal.length / signal.sr, 9)
            return round(offset + round(max(frame - 0.5, 0) / rate, 3), 9)

        for span in padded(spans, round(rules["padding"] * rate), count):
            for piece in cut_at_pauses(span, frames.speech, rate, longest):
                snr = frames.snr(slice(piece.start, piece.stop))
                found.append(
                    Stretch(seconds(piece.start), seconds(piece.stop), snr and round(snr, 1))
                )
        return found


def segment(
    source: Source | ArrayLike,
    sr: int | None = None,
    *,
    output: PathLike | None = None,
    min_pause: float = 0.5,
    max_duration: float = 30,
    padding: float = 0.05,
    threshold: float = 0.9,
    model: PathLike | None = None,
    **options: Any,
) -> Segmentation:
    """Find the stretches of speech in a recording, or in each row of a corpus.

    Parameters
    ----------
    source, sr
        A file or a corpus; or samples shaped (time,) or (channels, time), with their rate in Hz.
    output
        A CSV, JSON Lines or Parquet file for the rows. With it, the same call resumes.
    min_pause
        The seconds without speech that end a stretch.
    max_duration
        The most seconds in a row. Longer speech is cut at its best pauses.
    padding
        The seconds that are kept before and after the speech.
    threshold
        The probability of speech that a stretch has to reach.
    model
        A file from `fit_denoiser`, whose detector has heard your noise.
    **options
        Those of `export` that write no audio.

    Returns
    -------
    Segmentation

    Examples
    --------
    >>> import kervox
    >>> found = kervox.segment(kervox.DEMO_CORPUS / "john/1.flac", max_duration=2)
    >>> max(row.end - row.start for row in found.rows) <= 2
    True
    """
    rules = {"min_pause": min_pause, "max_duration": max_duration, "padding": padding}
    operation = FindStretches(model, threshold=threshold, **rules)
    if sr is not None or hasattr(source, "shape"):
        if sr is None or output is not None or options:
            raise UsageError("an array needs sr, and takes neither output nor a corpus's options")
        signal = signal_of(np.asarray(source), sr)
        return Segmentation(operation.stretches(detect_in(signal, operation), signal, 0))

    corpus = (job := Job(options)).read(source)  # type: ignore[arg-type]
    with table_output(job, corpus, output) as (sink, save):
        (mapped,) = job.executor.map(corpus, Branch(operation, sink))
        found = {row: mapped.rows[row]["stretches"] for row in mapped.succeeded}
        parents = [row for row, stretches in found.items() for _ in stretches]
        rows = [Stretch(*each) for stretches in found.values() for each in stretches]
        own = {name: [getattr(row, name) for row in rows] for name in Stretch._fields}
        table = subdivided(corpus.table, corpus.base, parents, own)
        save(result := replace(corpus, table=table, is_folder=False))
    log_failures(mapped.failures)
    silent = [corpus.segments[row].label for row, stretches in found.items() if not stretches]
    return Segmentation(rows, result, silent, mapped.done, mapped.up_to_date, mapped.failures)
