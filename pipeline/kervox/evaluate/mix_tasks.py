"""What workers do for `mix`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kervox.arrays import Array
from kervox.corpus.records import Recording
from kervox.corpus.signals import load_whole
from kervox.corpus.writing import output_format
from kervox.dsp.levels import active_power, telephone_band
from kervox.dsp.mixing import coloured_noise
from kervox.errors import RecordingError
from kervox.flow.enhance_branch.tasks import Order, publish, write_draft
from kervox.flow.intake.pools import Excerpt
from kervox.flow.outputs.journal import Entry
from kervox.flow.outputs.workspace import Workspace, seeded
from kervox.flow.scheduling.runner import attempt

SLOPES = {"white": 0.0, "pink": 1.0}
LEVELS = ("active", "whole")
_HIGHEST_PEAK = 0.99


@dataclass(frozen=True)
class MixPlan:
    level: str
    telephone: bool
    seed: int
    output: Path
    workspace: Workspace


class MixOrder(NamedTuple):
    """One recording in one noise, with the name of its output at each SNR.

    The noise is the sum of the `excerpts`, or else the synthetic one that `noise` names.
    """

    recording: Recording
    noise: str
    excerpts: list[Excerpt]
    names: dict[float, str]


class Mixed(NamedTuple):
    entry: Entry
    gain: float


def mix_files(plan: MixPlan, orders: Sequence[MixOrder]) -> list[list[Mixed] | Exception]:
    return [attempt(_mix, plan, order) for order in orders]


def _mix(plan: MixPlan, order: MixOrder) -> list[Mixed]:
    recording, speech = order.recording, load_whole(order.recording)
    if not speech.any():
        raise RecordingError("it is silent, so it has no SNR")
    noise = _noise(plan, order, speech.shape[1])
    speech_power = np.mean([_power(each, recording.sr, plan, plan.level) for each in speech])
    noise_power = _power(noise, recording.sr, plan, "whole")
    if noise_power == 0:
        raise RecordingError(f"the stretch of {order.noise} that it drew is silent")

    results, kind = [], output_format(recording)
    # Coarse formats cannot come as near to full scale.
    ceiling = min(_HIGHEST_PEAK, 1 - 2.0 ** (1 - (kind.bits or 32)))
    for snr, name in order.names.items():
        mixture = speech + noise * np.sqrt(speech_power / noise_power / 10 ** (snr / 10))
        gain = min(1.0, ceiling / float(np.abs(mixture).max()))
        draft, samples = plan.workspace.new_draft(), (gain * mixture).astype(kind.dtype)
        entry = write_draft(draft, Order(recording, name, kind, ""), [samples])
        (outcome,) = publish(plan.workspace, plan.output, [draft], [entry])
        if isinstance(outcome, Exception):
            raise outcome
        results.append(Mixed(entry, gain))
    return results


def _power(samples: Array, sr: int, plan: MixPlan, level: str) -> float:
    """An offset is not sound, so it does not count."""
    samples = samples - samples.mean(dtype=float)
    if plan.telephone:
        samples = telephone_band(samples, sr)
    return active_power(samples, sr) if level == "active" else float(np.mean(samples**2))


def _noise(plan: MixPlan, order: MixOrder, length: int) -> Array:
    if not order.excerpts:
        rng = seeded(plan.seed, order.recording.source.name, order.noise)
        return coloured_noise(length, SLOPES[order.noise], rng)
    total = np.zeros(length)
    for excerpt in order.excerpts:
        part = excerpt.looped(length).astype(float)
        total += (part - part.mean()) / (part.std() or 1)
    return total
