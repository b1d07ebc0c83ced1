"""Score normalisation against the other enrolled people, for spaces that users train.

Such a space takes a shared camera for likeness, so its training faces are no cohort for pictures
from elsewhere. The other enrolled people are. Only the probe's side of S-norm is used (T-norm):
the other side would need strangers who are like the probes to come.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._utils.ranks import median
from ..._utils.types import Array
from ..gallery import Gallery, least_by_owner
from .base import ACCEPTED, REFUSED, UNKNOWN, Calibration, Compared
from .impostors import Impostors, is_marked
from .quantiles import Quantiles

MIN_COHORT = 4  # other people; fewer cannot show that they share a camera
# Deviations by which a picture is unusually far from the cohort, and too far to be of its kind.
_UNUSUAL, _OUTLIER = 2, 3
_LEAST_EXCESS = 0.1  # of that distance's logarithm, however alike the cohort's are
_GENUINE = 3  # spreads below the median at which another person is probably the probe's own
_SAME = 1e-4  # of the usual distance: what rounding leaves between a picture and itself


class Scale(NamedTuple):
    """What one kind of space's distances mean. benchmarks/constants.py derives the numbers."""

    relative: Callable[[Compared, Array], Array]  # those pictures' distances over unrelated codes'
    normal: Callable[[Array], Array]  # those, made about normal
    is_proportional: bool  # whether their spread then shrinks with their mean
    prior_people: int  # as how many people the training's spread counts
    quantiles: Quantiles
    worst_location: float  # of impostors, among faces least like the training faces
    kurtosis: float = 0  # the excess that is left on that scale, over the variance


class EnrolledCohort(Calibration):
    """`marks` are those of the training pictures, which files of the first release lack.

    For those files, `is_ordinary` guesses which faces are like the training faces.
    """

    def __init__(
        self,
        scale: Scale,
        impostors: Impostors,
        marks: Array | None,
        is_ordinary: Callable[[Compared], Array],
    ) -> None:
        self.scale, self.quantiles, self.impostors = scale, scale.quantiles, impostors
        self.marks, self.is_ordinary = marks, is_ordinary

    def scores(self, compared: Compared, claims: Array) -> tuple[Array, Array, Array]:
        """The claims' normalised scores, their scaled distances, and which the cohort vouches for.

        The others' scores are right only for faces like the training faces.
        """
        gallery, prior = compared.gallery, self.impostors
        nearest = self._nearest(compared, claims)
        scaled = self.scale.normal(nearest.astype(float))
        cohort = self.scale.normal(self.scale.relative(compared, gallery.cohort).astype(float))
        cohort -= prior.location
        is_member = claims < len(gallery.cohort)
        own = np.take_along_axis(cohort, claims * is_member, axis=1) * is_member
        others = len(gallery.cohort) - is_member
        excess, deviation = _remoteness(gallery, claims)
        # A deviation from few people is often far too small.
        reach = _OUTLIER * deviation * (len(gallery.cohort) - 1) / max(len(gallery.cohort) - 3, 1)
        vouched = (others >= MIN_COHORT) & (excess <= max(reach, _LEAST_EXCESS))

        # A probe may be of another enrolled person, who then says nothing of chance.
        best, middle = cohort.min(axis=1, keepdims=True), median(cohort)[:, None]
        is_known = best < middle - _GENUINE * self._spread_at(prior.location + middle)
        is_known = is_known & vouched & (others > 2 * MIN_COHORT)
        is_known &= claims != cohort.argmin(axis=1)[:, None]
        others, best = others - is_known, best * is_known
        total = cohort.sum(axis=1, keepdims=True) - own - best
        mean = total / np.maximum(others, 1)
        squares = np.square(cohort).sum(axis=1, keepdims=True) - own**2 - best**2 - total * mean
        # People who cannot vouch may still show that the face is near to everybody. Training
        # counts as more of them, if its faces can be known again.
        people = np.where(vouched | (self.marks is None), others, others + self.scale.prior_people)
        mean = np.where(vouched, mean, np.minimum(mean, 0)) * others / np.maximum(people, 1)
        mean += prior.location
        expected = self._spread_at(mean)
        freedom = np.maximum(others - 1, 0) + self.scale.prior_people
        variance = (np.maximum(squares, 0) + self.scale.prior_people * expected**2) / freedom
        t = (mean - scaled) / np.sqrt(variance * (1 + 1 / (people + ~vouched)))
        if self.scale.is_proportional:
            # Strangers' distances to an unusual picture spread more widely than the cohort's.
            t /= np.exp(excess * (vouched & (excess > _UNUSUAL * deviation)))
        # Student's t has an excess kurtosis of about 6 / freedom, and the scale's own adds to it.
        freedom = 6 / (6 / freedom + self.scale.kurtosis * variance)
        scores = np.where(vouched, _normal_deviate(t, freedom), t)
        return np.where(nearest < _SAME, np.inf, scores), scaled, vouched

    def _verdicts(self, compared: Compared, claims: Array, limits: Array) -> Array:
        scores, scaled, vouched = self.scores(compared, claims)
        verdicts = np.where(scores >= limits, ACCEPTED, REFUSED)
        worst = self.scale.worst_location
        is_sure = scaled <= worst - limits * self._spread_at(worst)
        doubted = (verdicts == ACCEPTED) & ~vouched & ~is_sure & np.isfinite(scores)
        if not doubted.any():
            return verdicts
        if self.marks is None:
            return np.where(doubted & ~self.is_ordinary(compared)[:, None], REFUSED, verdicts)
        for person in set(claims[doubted].tolist()):
            if not is_marked(compared.gallery.codes_of(person), self.marks):
                verdicts[doubted & (claims == person)] = UNKNOWN
        return verdicts

    def _nearest(self, compared: Compared, claims: Array) -> Array:
        """Each claim's least relative distance. Most of a large gallery is not claimed."""
        owners, is_claimed = compared.gallery.owners, np.zeros(compared.gallery.people, bool)
        is_claimed[claims] = True
        (people,), (pictures,) = is_claimed.nonzero(), is_claimed[owners].nonzero()
        relative = self.scale.relative(compared, pictures)
        least = least_by_owner(relative, people.searchsorted(owners[pictures]), len(people))
        return np.asarray(least[np.arange(len(claims))[:, None], people.searchsorted(claims)])

    def _spread_at(self, location: Array | float) -> Array:
        """What training suggests of the spread of impostors who lie there."""
        ratio = location / max(self.impostors.location, 1e-3) if self.scale.is_proportional else 1
        return np.asarray(self.impostors.spread * np.maximum(ratio, 1e-3))


def _remoteness(gallery: Gallery, claims: Array) -> tuple[Array, float]:
    """The log of how much farther than usual these people are from the cohort, and its deviation.

    It is large for those who come from another camera than the rest.
    """
    if len(gallery.cohort) <= MIN_COHORT:
        return np.zeros(claims.shape), 0
    logs = np.log(gallery.remoteness + 1e-30)
    logs -= median(logs[: len(gallery.cohort)])
    return logs[claims], 1.4826 * float(median(np.abs(logs[: len(gallery.cohort)])))


def _normal_deviate(t: Array, freedom: Array) -> Array:
    """The normal deviate that is about as rare as Student's t."""
    factor = (8 * freedom + 1) / (8 * freedom + 3)
    return np.asarray(np.sign(t) * factor * np.sqrt(freedom * np.log1p(t * t / freedom)))
