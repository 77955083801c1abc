"""What workers do for `mix`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from kervox.arrays import Array
from kervox.corpus.records import Recording
from kervox.corpus.signals import load_whole
from kervox.corpus.writing import output_format
from kervox.dsp.levels import active_power, telephone_band
from kervox.dsp.mixing import coloured_noise
from kervox.errors import RecordingError
from kervox.flow.fingerprints import seeded
from kervox.flow.intake.pools import Excerpt
from kervox.flow.outputs.journal import Entry
from kervox.flow.outputs.publishing import Draft, Order, publish, write_draft
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.tasks import attempt_each
from kervox.storage.locations import Location

SLOPES = {"white": 0.0, "pink": 1.0}
LEVELS = ("active", "whole")
_HIGHEST_PEAK = 0.99


@dataclass(frozen=True)
class MixPlan:
    level: str
    telephone: bool
    seed: int
    output: Location
    workspace: Workspace


class Drawn(NamedTuple):
    """Stretches of noise to sum. `label` and `offset`, in seconds, are for the manifest."""

    excerpts: list[Excerpt]
    label: str
    offset: float | None = None


class MixOrder(NamedTuple):
    """One recording in one noise, with the name of its output at each SNR.

    Without excerpts, the noise is the synthetic one that `noise` names.
    """

    recording: Recording
    noise: str
    drawn: Drawn
    names: dict[float, str]

    @property
    def name(self) -> str:
        return self.recording.name

    @property
    def seconds(self) -> float:
        return self.recording.seconds


class Mixed(NamedTuple):
    entry: Entry
    gain: float


def mix_files(plan: MixPlan, orders: Sequence[MixOrder]) -> list[list[Mixed] | Exception]:
    made = attempt_each(partial(_mix, plan), orders)
    drafts = [draft for each in made if isinstance(each, list) for draft, _ in each]
    published = iter(publish(plan.workspace, plan.output, drafts))

    def outcome(own: list[tuple[Draft, float]]) -> list[Mixed] | Exception:
        results = [(next(published), gain) for _, gain in own]
        errors = (result for result, _ in results if isinstance(result, Exception))
        return next(errors, [Mixed(e, gain) for e, gain in results if isinstance(e, Entry)])

    return [outcome(each) if isinstance(each, list) else each for each in made]


def _mix(plan: MixPlan, order: MixOrder) -> list[tuple[Draft, float]]:
    """Return the mixture at each SNR, with its gain."""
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
        samples, wanted = (gain * mixture).astype(kind.dtype), Order(recording, name, kind, "")
        results.append((write_draft(plan.workspace, wanted, [samples]), gain))
    return results


def _power(samples: Array, sr: int, plan: MixPlan, level: str) -> float:
    """An offset is not sound, so it does not count."""
    samples = samples - samples.mean(dtype=float)
    if plan.telephone:
        samples = telephone_band(samples, sr)
    return active_power(samples, sr) if level == "active" else float(np.mean(samples**2))


def _noise(plan: MixPlan, order: MixOrder, length: int) -> Array:
    if not order.drawn.excerpts:
        rng = seeded(plan.seed, order.recording.source.name, order.noise)
        return coloured_noise(length, SLOPES[order.noise], rng)
    total = np.zeros(length)
    for excerpt in order.drawn.excerpts:
        part = excerpt.looped(length).astype(float)
        total += (part - part.mean()) / (part.std() or 1)
    return total
