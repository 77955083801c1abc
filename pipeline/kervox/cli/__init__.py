"""The command line: thin commands over the Python API."""

import atexit
import gc
import sys
from typing import Any

import click

from kervox.cli.both_branches import demo, run
from kervox.cli.enhancement import enhance, export, fit_denoiser, ingest
from kervox.cli.evaluation import mix, report, reproduce, score
from kervox.cli.segmentation import segment
from kervox.cli.speakers import enrol, identify, train, verify
from kervox.errors import KervoxError, UsageError

_INTERRUPTED = 130


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (KervoxError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(2 if isinstance(error, UsageError) else 1)
        except KeyboardInterrupt:
            click.echo("Interrupted. The same command resumes.", err=True)
            sys.exit(_INTERRUPTED)
        finally:
            atexit.register(gc.freeze)  # Collecting Dask's and numba's objects delays the exit.


@click.group(
    "kervox",
    cls=_Commands,
    commands=[
        demo,
        enhance,
        enrol,
        export,
        fit_denoiser,
        identify,
        ingest,
        mix,
        report,
        reproduce,
        run,
        score,
        segment,
        train,
        verify,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="kervox")
def main() -> None:
    """Clean and label speech corpora with kernel PCA.

    The exit status is 0 when all went well, 1 when some files failed, and 2 for a wrong call.
    """
