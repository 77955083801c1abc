"""One recording through standard input, standard output or a named pipe."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO

from kervox.arrays import Array
from kervox.audio import pipes, reading
from kervox.audio.conversion import Conversion
from kervox.audio.formats import Access, AudioFormat, Header
from kervox.audio.signal import resampled
from kervox.audio.tags import Tags, read_tags
from kervox.errors import UsageError
from kervox.flow.operation import Operation
from kervox.flow.progress import Progress

_STANDARD = {"rb": ("/dev/stdin", "/dev/fd/0"), "wb": ("/dev/stdout", "/dev/fd/1")}


def is_pipe(given: Any) -> bool:
    """Tell whether a command's input or output is a stream, and not a file or a corpus."""
    if not isinstance(given, str | Path):
        return False
    if given == "-" or str(given) in (*_STANDARD["rb"], *_STANDARD["wb"]):
        return True
    with suppress(OSError, ValueError):
        return stat.S_ISFIFO(os.stat(given).st_mode)
    return False


@contextmanager
def opened(pipe: Any, mode: str) -> Iterator[BinaryIO]:
    is_standard = str(pipe) in ("-", *_STANDARD[mode])
    standard = sys.stdin if mode == "rb" else sys.stdout
    with nullcontext(standard.buffer) if is_standard else open(pipe, mode) as file:
        if file.isatty():
            raise UsageError(f"{pipe}: it is a terminal; use a pipe, or name a file")
        yield file  # type: ignore[misc]


def can_flow(conversion: Conversion) -> bool:
    """Tell whether output can begin before the input has ended."""
    return conversion.loudness is None and conversion.audio_format in (None, "wav")


def flow(
    opener: reading.Opener,
    header: Header,
    blocks: Iterator[Array],
    operation: Operation,
    conversion: Conversion,
    pipe: BinaryIO,
    progress: Progress,
) -> float:
    """Write what an operation makes of a recording's blocks as WAV, and return its seconds."""
    _, sr, channels, length, access, *_ = header
    tags = read_tags(opener, sr, verbatim=False) if header.is_tagged else Tags()
    progress.begin(operation.title, seconds=length / sr * (access is not Access.ESTIMATED))

    def mixed() -> Iterator[Array]:
        for block in operation.stream(blocks, sr, channels):
            progress.advance(block.shape[1] / sr)
            progress.tick()
            yield block.mean(0, keepdims=True) if conversion.mono else block

    rate, count = conversion.rate or sr, 1 if conversion.mono else channels
    subtype = Conversion(audio_format="wav").format_for(header.format).sample_format
    shape = header._replace(sr=rate, channels=count, length=round(length * rate / sr))
    output = resampled(mixed(), sr, rate, count)
    pipes.write_wav(pipe, output, AudioFormat("WAV", subtype), shape, tags)
    return progress.stage.seconds_done
