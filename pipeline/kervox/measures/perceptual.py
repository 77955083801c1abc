"""PESQ and STOI from their packages, kept away from the input that they cannot take."""

import importlib.util
import math
import warnings

import numpy as np
import soxr

from kervox.arrays import Array
from kervox.errors import missing_extra

# PESQ overruns its arrays at 50 utterances. Each takes 0.4 s or more, with its pause.
_PESQ_PIECE_SECONDS = 19
_STOI_SHORTEST_SECONDS = 0.4


class UnmeasurableError(Exception):
    """A measure cannot be taken. The message says why."""


def has_pesq() -> bool:
    return importlib.util.find_spec("pesq") is not None


def pesq(clean: Array, processed: Array, sr: int) -> float:
    """Return the MOS-LQO: wide-band from 16 kHz up, and narrow-band below."""
    if not has_pesq():
        raise UnmeasurableError(missing_extra("pesq"))
    import pesq as package

    rate, mode = (16000, "wb") if is_wide_band(sr) else (8000, "nb")
    if rate != sr:
        clean, processed = (soxr.resample(samples, sr, rate) for samples in (clean, processed))
    scores = []
    for wanted, heard in _pieces(clean, processed, _PESQ_PIECE_SECONDS * rate):
        if not heard.any():
            raise UnmeasurableError("the processed audio is silent where there is speech")
        try:
            scores.append(package.pesq(rate, wanted, heard, mode))
        except package.NoUtterancesError:
            continue
        except package.BufferTooShortError:
            raise UnmeasurableError("it is shorter than 0.25 s") from None
        except (package.PesqError, ValueError) as error:
            raise UnmeasurableError(f"it failed: {error}") from None
    if not scores:
        raise UnmeasurableError("it finds no speech")
    return float(np.mean(scores))


def is_wide_band(sr: int) -> bool:
    return sr >= 16000


def raw_pesq(mos: float) -> float:
    """Undo P.862.1's mapping of a narrow-band score."""
    return (4.6607 - math.log(4 / (mos - 0.999) - 1)) / 1.4945


def stoi(clean: Array, processed: Array, sr: int) -> float:
    import pystoi

    if len(clean) >= _STOI_SHORTEST_SECONDS * sr:
        with warnings.catch_warnings(action="ignore"):
            score = float(pystoi.stoi(clean, processed, sr))
        if score != 1e-5:  # It gives this number in place of an error.
            return score
    raise UnmeasurableError(f"there is under {_STOI_SHORTEST_SECONDS} s of speech")


def _pieces(clean: Array, processed: Array, longest: int) -> list[tuple[Array, Array]]:
    """Cut both into equal pieces, and leave out those in which `clean` is silent."""
    count = max(1, math.ceil(len(clean) / longest))
    pieces = zip(np.array_split(clean, count), np.array_split(processed, count), strict=True)
    return [(wanted, heard) for wanted, heard in pieces if wanted.any()]
