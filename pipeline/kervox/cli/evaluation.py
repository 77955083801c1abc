"""`mix`, `score`, `reproduce` and `report`."""

from typing import Any

import click

import kervox
from kervox.cli import options, reports


def _numbers(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> list[float]:
    return [click.FLOAT(part, option, context) for each in given for part in each.split(",")]


@click.command()
@click.argument("clean")
@click.argument("output", metavar="OUT")
@click.option(
    "--noise",
    multiple=True,
    required=True,
    help="white, pink, babble, a file or folder, or NAME=PATH. Repeat it for several.",
)
@click.option(
    "--snr", multiple=True, required=True, callback=_numbers, metavar="DB", help="Such as 5,10,15."
)
@click.option(
    "--level",
    type=click.Choice(["active", "whole"]),
    default="active",
    help="The speech's level: by ITU-T P.56, or over the whole file.",
)
@click.option("--telephone", is_flag=True, help="Measure levels from 300 to 3,400 Hz.")
@click.option("--seed", default=0, help="With each file's name, it fixes that file's noise.")
@options.writing_audio
def mix(clean: str, output: str, quiet: bool, **settings: Any) -> None:
    """Add noise to a corpus at one or more SNRs."""
    result = kervox.mix(clean, output, progress=not quiet, **settings)
    reports.files("Mixed", result)
    reports.exit_for(result.failures)


@click.command()
@click.argument("clean")
@click.argument("processed")
@click.option("--output", metavar="FILE", help="Write each row there, and resume from it.")
@click.option("--overwrite", is_flag=True, help="Replace an output that is edited or not Kervox's.")
@options.reading
def score(clean: str, processed: str, quiet: bool, **settings: Any) -> None:
    """Measure processed speech against the clean speech."""
    scores = kervox.score(clean, processed, progress=not quiet, **settings)
    reports.scores(scores)
    reports.exit_for(scores.failures)


@click.command()
@click.argument("experiment", type=click.Choice(["preimage", "enhancement", "speakers"]))
@click.argument("corpus", required=False)
@click.option("--output", metavar="FOLDER", help="By default, kervox-EXPERIMENT.")
@click.option("--noise", multiple=True, metavar="NAME=PATH", help="Noise recordings, for speakers.")
@click.option("--seed", default=0, help="The seed of the data, the noise and the split.")
@options.reading
def reproduce(experiment: str, corpus: str | None, quiet: bool, **settings: Any) -> None:
    """Repeat a paper's experiment, and write its tables and figures."""
    findings = kervox.reproduce(experiment, corpus, progress=not quiet, **settings)
    for table in findings.tables.values():
        click.echo(f"{table}\n")
    click.echo(f"The tables and figures are in {settings['output'] or f'kervox-{experiment}'}.")
    reports.exit_for(findings.failures)


@click.command()
@click.argument("output", metavar="OUT")
@click.option("--source", metavar="IN", help="The corpus, if it has moved since the run.")
@click.option("--overwrite", is_flag=True, help="Replace a report.html that is not Kervox's.")
@options.running
def report(output: str, quiet: bool, **settings: Any) -> None:
    """Write one offline page on a finished run."""
    page = kervox.report(output, progress=not quiet, **settings)
    click.echo(f"Wrote {click.format_filename(str(page))}.")
