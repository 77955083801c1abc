"""`segment`."""

from typing import Any

import click

import kervox
from kervox.cli import options, reports


@click.command()
@click.argument("source", metavar="IN")
@options.table_output
@click.option("--min-pause", default=0.5, help="Seconds without speech that end a stretch.")
@click.option("--max-duration", default=30.0, help="Cut longer speech at its best pauses.")
@click.option("--padding", default=0.05, help="Seconds to keep before and after the speech.")
@click.option("--threshold", default=0.9, help="The probability of speech to reach.")
@click.option("--model", metavar="FILE", help="Use the detector in a model from fit-denoiser.")
@options.reading
def segment(source: str, output: str | None, quiet: bool, **settings: Any) -> None:
    """Write a row for each stretch of speech.

    The table is a manifest: kervox export TABLE OUT --cut gives a file for each row.
    """
    result = kervox.segment(source, output=output, progress=not quiet, **settings)
    assert result.corpus is not None
    if output is None:
        reports.table(result.corpus)
    reports.segmentation(result, err=output is None)
    reports.passed_over(result.corpus.passed_over, err=output is None)
    reports.exit_for(result.failures)
