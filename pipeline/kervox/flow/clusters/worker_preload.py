"""Imported by the process that local workers are forked from, so that they start loaded."""

import gc
import signal

# Ctrl-C reaches the whole process group. The client answers it, by closing the cluster.
signal.signal(signal.SIGINT, signal.SIG_IGN)


def _load() -> None:
    gc.disable()
    import distributed  # noqa: F401
    import numpy as np

    from kervox.flow.enhance_branch.in_memory import enhance_array

    enhance_array(np.ones(1000, np.float32), 16000)  # Loads numba, and the default method.
    gc.freeze()  # Collections would otherwise scan, and so copy, all of this in each worker.
    gc.enable()


_load()
