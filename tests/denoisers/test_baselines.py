import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

from kervox import enhance_array
from kervox.denoisers import make_denoiser
from kervox.dsp.stft import Stft
from kervox.measures.ratios import snr
from tests.builders import SR, noisy, speech

BASELINES = ["specsub", "subspace"]


@pytest.mark.parametrize("method", BASELINES)
def test_it_removes_white_noise(method):
    assert snr(speech(4), enhance_array(noisy(4), SR, method=method)) > 11


@pytest.mark.parametrize("method", BASELINES)
@given(st.floats(0.1, 2))
def test_the_block_size_does_not_matter(method, block_seconds):
    samples = noisy(3.5)
    whole = enhance_array(samples, 8000, method=method)
    assert (
        snr(whole, enhance_array(samples, 8000, method=method, block_seconds=block_seconds)) > 100
    )


def test_specsub_leaves_its_floor_of_the_noise():
    noise = np.random.default_rng(0).standard_normal(4 * SR)
    left = enhance_array(noise, SR, oversubtraction=30, spectral_floor=0.01)
    assert left.var() == pytest.approx(0.01, rel=0.3)


def test_subspace_matches_the_full_size_generalised_eigenproblem():
    frame = Stft(SR, 16).analyse(noisy()[8000:8512])
    noise = np.abs(frame).mean() ** 2 * np.linspace(1, 0.1, 257)[None]
    noisy_covariance, noise_covariance = (
        scipy.linalg.toeplitz(np.fft.irfft(power[0].astype(float))[:64])
        for power in (np.abs(frame) ** 2, noise)
    )
    ratios, vectors = scipy.linalg.eigh(noisy_covariance, noise_covariance)
    ratios = np.maximum(ratios - 1, 0)
    mu = 4.2 - np.clip(10 * np.log10(ratios.mean()), -5, 20) / 6.25
    estimator = np.linalg.inv(vectors.T) @ np.diag(ratios / (ratios + mu)) @ vectors.T
    samples, kept = np.pad(np.fft.irfft(frame[0]), 32), np.zeros(576)
    window = np.sin(np.pi * (np.arange(64) + 0.5) / 64) ** 2
    for start in range(0, 513, 32):
        kept[start : start + 64] += window * (estimator @ samples[start : start + 64])
    actual = np.fft.irfft(make_denoiser("subspace").noise_in(frame, noise)[0])
    assert snr((samples - kept)[32:-32], actual) > 90
