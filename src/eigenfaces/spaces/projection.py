"""Faces to coefficients and back. Pictures take the float32 kernels; float64 values stay so."""

import functools

import numpy as np

from .._ext import dispatch
from .._utils.threads import threads_for
from .._utils.types import Array

FLAT_RANGE = 1 / 512  # half a step of 16-bit pixels: anything less is rounding
_PANEL: int = dispatch.kernels.panel


def as_rows(stack: Array, stretch: bool) -> tuple[Array, Array]:
    """Each face as a row, stretched to 0..255 if asked, and the gain that this took."""
    rows = stack.reshape(len(stack), stack.shape[1] * stack.shape[2])
    if not stretch:
        return rows, np.ones(len(rows))
    rows = np.ascontiguousarray(rows, np.uint8 if rows.dtype == np.uint8 else np.float32)
    return dispatch.kernels.stretch_faces(rows, FLAT_RANGE, threads_for(rows.size))


class Projector:
    """An (h, w) mean and (k, h, w) axes, laid out for the kernels when first needed."""

    def __init__(self, mean: Array, axes: Array, stretch: bool) -> None:
        self.mean, self.axes, self.stretch = mean.ravel(), axes.reshape(len(axes), -1), stretch

    def project(self, stack: Array) -> Array:
        """(n, k) float64. A picture's coefficients do not depend on the rest of its stack."""
        if stack.dtype not in (np.uint8, np.float32):
            return np.asarray((as_rows(stack, self.stretch)[0] - self.mean) @ self.axes.T)
        rows = np.ascontiguousarray(stack).reshape(len(stack), len(self.mean))
        threads = threads_for(rows.size * len(self.axes) / 8)
        padded = dispatch.kernels.project_faces(
            rows, self.stretch, FLAT_RANGE, *self._by_axis, threads
        )
        return np.ascontiguousarray(padded[:, : len(self.axes)])

    def rebuild(self, coefficients: Array) -> Array:
        """The flat faces with these leading coefficients, in their type."""
        count = coefficients.shape[-1]
        if coefficients.dtype != np.float32 or not count:
            faces = coefficients @ self.axes[:count]
            faces += self.mean
            return np.asarray(faces, coefficients.dtype)
        threads = threads_for(coefficients.size * len(self.mean) / 8)
        codes = np.ascontiguousarray(coefficients)
        return dispatch.kernels.rebuild_faces(codes, *self._by_pixel, len(self.mean), threads)

    @functools.cached_property
    def _by_axis(self) -> tuple[Array, Array]:
        return self.mean.astype(np.float32), _panels(self.axes.T)

    @functools.cached_property
    def _by_pixel(self) -> tuple[Array, Array]:
        return _panels(self.mean[None])[:, 0], _panels(self.axes)


def _panels(matrix: Array) -> Array:
    """(columns / 32, rows, 32), padded with zeros."""
    rows, columns = matrix.shape
    padded = np.zeros((rows, columns + -columns % _PANEL), np.float32)
    padded[:, :columns] = matrix
    return np.ascontiguousarray(padded.reshape(rows, -1, _PANEL).transpose(1, 0, 2))
