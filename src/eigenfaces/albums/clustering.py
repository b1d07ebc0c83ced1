"""Average-linkage clustering of faces' codes along a sparse graph, with cannot-link constraints.

Two groups are joined only if all of these hold:

- They are linked: two of their faces, or their mean faces, are nearer than chance would bring any
  of so many faces.
- Their average pair would pass for one person, so that no single pair makes a chain.
- No photo shows both.

The mean product of two groups' codes is the product of their means, so sums are all that is kept.
"""

import heapq
import math
from collections.abc import Sequence

import numpy as np

from .._utils.progress import track
from .._utils.types import Array
from ..spaces.calibration.quantiles import Quantiles
from ..spaces.calibration.stored import StoredCohort
from ..spaces.gallery import Gallery, unit_rows

_FALSE_LINKS = 0.2  # their share of the links if all strangers were look-alikes, as few are
_AVERAGE_RATE = 0.003  # stricter than `verify`, for relatives; a split is also easier to correct
_NEIGHBOURS = 8
_CODES_AT_ONCE = 256
_SLACK = 0.1  # of a normalised score: joins so nearly as good as the best need not wait their turn


def cluster(
    codes: Sequence[Array] | Array, photos: Sequence[int], calibration: StoredCohort
) -> Array:
    """A label for each unit code, the same for one person's. `photos` numbers each one's photo."""
    if len(codes) < 2:
        return np.arange(len(codes))
    groups = _Groups(codes, photos, calibration)
    scores, pairs = groups.links(np.arange(len(codes)))
    least_link = _least_link(scores, len(codes), calibration.quantiles)
    least_average = float(calibration.quantiles.limit(_AVERAGE_RATE))
    while True:
        kept = scores >= least_link
        changed = groups.join(scores[kept], pairs[kept], least_average)
        if not len(changed):
            return groups.labels()
        scores, pairs = groups.links(changed)


def _least_link(scores: Array, faces: int, quantiles: Quantiles) -> float:
    """Benjamini and Hochberg's limit: chance links grow with the pairs, so it rises with them."""
    limits = quantiles.limit(_FALSE_LINKS * np.arange(1, len(scores) + 1) / math.comb(faces, 2))
    return float(limits[np.sort(scores)[::-1] >= limits].min(initial=limits[0]))


class _Groups:
    """Disjoint sets of faces. A group goes by the number of one of its faces, its root."""

    def __init__(
        self, codes: Sequence[Array] | Array, photos: Sequence[int], calibration: StoredCohort
    ) -> None:
        self.calibration = calibration
        self.parents, self.sizes = list(range(len(codes))), [1] * len(codes)
        self.photos = [{photo} for photo in photos]
        self.sums = np.array(codes, np.float32)
        self.of_means = calibration.statistics(self.sums)  # the statistics of each mean face
        self.statistics = self.of_means.astype(float)  # the mean of the faces' statistics
        self.apart: set[tuple[int, int]] = set()

    def root(self, face: int) -> int:
        while (parent := self.parents[face]) != face:
            face = parent
        return face

    def labels(self) -> Array:
        return np.array([self.root(face) for face in range(len(self.parents))], np.intp)

    def links(self, changed: Array) -> tuple[Array, Array]:
        """Scores and pairs: each changed group with the nearest before it in each shard."""
        settled = np.setdiff1d(self.labels(), changed)
        order = np.concatenate([settled, changed])
        shards = [Gallery(self.sums[:0]) for _ in range(min(_NEIGHBOURS, len(order)))]
        scores, pairs = [], []
        for start in track(range(0, len(order), _CODES_AT_ONCE), "grouping"):
            places = np.arange(start, min(start + _CODES_AT_ONCE, len(order)))
            means, asks = unit_rows(self.sums[order[places]]), places >= len(settled)
            probes, own = means[asks], order[places[asks]]
            for i, shard in enumerate(shards):
                known, new = len(shard), places % len(shards) == i
                shard.add(means[new], np.zeros(new.sum(), int))
                distances = shard.cosine_distances(probes)
                distances[:, known:][places[asks, None] <= places[new]] = np.inf
                nearest = distances.argmin(axis=1)
                others = order[nearest * len(shards) + i]
                least = distances[np.arange(len(own)), nearest]
                scores.append(self.calibration.scores(least, *self.of_means[[own, others]]))
                pairs.append(np.column_stack([own, others]))
        return np.concatenate(scores), np.concatenate(pairs)

    def join(self, scores: Array, pairs: Array, least: float) -> Array:
        """Join linked groups, the best average first, and return those that changed."""
        links = list(zip((-scores).tolist(), *pairs.T.tolist(), strict=True))
        heapq.heapify(links)
        changed = set()
        while links:
            key, a, b = heapq.heappop(links)
            a, b = self.root(a), self.root(b)
            if self.sizes[a] < self.sizes[b]:
                a, b = b, a
            if a == b or (a, b) in self.apart or (score := self._average(a, b)) < least:
                continue
            if score < -key - _SLACK:
                heapq.heappush(links, (-score, a, b))
            elif self.photos[a].isdisjoint(self.photos[b]):
                self._absorb(a, b)
                changed.add(a)
            else:
                self.apart.add((a, b))
        roots = np.array(sorted({self.root(group) for group in changed}), np.intp)
        self.of_means[roots] = self.calibration.statistics(unit_rows(self.sums[roots]))
        return roots

    def _average(self, a: int, b: int) -> float:
        distance = 1 - self.sums[a].dot(self.sums[b]) / (self.sizes[a] * self.sizes[b])
        return float(self.calibration.scores(distance, self.statistics[a], self.statistics[b]))

    def _absorb(self, a: int, b: int) -> None:
        self.parents[b] = a
        self.sizes[a] += self.sizes[b]
        self.sums[a] += self.sums[b]
        share = self.sizes[b] / self.sizes[a]
        self.statistics[a] += share * (self.statistics[b] - self.statistics[a])
        self.photos[a] |= self.photos[b]
        self.photos[b].clear()
