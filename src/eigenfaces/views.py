"""Gradient features of a face, and the shifted, sized, tilted and mirrored views taken of it.

A view is (right, down, zoom, tilt in radians, handedness).
"""

import math

import numpy as np

from . import _native
from ._types import Array
from .threads import thread_count


def _probe_views() -> Array:
    steps = (-0.07, -0.035, 0, 0.035, 0.07)
    views = [(x, y, 1.0, 0.0) for x in steps for y in steps]
    cross = [(0, 0), (0.05, 0), (-0.05, 0), (0, 0.05), (0, -0.05)]
    views += [(x, y, zoom, 0) for zoom in (1.1, 1 / 1.1) for x, y in cross]
    views += [(x, y, 1, math.radians(tilt)) for tilt in (-24, -12, 12, 24) for x, y in cross]
    return np.array([(*view, hand) for hand in (1, -1) for view in views], np.float32)


def _weights(views: Array) -> Array:
    """Far-fetched views count for less: each is another chance for an impostor."""
    right, down, zoom, tilt, _ = views.T
    strain = 1.5 * np.hypot(right, down) + 0.5 * np.abs(np.log(zoom)) + 0.3 * np.abs(tilt)
    return np.asarray(np.exp(-strain)[:, None], np.float32)


PLAIN_VIEW = np.array([(0, 0, 1, 0, 1)], np.float32)
PROBE_VIEWS = _probe_views()
PROBE_WEIGHTS = _weights(PROBE_VIEWS)


def describe(stack: Array, views: Array) -> Array:
    """(faces, views, cells, cells, directions), from views that are shared or each face's own."""
    return _native.kernels.describe_views(
        np.ascontiguousarray(stack, np.float32),
        np.broadcast_to(views, (len(stack), *views.shape[-2:])),
        thread_count(),
    )


def training_views(faces: int) -> Array:
    """Each face as it is and mirrored; in a small set, also slightly moved, sized and tilted."""
    copies = 2 * int(np.clip(3000 // faces, 1, 6))
    views = np.random.default_rng(0).normal(0, (0.03, 0.03, 0.04, 0.075, 0), (faces, copies, 5))
    views[:, :2] = 0
    views[..., 2] = np.exp(views[..., 2])
    views[..., 4] = (1, -1) * (copies // 2)
    return views.astype(np.float32)
