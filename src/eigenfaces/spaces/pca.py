"""Principal components from the smaller of the Gram and covariance matrices."""

from typing import NamedTuple

import numpy as np

from .._utils.types import Array
from ..errors import InputError, check_count
from .algebra import inner_products, largest_eigenpairs, product
from .lanczos import leading_axes

DEFAULT_VARIANCE = 0.95
_SMALL_JOB = 5e8  # multiply-adds up to which float64 costs nothing worth saving
_FLOAT32_RANGE = 2e-5  # an eigenvalue this far below the largest is blurred in float32
_RANK_TOLERANCE = 1e-11
_ROWS_AT_ONCE = 16_384


class Components(NamedTuple):
    """The result of PCA on n rows of d values."""

    mean: Array  # (d,)
    components: Array  # (k, d), unit length, largest entry positive
    eigenvalues: Array  # (k,), the variance along each, falling
    total_variance: float
    gram: Array | None  # (n, n) about the mean, if it was formed


def principal_components(
    rows: Array, count: int | None = None, at_most: bool = False, rough: bool = False
) -> Components:
    """The first `count` components; by default, those that hold 95% of the variance.

    More than the data's rank is an error, unless `at_most` is set. Large or `rough` jobs use
    float32 if the eigenvalues allow it.
    """
    n, d = rows.shape
    if n < 2:
        raise InputError(f"training needs at least 2 faces, not {n}")
    count = None if count is None else check_count("the number of components", count)
    mean = rows.mean(axis=0, dtype=float)
    if count and (found := leading_axes(rows, mean, count)):
        values, components = found
        if values[-1] > _FLOAT32_RANGE * values[0] > _noise(n, mean):
            total = _scatter(rows, mean)
            return Components(mean, _oriented(components), values / (n - 1), total / (n - 1), None)
    is_large = (rough or n * d * min(n, d) > _SMALL_JOB) and (count or 0) < n
    for dtype in (np.float32, np.float64) if is_large else (np.float64,):
        matrix: Array = np.zeros((min(n, d),) * 2, dtype)
        # The covariance is summed in parts, which spares a copy of all the faces.
        for part in np.array_split(rows, -(-n // _ROWS_AT_ONCE) if n > d else 1):
            centred = np.subtract(part, mean.astype(dtype), dtype=dtype, order="C")
            matrix += inner_products(centred, of_columns=n > d)
        total = float(np.trace(matrix, dtype=float))
        values, vectors = largest_eigenpairs(matrix, count)
        if count is None:
            values = values[: np.searchsorted(values.cumsum(), DEFAULT_VARIANCE * total) + 1]
        if values[-1] > _FLOAT32_RANGE * values[0]:
            break
    noise = max(_RANK_TOLERANCE * values[0], _noise(n, mean))
    rank = int((values > noise).sum())
    if rank == 0:
        raise InputError(f"the {n} training faces are all the same; give different ones")
    if count is not None and count > rank and not at_most:
        raise InputError(
            f"{count} components were asked for, but these {n} faces give at most {rank}"
        )
    values, components = values[:rank], vectors[:, :rank].T
    if n <= d:
        components = product(components, centred)
    gram = matrix if n <= d else None
    return Components(mean, _oriented(components), values / (n - 1), total / (n - 1), gram)


def _noise(n: int, mean: Array) -> float:
    """The scatter that rounding leaves among copies of one face."""
    return 1e-20 * n * float(np.square(mean).sum())


def _scatter(rows: Array, mean: Array) -> float:
    """The sum of squares about the mean, a few rows at a time so that they stay in cache."""
    mean = mean.astype(np.result_type(rows, np.float32))
    parts = (rows[start : start + 16] - mean for start in range(0, len(rows), 16))
    return sum(float(np.einsum("nd,nd->n", part, part).sum()) for part in parts)


def _oriented(axes: Array) -> Array:
    """Of unit length, with the largest entry positive."""
    largest = axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)]
    lengths = np.sqrt(np.square(axes).sum(axis=1))
    return np.ascontiguousarray(axes / (lengths * np.sign(largest))[:, None])
