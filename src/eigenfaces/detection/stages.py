"""The stages of a detector, and how candidates pass through them.

A candidate is a row of (logit, x, y, side, tilt in radians). Its evidence is its logit, raised by
how strongly the sweep's windows around it agreed.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._ext import dispatch
from .._utils.threads import thread_count
from .._utils.types import Array
from .network import Network
from .scores import logit_of

if TYPE_CHECKING:
    from .._ext._kernels import Levels

_FLIP_ZOOM = 1.1
_FACE_RADIUS = 0.35  # in sides of its square
_SUPPORT_WEIGHT = 0.7
_QUARTER_TURNS = np.array([(0, 0, 0, 0, n * math.pi / 2) for n in range(4)], np.float32)
_BEYOND_DOUBT = logit_of(0.99)  # a face that is not upright hardly ever scores this
_STRICT_OVERLAP, _LOOSE_OVERLAP = 0.57, 0.65  # at which one candidate stands for another


class Stage(NamedTuple):
    """A network, and what it takes to pass it."""

    network: Network
    cut: float  # on the logit
    span: float = 1  # the share of a candidate's square that the network sees
    bar: float = -math.inf  # on the evidence, for a candidate to stay in the strict search

    def judged(self, levels: Levels, faces: Array, flipped: bool = False, zoom: float = 1) -> Array:
        """The candidates with this stage's logits and corrections."""
        return levels.judge(self.network.compiled, faces, self.span * zoom, flipped, thread_count())


def reaching(faces: Array, least: float) -> Array:
    """The candidates whose logit is at least that."""
    return faces.compress(faces[:, 0] >= least, axis=0)


def by_x(faces: Array) -> Array:
    """The candidates from left to right, as `evidence` needs the swept ones."""
    return faces.take(faces[:, 1].argsort(kind="stable"), axis=0)


def evidence(faces: Array, swept: Array, weight: float = _SUPPORT_WEIGHT) -> Array:
    return dispatch.kernels.evidence(faces, swept, weight)


def sift(stages: Sequence[Stage], levels: Levels, swept: Array, strict: bool = False) -> Array:
    """Those of the swept windows that pass every stage, as the stages moved them."""
    faces, overlap = swept, _STRICT_OVERLAP if strict else _LOOSE_OVERLAP
    for number, stage in enumerate(stages):
        if number:
            faces = stage.judged(levels, dispatch.kernels.non_max_suppression(faces, overlap))
        if strict:
            # The bars only spare work, and it is little work to hear a photo's best candidate out.
            faces = dispatch.kernels.clearing(faces, swept, _SUPPORT_WEIGHT, stage.cut, stage.bar)
        else:
            faces = reaching(faces, stage.cut)
        if not len(faces):
            break
    return faces


def verdicts(stages: Sequence[Stage], levels: Levels, swept: Array, strict: bool = False) -> Array:
    """One row a face, best first, with its evidence in place of its logit."""
    if not len(faces := sift(stages, levels, swept, strict)):
        return faces
    faces = dispatch.kernels.non_max_suppression(faces, 0.5)
    # Flip test-time augmentation: even a sure face needs it, to keep its square steady.
    faces = (faces + stages[-1].judged(levels, faces, True, _FLIP_ZOOM)) / 2
    faces[:, 0] = evidence(faces, swept)
    return distinct(faces)


def really_upright(stages: Sequence[Stage], levels: Levels, faces: Array) -> Array:
    """Without those that look better after a quarter turn, to the second stage and to the last.

    They would get a wrong tilt, and so wrong landmarks and a wrong name.
    """
    if not len(doubtful := (faces[:, 0] < _BEYOND_DOUBT).nonzero()[0]):
        return faces
    views = (faces[doubtful, None] + _QUARTER_TURNS).reshape(-1, 5)
    turns = stages[1].judged(levels, views).reshape(-1, *_QUARTER_TURNS.shape)
    best = turns[..., 0].argmax(axis=1)
    if not len(some := best.nonzero()[0]):
        return faces
    rivals = np.concatenate([faces[doubtful[some]], turns[some, best[some]]])
    upright, turned = stages[-1].judged(levels, rivals)[:, 0].reshape(2, -1)
    return np.delete(faces, doubtful[some[turned > upright]], axis=0)


def distinct(*faces: Array, reach: float = _FACE_RADIUS) -> Array:
    """Best first, without those that repeat a better one, or lie on its face or it on theirs.

    In a crowd, a face may well lie in the corner of another's square.
    """
    return dispatch.kernels.non_max_suppression(np.concatenate(faces), 0.5, reach)
