"""The search for weak faces: hidden, blurred or turned away. It spends time to miss fewer."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._ext import dispatch
from .._utils.types import Array
from .scores import LIKELY_SCORE, Calibration, logit_of
from .stages import Stage, distinct, evidence, reaching

if TYPE_CHECKING:
    from .._ext._kernels import Levels

SWEEP_SLACK = 1  # below the first stage's cut
_SUPPORT_WEIGHT = 0.5  # less than in the strict search, whose verdict rests on fewer views
# More than in other searches: of two views of a hard face, a small stage may prefer the worse.
_OVERLAP = 0.75
# What a candidate's logit seldom gains: from later stages, and once it rests on several views.
_RECOVERY, _LAST_RECOVERY = 2, 1
# (zoom, flip). Wider windows take in a head's outline, which remains when its features are hidden.
_VIEWS = (1, False), (1.25, True), (1.5, False)
_LAST_SHARE = 2 / 3  # of the verdict; the stage before has the rest
# How far the faces of one photo usually differ: in log size, and in height, counted in faces.
_SIZE_SPREAD, _HEIGHT_SPREAD = 0.4, 2
_PEAK_RATIO = 5  # of that kernel's density to that of a face anywhere
_STRAYS = 0.1  # the share of faces that are unlike the others, however many those are


def weak_verdicts(
    stages: Sequence[Stage],
    calibration: Calibration,
    levels: Levels,
    swept: Array,
    sure: Array,
    least: float,
) -> Array:
    """The verdicts whose logit may reach `least`, in a photo that has these sure faces.

    The windows were swept both ways with `SWEEP_SLACK`, and no later cut applies. The last stage
    but one loses hard faces in any single view, so it always takes several.
    """

    def weighed(faces: Array, own: Array, peers: Array) -> Array:
        return calibration.applied(faces, own + context(faces, peers))

    def hopeful(faces: Array, recovery: float) -> Array:
        faces = dispatch.kernels.non_max_suppression(faces, _OVERLAP)
        logits = weighed(faces, evidence(faces, swept, _SUPPORT_WEIGHT), sure)[:, 0]
        return faces.compress(logits >= least - recovery, axis=0)

    faces, (second, last) = swept, stages[-2:]
    for stage in stages[1:-2]:
        faces = stage.judged(levels, hopeful(faces, _RECOVERY))
    screened = hopeful(_viewed(second, levels, hopeful(faces, _RECOVERY)), _LAST_RECOVERY)
    faces = last.judged(levels, screened)
    faces[:, 0] = _joint_logits(faces, screened)
    faces = _looked_over(second, last, levels, hopeful(faces, _LAST_RECOVERY))
    own = evidence(faces, swept, _SUPPORT_WEIGHT)
    # In a dim or distant crowd, few faces are sure: the likely ones must speak for each other.
    likely = reaching(weighed(faces, own, sure), logit_of(LIKELY_SCORE))
    return weighed(faces, own, distinct(sure, likely))


def _looked_over(second: Stage, last: Stage, levels: Levels, faces: Array) -> Array:
    """The last stage's candidates, after more views by it and the one before."""
    own = _pooled([faces, *(last.judged(levels, faces, flip, zoom) for zoom, flip in _VIEWS[1:])])
    other = _viewed(second, levels, faces, flipped=True)
    looked: Array = (own + other) / 2
    looked[:, 0] = _joint_logits(own, other)
    return looked


def _viewed(stage: Stage, levels: Levels, faces: Array, flipped: bool = False) -> Array:
    return _pooled([stage.judged(levels, faces, flip != flipped, zoom) for zoom, flip in _VIEWS])


def _pooled(views: Sequence[Array]) -> Array:
    """Candidates with their mean odds: which view suits a face is unknown, and one is enough."""
    pooled = views[0].copy()  # a wide view would enlarge the square
    pooled[:, 0] = np.logaddexp.reduce([view[:, 0] for view in views]) - math.log(len(views))
    return pooled


def _joint_logits(of_last: Array, of_second: Array) -> Array:
    return np.asarray(_LAST_SHARE * of_last[:, 0] + (1 - _LAST_SHARE) * of_second[:, 0])


def context(faces: Array, peers: Array) -> Array:
    """The log odds that the other faces of its photo add to each candidate.

    By perspective, faces at one height in a photo are about one size. This is a kernel density
    estimate of that, in which a face that could be anywhere counts as one more sample.
    """
    density = np.ones(len(faces))
    for _, x, y, side, _ in peers:
        sizes = np.log(faces[:, 3] / side) / _SIZE_SPREAD
        heights = (faces[:, 2] - y) / np.sqrt(faces[:, 3] * side) / _HEIGHT_SPREAD
        # A window that holds that face's middle owes its looks to it.
        is_other = np.maximum(abs(faces[:, 1] - x), abs(faces[:, 2] - y)) > faces[:, 3] / 2
        density += _PEAK_RATIO * np.exp(-(sizes**2 + heights**2) / 2) * is_other
    return np.log(_STRAYS + (1 - _STRAYS) * density / (1 + len(peers)))
