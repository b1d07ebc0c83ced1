"""A few principal components of faces whose Gram matrix is not worth forming, by block Lanczos.

It runs until every pair's residual is as small as float32 leaves that of a full decomposition.
"""

from collections.abc import Callable

import numpy as np

from .._ext import dispatch
from .._utils.threads import thread_count
from .._utils.types import Array
from .algebra import largest_eigenpairs, orthonormal, product
from .projection import Projector

_BLOCK = 32
_TOLERANCE = 2e-5  # of a residual, over its eigenvalue
_USUAL_BASIS = 6  # vectors for each eigenpair of faces, and for each of one more block
_TIED = 0.99


def leading_axes(rows: Array, mean: Array, count: int) -> tuple[Array, Array] | None:
    """The scatter along the first components, and those as rows of any length.

    None if a full decomposition is quicker, or is needed to be sure.
    """
    n, d = rows.shape
    # Past this size of basis, forming the matrix and decomposing it would have cost less.
    most = min(n, d) // 4 // _BLOCK * _BLOCK
    if most < _USUAL_BASIS * (count + _BLOCK):
        return None
    if rows.dtype not in (np.uint8, np.float32):
        rows, mean = (rows - mean).astype(np.float32), np.zeros(d)
    rows, mean = np.ascontiguousarray(rows), mean.astype(np.float32)

    def blend(weights: Array) -> Array:
        weights = np.ascontiguousarray(weights, np.float32)
        return dispatch.kernels.blend_faces(weights, rows, mean, thread_count())

    def project(axes: Array) -> Array:
        return Projector(mean, axes, stretch=False).project(rows[:, None]).T

    if n > d:
        return _eigenpairs(lambda axes: blend(project(axes)), d, count, most)
    found = _eigenpairs(lambda weights: project(blend(weights)), n, count, most)
    return found and (found[0], blend(found[1]))


def _eigenpairs(
    times_matrix: Callable[[Array], Array], order: int, count: int, most: int
) -> tuple[Array, Array] | None:
    """The largest eigenvalues and their vectors as rows, from a basis of at most that size."""
    basis, projected = np.empty((most, order)), np.zeros((most, most))
    block = orthonormal(np.random.default_rng(0).normal(size=(_BLOCK, order)))
    for size in range(_BLOCK, most + 1, _BLOCK):
        basis[size - _BLOCK : size] = block
        known = basis[:size]
        image = np.ascontiguousarray(times_matrix(block))
        if not np.isfinite(image).all():  # beyond the range of float32
            return None
        overlaps = projected[size - _BLOCK : size, :size] = product(image, known.T)
        image -= product(overlaps, known)
        if size >= _USUAL_BASIS * count // 2:
            lower = np.tril(projected[:size, :size])
            values, vectors = largest_eigenpairs(lower + np.tril(lower, -1).T, count)
            residuals = np.linalg.norm(product(vectors[-_BLOCK:].T, image), axis=1)
            if (residuals <= _TOLERANCE * values).all():
                # A block finds no more copies of an eigenvalue than it has vectors.
                if (values[_BLOCK - 1 :] >= _TIED * values[: 1 - _BLOCK]).any():
                    return None
                return values, product(vectors.T, known)
        block = orthonormal(image)
        block = orthonormal(block - product(product(block, known.T), known))  # against rounding
    return None
