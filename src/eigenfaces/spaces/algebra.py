"""Products, factorisations and symmetric eigenproblems.

Importing SciPy takes longer than a small job does, so it is left to what NumPy is slow at.
"""

import contextlib
import contextvars
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._utils.threads import core_count, thread_count
from .._utils.types import Array

_TINY_PRODUCT = 1e6  # multiply-adds
_TINY_MATRIX = 80  # rows
_WORTH_THREADS = 1e10  # multiply-adds, times the cores
_limiting = threading.Lock()  # the limit is the whole process's
_is_limited = contextvars.ContextVar("is_limited", default=False)
if hasattr(os, "register_at_fork"):  # a child must not inherit the lock held
    os.register_at_fork(
        before=_limiting.acquire,
        after_in_parent=_limiting.release,
        after_in_child=_limiting.release,
    )


@functools.cache
def _blas(with_scipys: bool) -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def _one_blas_thread() -> Iterator[None]:
    with _limiting, _blas("scipy.linalg" in sys.modules).limit(limits=1):
        yield


def _sparing_threads(operations: float) -> contextlib.AbstractContextManager[None]:
    """One thread for BLAS, unless the job is long: idle, they spin on cores that we need next."""
    if _is_limited.get() or not _TINY_PRODUCT < operations <= _WORTH_THREADS / core_count():
        return contextlib.nullcontext()
    return _one_blas_thread()


def side_by_side[Item, Result](
    job: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """The job for each item, with a thread each: small factorisations cannot use more than one."""
    from concurrent.futures import ThreadPoolExecutor

    import scipy.linalg  # noqa: F401 (its BLAS must be there to be limited)

    with (
        _one_blas_thread(),
        ThreadPoolExecutor(thread_count(), initializer=_is_limited.set, initargs=(True,)) as pool,
    ):
        return list(pool.map(job, items))


def product(a: Array, b: Array) -> Array:
    """a @ b, in the type of `b`."""
    with _sparing_threads(a.size * b.shape[1]):
        return np.asarray(np.asarray(a, b.dtype) @ b)


def inner_products(rows: Array, of_columns: bool = False) -> Array:
    """rows @ rows.T, or rows.T @ rows, at half the cost of a general product."""
    with _sparing_threads(rows.size * rows.shape[of_columns] / 2):
        return np.asarray(rows.T @ rows if of_columns else rows @ rows.T)


def orthonormal(vectors: Array) -> Array:
    """Orthonormal rows that span what these do."""
    from scipy import linalg

    with _sparing_threads(2 * vectors.size * len(vectors)):
        return np.asarray(linalg.qr(vectors.T, mode="economic", check_finite=False)[0].T)


def whitened(axes: Array, covariance: Array) -> Array:
    """Blends of the axes along which that covariance is the identity.

    By Cholesky, so that the first k are what the first k axes alone would give.
    """
    from scipy import linalg

    with _sparing_threads(axes.size * len(axes)):
        lower = linalg.cholesky(covariance, lower=True)
        return np.asarray(linalg.solve_triangular(lower, axes.astype(float), lower=True))


def largest_eigenpairs(matrix: Array, count: int | None = None) -> tuple[Array, Array]:
    """Eigenvalues of a symmetric matrix, falling, and their vectors as columns."""
    values, vectors = (
        np.linalg.eigh(matrix) if len(matrix) <= _TINY_MATRIX else _eigh(matrix, count)
    )
    return values[::-1][:count].astype(float), np.asfortranarray(vectors[:, ::-1][:, :count])


def _eigh(matrix: Array, count: int | None) -> tuple[Array, Array]:
    from scipy import linalg

    size = len(matrix)
    with _sparing_threads(size**3):
        if count is not None and count < size / 5:
            with contextlib.suppress(np.linalg.LinAlgError):
                last = (size - count, size - 1)
                values, vectors = linalg.eigh(matrix, subset_by_index=last, check_finite=False)
                if len(values) == count:  # among tied eigenvalues, LAPACK may find too few
                    return values, vectors
        values, vectors = linalg.eigh(matrix, driver="evd", check_finite=False)
    return values, vectors
