"""Options that commands share, and those made from the methods' settings."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar, get_args

import click
from click.core import ParameterSource

from kervox.denoisers import METHODS
from kervox.speakers.recipes import DEFAULT_RECIPE, RECIPES

Command = TypeVar("Command", bound=Callable[..., Any])

_workers = click.option(
    "--workers", type=int, metavar="N", help="Compute threads in all. By default, one per core."
)
_cluster = click.option("--cluster", metavar="FILE", help="A cluster.yaml that says where to run.")
speaker_level = click.option(
    "--speaker-level", default=1, metavar="N", help="Which folder level names the speaker."
)
recipe = click.option(
    "--recipe", type=click.Choice(list(RECIPES)), default=DEFAULT_RECIPE, help="The speaker recipe."
)
closed_set = click.option(
    "--closed-set", is_flag=True, help="Name the nearest speaker, however low the score."
)
quiet = click.option("--quiet", is_flag=True, help="Show no progress.")


def workers_and_cluster(command: Command) -> Command:
    return _workers(_cluster(command))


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
