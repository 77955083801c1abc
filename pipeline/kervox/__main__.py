"""The `kervox` program: the commands, in a process whose standard error is Kervox's alone."""

import logging
import os
import sys
import warnings

from kervox.cli import main


def console() -> None:
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
        _keep_standard_error_for_python()
        logging.getLogger().addHandler(logging.NullHandler())
        logging.getLogger("kervox").addHandler(logging.StreamHandler())
    main()


def _keep_standard_error_for_python() -> None:
    """Decoders write notes straight to descriptor 2, which workers inherit."""
    sys.stderr = open(os.dup(2), "w", 1, sys.stderr.encoding, "backslashreplace")  # noqa: SIM115
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)


if __name__ == "__main__":
    console()
