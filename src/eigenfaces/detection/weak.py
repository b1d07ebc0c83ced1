"""The search for weak faces: hidden, blurred or turned away. It spends time to miss fewer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._utils.types import Array
from .stages import SUPPORT_WEIGHT, Stage, confirmed, distinct, evidence, sift

if TYPE_CHECKING:
    from .._ext._kernels import Levels

SWEEP_SLACK = 1  # below the first stage's cut
_HEAD_ZOOM = 1.3  # takes in a head's outline, which remains when its features are hidden
# How far the faces of one photo usually differ: in log size, and in height, counted in faces.
_SIZE_SPREAD, _HEIGHT_SPREAD = 0.4, 2
_PEAK_RATIO = 5  # of that kernel's density to that of a face anywhere
_STRAYS = 0.1  # the share of faces that are unlike the others, however many those are


def weak_verdicts(stages: Sequence[Stage], levels: Levels, swept: Array, sure: Array) -> Array:
    """As `verdicts`, for windows swept with `SWEEP_SLACK` in a photo that has these sure faces.

    The last stage but one only saves time, and loses hard faces. Here it drops none, and gives a
    second opinion on the whole head.
    """
    first, *middle, last = stages
    sifters = [first._replace(cut=first.cut - SWEEP_SLACK), *middle[:-1], last]
    faces = confirmed(last, levels, sift(sifters, levels, swept))
    for stage in middle[-1:]:
        heads = (stage.judged(levels, faces, flip, _HEAD_ZOOM)[:, 0] for flip in (False, True))
        faces[:, 0] = (2 * faces[:, 0] + sum(heads) / 2) / 3
    # The slack adds windows to every candidate's support, be it a face or not.
    faces[:, 0] = evidence(faces, swept) - SUPPORT_WEIGHT * SWEEP_SLACK + context(faces, sure)
    return distinct(faces)


def context(faces: Array, sure: Array) -> Array:
    """The log odds that the sure faces add to each candidate.

    By perspective, faces at one height in a photo are about one size. This is a kernel density
    estimate of that, in which a face that could be anywhere counts as one more sample.
    """
    density = np.ones(len(faces))
    for _, _, y, side, _ in sure:
        sizes = np.log(faces[:, 3] / side) / _SIZE_SPREAD
        heights = (faces[:, 2] - y) / np.sqrt(faces[:, 3] * side) / _HEIGHT_SPREAD
        density += _PEAK_RATIO * np.exp(-(sizes**2 + heights**2) / 2)
    return np.log(_STRAYS + (1 - _STRAYS) * density / (1 + len(sure)))
