"""Imported after `worker_preload` when a command denoises: loads numba, and the default method."""

import numpy as np

from kervox.flow.enhance_branch.in_memory import enhance_array

enhance_array(np.ones(1000, np.float32), 16000)
