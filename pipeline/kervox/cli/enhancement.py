"""`enhance`, `export`, `ingest` and `fit-denoiser`."""

from typing import Any

import click

import kervox
from kervox.cli import options, reports


def _is_standard_output(output: str) -> bool:
    return output in ("-", "/dev/stdout", "/dev/fd/1")


@click.command()
@click.argument("source", metavar="IN")
@click.argument("output", metavar="OUT")
@options.writing_audio
@click.option("--block-seconds", type=float, help="Block length. It does not change the result.")
@options.method_options
def enhance(source: str, output: str, quiet: bool, **settings: Any) -> None:
    """Denoise a file, a folder, a manifest or a store.

    A corpus gives the same tree under OUT, with manifest.csv. Run the same command
    again to resume. - is standard input or output.
    """
    result = kervox.enhance(source, output, progress=not quiet, **options.given(settings))
    reports.files("Enhanced", result, err=_is_standard_output(output))
    reports.exit_for(result.failures)


@click.command()
@click.argument("source", metavar="IN")
@click.argument("output", metavar="OUT")
@options.writing_audio
def export(source: str, output: str, quiet: bool, **settings: Any) -> None:
    """Convert a corpus, without denoising.

    OUT gets the audio, manifest.csv and the files of --format. Run the same command again
    to resume.
    """
    result = kervox.export(source, output, progress=not quiet, **settings)
    reports.files("Exported", result, err=_is_standard_output(output))
    reports.exit_for(result.failures)


@click.command()
@click.argument("source", metavar="IN")
@click.argument("store", metavar="STORE.zarr")
@click.option("--overwrite", is_flag=True, help="Rebuild the store even if that drops recordings.")
@options.reading
def ingest(source: str, store: str, quiet: bool, **settings: Any) -> None:
    """Load a corpus into a time-frequency store."""
    result = kervox.ingest(source, store, progress=not quiet, **settings)
    reports.files("Stored", result)
    reports.exit_for(result.failures)


@click.command()
@click.argument("speech")
@click.argument("noise")
@click.argument("model")
@click.option("--hours", type=float, help="Hours of mixtures. By default 5, or 300 from scratch.")
@click.option("--start", metavar="MODEL", help="The model to adapt: default, large or a file.")
@click.option("--from-scratch", is_flag=True, help="Keep only that model's shape.")
@click.option("--variety", type=float, help="Share of varied noise: 0.3, or 0.9 from scratch.")
@click.option("--vowels", metavar="IN", help="Held vowels or singing, to keep like speech.")
@click.option("--rooms", metavar="IN", help="Impulse responses to play the sounds through.")
@click.option("--seed", default=0, help="The seed of the mixtures.")
@click.option("--overwrite", is_flag=True, help="Replace MODEL, if it is a denoiser.")
@options.reading
def fit_denoiser(speech: str, noise: str, model: str, quiet: bool, **settings: Any) -> None:
    """Fit the learned denoiser to your own noise.

    SPEECH is clean speech and NOISE is noise alone, each a file or a corpus. Use the
    result with enhance --model MODEL.
    """
    result = kervox.fit_denoiser(speech, noise, model, progress=not quiet, **settings)
    reports.fitting(result)
    reports.exit_for(result.failures)
