"""Every measure of one recording, and the reason for each that cannot be taken."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from kervox.arrays import Array
from kervox.measures import perceptual
from kervox.measures.frame_measures import HIGHEST_HZ, frame_measures
from kervox.measures.ratios import si_sdr

MEASURES = (
    *("pesq", "stoi", "si_sdr", "seg_snr", "fwseg_snr", "llr", "wss"),
    *("sig", "bak", "ovl", "csig", "cbak", "covl"),
)


class Scorecard(NamedTuple):
    """`values` holds only the measures that could be taken."""

    values: dict[str, float]
    reasons: list[str]


def score_block(clean: Array, processed: Array, sr: int) -> list[Array]:
    """Score a block shaped (channels, time), for `total_of_blocks`.

    Returns each channel's measures, with NaN for one that cannot be taken; its count of clean
    samples that are not zero and the three inner products of SI-SDR; and the reasons.
    """
    values, sums, reasons = [], [], list[str]()
    for wanted, heard in zip(clean.astype(float), processed.astype(float), strict=True):
        card = _score(wanted, heard, sr) if wanted.any() else Scorecard({}, [])
        values.append([card.values.get(name, np.nan) for name in MEASURES])
        error = heard - wanted
        sums.append([np.count_nonzero(wanted), wanted @ wanted, wanted @ error, error @ error])
        reasons += card.reasons
    return [np.array(values), np.array(sums), np.array(["", *reasons])]


def total_of_blocks(blocks: Sequence[Sequence[Array]]) -> Scorecard:
    """Return the means over the channels in which the clean audio is not silent.

    A channel's SI-SDR is that of all of it. Its other measures are means over the blocks, by how
    much of each is not digital silence.
    """
    values, sums = (np.array([block[part] for block in blocks]) for part in (0, 1))
    if not blocks or not sums[..., 0].any():
        return Scorecard({}, ["the clean audio is silent"])
    weights = sums[..., :1] * np.isfinite(values)
    sounding, energy, product, error = sums.sum(axis=0).T
    with np.errstate(divide="ignore", invalid="ignore"):
        means = np.nansum(values * weights, axis=0) / weights.sum(axis=0)
        ratio = (energy + product) ** 2 / (energy * error - product**2)
        if len(blocks) > 1:
            means[:, MEASURES.index("si_sdr")] = 10 * np.log10(ratio)
    overall = zip(MEASURES, means[sounding > 0].mean(axis=0).tolist(), strict=True)
    taken = {name: value for name, value in overall if np.isfinite(value)}
    reasons = dict.fromkeys(str(why) for block in blocks for why in block[2][1:])
    return Scorecard(
        taken, list(reasons) if len(taken) < len(MEASURES) or _is_silent(reasons) else []
    )


def _is_silent(reasons: Iterable[str]) -> bool:
    """A block whose processed audio is silent has no measures, which the means must not hide."""
    return any("processed audio is silent" in reason for reason in reasons)


def _score(clean: Array, processed: Array, sr: int) -> Scorecard:
    if not processed.any():
        return Scorecard({}, ["the processed audio is silent"])
    values, reasons = dict[str, float](), list[str]()
    if np.isfinite(ratio := si_sdr(clean, processed)):
        values["si_sdr"] = ratio
    else:
        reasons.append("si_sdr: it is infinite")
    if sr < 2 * HIGHEST_HZ:
        return Scorecard(values, [*reasons, "the other measures need a rate of 8 kHz or more"])

    for name, measure in (("pesq", perceptual.pesq), ("stoi", perceptual.stoi)):
        try:
            values[name] = measure(clean, processed, sr)
        except perceptual.UnmeasurableError as error:
            reasons.append(f"{name}: {error}")
    values |= frame_measures(clean, processed, sr)
    if "wss" not in values:
        reasons.append("seg_snr to covl: there is no whole frame of 30 ms with sound")
    elif "pesq" in values:
        values |= _composites(values, sr)
    return Scorecard(values, reasons)


def _composites(values: dict[str, float], sr: int) -> dict[str, float]:
    pesq = values["pesq"] if perceptual.is_wide_band(sr) else perceptual.raw_pesq(values["pesq"])
    llr, wss = values["uncapped_llr"], values["wss"]
    ratings = {
        "csig": 3.093 - 1.029 * llr + 0.603 * pesq - 0.009 * wss,
        "cbak": 1.634 + 0.478 * pesq - 0.007 * wss + 0.063 * values["seg_snr"],
        "covl": 1.594 + 0.805 * pesq - 0.512 * llr - 0.007 * wss,
    }
    return {name: min(max(rating, 1.0), 5.0) for name, rating in ratings.items()}
