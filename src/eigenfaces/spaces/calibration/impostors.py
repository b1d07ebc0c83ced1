"""What training tells of impostors, for use while few people are enrolled."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..._utils.ranks import median, quantile
from ..._utils.types import Array
from ...io import model_format

MARK_LENGTH = 8
_MARK_TOLERANCE = 1e-3  # of a mark's size: rounding differs between processors


class Impostors(NamedTuple):
    """Where impostors fall in cross-validation, on a space's scale that makes them about normal."""

    location: float
    spread: float
    skew: float = 0.0  # part of the file format, and not used
    worth: float = 1.5  # likewise

    @classmethod
    def from_archive(cls, archive: model_format.Archive) -> Impostors | None:
        if "impostors" not in archive:
            return None
        impostors = cls(*archive.floats("impostors", 4, dtype=float).tolist())
        if impostors.spread <= 0:
            raise ValueError("the impostors' spread is not above zero")
        return impostors

    @classmethod
    def among(cls, comparisons: Iterable[Array]) -> Impostors | None:
        """From (probes, pictures) tables of scaled distances, with NaN for the same person."""
        middles, rows = [], []
        for table in comparisons:
            if values := [own for row in table if len(own := row[~np.isnan(row)])]:
                middles.append(median(np.concatenate(values)))
                rows += [own for own in values if len(own) > 1]
        if not rows:
            return None
        deviations = np.concatenate([(r - r.mean()) / math.sqrt(1 - 1 / len(r)) for r in rows])
        # Quantiles, because unnamed pictures of one person pass for impostors here.
        low, high = (float(quantile(deviations, share)) for share in (0.05, 0.95))
        return cls(float(np.mean(middles)), max((high - low) / 3.29, 1e-3))


def marks_of(codes: Array) -> Array:
    """The start of each training face's code: enough to know that very picture again."""
    return np.array(codes[:, :MARK_LENGTH], np.float32)


def read_marks(archive: model_format.Archive, code_length: int) -> Array | None:
    length = min(code_length, MARK_LENGTH)
    return archive.floats("marks", None, length) if "marks" in archive else None


def is_marked(codes: Array, marks: Array) -> bool:
    """Whether one of these codes is of a training picture."""
    return any(
        (np.abs(marks - mark).max(axis=1) <= _MARK_TOLERANCE * np.abs(mark).max()).any()
        for mark in marks_of(codes)
    )
