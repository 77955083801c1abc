import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kervox.denoisers.learned import fitting, preimage
from kervox.denoisers.learned.layout import blank
from kervox.denoisers.learned.mixtures import Mixer
from kervox.denoisers.learned.optimiser import descend
from kervox.denoisers.learned.spheres import fit_on_sphere, kernel_on_sphere
from kervox.kernels import GreedyKernelPCA
from tests.builders import speech


def mixer(seed, clips=4):
    voices = [speech(7, seed + number).astype(np.float32) for number in range(clips)]
    noise = np.random.default_rng(seed).standard_normal(20_000, np.float32)
    return Mixer(voices, [noise], 0.9, seed)


@pytest.fixture(scope="module")
def batch():
    return fitting.make_batch(mixer(1))


@pytest.fixture(scope="module")
def model(batch):
    return fitting.initialise(batch, blank(), np.random.default_rng(0))


def test_the_kernel_on_a_sphere_gives_gaussian_greedy_kernel_pca():
    points = np.random.default_rng(0).standard_normal((300, 6))
    points /= np.sqrt(np.mean(points**2, axis=1, keepdims=True))
    basis, coefficients = fit_on_sphere(points, 20, 0.5, np.random.default_rng(1))
    sample = np.random.default_rng(1).permutation(points)
    expected = GreedyKernelPCA(
        n_components=20, c=3, basis_size=20, look_ahead=8, centred=False
    ).fit(sample)
    actual = kernel_on_sphere(points, basis) @ coefficients
    np.testing.assert_allclose(actual, expected.transform(points), atol=1e-4)


def test_the_gradient_matches_finite_differences(batch, model):
    for name, slope in fitting.gradient(batch, model).items():
        length = np.linalg.norm(slope)
        step = slope / length * (2e-3 / max(length, 0.1))
        above, below = (
            fitting.loss_of(batch, model | {name: model[name] + sign * step}) for sign in (1, -1)
        )
        assert (above - below) / 2 == pytest.approx(np.vdot(step, slope), rel=0.05), name


def test_descent_lowers_the_loss(batch, model):
    fitted, memory = dict(model), {}
    for step in range(15):
        descend(fitted, memory, fitting.gradient(batch, fitted), step, 0.003)
    assert fitting.loss_of(batch, fitted) < 0.7 * fitting.loss_of(batch, model)


def test_the_ridge_preimage_lowers_the_loss_on_other_mixtures(batch, model):
    bases = fitting.preimage_bases(batch, model, np.random.default_rng(0))
    batches = (fitting.make_batch(mixer(seed)) for seed in range(10, 16))
    sums = sum(fitting.preimage_equations(each, model, *bases) for each in batches)
    fitted = model | preimage.solve(*bases, sums.astype(float), 6)
    assert fitting.loss_of(batch, fitted) < 0.97 * fitting.loss_of(batch, model)


@given(st.integers(0, 10**6))
def test_mixtures_repeat_and_are_bounded(seed):
    first, second = (np.stack(mixer(seed, 2).clips()) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert first.dtype == np.float32
    assert np.abs(first).max() < 1e4
