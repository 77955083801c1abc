"""How results are told to the user."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import click

from kervox.flow.progress import clock

if TYPE_CHECKING:
    from kervox.corpus.corpus import Corpus
    from kervox.operations.fit_denoiser import FittingResult
    from kervox.operations.results import RunResult
    from kervox.operations.score import Scores
    from kervox.operations.segment import Segmentation
    from kervox.operations.speakers.identification import Identification
    from kervox.operations.speakers.training import TrainingResult


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def files(verb: str, result: "RunResult", *, err: bool = False) -> None:
    lines = [
        f"{verb} {counted(result.done, 'file')} ({clock(result.seconds)} of audio); "
        f"{result.up_to_date:,} up to date; {len(result.failures):,} failed."
    ]
    if result.left_over:
        left_over = counted(result.left_over, "file")
        lines.append(f"Left over from earlier runs, and not in the table: {left_over}.")
    if result.below_loudness:
        below = counted(result.below_loudness, "row")
        lines.append(f"Below the loudness, so as not to clip: {below}.")
    click.echo("\n".join(lines), err=err)
    passed_over(result.passed_over, err=err)


def passed_over(counts: Mapping[str, int], *, err: bool = False) -> None:
    if counts:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in Counter(counts).most_common())
        summary = f"Passed over {counted(sum(counts.values()), 'file')}: {kinds}."
        click.echo(summary.encode(errors="replace"), err=err)


def _scored(count: int, up_to_date: int) -> str:
    return f"Scored {counted(count, 'file')}" + f" ({up_to_date:,} up to date)" * bool(up_to_date)


def fitting(result: "FittingResult") -> None:
    click.echo(
        f"Fitted on {clock(result.seconds)} of mixtures. On fresh mixtures of the same recordings, "
        f"the loss went from {result.loss_before:.3f} to {result.loss_after:.3f}."
    )
    passed_over(result.passed_over)


def scores(result: "Scores") -> None:
    click.echo(f"{_scored(len(result.cards), result.up_to_date)}; {len(result.failures):,} failed.")
    if means := result.means:
        click.echo(f"{'measure':<10}{'mean':>9}{'95% ±':>9}{'files':>9}")
    for name, (mean, margin, count) in means.items():
        interval = "" if margin is None else f"{margin:.3f}"
        click.echo(f"{name:<10}{mean:>9.3f}{interval:>9}{count:>9,}")
    reasons = Counter(reason for card in result.cards.values() for reason in card.reasons)
    for reason, count in reasons.most_common():
        click.echo(f"Empty for {counted(count, 'file')}: {reason}")
    passed_over(result.passed_over)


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
    summary = f"{_scored(len(result.rows), result.up_to_date)}; {unknown:,} unknown."
    if result.labelled:
        summary += (
            f" Error rate {result.wrong / result.labelled:.2%}: "
            f"{result.wrong:,} of {counted(result.labelled, 'labelled file')}."
        )
    click.echo(summary, err=err)


def segmentation(result: "Segmentation", *, err: bool = False) -> None:
    seconds = sum(row.end - row.start for row in result.rows)
    click.echo(
        f"Found {counted(len(result.rows), 'segment')} ({clock(seconds)} of speech) in "
        f"{counted(result.done + result.up_to_date, 'file')}; {result.up_to_date:,} up to date; "
        f"{len(result.without_speech):,} without speech; {len(result.failures):,} failed.",
        err=err,
    )


def table(results: "Corpus") -> None:
    from kervox.corpus.kinds.spreadsheets import csv_bytes
    from kervox.operations.table_output import printable

    for piece in csv_bytes(printable(results)):
        click.echo(piece, nl=False)


def exit_for(failures: Sequence[object]) -> None:
    """The API has logged each failure with its cause."""
    if failures:
        sys.exit(1)
