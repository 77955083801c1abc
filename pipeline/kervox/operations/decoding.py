"""Decoding a corpus into scratch pieces, from which any span is cheap to read."""

from kervox.audio.raw import RawAudio, raw_bytes
from kervox.audio.signal import Signal
from kervox.corpus.columns import Row
from kervox.corpus.segment import Segment
from kervox.flow.operation import Operation, Output, Parts
from kervox.flow.sinks.pieces import PieceSink


class Decode(Operation):
    """Adds the columns `shape`, as `RawAudio` takes it, `format`, and whether it `is_whole`."""

    name, title = "decode", "Decoding"

    def combine(self, segment: Segment, signal: Signal, parts: Parts) -> Output:
        kind, _, channels, length, *_ = segment.header
        is_whole = segment.is_whole or (signal.channels, signal.length) == (channels, length)
        shape = signal.sr, signal.channels, kind.dtype
        columns = {"shape": shape, "format": kind, "is_whole": is_whole}
        return Output(columns, content=raw_bytes(signal.blocks(), kind.dtype))


def decoded(sink: PieceSink, row: Row) -> RawAudio:
    return RawAudio(str(sink.path_of(row)), row["first_byte"], row["size"], *row["shape"])
