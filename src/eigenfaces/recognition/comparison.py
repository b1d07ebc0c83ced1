"""Compares faces with the enrolled people."""

from collections.abc import Iterator

import numpy as np

from .._utils.types import Array
from ..spaces.base import Space
from ..spaces.calibration.base import ACCEPTED, REFUSED, UNKNOWN, Compared
from ..spaces.calibration.strictness import Strictness
from ..spaces.gallery import Gallery


def compare_faces(
    space: Space, gallery: Gallery, stack: Array, encoded: Array | None = None
) -> Iterator[Compared]:
    """(n, h, w) faces beside a gallery that is not empty, a bounded number at a time.

    `encoded` are their probes, if the caller has them already.
    """
    step = space._probes_at_once(len(gallery))
    for start in range(0, len(stack), step):
        faces = stack[start : start + step]
        probes = space._encode_probes(faces) if encoded is None else encoded[start : start + step]
        yield Compared(gallery, faces, probes, space._compare(probes, gallery))


def nearest_people(distances: Array, top: int) -> Array:
    """(n, top) people from (n, people) distances, nearest first. The first enrolled wins a tie."""
    if top == 1:
        return np.asarray(distances.argmin(axis=1)[:, None])
    if distances.shape[1] <= 4 * top:
        return distances.argsort(kind="stable")[:, :top]
    rows = []
    for row in distances:
        near = np.flatnonzero(row <= np.partition(row, top - 1)[top - 1])
        rows.append(near[row[near].argsort(kind="stable")[:top]])
    return np.array(rows)


def judge(
    space: Space,
    compared: Compared,
    claims: Array,
    distances: Array,
    strictness: Strictness,
    anybody: bool,
) -> Array:
    """The verdicts on claims at those distances, as `Calibration.verdicts` gives them."""
    if strictness.max_distance is not None:
        is_near: Array = distances.astype(float) <= strictness.max_distance
        return np.where(is_near, ACCEPTED, REFUSED)
    if (calibration := space._calibration) is None:
        return np.full(claims.shape, UNKNOWN)
    return calibration.verdicts(compared, claims, strictness.rate, anybody)
