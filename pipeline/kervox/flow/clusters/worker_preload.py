"""Imported first by the process that local workers are forked from, so that they start loaded."""

import gc
import importlib
import os
import signal

# Ctrl-C reaches the whole process group. The client answers it, by closing the cluster.
signal.signal(signal.SIGINT, signal.SIG_IGN)

# Collections would slow the loading, and then scan, and so copy, all of it in each worker.
gc.disable()
os.register_at_fork(before=gc.freeze, after_in_child=gc.enable)
importlib.import_module("distributed")
