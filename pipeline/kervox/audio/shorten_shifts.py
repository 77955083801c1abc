"""The bit shift of each block of a shorten stream, found by stepping over its codes."""

from collections.abc import Iterator

import numpy as np

from kervox.arrays import Array
from kervox.audio.formats import MAX_CHANNELS
from kervox.audio.views import View
from kervox.compiling import compiled

_QUIT, _BLOCK_SIZE, _BIT_SHIFT, _LPC, _ZERO, _VERBATIM = range(4, 10)
_BYTES_AT_ONCE, _LONGEST_BLOCK = 2**18, 2**16


def shifts_of(stream: View) -> Iterator[Array]:
    """Yield each sample's shift, shaped (channels, time), from the bytes after the version."""
    bits = np.unpackbits(np.frombuffer(stream.read(_BYTES_AT_ONCE), np.uint8))
    place, channels, size = _read_header(bits)
    shift = 0
    while 0 < channels <= MAX_CHANNELS:
        shifts = np.zeros((channels, 2 * _LONGEST_BLOCK), np.uint8)
        place, size, shift, count = _read_blocks(bits, place, size, shift, shifts)
        if count:
            yield shifts[:, :count]
        elif more := stream.read(_BYTES_AT_ONCE) if len(bits) - place < 2**26 else b"":
            bits = np.append(bits[place:], np.unpackbits(np.frombuffer(more, np.uint8)))
            place = 0
        else:
            return


@compiled
def _rice(bits: Array, place: int, width: int) -> tuple[int, int]:
    """Return a Rice code's value, and the place after it, which may be beyond the bits."""
    value = 0
    while place < len(bits) and not bits[place]:
        place, value = place + 1, value + 1
    for bit in bits[place + 1 : place + 1 + min(width, 32)]:
        value = 2 * value + bit
    return value, place + 1 + width


@compiled
def _number(bits: Array, place: int) -> tuple[int, int]:
    width, place = _rice(bits, place, 2)
    return _rice(bits, place, width)


@compiled
def _skip(bits: Array, place: int, width: int, count: int) -> int:
    for _ in range(min(count, len(bits))):
        while place < len(bits) and not bits[place]:
            place += 1
        place += 1 + width
    return place


@compiled
def _read_header(bits: Array) -> tuple[int, int, int]:
    numbers, place = np.zeros(6, np.int64), 0
    for field in range(6):  # Type, channels, block size, predictor order, means, bytes to skip.
        numbers[field], place = _number(bits, place)
    return place + 8 * max(0, min(numbers[5], len(bits))), numbers[1], numbers[2]


@compiled
def _read_blocks(
    bits: Array, place: int, size: int, shift: int, shifts: Array
) -> tuple[int, int, int, int]:
    """Fill `shifts` with whole blocks. Return the place, size and shift after them, and a count."""
    channel, done = 0, (place, size, shift, 0)
    while done[3] <= _LONGEST_BLOCK and 0 < size <= _LONGEST_BLOCK:
        command, place = _rice(bits, place, 2)
        if command == _QUIT or command > _VERBATIM or place > len(bits):
            break
        if command == _BLOCK_SIZE:
            size, place = _number(bits, place)
        elif command == _BIT_SHIFT:
            shift, place = _rice(bits, place, 2)
        elif command == _VERBATIM:
            count, place = _rice(bits, place, 5)
            place = _skip(bits, place, 8, count)
        else:
            if command != _ZERO:
                energy, place = _rice(bits, place, 3)
                if command == _LPC:
                    order, place = _rice(bits, place, 2)
                    place = _skip(bits, place, 6, order)
                place = _skip(bits, place, energy + 1, size)
            shifts[channel, done[3] : done[3] + size] = min(shift, 255)
            channel = (channel + 1) % len(shifts)
            if channel == 0 and place <= len(bits):
                done = place, size, shift, done[3] + size
    return done
