"""`train`, `enrol`, `identify` and `verify`."""

from typing import Any

import click

import kervox
from kervox.cli import options, reports
from kervox.speakers.recipes import TRANSFORMS


@click.command()
@click.argument("corpus")
@click.argument("model")
@options.recipe
@click.option("--transform", type=click.Choice(TRANSFORMS), default="gkpca", help="The projection.")
@click.option("--mixtures", type=int, help="Gaussians in each GMM.")
@click.option("--basis-size", type=int, help="Samples that greedy kernel PCA selects.")
@click.option("--dimensions", type=int, help="The projection's outputs.")
@click.option("--augmentations", type=int, help="Altered copies of each excerpt.")
@click.option("--adaptation/--no-adaptation", default=None, help="Adapt a background model.")
@click.option("--seed", default=0, help="The same seed gives the same model.")
@click.option("--overwrite", is_flag=True, help="Replace an existing model.")
@options.reading
def train(corpus: str, model: str, quiet: bool, **settings: Any) -> None:
    """Train a speaker model on a corpus whose folders or manifest name the speakers."""
    result = kervox.train(corpus, model, progress=not quiet, **options.given(settings))
    reports.training(result)
    reports.passed_over(result.passed_over)
    reports.exit_for(result.failures)


@click.command()
@click.argument("model")
@click.argument("corpus")
@options.reading
def enrol(model: str, corpus: str, quiet: bool, **settings: Any) -> None:
    """Add speakers to a model, without changing the others."""
    result = kervox.enrol(model, corpus, progress=not quiet, **settings)
    click.echo(f"Enrolled {reports.counted(len(result.speakers), 'speaker')}.")
    reports.passed_over(result.passed_over)
    reports.exit_for(result.failures)


@click.command()
@click.argument("model")
@click.argument("source", metavar="IN")
@options.table_output
@options.closed_set
@options.reading
def identify(model: str, source: str, output: str | None, quiet: bool, **settings: Any) -> None:
    """Name each segment's speaker, or answer unknown."""
    result = kervox.identify(model, source, output=output, progress=not quiet, **settings)
    if output is None:
        reports.table(result.corpus)
    reports.identification(result, err=output is None)
    reports.passed_over(result.corpus.passed_over, err=output is None)
    reports.exit_for(result.failures)


@click.command()
@click.argument("model")
@click.argument("speaker")
@click.argument("source", metavar="IN")
@options.reading
def verify(model: str, speaker: str, source: str, quiet: bool, **settings: Any) -> None:
    """Accept or reject each segment as SPEAKER's."""
    result = kervox.verify(model, speaker, source, progress=not quiet, **settings)
    reports.table(result.corpus)
    reports.passed_over(result.corpus.passed_over, err=True)
    reports.exit_for(result.failures)
