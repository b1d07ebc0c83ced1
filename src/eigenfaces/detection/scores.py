"""The detector's scores, and how evidence becomes one."""

import math
from typing import NamedTuple

import numpy as np

from .._utils.types import Array

DEFAULT_SCORE = 0.5
LIKELY_SCORE = 0.1  # below it, the search takes several times as long again
WEAKEST_SCORE = 0.02  # the search does not look for weaker faces


def logit_of(score: float) -> float:
    return math.log(score / (1 - score))


def score_of(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)


class Calibration(NamedTuple):
    """The line from a search's evidence to the logit of a score."""

    slope: float = 1
    offset: float = 0

    def applied(self, faces: Array, evidence: Array) -> Array:
        """The candidates, with the logits for this evidence."""
        return _with_logits(faces, self.slope * evidence + self.offset)


def held_under(score: float, faces: Array) -> Array:
    """The candidates, of which the better are pressed together just under this score."""
    excess = np.maximum(faces[:, 0] - logit_of(0.98 * score), 0)
    return _with_logits(faces, faces[:, 0] - excess + 0.01 * np.tanh(excess / 4))


def _with_logits(faces: Array, logits: Array) -> Array:
    faces = faces.copy()
    faces[:, 0] = logits
    return faces
