"""Every measure of one recording, and the reason for each that cannot be taken."""

from typing import NamedTuple

import numpy as np

from kervox.arrays import Array
from kervox.evaluate import perceptual
from kervox.evaluate.frame_measures import HIGHEST_HZ, frame_measures
from kervox.evaluate.measures import si_sdr

MEASURES = (
    *("pesq", "stoi", "si_sdr", "seg_snr", "fwseg_snr", "llr", "wss"),
    *("sig", "bak", "ovl", "csig", "cbak", "covl"),
)


class Scorecard(NamedTuple):
    """`values` holds only the measures that could be taken."""

    values: dict[str, float]
    reasons: list[str]


def score_channels(clean: Array, processed: Array, sr: int) -> Scorecard:
    """Return the means over the channels, (channels, time), in which `clean` is not silent."""
    cards = [
        _score(wanted.astype(float), heard.astype(float), sr)
        for wanted, heard in zip(clean, processed, strict=True)
        if wanted.any()
    ]
    if not cards:
        return Scorecard({}, ["the clean audio is silent"])
    taken = (name for name in MEASURES if all(name in card.values for card in cards))
    values = {name: float(np.mean([card.values[name] for card in cards])) for name in taken}
    return Scorecard(values, list(dict.fromkeys(why for card in cards for why in card.reasons)))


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
