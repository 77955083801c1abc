"""Options that commands share, and those made from the methods' settings."""

from collections.abc import Callable
from dataclasses import fields
from functools import reduce
from typing import Any, TypeVar, get_args

import click
from click.core import ParameterSource

from kervox.denoisers import METHODS
from kervox.speakers.recipes import DEFAULT_RECIPE, RECIPES

Command = TypeVar("Command", bound=Callable[..., Any])

_READING = (
    click.option("--keep", metavar="CONDITION", help='Only these rows, such as "duration > 2".'),
    click.option("--segments", metavar="FILE", help="An RTTM file, whose turns become the rows."),
    click.option(
        "--channels",
        type=click.Choice(["together", "separate"]),
        default="together",
        help="With separate, each channel is a row.",
    ),
    click.option("--root", metavar="DIR", help="The folder that a manifest's paths start from."),
    click.option("--encoding", metavar="NAME", help="That of text files, such as cp1251."),
    click.option(
        "--speaker-level", default=1, metavar="N", help="Which folder level names the speaker."
    ),
)
_WRITING = (
    click.option(
        "--format",
        type=click.Choice(
            ["csv", "kaldi", "lhotse", "nemo", "audiofolder", "parquet", "webdataset"]
        ),
        help="The kind of corpus to write. By default, the kind that came in.",
    ),
    click.option("--cut", is_flag=True, help="Write a file for each segment."),
    click.option("--rate", type=int, metavar="HZ", help="Resample."),
    click.option("--mono", is_flag=True, help="Mix the channels down."),
    click.option(
        "--loudness", type=float, metavar="LUFS", help="Scale each file, without clipping."
    ),
    click.option(
        "--audio-format",
        type=click.Choice(["wav", "flac", "mp3", "ogg", "opus"]),
        help="By default lossless formats stay, and others become FLAC.",
    ),
    click.option("--overwrite", is_flag=True, help="Replace files in OUT, but never sources."),
)
_RUNNING = (
    click.option(
        "--workers", type=int, metavar="N", help="Compute threads in all. By default, one per core."
    ),
    click.option("--cluster", metavar="FILE", help="A cluster.yaml that says where to run."),
    click.option("--quiet", is_flag=True, help="Show no progress."),
)
recipe = click.option(
    "--recipe", type=click.Choice(list(RECIPES)), default=DEFAULT_RECIPE, help="The speaker recipe."
)
closed_set = click.option(
    "--closed-set", is_flag=True, help="Name the nearest speaker, however low the score."
)


def _all_of(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


running = _all_of(*_RUNNING)
reading = _all_of(*_READING, *_RUNNING)
table_output = _all_of(
    click.option("--output", metavar="FILE", help="Write the table here, not to standard output."),
    click.option(
        "--overwrite", is_flag=True, help="Replace an output that is edited or not Kervox's."
    ),
)
writing_audio = _all_of(*_WRITING, *_READING, *_RUNNING)


def method_options(command: Command) -> Command:
    """Add `--method`, and an option for each setting of each method."""
    settings = {field.name: field for method in METHODS.values() for field in fields(method)}
    for name, field in reversed(settings.items()):
        flag, choices = name.replace("_", "-"), field.metadata.get("choices")
        kind = (*get_args(field.type), field.type)[0]
        command = click.option(
            f"--{flag}/--no-{flag}" if kind is bool else f"--{flag}",
            type=click.Choice(choices) if choices else kind,
            default=field.default,
            help=field.metadata["meaning"],
        )(command)
    return click.option(
        "--method",
        type=click.Choice(list(METHODS)),
        help="The denoiser. By default learned, or the one whose settings are given.",
    )(command)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that the user typed; the Python API holds the defaults."""
    source_of = click.get_current_context().get_parameter_source
    return {key: options[key] for key in options if source_of(key) != ParameterSource.DEFAULT}
