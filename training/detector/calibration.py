"""Sets a cascade's cuts, bars and scores by how many windows of held-out backgrounds pass."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from eigenfaces._utils.types import Array
from eigenfaces.detection.cascade import Detector
from eigenfaces.detection.pyramid import PhotoLevels, build_levels
from eigenfaces.detection.scores import WEAKEST_SCORE, Calibration, logit_of
from eigenfaces.detection.stages import Stage, distinct, evidence, sift
from eigenfaces.detection.weak import SWEEP_SLACK, weak_verdicts

Search = Callable[[Detector, PhotoLevels], Array]

_EVEN_ODDS = 0.02  # false faces a megapixel at a score of 0.5: too rare to count
# For each search, two rates of false faces a megapixel, and the logits that are to have those.
_STRICT_LOGITS = {rate: math.log(_EVEN_ODDS / rate) for rate in (0.1, 3)}
_WEAK_LOGITS = {0.03: logit_of(0.3), 50: logit_of(WEAKEST_SCORE)}
_OVER_BAR = (750, 30, 4, 0.06)  # windows a megapixel, after each stage of the strict search
_CUT_SLACK = (0, 0.5, 1, 1)  # the bars spare the work, so the cuts may be lenient


def passing(cascade: Detector, photo: PhotoLevels) -> Array:
    return sift(cascade.stages, photo.levels, cascade._sweep(photo))


def cuts_passing(
    stages: Sequence[Stage],
    photos: Sequence[Array],
    *rates: float,
    search: Search = passing,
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


def slackened(stages: Sequence[Stage]) -> list[Stage]:
    """The first stages of a cascade, with the cuts that its detector will have."""
    return [stage._replace(cut=stage.cut - _CUT_SLACK[i]) for i, stage in enumerate(stages)]


def calibrated(stages: Sequence[Stage], photos: Sequence[Array]) -> Detector:
    """The detector of these stages, with its scores and its bars."""
    stages = slackened(stages)
    strict = _fitted(_STRICT_LOGITS, stages, photos, Detector._verdicts)
    least = (math.log(_EVEN_ODDS / max(_WEAK_LOGITS)) - strict.offset) / strict.slope
    weak = _fitted(_WEAK_LOGITS, stages, photos, functools.partial(_weak_evidence, least=least))
    barred: list[Stage] = []
    for stage, rate in zip(stages, _OVER_BAR, strict=True):
        (bar,) = cuts_passing([*barred, stage], photos, rate, search=_strict_evidence)
        barred.append(stage._replace(bar=bar))
    return Detector(barred, strict, weak)


def _fitted(
    logits: dict[float, float], stages: Sequence[Stage], photos: Sequence[Array], search: Search
) -> Calibration:
    """The line that gives these logits at these rates of the search's false faces."""
    high, low = cuts_passing(stages, photos, *logits, search=search)
    upper, lower = logits.values()
    slope = (upper - lower) / max(high - low, 1)
    return Calibration(slope, upper - slope * high)


def _weak_evidence(cascade: Detector, photo: PhotoLevels, least: float) -> Array:
    swept = cascade._with_flipped(photo, cascade._sweep(photo, SWEEP_SLACK))
    return distinct(
        weak_verdicts(cascade.stages, Calibration(), photo.levels, swept, swept[:0], least)
    )


def _strict_evidence(cascade: Detector, photo: PhotoLevels) -> Array:
    swept = cascade._sweep(photo)
    return evidence(sift(cascade.stages, photo.levels, swept, strict=True), swept)[:, None]
