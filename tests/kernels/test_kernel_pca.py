import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import decomposition
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

from kervox import UsageError
from kervox.kernels import PREIMAGES, KernelPCA, gaussian_kernel
from kervox.kernels.kernel_pca import MAX_SAMPLES
from kervox.kernels.rules import PreimageRule
from tests import reference


def noisy_circle(count=150, seed=0):
    rng = np.random.default_rng(seed)
    clean = np.exp(2j * np.pi * rng.random((count, 1))).view(float)
    return clean, clean + 0.08 * rng.standard_normal(clean.shape)


@parametrize_with_checks(
    [KernelPCA(), KernelPCA(2, centred=False)],
    expected_failed_checks=lambda _: {"check_complex_data": "complex samples are supported"},
)
def test_estimator_conventions(estimator, check):
    if "array_api" in check.func.__name__:
        pytest.skip("NumPy only")
    check(estimator)


def test_kernel_matches_scikit_learn_and_takes_complex_samples():
    x, y = np.random.default_rng(0).standard_normal((2, 9, 4))
    np.testing.assert_allclose(gaussian_kernel(x, y, c=3), rbf_kernel(x, y, gamma=1 / 3))
    np.testing.assert_allclose(gaussian_kernel(x.view(complex), c=3), rbf_kernel(x, gamma=1 / 3))


@pytest.mark.parametrize(("count", "components"), [(40, 1), (40, 12), (500, 5)])
def test_projections_match_scikit_learn(count, components):
    train, new = np.random.default_rng(1).standard_normal((2, count, 3))
    ours = KernelPCA(components, c=2.5)
    theirs = decomposition.KernelPCA(components, kernel="rbf", gamma=0.4, eigen_solver="dense")
    np.testing.assert_allclose(ours.fit_transform(train), theirs.fit_transform(train), atol=1e-8)
    np.testing.assert_allclose(ours.transform(new), theirs.transform(new), atol=1e-8)
    np.testing.assert_allclose(ours.eigenvalues_, theirs.eigenvalues_)


def test_all_uncentred_components_reproduce_the_kernel():
    x = np.random.default_rng(2).standard_normal((30, 3))
    projections = KernelPCA(centred=False).fit_transform(x)
    np.testing.assert_allclose(projections @ projections.T, gaussian_kernel(x, c=1), atol=1e-10)


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("preimage", ["kwok", "abrahamsen"])
def test_denoising_moves_samples_to_the_curve(preimage, centred):
    model = KernelPCA(9, c=0.6, centred=centred, preimage=preimage).fit(noisy_circle()[1])
    new = noisy_circle(seed=1)[1]
    before, after = (np.abs(np.hypot(*x.T) - 1).mean() for x in (new, model.denoise(new)))
    assert after < 0.5 * before


@pytest.mark.parametrize("features", [2, 30])
@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize(
    ("preimage", "weight"),
    [*((p, None) for p in PREIMAGES), ("abrahamsen", 0.5), ("honeine", 0.01)],
)
def test_preimages_follow_the_papers_equations(preimage, weight, centred, features):
    train, new = np.random.default_rng(3).standard_normal((2, 20, features))
    c = features / 2
    model = KernelPCA(8, c=c, centred=centred, preimage=preimage, regularisation=weight, max_iter=6)
    alphas = model.fit(train).eigenvectors_ / np.sqrt(model.eigenvalues_)
    rule = PreimageRule(preimage, weight, 6, model.tol)
    expected = reference.preimages(train, new, model.transform(new) @ alphas.T, c, centred, rule)
    np.testing.assert_allclose(model.denoise(new), expected, atol=1e-7)


@pytest.mark.parametrize("preimage", PREIMAGES)
def test_complex_samples_are_their_two_parts(preimage):
    x = noisy_circle()[1]
    model = KernelPCA(7, c=0.5, preimage=preimage)
    expected = model.fit(x).denoise(x).view(complex)
    np.testing.assert_allclose(model.fit(x.view(complex)).denoise(x.view(complex)), expected)


@pytest.mark.parametrize("copies", [20, 200])
def test_copies_of_two_points(copies):
    x = np.repeat([[0.0, 1.0], [2.0, 0.5]], copies, axis=0)
    model = KernelPCA(5)
    projections = model.fit_transform(x)
    assert projections.shape == (len(x), 5)
    np.testing.assert_allclose(model.transform(x), projections, atol=1e-10)
    np.testing.assert_allclose(model.denoise(x), x, atol=1e-6)


@given(
    preimage=st.sampled_from(PREIMAGES),
    centred=st.booleans(),
    c=st.sampled_from([1e-9, 1e-2, 1.0, 1e9]),
    count=st.integers(1, 12),
    spread=st.sampled_from([0.0, 1.0, 1e4]),
)
def test_preimages_are_always_finite(preimage, centred, c, count, spread):
    x = spread * np.random.default_rng(count).standard_normal((count, 2))
    weight = 0.1 if preimage == "honeine" else None
    model = KernelPCA(3, c=c, centred=centred, preimage=preimage, regularisation=weight).fit(x)
    assert np.isfinite(model.denoise(np.vstack([x, x + 1e6]))).all()


def test_a_vanishing_denominator_keeps_the_sample():
    far = np.array([[500.0, 500.0]])
    model = KernelPCA(3, preimage="mika").fit(noisy_circle()[1])
    np.testing.assert_array_equal(model.denoise(far), far)


@pytest.mark.parametrize(
    "wrong",
    [{"c": 0}, {"n_components": 0}, {"preimage": "x"}, {"max_iter": 0}, {"regularisation": 1}],
)
def test_wrong_settings_are_refused(wrong):
    with pytest.raises(UsageError):
        KernelPCA(**wrong).fit(np.eye(3))


def test_too_many_samples_are_refused():
    with pytest.raises(UsageError, match="at most"):
        KernelPCA(1).fit(np.zeros((MAX_SAMPLES + 1, 1)))


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize(
    ("distinct", "c"), [(500, 8), (500, 0.5), (500, 1e-6), (500, 1e4), (3, 8), (1, 8), (20, 1e-6)]
)
def test_few_components_equal_the_first_of_all(distinct, c, centred):
    x = np.tile(np.random.default_rng(0).standard_normal((distinct, 3)), (500 // distinct, 1))
    few, every = (KernelPCA(n, c=c, centred=centred).fit(x) for n in (12, 400))
    np.testing.assert_allclose(few.eigenvalues_, every.eigenvalues_[:12], atol=1e-6)
    np.testing.assert_allclose(few.transform(x), few.fit_transform(x), atol=1e-6)


def test_a_circles_repeated_eigenvalues_are_all_found():
    x = np.exp(2j * np.pi * np.arange(600) / 600)[:, None]
    few, every = (KernelPCA(n, c=0.5).fit(x).eigenvalues_ for n in (6, 400))
    np.testing.assert_allclose(few, every[:6])
