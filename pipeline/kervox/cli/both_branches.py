"""`run` and `demo`."""

from collections import defaultdict
from statistics import fmean
from typing import Any

import click

import kervox
from kervox.cli import options, reports


@click.command()
@click.argument("corpus")
@click.argument("output", metavar="OUT")
@click.option("--speakers", metavar="MODEL", help="Identify with this model instead of training.")
@options.recipe
@options.closed_set
@click.option("--denoise-first", is_flag=True, help="Give the speaker branch the enhanced audio.")
@options.writing_audio
@options.method_options
def run(corpus: str, output: str, quiet: bool, **settings: Any) -> None:
    """Enhance a corpus, and train or identify its speakers.

    OUT gets enhanced/, and speakers.zarr or speakers.csv. Run the same command again to resume.
    """
    results = kervox.run(corpus, output, progress=not quiet, **options.given(settings))
    reports.files("Enhanced", results.enhanced)
    if results.trained:
        reports.training(results.trained)
    if results.identified:
        reports.identification(results.identified)
    if results.note:
        click.echo(f"Speakers: {results.note}.".encode(errors="surrogateescape"))
    reports.exit_for(results.failures)


@click.command()
@click.argument("output", metavar="[OUT]", default="kervox-demo")
@options.running
def demo(output: str, quiet: bool, **settings: Any) -> None:
    """Run both branches on the embedded synthetic corpus, and measure."""
    scores = kervox.demo(output, progress=not quiet, **settings)
    groups = defaultdict(list)
    for score in sorted(scores, key=lambda score: (score.noise, score.before)):
        groups[f"{score.noise}, {round(score.before)} dB"].append(score)
    click.echo(f"{'Noise':<14}{'SNR before':>13}{'SNR after':>13}{'Speaker right':>16}")
    for label, group in {**groups, "all": scores}.items():
        before, after = fmean(s.before for s in group), fmean(s.after for s in group)
        right = f"{sum(s.identified == s.speaker for s in group)} of {len(group)}"
        click.echo(f"{label:<14}{before:>z10.1f} dB{after:>z10.1f} dB{right:>16}")
    click.echo(f"To see and hear it, open {click.format_filename(output)}/report.html.")
