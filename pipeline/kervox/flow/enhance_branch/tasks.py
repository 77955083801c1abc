"""What workers do for `enhance`. They read and write the audio themselves."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kervox.arrays import Array
from kervox.corpus.records import Source
from kervox.corpus.signals import load_signal, open_signal
from kervox.denoisers import Denoiser
from kervox.flow.enhance_branch.blocks import enhance_signal, noise_of_block, reassemble
from kervox.flow.fingerprints import fingerprint, source_fingerprint
from kervox.flow.outputs.journal import Entry
from kervox.flow.outputs.publishing import Draft, Order, publish, write_draft
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.tasks import attempt, attempt_each
from kervox.storage.locations import Location, open_bytes, prefetch

if TYPE_CHECKING:
    from kervox.flow.speaker_branch.cache import Cache

_PREFETCHED_BYTES = 2**20


@dataclass(frozen=True)
class Plan:
    """What all of a run's tasks share. With a `cache`, they feed the speaker branch too."""

    denoiser: Denoiser
    block_seconds: float | None
    output: Location
    workspace: Workspace
    cache: "Cache | None" = None

    @cached_property
    def _settings(self) -> str:
        return fingerprint(*self.denoiser.identity)

    def recipe_for(self, source: Source) -> str:
        """Return a fingerprint of all that an output depends on."""
        return source_fingerprint(source, self._settings)


def enhance_files(plan: Plan, orders: Sequence[Order]) -> list[Entry | Exception]:
    """Make short files whole, and return each one's entry or error."""
    features = None if plan.cache is None else plan.cache.writer()

    def make(order: Order) -> Draft:
        signal = load_signal(order.recording)
        if features is not None:  # The speaker branch reports what it finds missing.
            attempt(features.add, order.recording, signal)
        samples = enhance_signal(signal, plan.denoiser, plan.block_seconds)
        return write_draft(plan.workspace, order, samples)

    prefetch((order.recording.path for order in orders), _PREFETCHED_BYTES)
    drafts = attempt_each(make, orders)
    if features is not None:
        attempt(features.close)
    return publish(plan.workspace, plan.output, drafts)


def denoise_blocks(plan: Plan, order: Order, blocks: Sequence[range]) -> None:
    """Save the noise of some blocks of a long file."""
    signal = open_signal(order.recording)
    for block in blocks:
        noise = noise_of_block(signal, plan.denoiser, block)
        plan.workspace.write_whole(parts_folder(plan, order) / part_name(block), noise.data)


def reduce_blocks(plan: Plan, order: Order, blocks: Sequence[range]) -> Entry | Exception:
    """Overlap-add a long file's blocks into its output. One that is not saved is computed here."""
    signal, folder = open_signal(order.recording), parts_folder(plan, order)

    def noise_of(block: range) -> Array:
        noise = np.empty(
            (signal.channels, len(plan.denoiser.stft(signal.sr).samples_under(block))), np.float32
        )
        with suppress(FileNotFoundError), open_bytes(folder / part_name(block)) as file:
            if file.readinto(noise.data.cast("B")) == noise.nbytes:
                return noise
        return noise_of_block(signal, plan.denoiser, block)

    samples = reassemble(signal, plan.denoiser, map(noise_of, blocks))
    return publish(plan.workspace, plan.output, [write_draft(plan.workspace, order, samples)])[0]


def parts_folder(plan: Plan, order: Order) -> Location:
    return plan.workspace.parts / order.recipe


def part_name(block: range) -> str:
    return f"{block.start}-{block.stop}"
