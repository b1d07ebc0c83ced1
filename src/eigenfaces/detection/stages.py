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

if TYPE_CHECKING:
    from .._ext._kernels import Levels

_FLIP_ZOOM = 1.1
_FACE_RADIUS = 0.35  # in sides of its square
_SUPPORT_WEIGHT = 0.7
_QUARTER_TURNS = np.array([(0, 0, 0, 0, n * math.pi / 2) for n in range(4)], np.float32)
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
        if not len(faces := reaching(faces, stage.cut)):
            break
        if strict:
            # The bars only spare work, and it is little work to hear a photo's best candidate out.
            own = evidence(faces, swept)
            faces = faces.compress(own >= min(stage.bar, own.max()), axis=0)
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


def is_turned(stages: Sequence[Stage], levels: Levels, faces: Array) -> Array:
    """Which faces look better after some quarter turn, to the second stage and then to the last."""
    views = (faces[:, None] + _QUARTER_TURNS).reshape(-1, 5)
    turns = stages[1].judged(levels, views).reshape(-1, *_QUARTER_TURNS.shape)
    best = turns[..., 0].argmax(axis=1)
    turned: Array = best > 0
    if len(some := np.flatnonzero(turned)):
        own = stages[-1].judged(levels, faces[some])
        turned[some] = stages[-1].judged(levels, turns[some, best[some]])[:, 0] > own[:, 0]
    return turned


def distinct(*faces: Array, reach: float = _FACE_RADIUS) -> Array:
    """Best first, without those that repeat a better one, or lie on its face or it on theirs.

    In a crowd, a face may well lie in the corner of another's square.
    """
    return dispatch.kernels.non_max_suppression(np.concatenate(faces), 0.5, reach)
