"""Leitner and Pernkopf's observations on audio, as numbers.

When a tile's patches all get the same pre-image, every frame of it is alike, and the audio comes in
pulses, one each hop. That is the buzz.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kervox.arrays import Array
from kervox.corpus.segment import Segment
from kervox.dsp.mixing import add_noise
from kervox.dsp.stft import Stft
from kervox.evaluate.papers.findings import Table
from kervox.fingerprints import seeded
from kervox.flow.runner import Runner
from kervox.flow.tasks import Task
from kervox.kernels.rules import PREIMAGES
from kervox.measures.ratios import si_sdr
from kervox.operations.enhance_array import enhance_array

_EXCERPTS, _SECONDS, _SNR = 3, 3, 10
_PAPER: dict[str, Any] = {
    "patch_step": 1, "band_bins": 19, "segment_overlap": 0.5, "band_overlap": 0.5,
    "centred": True, "iterations": 100, "strength": 0.33,
}  # fmt: skip
_PAUSE_SECONDS = 1


def observations(segments: Sequence[Segment], seed: int, runner: Runner) -> Table:
    chosen = seeded(seed, "buzz").permutation(len(segments))[:_EXCERPTS]
    rows = []
    for preimage in (None, *PREIMAGES):
        tasks = (Task("buzz", _observe, segments[i], preimage, seed) for i in chosen)
        rows.append((preimage or "noisy", *np.mean(runner.gather(tasks), axis=0).round(2).tolist()))
    title = (
        f"The pre-images at the paper's settings, on {len(chosen)} excerpt(s) at {_SNR} dB. "
        "Levels are in dB against the noisy input's"
    )
    columns = ("preimage", "speech_level", "si_sdr", "pause_level", "buzz_share", "buzz_level")
    return Table(title, columns, rows)


def pulsing_share(samples: Array, period: int) -> float:
    """Return the share of the power that is above that of the period's quietest eighth."""
    cycles = samples[: len(samples) // period * period].reshape(-1, 8, period // 8)
    powers = np.square(cycles).mean(axis=(0, 2)) + 1e-300
    return float(1 - powers.min() / powers.mean())


def _observe(segment: Segment, preimage: str | None, seed: int) -> tuple[float, ...]:
    """The excerpt is followed by a pause, in which the buzz is measured."""
    recording = segment.open()
    sr, length = recording.sr, min(recording.length, _SECONDS * recording.sr)
    start = (recording.length - length) // 2
    speech = recording.samples(range(start, start + length)).mean(axis=0, dtype=float)
    clean = np.pad(speech, (0, _PAUSE_SECONDS * sr))
    noise = seeded(seed, segment.label).standard_normal(len(clean))
    noisy = add_noise(clean, noise, _SNR)
    heard = enhance_array(noisy, sr, preimage=preimage, **_PAPER) if preimage else noisy

    spoken, pause = slice(length), slice(length + sr // 4, -sr // 8)
    speech_level, pause_level = (heard[part].var() / noisy[part].var() for part in (spoken, pause))
    share = pulsing_share(heard[pause], Stft(sr).hop_length)
    return (
        _db(speech_level),
        si_sdr(speech, heard[spoken]),
        _db(pause_level),
        share,
        _db(share * pause_level),
    )


def _db(ratio: float) -> float:
    return float(10 * np.log10(max(ratio, 1e-10)))
