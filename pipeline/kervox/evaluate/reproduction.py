"""`reproduce`: one of the papers' experiments, into a folder of tables and figures."""

import io
from collections.abc import Sequence
from typing import Any

from kervox.corpus.kinds.spreadsheets import csv_bytes
from kervox.errors import UsageError
from kervox.evaluate.claims import claim_folder
from kervox.evaluate.papers import enhancement, preimage, speakers
from kervox.evaluate.papers.findings import Findings
from kervox.fingerprints import check_seed
from kervox.flow.outputs.workspace import Workspace
from kervox.operations.job import Job, Source
from kervox.operations.noises import one_or_more
from kervox.storage.locations import PathLike, is_within, locate

EXPERIMENTS = ("preimage", "enhancement", "speakers")


def reproduce(
    experiment: str,
    corpus: Source | None = None,
    *,
    output: PathLike | None = None,
    noise: PathLike | Sequence[PathLike] = (),
    seed: int = 0,
    **options: Any,
) -> Findings:
    """Run `preimage`, `enhancement` or `speakers`; the last two need a clean corpus.

    `output` is by default `kervox-EXPERIMENT`. `noise` is for `speakers`, and as for `mix`.
    The other options are those of `export` that write no audio.
    """
    if experiment not in EXPERIMENTS:
        raise UsageError(f"experiment must be one of {', '.join(EXPERIMENTS)}, not {experiment!r}")
    if (corpus is None) != (experiment == "preimage"):
        raise UsageError(f"{experiment} takes {'a' if corpus is None else 'no'} corpus")
    if noise and experiment != "speakers":
        raise UsageError(f"{experiment} takes no noise")
    folder, seed = locate(output or f"kervox-{experiment}"), check_seed(seed)
    runner = (job := Job(options)).executor
    clean = None if corpus is None else job.read(corpus, folder)
    if clean is not None and is_within(locate(clean.name), folder):
        raise UsageError(f"{folder}: the corpus cannot be in the output folder")
    claim_folder(folder, f".kervox-{experiment}")

    workspace = Workspace.inside(folder)
    with workspace.held(folder), runner:
        if clean is None:
            findings = preimage.experiment(seed, runner)
        elif experiment == "enhancement":
            findings = enhancement.experiment(clean, folder / "audio", seed, runner)
        else:
            noises, work = one_or_more(noise), workspace.new_folder()
            findings = speakers.experiment(clean, noises, work, seed, runner)
        for stem, table in findings.tables.items():
            columns = dict(
                zip(table.columns, map(list, zip(*table.cells(), strict=True)), strict=True)
            )
            workspace.write_whole(folder / f"{stem}.csv", b"".join(csv_bytes(columns)))
        for stem, figure in findings.figures.items():
            figure.savefig(picture := io.BytesIO(), format="png", dpi=110)
            workspace.write_whole(folder / f"{stem}.png", picture.getvalue())
    return findings
