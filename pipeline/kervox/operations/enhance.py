"""`enhance`: a file or a corpus in, and clean audio out."""

from collections.abc import Iterable, Iterator
from typing import Any

from kervox.arrays import Array
from kervox.audio.signal import Signal
from kervox.corpus.segment import Segment
from kervox.denoisers import Denoiser, make_denoiser
from kervox.errors import UsageError
from kervox.flow.operation import Operation, Output, Part, Parts
from kervox.operations.audio_output import write_audio
from kervox.operations.denoising import (
    check_block_seconds,
    enhance_span,
    enhance_stream,
    plan_blocks,
)
from kervox.operations.job import Job, Source
from kervox.operations.results import RunResult
from kervox.storage.locations import PathLike


class Enhance(Operation):
    name, title, uses_blas = "enhance", "Enhancing", True
    preload = ("kervox.operations.enhance_preload",)

    def __init__(self, denoiser: Denoiser, block_seconds: float | None = None) -> None:
        check_block_seconds(block_seconds)
        self.denoiser, self.block_seconds = denoiser, block_seconds
        self.cost, self.version, self.needs = denoiser.cost, denoiser.version, denoiser.inputs

    @property
    def settings(self) -> tuple[object, ...]:
        return self.denoiser.identity

    def blocks(self, sr: int, channels: int, length: int) -> list[range]:
        return plan_blocks(self.denoiser, self.block_seconds, sr, channels, length)

    def compute(self, segment: Segment, signal: Signal, block: range) -> Part:
        return [enhance_span(signal, self.denoiser, block)]

    def combine(self, segment: Segment, signal: Signal, parts: Parts) -> Output:
        def stream(start: int) -> Iterator[Array]:
            return (samples for (samples,) in parts())

        return Output(audio=Signal.streamed(stream, signal.sr, signal.channels, signal.length))

    def stream(self, blocks: Iterable[Array], sr: int, channels: int) -> Iterable[Array]:
        return enhance_stream(blocks, self.denoiser, self.block_seconds, sr, channels)


def enhance(
    source: Source,
    output: PathLike,
    *,
    method: str | None = None,
    block_seconds: float | None = None,
    **options: Any,
) -> RunResult:
    """Denoise a file into a file, or a corpus into a folder with a manifest.

    The same call resumes an interrupted run, and redoes files whose source or settings changed.

    Parameters
    ----------
    source, output
        As for `export`.
    method
        By default `learned`, unless the settings are those of another method.
    block_seconds
        The length of the blocks that long files are cut into. It does not change the result.
    **options
        The method's settings, such as `model` or `max_attenuation`, and the options of `export`.

    Returns
    -------
    RunResult
        A corpus's bad rows are its `failures`. A single bad file raises `RecordingError`.
    """
    if hasattr(source, "shape") or hasattr(source, "dims"):
        raise UsageError("enhance takes paths; see enhance_array and enhance_dataset")
    job = Job(options, writes_audio=True, has_settings=True)
    operation = Enhance(make_denoiser(method, **job.settings), block_seconds)
    return write_audio(job, source, output, operation)
