"""`reproduce`: one of the papers' experiments, into a folder of tables and figures."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kervox.corpus.tables import write_table
from kervox.errors import UsageError
from kervox.evaluate.papers import enhancement, preimage, speakers
from kervox.evaluate.papers.findings import Findings
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.outputs.destinations import claim_folder
from kervox.flow.outputs.workspace import Workspace, check_seed
from kervox.flow.scheduling.progress import Progress
from kervox.flow.scheduling.runner import Runner

if TYPE_CHECKING:
    from distributed import Client

EXPERIMENTS = ("preimage", "enhancement", "speakers")


def reproduce(
    experiment: str,
    corpus: str | os.PathLike[str] | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    noise: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    seed: int = 0,
    workers: int | None = None,
    client: "Client | None" = None,
    speaker_level: int = 1,
    progress: bool = False,
) -> Findings:
    """Run `preimage`, `enhancement` or `speakers`; the last two need a clean corpus.

    `output` is by default `kervox-EXPERIMENT`. `noise` is for `speakers`, and as for `mix`.
    """
    if experiment not in EXPERIMENTS:
        raise UsageError(f"experiment must be one of {', '.join(EXPERIMENTS)}, not {experiment!r}")
    if (corpus is None) != (experiment == "preimage"):
        raise UsageError(f"{experiment} takes {'a' if corpus is None else 'no'} corpus")
    if noise and experiment != "speakers":
        raise UsageError(f"{experiment} takes no noise")
    folder, seed = Path(output or f"kervox-{experiment}"), check_seed(seed)
    runner = Runner(client, workers, Progress(progress))
    catalogue = None if corpus is None else Catalogue.of(Path(corpus), speaker_level, folder)
    if catalogue is not None and catalogue.root.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"{folder}: the corpus cannot be in the output folder")
    claim_folder(folder, f".kervox-{experiment}")

    with Workspace.inside(folder).held(folder), runner:
        if catalogue is None:
            findings = preimage.experiment(seed, runner)
        elif experiment == "enhancement":
            findings = enhancement.experiment(catalogue, folder / "audio", seed, runner)
        else:
            noises = [noise] if isinstance(noise, str | os.PathLike) else noise
            work = Workspace.inside(folder).new_folder()
            findings = speakers.experiment(catalogue, noises, work, seed, runner)
        for stem, table in findings.tables.items():
            write_table(folder / f"{stem}.csv", table.columns, table.rows)
        for stem, figure in findings.figures.items():
            figure.savefig(folder / f"{stem}.png", dpi=110)
    return findings
