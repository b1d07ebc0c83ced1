"""Products, factorisations and symmetric eigenproblems.

Products use SciPy's BLAS too, since NumPy's has its own threads, which would fight SciPy's. But
importing SciPy takes longer than a small job does, so those use the same routines in NumPy.
"""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._utils.threads import core_count
from .._utils.types import Array

_TINY_PRODUCT = 4e6  # multiply-adds
_TINY_MATRIX = 80  # rows
_WORTH_THREADS = 1e10  # multiply-adds, times the cores
_limiting = threading.Lock()  # the limit is the whole process's
if hasattr(os, "register_at_fork"):  # a child must not inherit the lock held
    os.register_at_fork(
        before=_limiting.acquire,
        after_in_parent=_limiting.release,
        after_in_child=_limiting.release,
    )


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def _linalg(operations: float) -> Iterator[Any]:
    """`scipy.linalg`, in one thread unless the job is long.

    BLAS's threads go on spinning after a job, on the cores that our kernels need next.
    """
    from scipy import linalg

    if operations * core_count() > _WORTH_THREADS:
        yield linalg
    else:
        with _limiting, _blas().limit(limits=1):
            yield linalg


def product(a: Array, b: Array) -> Array:
    """a @ b, in the type of `b`."""
    if (operations := a.size * b.shape[1]) <= _TINY_PRODUCT:
        return np.asarray(np.asarray(a, b.dtype) @ b)
    # BLAS wants columns; the transposes of row-major arrays are that, without a copy.
    first, turn_first = (b.T, False) if b.flags.c_contiguous else (b, True)
    second, turn_second = (a.T, False) if a.flags.c_contiguous else (a, True)
    with _linalg(operations) as linalg:
        gemm = linalg.get_blas_funcs("gemm", (b,))
        return np.asarray(gemm(1, first, second, trans_a=turn_first, trans_b=turn_second).T)


def inner_products(rows: Array, of_columns: bool = False) -> Array:
    """rows @ rows.T, or rows.T @ rows, at half the cost of a general product."""
    if (operations := rows.size * rows.shape[of_columns]) <= _TINY_PRODUCT:
        return np.asarray(rows.T @ rows if of_columns else rows @ rows.T)
    with _linalg(operations / 2) as linalg:
        upper = linalg.get_blas_funcs("syrk", (rows,))(1, rows.T, trans=not of_columns)
    full = upper + upper.T
    np.fill_diagonal(full, upper.diagonal())
    return np.asarray(full)


def orthonormal(vectors: Array) -> Array:
    """Orthonormal rows that span what these do."""
    with _linalg(2 * vectors.size * len(vectors)) as linalg:
        return np.asarray(linalg.qr(vectors.T, mode="economic", check_finite=False)[0].T)


def whitened(axes: Array, covariance: Array) -> Array:
    """Blends of the axes along which that covariance is the identity.

    By Cholesky, so that the first k are what the first k axes alone would give.
    """
    with _linalg(axes.size * len(axes)) as linalg:
        lower = linalg.cholesky(covariance, lower=True)
        return np.asarray(linalg.solve_triangular(lower, axes.astype(float), lower=True))


def largest_eigenpairs(matrix: Array, count: int | None = None) -> tuple[Array, Array]:
    """Eigenvalues of a symmetric matrix, falling, and their vectors as columns."""
    values, vectors = (
        np.linalg.eigh(matrix) if len(matrix) <= _TINY_MATRIX else _eigh(matrix, count)
    )
    return values[::-1][:count].astype(float), np.asfortranarray(vectors[:, ::-1][:, :count])


def _eigh(matrix: Array, count: int | None) -> tuple[Array, Array]:
    size = len(matrix)
    with _linalg(size**3) as linalg:
        if count is not None and count < size / 5:
            with contextlib.suppress(np.linalg.LinAlgError):
                last = (size - count, size - 1)
                values, vectors = linalg.eigh(matrix, subset_by_index=last, check_finite=False)
                if len(values) == count:  # among tied eigenvalues, LAPACK may find too few
                    return values, vectors
        values, vectors = linalg.eigh(matrix, driver="evd", check_finite=False)
    return values, vectors
