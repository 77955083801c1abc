"""A version 1 denoiser gives the audio that Kervox 0.1.0 gave with it."""

import numpy as np
import pytest
import soxr

from kervox import UsageError, enhance_array
from kervox.denoisers.learned import version_1
from kervox.measures.ratios import snr
from tests.builders import SR, noisy

# Every 800th sample of what 0.1.0 makes of `noisy(1)` with `random_model`.
THEN = np.array(
    [
        0.008126, -0.012972, 0.021243, 0.021973, 0.023671, 0.015478, 0.052786, 0.025948,
        -0.018951, 0.015252, 0.034929, 0.038162, 0.025521, -0.015094, 0.007698, -0.030721,
        0.027527, -0.008834, 0.014667, -0.026509,
    ]
)  # fmt: skip


def random_model(path, **changes):
    """Every array counts in it, which is not so in the samples of stored formats."""
    rng = np.random.default_rng(0)
    arrays = {
        name: 0.1 * rng.standard_normal(shape, np.float32)
        for name, shape in sorted(version_1.shapes().items())
    }
    np.savez(path, kervox_denoiser_version=1, **arrays | changes)
    return path


def test_it_gives_the_same_audio_at_16_khz(tmp_path):
    now = enhance_array(noisy(1), SR, model=random_model(tmp_path / "old.npz"))
    np.testing.assert_allclose(now[::800], THEN, atol=2e-6)


def test_above_8_khz_the_shipped_model_takes_over(tmp_path):
    model = random_model(tmp_path / "old.npz")
    wide = enhance_array(soxr.resample(noisy(2), SR, 48000), 48000, model=model)
    assert snr(enhance_array(noisy(2), SR, model=model), soxr.resample(wide, 48000, SR)) > 10


def test_damage_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"old\.npz: .*direct is missing or invalid"):
        enhance_array(noisy(1), SR, model=random_model(tmp_path / "old.npz", direct=np.zeros(3)))
