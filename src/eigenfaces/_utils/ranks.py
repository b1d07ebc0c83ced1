"""Quantiles. NumPy's own take longer than a small comparison does, and import `numpy.ma`."""

import numpy as np

from .types import Array


def quantile(values: Array, share: float, axis: int = -1) -> Array:
    """As `numpy.quantile` along one axis, for values without NaN."""
    ranked = np.sort(values, axis)
    below, part = divmod(share * (ranked.shape[axis] - 1), 1)
    low, high = (ranked.take(int(below) + step, axis, mode="clip") for step in (0, 1))
    return np.asarray(low + part * (high - low))


def median(values: Array) -> Array:
    """Along the last axis."""
    return quantile(values, 0.5)
