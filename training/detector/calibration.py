"""Sets a cascade's cuts, bars and scores by how many windows of held-out backgrounds pass."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from eigenfaces._utils.types import Array
from eigenfaces.detection.cascade import Detector
from eigenfaces.detection.pyramid import PhotoLevels, build_levels
from eigenfaces.detection.stages import Stage, evidence, sift

# Two scores, and the false faces a megapixel that reach each. Those of 0.5 are too rare to count.
_FALSE_FACES = {0.3: 0.03, 0.02: 20}
_OVER_BAR = (750, 30, 1, 0.06)  # windows a megapixel, after each stage of the strict search
_CUT_SLACK = (0, 0.5, 1, 1)  # the bars spare the work, so the cuts may let weaker faces by


def passing(cascade: Detector, photo: PhotoLevels) -> Array:
    return sift(cascade.stages, photo.levels, cascade._sweep(photo))


def cuts_passing(
    stages: Sequence[Stage],
    photos: Sequence[Array],
    *rates: float,
    search: Callable[[Detector, PhotoLevels], Array] = passing,
) -> list[float]:
    """The logits that so many windows a megapixel of these photos reach."""
    cascade = Detector(stages)
    logits = [search(cascade, build_levels(photo))[:, 0] for photo in photos]
    ranked = np.sort(np.concatenate([*logits, [-20]]))[::-1]
    megapixels = sum(photo.size for photo in photos) / 1e6
    return [float(ranked[min(int(rate * megapixels), len(ranked) - 1)]) for rate in rates]


def extended(
    stages: Sequence[Stage], last: Stage, photos: Sequence[Array], passed: float
) -> list[Stage]:
    """The cascade with one more stage, cut to pass so many windows a megapixel of these photos."""
    (cut,) = cuts_passing([*stages, last], photos, passed)
    return [*stages, last._replace(cut=cut)]


def calibrated(stages: Sequence[Stage], photos: Sequence[Array]) -> Detector:
    """The detector of these stages, with its scores and its bars."""
    stages = [s._replace(cut=s.cut - slack) for s, slack in zip(stages, _CUT_SLACK, strict=True)]
    high, low = cuts_passing(stages, photos, *_FALSE_FACES.values(), search=Detector._verdicts)
    upper, lower = (math.log(score / (1 - score)) for score in _FALSE_FACES)
    slope = (upper - lower) / max(high - low, 1)
    barred: list[Stage] = []
    for stage, rate in zip(stages, _OVER_BAR, strict=True):
        (bar,) = cuts_passing([*barred, stage], photos, rate, search=_strict_evidence)
        barred.append(stage._replace(bar=bar))
    return Detector(barred, (slope, upper - slope * high))


def _strict_evidence(cascade: Detector, photo: PhotoLevels) -> Array:
    swept = cascade._sweep(photo)
    return evidence(sift(cascade.stages, photo.levels, swept, strict=True), swept)[:, None]
