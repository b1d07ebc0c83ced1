from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_info, threadpool_limits

import eigenfaces as ef
from eigenfaces._utils.ranks import quantile
from eigenfaces.spaces.lanczos import leading_axes
from eigenfaces.spaces.pca import principal_components


@pytest.mark.parametrize("count", [1, 2, 3])
def test_tied_eigenvalues(count):
    for n in range(5, 70):
        pca = principal_components(np.eye(n), count)
        np.testing.assert_allclose(pca.eigenvalues, [1 / (n - 1)] * count)
        np.testing.assert_allclose(pca.components @ pca.components.T, np.eye(count), atol=1e-9)
    space = ef.FaceSpace.train(np.eye(17)[:, None], count, size=(17, 1))
    assert space.n_components == count


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((1030, 1101), np.uint8), ((1101, 1030), np.float32), ((1030, 1101), float)],
)
def test_lanczos_agrees_with_the_full_decomposition(shape, dtype):
    random = np.random.default_rng(0)
    patterns = random.normal(size=(200, shape[1])) / np.arange(1, 201)[:, None] ** 0.7
    rows = (128 + 15 * random.normal(size=(shape[0], 200)) @ patterns).clip(0, 255).astype(dtype)
    assert leading_axes(rows, rows.mean(axis=0, dtype=float), 10) is not None
    pca, exact = principal_components(rows, 10), PCA(10, svd_solver="covariance_eigh")
    exact.fit(rows.astype(float))
    np.testing.assert_allclose(pca.eigenvalues, exact.explained_variance_, rtol=1e-5)
    np.testing.assert_allclose(pca.components, exact.components_, atol=1e-5)
    assert pca.total_variance == pytest.approx(rows.var(axis=0, ddof=1, dtype=float).sum(), 1e-5)


def test_lanczos_gives_way_to_ties_and_low_rank():
    lengths = np.where(np.arange(1750) < 45, 100, 1).astype(np.float32)
    pca = principal_components(np.diag(lengths), 40)
    np.testing.assert_allclose(pca.eigenvalues, [100**2 / 1749] * 40, rtol=1e-4)
    rows = np.random.default_rng(0).integers(0, 256, (4, 1030), np.uint8).repeat(258, axis=0)
    with pytest.raises(ef.InputError, match="at most 3"):
        principal_components(rows, 10)
    with pytest.raises(ef.InputError, match="all the same"):
        principal_components(rows[:1].repeat(1030, axis=0), 1)


def test_a_covariance_summed_in_parts_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    rows = (100 + random.normal(size=(40_000, 30)) * np.arange(1, 31)).astype(np.float32)
    pca, exact = principal_components(rows, 5), PCA(5, svd_solver="full").fit(rows.astype(float))
    np.testing.assert_allclose(pca.eigenvalues, exact.explained_variance_, rtol=1e-9)
    np.testing.assert_allclose(pca.components, exact.components_, atol=1e-9)


def test_training_from_several_threads_leaves_blas_its_own():
    rows = np.random.default_rng(0).normal(size=(8, 200, 300))
    with threadpool_limits(3, "blas"), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        assert len(list(pool.map(principal_components, rows))) == 8
        assert threadpool_info() == before


@pytest.mark.parametrize("length", [1, 2, 7, 10])
def test_quantiles_are_numpys(length):
    values = np.random.default_rng(length).normal(size=(3, length, 4))
    for share in (0, 0.05, 0.5, 0.75, 1):
        np.testing.assert_allclose(quantile(values, share, 1), np.quantile(values, share, 1))
