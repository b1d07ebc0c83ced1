"""Adaptive S-norm against a cohort that is stored with the space.

Each side of a pair is scored against its own nearest faces of the cohort, and the two scores are
averaged. A verdict then does not depend on who else is enrolled.
"""

import functools
from typing import Any

import numpy as np

from ..._utils.types import Array
from ...io.model_format import Archive
from ..gallery import Gallery, unit_rows
from .base import ACCEPTED, REFUSED, Calibration, Compared
from .quantiles import RATES, Quantiles

_CODES_AT_ONCE = 256
_LEAST_SPREAD = 1e-3
# A pair is refused unscored if the probe's own side is this far short of the limit. That spares
# the statistics of nearly all of a large gallery.
_HOPELESS = 3


class StoredCohort(Calibration):
    """For unit codes and cosine distances.

    `codes` are the cohort's, in 8 bits at any scale. A side uses the `nearest` of them.
    """

    def __init__(self, codes: Array, nearest: int, quantiles: Quantiles) -> None:
        self.codes, self.nearest, self.quantiles = codes, nearest, quantiles

    def statistics(self, codes: Array) -> Array:
        """(n, 2): the mean and spread of each code's distances to its nearest of the cohort."""
        statistics = np.empty((len(codes), 2), np.float32)
        for start in range(0, len(codes), _CODES_AT_ONCE):
            part = slice(start, start + _CODES_AT_ONCE)
            distances = self._gallery.cosine_distances(codes[part])
            distances.partition(self.nearest - 1)
            nearest = distances[:, : self.nearest]
            statistics[part, 0] = nearest.mean(axis=1)
            statistics[part, 1] = np.maximum(nearest.std(axis=1), _LEAST_SPREAD)
        return statistics

    @staticmethod
    def scores(distances: Array, first: Array, second: Array) -> Array:
        """The normalised scores, higher for more alike. The sides' `statistics` broadcast."""
        a, b = ((side[..., 0] - distances) / side[..., 1] for side in (first, second))
        return np.asarray((a + b) / 2)

    def _verdicts(self, compared: Compared, claims: Array, limits: Array) -> Array:
        gallery, distances = compared.gallery, compared.distances
        own = self.statistics(compared.probes)
        farthest = own[:, 0] - own[:, 1] * (limits.min(axis=1).astype(np.float32) - _HOPELESS)
        rows, pictures = np.divmod(np.flatnonzero(distances <= farthest[:, None]), len(gallery))
        best = np.full((len(claims), gallery.people), np.inf, np.float32)
        np.put_along_axis(best, claims, -np.inf, axis=1)
        is_claimed = best[rows, gallery.owners[pictures]] < 0
        rows, pictures = rows[is_claimed], pictures[is_claimed]
        theirs = gallery.statistics(pictures, self.statistics)
        scores = self.scores(distances[rows, pictures], own[rows], theirs)
        np.maximum.at(best, (rows, gallery.owners[pictures]), scores)
        return np.where(np.take_along_axis(best, claims, axis=1) >= limits, ACCEPTED, REFUSED)

    @functools.cached_property
    def _gallery(self) -> Gallery:
        return Gallery(unit_rows(self.codes.astype(np.float32)))

    def arrays(self) -> dict[str, Any]:
        return {"cohort": self.codes, "nearest": self.nearest, "quantiles": self.quantiles.scores}

    @classmethod
    def from_archive(cls, archive: Archive, length: int) -> StoredCohort | None:
        if "cohort" not in archive:
            return None
        codes = archive.integers("cohort", None, length, dtype=np.int8)
        nearest = int(archive.integers("nearest"))
        if not 1 < nearest <= len(codes):
            raise ValueError(f"its cohort of {len(codes)} has no {nearest} nearest faces")
        return cls(codes, nearest, Quantiles(archive.floats("quantiles", len(RATES), dtype=float)))
