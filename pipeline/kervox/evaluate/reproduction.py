"""`reproduce`: one of the papers' experiments, into a folder of tables and figures."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

from kervox.corpus.tables import table_bytes
from kervox.errors import UsageError
from kervox.evaluate.mix_noises import one_or_more
from kervox.evaluate.papers import enhancement, preimage, speakers
from kervox.evaluate.papers.findings import Findings
from kervox.flow.fingerprints import check_seed
from kervox.flow.intake.catalogue import Catalogue
from kervox.flow.outputs.destinations import claim_folder
from kervox.flow.outputs.workspace import Workspace
from kervox.flow.scheduling.runner import Runner
from kervox.storage.locations import PathLike, is_within, locate

if TYPE_CHECKING:
    from distributed import Client

EXPERIMENTS = ("preimage", "enhancement", "speakers")


def reproduce(
    experiment: str,
    corpus: PathLike | None = None,
    *,
    output: PathLike | None = None,
    noise: PathLike | Sequence[PathLike] = (),
    seed: int = 0,
    workers: int | None = None,
    cluster: PathLike | None = None,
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
    folder, seed = locate(output or f"kervox-{experiment}"), check_seed(seed)
    runner = Runner(workers, cluster, client, progress)
    catalogue = None if corpus is None else Catalogue.of(corpus, speaker_level, folder)
    if catalogue is not None and is_within(catalogue.root, folder):
        raise UsageError(f"{folder}: the corpus cannot be in the output folder")
    claim_folder(folder, f".kervox-{experiment}")

    workspace = Workspace.inside(folder)
    with workspace.held(folder), runner:
        if catalogue is None:
            findings = preimage.experiment(seed, runner)
        elif experiment == "enhancement":
            findings = enhancement.experiment(catalogue, folder / "audio", seed, runner)
        else:
            noises, work = one_or_more(noise), workspace.new_folder()
            findings = speakers.experiment(catalogue, noises, work, seed, runner)
        for stem, table in findings.tables.items():
            workspace.write_whole(folder / f"{stem}.csv", table_bytes(table.columns, table.rows))
        for stem, figure in findings.figures.items():
            figure.savefig(picture := io.BytesIO(), format="png", dpi=110)
            workspace.write_whole(folder / f"{stem}.png", picture.getvalue())
    return findings
