"""Audio in a pipe, which cannot seek. WAV flows through; any other format is copied to a file."""

import io
import shutil
import struct
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from kervox.arrays import Array
from kervox.audio import chunks, reading, sndfile, tagging, uncompressed
from kervox.audio.formats import Access, AudioFormat, Header
from kervox.audio.layout import Layout
from kervox.audio.tags import Tags
from kervox.audio.writing import encode_raw
from kervox.dsp.spans import split
from kervox.storage.locations import open_bytes

_HEAD_BYTES, _BYTES_AT_ONCE = 2**16, 2**18
_UNKNOWN_LENGTH = 0xFFFFFFFF
_FORMAT_CODES = {"FLOAT": 3, "DOUBLE": 3, "ALAW": 6, "ULAW": 7}


class PipedRecording:
    """A recording that arrives through a pipe, and gives the samples that its file would.

    `spool` is a scratch file. While a WAV flows, it has a hole in place of the samples, so that
    the ordinary reader can judge whatever follows them.
    """

    def __init__(self, pipe: BinaryIO, spool: Path) -> None:
        self._pipe, self._spool, self.opener = pipe, spool, partial(open_bytes, spool)
        spool.write_bytes(head := pipe.read(_HEAD_BYTES))
        self._flowing, file, span = None, io.BytesIO(head), range(len(head))
        is_wav = chunks.chunking_of(head) is chunks.RIFF and len(head) == _HEAD_BYTES
        found = is_wav and uncompressed.find_samples(file, span, chunks.RIFF)
        if found and (header := reading.by_libsndfile(file, Layout("pcm", span, is_counted=True))):
            start, promised, is_tagged = found
            is_open_ended = not promised or uncompressed.is_unknown(promised)
            self._flowing = head[start:], range(start, 2**62 if is_open_ended else start + promised)
            self.header: Header = header.uncounted._replace(is_tagged=is_tagged)
        else:
            self._spool_rest(len(head), b"")
            self.header = reading.probe(self.opener)

    def _spool_rest(self, position: int, held: bytes) -> None:
        with self._spool.open("r+b") as file:
            file.truncate(position)
            file.seek(position)
            file.write(held)
            shutil.copyfileobj(self._pipe, file)

    def blocks(self) -> Iterator[Array]:
        if self._flowing is None:
            yield from reading.decode_whole(self.opener, self.header)
            return
        held, samples = self._flowing
        width, done = self.header.channels * self.header.format.sample_bytes, 0
        while True:
            wanted = min(_BYTES_AT_ONCE, len(samples) - done)
            held += self._pipe.read(max(0, wanted - len(held)))
            if not (count := min(len(held), wanted) // width * width):
                break
            yield reading.checked(sndfile.decode_raw(held[:count], self.header), self.header)
            held, done = held[count:], done + count
        self._spool_rest(samples.start + done, held)
        whole = reading.open_signal(self.opener, reading.probe(self.opener))
        yield from map(whole.samples, split(range(done // width, whole.length), _BYTES_AT_ONCE))


def write_wav(
    pipe: BinaryIO, blocks: Iterable[Array], kind: AudioFormat, header: Header, tags: Tags
) -> None:
    """Write a WAV stream in that format, and of the shape in `header`.

    If the length is not known in time, it is left open, unless the pipe is really a file.
    """
    source, sr, channels, length, access, *_ = header
    width, extra = channels * kind.sample_bytes, tagging.extra_header(tags, kind, sr)
    code = _FORMAT_CODES.get(kind.sample_format, 1)
    shape = struct.pack("<2H2I2H", code, channels, sr, sr * width, width, 8 * kind.sample_bytes)
    body = b"WAVE" + chunks.chunk_bytes(b"fmt ", shape, chunks.RIFF) + extra + b"data"

    def head(size: int) -> bytes:
        whole = min(len(body) + 4 + size + size % 2, _UNKNOWN_LENGTH)
        size = size if whole < _UNKNOWN_LENGTH else whole
        return b"RIFF" + whole.to_bytes(4, "little") + body + size.to_bytes(4, "little")

    is_file, size = pipe.seekable() and pipe.tell() == 0, 0
    is_certain = access is Access.SEEK and source.is_plain and not is_file
    promised = length * width if is_certain else _UNKNOWN_LENGTH
    pieces = (encode_raw(block, kind, sr) for block in blocks)
    first = next(pieces, b"")  # So that a bad input leaves nothing in the pipe.
    pipe.write(head(promised))
    for piece in chain([first], pieces):
        size += pipe.write(piece)
        pipe.flush()
    if is_file or promised == size:
        pipe.write(bytes(size % 2))
    if is_file and pipe.seek(0) == 0:
        pipe.write(head(size))
        pipe.seek(0, io.SEEK_END)
    pipe.flush()
