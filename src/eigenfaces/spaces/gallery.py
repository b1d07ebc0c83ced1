"""The codes of enrolled pictures, laid out for the comparison kernels."""

import functools
from collections.abc import Callable

import numpy as np

from .._ext import dispatch
from .._utils.threads import threads_for
from .._utils.types import Array

_PANEL: int = dispatch.kernels.panel
_COHORT = 500  # people enough to show what chance looks like


class Gallery:
    """Codes of one length, each with the number of its owner. Adding takes constant time."""

    def __init__(self, codes: Array, owners: Array | None = None) -> None:
        self._panels = np.zeros((0, codes.shape[1], _PANEL), np.float32)
        self._owners = np.zeros(0, np.int64)
        self._picture_counts = np.zeros(0, np.int64)
        self._length = self.people = 0
        self._statistics = np.zeros((0, 2), np.float32)
        self.add(codes, np.arange(len(codes)) if owners is None else owners)

    def __len__(self) -> int:
        return self._length

    @property
    def panels(self) -> Array:
        """(pictures / 32, k, 32): the codes of 32 pictures side by side."""
        return self._panels[: -(-self._length // _PANEL)]

    @property
    def owners(self) -> Array:
        return self._owners[: self._length]

    @property
    def picture_counts(self) -> Array:
        """How many pictures each person has."""
        return self._picture_counts[: self.people]

    @functools.cached_property
    def energies(self) -> Array:
        """The mean square of each code."""
        squares = np.einsum("gkj,gkj->gj", self.panels, self.panels)
        return np.asarray(squares.ravel()[: self._length] / self._panels.shape[1])

    @functools.cached_property
    def _first_pictures(self) -> Array:
        return np.asarray(np.unique(self.owners, return_index=True)[1])

    @property
    def cohort(self) -> Array:
        """One picture each of the first few hundred people."""
        return self._first_pictures[:_COHORT]

    @functools.cached_property
    def remoteness(self) -> Array:
        """The mean squared difference of each person's first code from the cohort's mean."""
        centre = self.codes(self.cohort).mean(axis=0)
        squares = dispatch.kernels.code_distances(centre[None], self.panels, False, 1)
        return np.asarray(squares[0, self._first_pictures])

    def statistics(self, pictures: Array, measure: Callable[[Array], Array]) -> Array:
        """(mean, spread above zero) for those pictures. Each code is measured only once."""
        new = pictures[self._statistics[pictures, 1] == 0]
        if len(new):
            new = np.flatnonzero(np.bincount(new))
            self._statistics[new] = measure(self.codes(new))
        return np.asarray(self._statistics[pictures])

    def cosine_distances(self, probes: Array) -> Array:
        """(probes, pictures), if all the codes are unit vectors."""
        threads = threads_for(probes.size * self._length / 8)
        probes = np.ascontiguousarray(probes, np.float32)
        return dispatch.kernels.code_distances(probes, self.panels, True, threads)[
            :, : self._length
        ]

    def codes(self, pictures: Array | None = None) -> Array:
        """The codes of those pictures, or of all, as rows."""
        if pictures is None:
            pictures = np.arange(self._length)
        return np.asarray(self._panels[pictures // _PANEL, :, pictures % _PANEL])

    def codes_of(self, person: int) -> Array:
        return self.codes(np.flatnonzero(self.owners == person))

    def pictures_of(self, person: int) -> Array:
        return self._by_person[person]

    @functools.cached_property
    def _by_person(self) -> list[Array]:
        return np.split(self.owners.argsort(kind="stable"), self.picture_counts.cumsum()[:-1])

    def add(self, codes: Array, owners: Array) -> None:
        start, stop = self._length, self._length + len(codes)
        self.people = max(self.people, int(owners.max(initial=-1)) + 1)
        self._panels = _with_room(self._panels, -(-stop // _PANEL))
        self._owners = _with_room(self._owners, stop)
        self._picture_counts = _with_room(self._picture_counts, self.people)
        self._statistics = _with_room(self._statistics, stop)
        pictures = np.arange(start, stop)
        self._panels[pictures // _PANEL, :, pictures % _PANEL] = codes
        self._owners[start:stop] = owners
        np.add.at(self._picture_counts, owners, 1)
        self._length = stop
        for cached in ("energies", "_first_pictures", "remoteness", "_by_person"):
            vars(self).pop(cached, None)

    def nearest_of_each(self, distances: Array) -> Array:
        """From distances to pictures, the distance to each person's nearest."""
        return least_by_owner(distances, self.owners, self.people)


def least_by_owner(distances: Array, owners: Array, people: int) -> Array:
    """(probes, people) from (probes, pictures)."""
    threads = threads_for(4 * distances.size)
    return dispatch.kernels.nearest_of_each(distances, owners, people, threads)


def unit_rows(codes: Array) -> Array:
    return np.asarray(codes / (np.sqrt(np.einsum("ij,ij->i", codes, codes))[:, None] + 1e-20))


def person_means(values: Array, people: Array) -> Array:
    """The mean of each person's rows."""
    order, counts = people.argsort(kind="stable"), np.bincount(people)
    sums = np.add.reduceat(values[order], counts.cumsum() - counts)
    return np.asarray(sums / counts[:, None].astype(values.dtype))


def _with_room(array: Array, length: int) -> Array:
    if length <= len(array):
        return array
    grown = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown
