"""The search for weak faces: hidden, blurred or turned away. It spends time to miss fewer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._ext import dispatch
from .._utils.types import Array
from .stages import LOOSE_OVERLAP, SUPPORT_WEIGHT, Stage, confirmed, distinct, evidence, reaching

if TYPE_CHECKING:
    from .._ext._kernels import Levels

SWEEP_SLACK = 1  # below the first stage's cut
_RECOVERY = 2  # the evidence that later stages seldom add
_HEAD_ZOOM = 1.3  # takes in a head's outline, which remains when its features are hidden
# How far the faces of one photo usually differ: in log size, and in height, counted in faces.
_SIZE_SPREAD, _HEIGHT_SPREAD = 0.4, 2
_PEAK_RATIO = 5  # of that kernel's density to that of a face anywhere
_STRAYS = 0.1  # the share of faces that are unlike the others, however many those are


def weak_verdicts(
    stages: Sequence[Stage], levels: Levels, swept: Array, sure: Array, least: float
) -> Array:
    """The verdicts whose evidence reaches `least`, in a photo that has these sure faces.

    The windows were swept with `SWEEP_SLACK`. The last stage but one only saves time, and loses
    hard faces: here it drops none, and gives a second opinion on the whole head.
    """

    def weighed(faces: Array) -> Array:
        # The slack adds windows to every candidate's support, be it a face or not.
        slack = SUPPORT_WEIGHT * SWEEP_SLACK
        return np.asarray(evidence(faces, swept) - slack + context(faces, sure))

    def hopeful(faces: Array) -> Array:
        return np.asarray(faces[weighed(faces) >= least - _RECOVERY])

    faces, (_, *middle, last) = swept, stages
    for stage in (*middle[:-1], last):
        faces = dispatch.kernels.non_max_suppression(faces, LOOSE_OVERLAP, False)
        faces = reaching(stage.judged(levels, hopeful(faces)), stage.cut)
    faces = confirmed(last, levels, hopeful(faces))
    for stage in middle[-1:]:
        heads = (stage.judged(levels, faces, flip, _HEAD_ZOOM)[:, 0] for flip in (False, True))
        faces[:, 0] = (2 * faces[:, 0] + sum(heads) / 2) / 3
    faces[:, 0] = weighed(faces)
    return distinct(reaching(faces, least))


def context(faces: Array, sure: Array) -> Array:
    """The log odds that the sure faces add to each candidate.

    By perspective, faces at one height in a photo are about one size. This is a kernel density
    estimate of that, in which a face that could be anywhere counts as one more sample.
    """
    density = np.ones(len(faces))
    for _, x, y, side, _ in sure:
        sizes = np.log(faces[:, 3] / side) / _SIZE_SPREAD
        heights = (faces[:, 2] - y) / np.sqrt(faces[:, 3] * side) / _HEIGHT_SPREAD
        # A window that holds the sure face's middle owes its looks to that face.
        is_other = np.maximum(abs(faces[:, 1] - x), abs(faces[:, 2] - y)) > faces[:, 3] / 2
        density += _PEAK_RATIO * np.exp(-(sizes**2 + heights**2) / 2) * is_other
    return np.log(_STRAYS + (1 - _STRAYS) * density / (1 + len(sure)))
