"""The distances between the coefficients of a pixel space."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._ext import dispatch
from .._utils.threads import threads_for
from .._utils.types import Array
from ..errors import InputError
from .gallery import Gallery, unit_rows


class MeanSquare:
    """The mean squared difference of coefficients. The other distances first rescale them."""

    least_components = 1  # for a verdict

    def codes(self, coefficients: Array, variances: Array) -> Array:
        """What is enrolled, given the training faces' variance along each axis."""
        return coefficients

    def compare(self, probes: Array, gallery: Gallery) -> Array:
        return _mean_squares(probes, gallery.panels)[:, : len(gallery)]

    def by_count(self, probes: Array, gallery: Gallery, counts: Sequence[int]) -> Iterator[Array]:
        """`compare` with each of these rising numbers of components, at the cost of the last."""
        total: Array | float = 0.0
        for done, count in zip([0, *counts], counts, strict=False):
            part = _mean_squares(probes[:, done:count], gallery.panels[:, done:count])
            total = total + part[:, : len(gallery)] * float(count - done)
            yield np.asarray(total / count)

    def mean_squares(self, distances: Array, count: int) -> Array:
        """The mean squared difference of codes of that length, from their distance."""
        return distances


class Mahalanobis(MeanSquare):
    """The Euclidean distance, with each coefficient in deviations of the training faces."""

    def codes(self, coefficients: Array, variances: Array) -> Array:
        return np.asarray(coefficients / np.sqrt(variances))

    def compare(self, probes: Array, gallery: Gallery) -> Array:
        return np.asarray(np.sqrt(super().compare(probes, gallery) * probes.shape[1]))

    def by_count(self, probes: Array, gallery: Gallery, counts: Sequence[int]) -> Iterator[Array]:
        for count, squares in zip(counts, super().by_count(probes, gallery, counts), strict=True):
            yield np.sqrt(squares * count)

    def mean_squares(self, distances: Array, count: int) -> Array:
        return np.asarray(np.square(distances) / count)


class Cosine(MeanSquare):
    """One less the cosine of the angle between two faces, seen from the mean face."""

    least_components = 2  # on a line, half of all faces are at distance zero

    def codes(self, coefficients: Array, variances: Array) -> Array:
        return unit_rows(coefficients)

    def compare(self, probes: Array, gallery: Gallery) -> Array:
        return gallery.cosine_distances(probes)

    def by_count(self, probes: Array, gallery: Gallery, counts: Sequence[int]) -> Iterator[Array]:
        codes = gallery.codes()
        for count in counts:
            yield self.compare(unit_rows(probes[:, :count]), Gallery(unit_rows(codes[:, :count])))

    def mean_squares(self, distances: Array, count: int) -> Array:
        return distances * (2 / count)


DISTANCES = {"mse": MeanSquare(), "cosine": Cosine(), "mahalanobis": Mahalanobis()}


def check_distance(name: str) -> str:
    if name not in DISTANCES:
        raise InputError(f"the distance is one of {', '.join(DISTANCES)}, not {name!r}")
    return name


def _mean_squares(probes: Array, panels: Array) -> Array:
    return dispatch.kernels.code_distances(
        np.ascontiguousarray(probes),
        np.ascontiguousarray(panels),
        False,
        threads_for(len(probes) * panels.size),
    )
