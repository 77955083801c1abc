import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import parametrize_with_checks

from kervox import UsageError
from kervox.kernels import GreedyKernelPCA, KernelPCA, gaussian_kernel


@parametrize_with_checks(
    [GreedyKernelPCA(2, basis_size=10)],
    expected_failed_checks=lambda _: {"check_complex_data": "complex samples are supported"},
)
def test_estimator_conventions(estimator, check):
    if "array_api" in check.func.__name__:
        pytest.skip("NumPy only")
    check(estimator)


@given(
    seed=st.integers(0, 999),
    count=st.integers(8, 90),
    look_ahead=st.sampled_from([None, 1, 2, 8]),
    centred=st.booleans(),
    dtype=st.sampled_from([float, complex]),
)
def test_with_every_sample_it_is_exact_kernel_pca(seed, count, look_ahead, centred, dtype):
    train, new = np.random.default_rng(seed).standard_normal((2, count, 6)).view(dtype)
    greedy = GreedyKernelPCA(5, c=6, basis_size=count, look_ahead=look_ahead, centred=centred)
    exact = KernelPCA(5, c=6, centred=centred).fit(train)
    np.testing.assert_allclose(greedy.fit(train).transform(new), exact.transform(new), atol=1e-6)
    np.testing.assert_allclose(greedy.eigenvalues_, exact.eigenvalues_)


def test_it_stops_at_the_error_bound_and_reports_equation_12():
    x = np.random.default_rng(0).standard_normal((500, 3))
    model = GreedyKernelPCA(c=4, basis_size=500, max_error=0.05).fit(x)
    across = gaussian_kernel(model.basis_, x, c=4)
    captured = across * np.linalg.solve(gaussian_kernel(model.basis_, c=4), across)
    assert model.error_ == pytest.approx(1 - captured.sum(axis=0).mean())
    one_fewer = GreedyKernelPCA(c=4, basis_size=len(model.basis_) - 1).fit(x)
    assert model.error_ <= 0.05 < one_fewer.error_


def test_looking_ahead_resists_outliers():
    rng = np.random.default_rng(0)
    x = np.vstack([rng.standard_normal((1000, 4)), 3 * rng.standard_normal((30, 4))])
    plain, franc = (GreedyKernelPCA(c=8, basis_size=20, look_ahead=p).fit(x) for p in (1, 8))
    assert franc.error_ < 0.8 * plain.error_
    assert GreedyKernelPCA(c=8, basis_size=20).fit(x).error_ < 0.8 * plain.error_


@pytest.mark.parametrize(("features", "c"), [(6, 6), (2, 20)], ids=["wide", "ill-conditioned"])
def test_a_pool_chooses_the_basis_but_all_samples_give_the_components(features, c):
    x = np.random.default_rng(0).standard_normal((3000, features))
    model = GreedyKernelPCA(4, c=c, basis_size=30).fit(x)
    factor = np.linalg.cholesky(gaussian_kernel(model.basis_, c=c))
    coordinates = np.linalg.solve(factor, gaussian_kernel(model.basis_, x, c=c)).T
    assert model.error_ == pytest.approx(1 - np.square(coordinates).sum(axis=1).mean(), abs=1e-8)
    expected = PCA(4, svd_solver="full").fit_transform(coordinates)
    np.testing.assert_allclose(abs(model.transform(x)), abs(expected), atol=1e-6)


def test_a_rare_sample_is_found_when_the_pool_is_spanned():
    x = np.vstack([np.zeros((20_000, 2)), [[5, 5]]])
    assert 20_000 in GreedyKernelPCA(basis_size=5).fit(x).basis_indices_


def test_copies_of_two_points():
    x = np.repeat([[0.0, 1.0], [2.0, 0.5]], 20, axis=0)
    model = GreedyKernelPCA(5).fit(x)
    assert len(model.basis_) == 2
    np.testing.assert_allclose(
        abs(model.transform(x)), abs(KernelPCA(5).fit_transform(x)), atol=1e-9
    )


def test_memory_is_linear_in_the_data():
    x = np.random.default_rng(0).standard_normal((200_000, 4))
    tracemalloc.start()
    GreedyKernelPCA(3, c=8, basis_size=12, look_ahead=2).fit_transform(x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3 * len(x) * 12 * 8


@pytest.mark.parametrize("wrong", [{"c": 0}, {"basis_size": 0}, {"max_error": -1}])
def test_wrong_settings_are_refused(wrong):
    with pytest.raises(UsageError):
        GreedyKernelPCA(**wrong).fit(np.eye(3))
