import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kervox.kernels import GreedyKernelPCA
from kervox.kernels.network import stages
from kervox.kernels.network.architecture import Architecture, local_stage, wide_stage
from kervox.kernels.network.first_weights import from_examples, grown
from kervox.kernels.network.gradients import run_traced
from kervox.kernels.network.spheres import fit_on_sphere, kernel_on_sphere


def network_and_inputs(stride=2, channels=6, size=8, extra=(), frames=61, seed=0):
    rng = np.random.default_rng(seed)
    own = local_stage("a", 2, size, size), *extra, wide_stage("b", 1, size, size + 3)
    inputs = rng.standard_normal((2, frames, 3, 4), np.float32)
    examples = rng.standard_normal((4, 200, 3, 4), np.float32)
    network = from_examples(Architecture(3, 4, 5, channels, stride, own), examples, rng)
    for values in network.weights.values():  # So that the bands differ, and no array is zero.
        values += 0.02 * rng.standard_normal(values.shape, np.float32)
    return network, inputs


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


@pytest.mark.parametrize("stride", [1, 2, 4])
def test_the_gradient_matches_finite_differences(stride):
    network, inputs = network_and_inputs(stride)
    outputs, pull_back = run_traced(network, inputs)
    np.testing.assert_allclose(outputs, stages.run(network, inputs), atol=1e-5)
    gradient = pull_back(outputs)
    assert gradient.keys() == network.weights.keys()
    for name, slope in gradient.items():
        step, losses = 2e-3 * slope / np.linalg.norm(slope), []
        for sign in (1, -1):
            moved = network.weights | {name: network.weights[name] + sign * step}
            result = stages.run(network._replace(weights=moved), inputs)
            losses.append(np.square(result, dtype=float).sum() / 2)
        assert (losses[0] - losses[1]) / 2 == pytest.approx(np.vdot(step, slope), rel=0.02), name


@given(st.integers(1, 4), st.integers(0, 60))
def test_a_frame_changes_nothing_beyond_the_reach(stride, frame):
    network, inputs = network_and_inputs(stride)
    before = stages.run(network, inputs)
    inputs[0, frame] += 1
    changed = np.flatnonzero((stages.run(network, inputs) != before).any(axis=(0, 2, 3)))
    assert 0 <= np.abs(changed - frame).max() <= network.architecture.reach


def test_a_grown_network_starts_as_the_small_one_and_can_learn_more():
    small, inputs = network_and_inputs()
    fresh, _ = network_and_inputs(channels=9, size=12, extra=[local_stage("c", 1, 7, 7)], seed=1)
    outputs, pull_back = run_traced(large := grown(small, fresh), inputs)
    assert large.architecture == fresh.architecture
    np.testing.assert_allclose(outputs, stages.run(small, inputs), atol=1e-4)
    assert pull_back(outputs)["c.coefficients"].any()


def test_an_architecture_survives_as_plain_values():
    architecture = network_and_inputs()[0].architecture
    assert Architecture.from_plain(architecture.as_plain()) == architecture
