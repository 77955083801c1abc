from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kervox
from kervox.denoisers import make_denoiser
from kervox.kernels import PREIMAGES
from kervox.measures.ratios import snr
from tests import reference
from tests.builders import SR, noisy, read, speech

enhance_array = partial(kervox.enhance_array, method="kpca")

PAPER = {**reference.TEXTBOOK, "kernel_variance": 0.5, "preimage": "combined"}


def agreement(samples, settings):
    expected = reference.enhance(samples, make_denoiser("kpca", **settings))
    return snr(expected, enhance_array(samples, SR, **settings))


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("iterations", [1, 100])
@pytest.mark.parametrize("preimage", ["combined", "kwok", "abrahamsen", "honeine"])
def test_it_matches_the_reference(preimage, iterations, centred):
    settings = {"preimage": preimage, "iterations": iterations, "centred": centred}
    assert agreement(noisy(1.0, snr_db=15), settings) > 60


@pytest.mark.parametrize(
    "settings",
    [
        reference.TEXTBOOK,
        PAPER,
        {"components": 3},
        {"components": 4, "centred": True, "preimage": "kwok"},
        {"preimage": "honeine", "regularisation": 0.1},
        {"patch_frames": 9, "patch_bins": 6, "patch_step": 2, "band_overlap": 0.7},
    ],
)
def test_it_matches_the_reference_at_other_settings(settings):
    assert agreement(noisy(0.7)[-4000:], settings) > 40


def test_it_matches_the_reference_on_real_speech(data):
    samples = read(min((data / "speech/dev").glob("*.flac")))[: 3 * SR]
    assert agreement(samples, {}) > 60


@pytest.mark.parametrize(("preimage", "gain_db"), [("combined", 6), ("kwok", 6), ("abrahamsen", 3)])
def test_it_removes_noise(preimage, gain_db):
    enhanced = enhance_array(noisy(4, snr_db=5), SR, preimage=preimage)
    assert snr(speech(4), enhanced) > 5 + gain_db


def test_it_removes_real_noise_from_real_speech(data):
    gains = []
    noises, speakers = (
        sorted((data / kind / "dev").glob("*.flac")) for kind in ("noise", "speech")
    )
    for noise, clean in zip(map(read, noises), map(read, speakers), strict=False):
        noise = np.resize(noise, len(clean))
        mixture = clean + noise * clean.std() / noise.std()
        gains.append(snr(clean, enhance_array(mixture, SR)))
    assert min(gains) > -0.5
    assert np.mean(gains) > 2


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("preimage", PREIMAGES)
def test_hard_signals_stay_finite(preimage, centred):
    click = np.zeros(4000)
    click[2000] = 1
    parts = [click, np.ones(4000), np.sin(np.pi / 4 * np.arange(4000)), 1e-30 * noisy(0.3)]
    samples = np.concatenate([*parts, 1e20 * noisy(0.3)])
    enhanced = enhance_array(samples, SR, preimage=preimage, centred=centred, iterations=20)
    assert np.isfinite(enhanced).all()


@given(
    block=st.floats(0.05, 5),
    geometry=st.sampled_from(
        [{}, {"segment_overlap": 0.5, "band_overlap": 0.4}, {"kernel_variance": 3, "iterations": 3}]
    ),
)
def test_block_size_changes_nothing(block, geometry):
    samples = noisy(7.0)[::2].astype(np.float32)
    samples = np.concatenate([samples, np.zeros(900, np.float32), 0.3 * samples[:9001]])[::2]
    whole = enhance_array(samples, 4000, block_seconds=100, **geometry)
    blocked = enhance_array(samples, 4000, block_seconds=block, **geometry)
    np.testing.assert_allclose(blocked, whole, atol=1e-7, rtol=0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"strenght": 1}, "no setting 'strenght'"),
        ({"method": "magic"}, "method must be"),
        ({"preimage": "magic"}, "preimage must be"),
        ({"strength": float("nan")}, "strength must be"),
        ({"max_attenuation": -1}, "max_attenuation must be"),
        ({"components": 1.5}, "whole number"),
        ({"components": 63}, "63 patches"),
        ({"band_bins": 8}, "at least one patch"),
        ({"patch_step": 7}, "half a patch"),
        ({"regularisation": 1}, "applies to"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(kervox.UsageError, match=message):
        make_denoiser(**settings)
