"""The computation behind `KpcaDenoiser`: whiten, project each tile, overlap-add."""

from typing import Any

import numpy as np

from kervox.arrays import Array
from kervox.dsp.noise_floor import CELL_FRAMES, noise_amplitude
from kervox.dsp.patches import add_patches, cut_patches
from kervox.dsp.spans import intersect, split, within
from kervox.kernels.gaussian import inner_products
from kervox.kernels.lanczos import leading_components
from kervox.kernels.preimages import find_preimages

# Patch values per batch of tiles: enough to hide Python's overhead, few enough to stay in cache.
_BATCH_VALUES = 2**18


def estimate_noise(settings: Any, frames: Array, first: int, wanted: range) -> Array:
    """Return the `wanted` frames less their denoised version; see `Denoiser.estimate_noise`."""
    segments, bands = settings.segments, settings.bands
    end, bins = first + len(frames), frames.shape[1]
    # Short of the recording's end there is `reach` to spare, so `end` can stand in for it.
    in_time, in_frequency = segments.tiles_over(wanted, end), bands.tiles_over(range(bins), bins)
    times, frequencies = segments.span(in_time), bands.span(in_frequency)
    held = intersect(times, range(first, end))
    heard = within(range(bins), frequencies.start)

    window = np.outer(segments.window, bands.window)
    if settings.kernel_variance is None:
        c = settings.strength * float(np.square(window).sum())
        cells = np.arange(held.start, held.stop) // CELL_FRAMES - first // CELL_FRAMES
        amplitude = noise_amplitude(frames, first)[cells]
    else:
        c, amplitude = settings.kernel_variance, np.ones((len(held), 1), np.float32)
    whitened = np.zeros((len(times), len(frequencies)), np.complex64)
    np.multiply(
        frames[within(held, first)], 1 / amplitude, out=whitened[within(held, times.start), heard]
    )

    time_shares, band_shares = segments.shares(in_time, end), bands.shares(in_frequency, bins)
    summed = _project_tiles(settings, whitened, window, time_shares, band_shares, c)
    scale = amplitude[within(wanted, held.start)] / bands.coverage(band_shares)[heard]
    scale /= segments.coverage(time_shares)[within(wanted, times.start), None]
    denoised: Array = summed[within(wanted, times.start), heard] * scale
    return np.subtract(frames[within(wanted, first)], denoised, out=denoised)


def _project_tiles(
    settings: Any,
    spectrogram: Array,
    window: Array,
    time_shares: Array,
    band_shares: Array,
    c: float,
) -> Array:
    """Replace every patch by its pre-image, and return their windowed sum."""
    noisy = spectrogram.view(np.float32)
    summed = np.zeros_like(noisy)
    window = np.repeat(window, 2, axis=1)
    rows = settings.segments.patch_starts(len(time_shares)) * noisy.shape[1]
    columns = settings.bands.patch_starts(len(band_shares)) * 2
    rule, count = settings.rule, settings.tile_patches
    corners = (rows[:, None, :, None] + columns[:, None, :]).reshape(-1, count)
    shares = (time_shares[:, None, :, None] * band_shares[:, None, :]).reshape(-1, count)

    for batch in split(range(len(corners)), max(1, _BATCH_VALUES // (count * window.size))):
        tiles = within(batch, 0)
        patches = cut_patches(noisy, corners[tiles], window)
        gram = inner_products(patches, patches)
        vectors = leading_components(gram, settings.components, c=c, centred=settings.centred)
        # For a training sample the eigenvalues cancel out of gamma.
        gamma = np.einsum("bkj,bki->bji", vectors, vectors)
        found = find_preimages(rule, gamma, patches, gram, c=c, centred=settings.centred)
        add_patches(summed, corners[tiles], window, found, shares[tiles])
    return summed.view(np.complex64)
