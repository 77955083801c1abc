"""What local workers start with when a command denoises: numba, and the default method."""

import numpy as np

from kervox.operations.enhance_array import enhance_array

enhance_array(np.ones(1000, np.float32), 16000)
