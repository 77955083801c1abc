"""What workers do for `enhance`. They read and write the audio themselves."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kervox.arrays import Array
from kervox.corpus.formats import AudioFormat
from kervox.corpus.records import Recording, Source
from kervox.corpus.signals import load_signal, open_signal
from kervox.corpus.writing import write_audio
from kervox.denoisers import Denoiser
from kervox.flow.enhance_branch.blocks import enhance_signal, noise_of_block, reassemble
from kervox.flow.outputs.journal import Entry, record
from kervox.flow.outputs.workspace import Workspace, fingerprint
from kervox.flow.scheduling.runner import attempt

if TYPE_CHECKING:
    from kervox.flow.speaker_branch.cache import Cache


@dataclass(frozen=True)
class Plan:
    """What all of a run's tasks share. With a `cache`, they feed the speaker branch too."""

    denoiser: Denoiser
    block_seconds: float | None
    output: Path
    workspace: Workspace
    cache: "Cache | None" = None

    @cached_property
    def _settings(self) -> str:
        return fingerprint(*self.denoiser.identity)

    def recipe_for(self, source: Source) -> str:
        """Return a fingerprint of all that an output depends on."""
        return fingerprint(source.path, source.name, source.size, source.mtime_ns, self._settings)


class Order(NamedTuple):
    """One file to make. `name` is below the output folder."""

    recording: Recording
    name: str
    format: AudioFormat
    recipe: str


def enhance_files(plan: Plan, orders: Sequence[Order]) -> list[Entry | Exception]:
    """Make short files whole, and return each one's entry or error."""
    drafts = [plan.workspace.new_draft() for _ in orders]
    features = None if plan.cache is None else plan.cache.writer()

    def make(order: Order, draft: Path) -> Entry:
        signal = load_signal(order.recording)
        if features is not None:  # The speaker branch reports what it finds missing.
            attempt(features.add, order.recording, signal)
        return write_draft(draft, order, enhance_signal(signal, plan.denoiser, plan.block_seconds))

    results = [attempt(make, order, draft) for order, draft in zip(orders, drafts, strict=True)]
    if features is not None:
        attempt(features.close)
    return publish(plan.workspace, plan.output, drafts, results)


def denoise_blocks(plan: Plan, order: Order, blocks: Sequence[range]) -> None:
    """Save the noise of some blocks of a long file."""
    signal = open_signal(order.recording)
    for block in blocks:
        noise = noise_of_block(signal, plan.denoiser, block)
        plan.workspace.write_whole(part_path(plan, order, block), noise.data)


def reduce_blocks(plan: Plan, order: Order, blocks: Sequence[range]) -> Entry | Exception:
    """Overlap-add the saved blocks of a long file into its output."""
    signal, draft = open_signal(order.recording), plan.workspace.new_draft()
    noise = (
        np.fromfile(part_path(plan, order, block), np.float32).reshape(
            signal.channels, len(plan.denoiser.stft(signal.sr).samples_under(block))
        )
        for block in blocks
    )
    entry = write_draft(draft, order, reassemble(signal, plan.denoiser, noise))
    return publish(plan.workspace, plan.output, [draft], [entry])[0]


def parts_folder(plan: Plan, order: Order) -> Path:
    return plan.workspace.parts / order.recipe


def part_path(plan: Plan, order: Order, block: range) -> Path:
    return parts_folder(plan, order) / f"{block.start}-{block.stop}"


def write_draft(draft: Path, order: Order, samples: Iterable[Array]) -> Entry:
    sr, channels = order.recording.sr, order.recording.channels
    try:
        written = write_audio(draft, samples, order.format, sr, channels)
    except BaseException:
        draft.unlink(missing_ok=True)  # On a full disk, smaller files may still fit.
        raise
    return Entry.of(draft, order.name, order.recipe, sr, channels, *written)


def publish(
    workspace: Workspace, output: Path, drafts: Sequence[Path], results: list[Entry | Exception]
) -> list[Entry | Exception]:
    record(workspace, [result for result in results if isinstance(result, Entry)])
    for position, (draft, result) in enumerate(zip(drafts, results, strict=True)):
        if isinstance(result, Entry):
            path = output / result.name
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                os.replace(draft, path)
            except OSError as error:
                results[position] = error.with_traceback(None)
    return results
