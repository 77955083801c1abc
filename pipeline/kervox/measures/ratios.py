"""Quality measures of whole signals."""

import numpy as np

from kervox.arrays import Array


def snr(clean: Array, processed: Array) -> float:
    """Return the whole signal's energy over the error's, in dB."""
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(np.sum(clean**2) / np.sum((processed - clean) ** 2)))


def si_sdr(clean: Array, processed: Array) -> float:
    """Return the SNR against the multiple of `clean` that is nearest to `processed`."""
    return snr(clean * ((clean @ processed) / (clean @ clean)), processed)
