"""How results are told to the user."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

from kervox.corpus.tables import table_bytes
from kervox.flow.scheduling.progress import clock

if TYPE_CHECKING:
    from kervox.evaluate.scoring import Scores
    from kervox.flow.enhance_branch.fitting import FittingResult
    from kervox.flow.outputs.results import RunResult
    from kervox.flow.speaker_branch.decisions import Identification
    from kervox.flow.speaker_branch.training import TrainingResult


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def files(verb: str, result: "RunResult") -> None:
    click.echo(
        f"{verb} {counted(result.done, 'file')} ({clock(result.seconds)} of audio); "
        f"{result.up_to_date:,} up to date; {len(result.failures):,} failed."
    )


def fitting(result: "FittingResult") -> None:
    click.echo(
        f"Fitted on {clock(result.seconds)} of mixtures. On fresh mixtures of the same recordings, "
        f"the loss went from {result.loss_before:.3f} to {result.loss_after:.3f}."
    )


def scores(result: "Scores") -> None:
    click.echo(f"Scored {counted(len(result.cards), 'file')}; {len(result.failures):,} failed.")
    if means := result.means:
        click.echo(f"{'measure':<10}{'mean':>9}{'95% ±':>9}{'files':>9}")
    for name, (mean, margin, count) in means.items():
        interval = "" if margin is None else f"{margin:.3f}"
        click.echo(f"{name:<10}{mean:>9.3f}{interval:>9}{count:>9,}")
    reasons = Counter(reason for card in result.cards.values() for reason in card.reasons)
    for reason, count in reasons.most_common():
        click.echo(f"Empty for {counted(count, 'file')}: {reason}")


def training(result: "TrainingResult") -> None:
    click.echo(f"Trained {counted(len(result.speakers), 'speaker')}.")
    if (calibration := result.calibration) is not None:
        click.echo(
            f"Threshold {calibration.threshold:.3f}: on {calibration.trials:,} held-out excerpts "
            f"it names {calibration.strangers_named:.1%} of simulated strangers, and misses "
            f"{calibration.enrolled_missed:.1%} of enrolled speech."
        )


def identification(result: "Identification", *, err: bool = False) -> None:
    unknown = sum(bool(row.reason) for row in result.rows)
    summary = f"Scored {counted(len(result.rows), 'file')}; {unknown:,} unknown."
    if result.labelled:
        summary += (
            f" Error rate {result.wrong / result.labelled:.2%}: "
            f"{result.wrong:,} of {counted(result.labelled, 'labelled file')}."
        )
    click.echo(summary, err=err)


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    click.echo(table_bytes(columns, rows), nl=False)


def exit_for(failures: Sequence[object]) -> None:
    """The API has logged each failure with its cause."""
    if failures:
        sys.exit(1)
