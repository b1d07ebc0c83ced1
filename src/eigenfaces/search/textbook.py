"""The textbook search: the error of every window at every scale."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._ext import dispatch
from .._utils.threads import thread_count
from .._utils.types import Array, Picture, Size
from ..detection.pyramid import Pyramid, scaled_size, smallest_face
from ..detection.result import Detection
from ..errors import InputError, check_limit
from ..io.images import describe, load_grey
from ..spaces.pixels import FaceSpace, check_scannable, penalty_number
from ..spaces.projection import FLAT_RANGE
from .selection import best_windows

if TYPE_CHECKING:
    from .._ext._kernels import Scanner

SEARCH_COMPONENTS = 10
AUTOMATIC_STEP = 1.1
MAX_SCALES = 10_000
_LARGEST_ERROR = float(np.finfo(np.float32).max)


class Level(NamedTuple):
    scale: float
    size: Size


def face_map(
    photo: Picture, space: FaceSpace, penalty: str = "variance", n_components: int | None = None
) -> Array:
    """The error of every window of a photo, at its own scale.

    Parameters
    ----------
    photo : path, bytes, binary file, Pillow image or array
    space : FaceSpace
    penalty : {"variance", "std", "none"}
    n_components : int, optional
        How many eigenfaces to use; all by default.

    Returns
    -------
    (H − h + 1, W − w + 1) float32 array
        Indexed by each window's top left corner. A flat window has infinite error.

    Raises
    ------
    InputError
        If the photo is smaller than a face, or the space is not one of pixels.
    ImageError, MissingFileError
        If a picture cannot be read.

    References
    ----------
    M. Turk and A. Pentland, "Eigenfaces for Recognition", Journal of Cognitive Neuroscience 3(1),
    71–86, 1991.

    Examples
    --------
    >>> ef.face_map(photo[:100, :120], space).shape
    (76, 96)
    """
    search = TextbookDetector(space, None, penalty, n_components, every_component=True)
    grey = load_grey(photo)
    if grey.shape[1] < space.size[0] or grey.shape[0] < space.size[1]:
        raise InputError(
            f"{describe(photo)}: {grey.shape[1]}x{grey.shape[0]} is smaller than the face space's "
            f"{space.size[0]}x{space.size[1]} window"
        )
    return search.errors(grey)


class TextbookDetector:
    """A face space with the settings of a search. See `find_faces` for their meaning."""

    def __init__(
        self,
        space: FaceSpace,
        scales: Sequence[float] | None = None,
        penalty: str = "variance",
        n_components: int | None = None,
        max_error: float | None = None,
        every_component: bool = False,
    ) -> None:
        check_scannable(space)
        if n_components is None and not every_component:
            n_components = min(SEARCH_COMPONENTS, space.n_components)
        penalty_number(penalty)
        self.space, self.penalty = space, penalty
        self.n_components = space._checked_count(n_components)
        self.max_error = check_limit("max_error", max_error)
        self.scales = None if scales is None else _listed_scales(scales)

    def find(
        self,
        photo: Picture,
        n: int | None = None,
        min_size: float | None = None,
        min_score: float | None = None,
    ) -> list[Detection]:
        """The best windows that share no pixel, best first."""
        limit = self.max_error
        is_needed = n is None or min_score is not None
        if limit is None and (is_needed or self.space.error_limits is not None):
            limit = self.space.error_limit(self.penalty, self.n_components)
        cut = math.inf if limit is None or (n and self.max_error is None) else limit
        if limit is not None and min_score is not None:
            cut = limit * (1 - min_score) / min_score if min_score else math.inf
            cut = cut if self.max_error is None else min(cut, self.max_error)

        grey = load_grey(photo)
        size = grey.shape[1], grey.shape[0]
        levels = self.levels(size, min_size)
        if not levels:
            return []
        scales, sizes = zip(*levels, strict=True)
        found = best_windows(
            lambda: self.maps(grey, levels),
            sizes,
            self.space.size,
            size,
            n,
            min(cut, _LARGEST_ERROR),
        )
        if limit is None and found:  # with no calibration, scores are relative to the best
            limit = found[0][1]
        return [
            Detection(
                left, top, right - left, bottom - top, _score(error, limit), 0, error, scales[i]
            )
            for (left, top, right, bottom), error, i in found
        ]

    def levels(self, size: Size, min_size: float | None = None) -> list[Level]:
        """The different sizes at which a photo is searched."""
        window = self.space.size
        largest = min(window) / smallest_face(size, min_size)
        if self.scales is None:
            smallest = max(window[0] / size[0], window[1] / size[1])
            steps = math.ceil(math.log(largest / smallest, AUTOMATIC_STEP))
            scales = [largest / AUTOMATIC_STEP**step for step in range(steps)]
            scales += [smallest] * (smallest <= largest)
        else:
            scales = [s for s in self.scales if min_size is None or s <= largest]
        by_size: dict[Size, float] = {}
        for scale in scales:
            by_size.setdefault(scaled_size(size, scale), scale)
        return [
            Level(scale, level)
            for level, scale in by_size.items()
            if level[0] >= window[0] and level[1] >= window[1]
        ]

    def maps(self, grey: Array, levels: Sequence[Level]) -> Iterator[Array]:
        """The face map of each level, one at a time."""
        pyramid, size = Pyramid(grey), (grey.shape[1], grey.shape[0])
        scale, smallest = 1 / 4, min((level.scale for level in levels), default=1)
        while scale >= 2 * smallest:
            pyramid.keep([scaled_size(size, scale)])
            scale /= 4
        for level in levels:
            yield self.errors(pyramid.resized(level.size))

    def errors(self, grey: Array) -> Array:
        """The face map of grey pixels that are at least one window large."""
        width, height = self.space.size
        out = np.empty((grey.shape[0] - height + 1, grey.shape[1] - width + 1), np.float32)
        side = _tile_side(self.space.size, (out.shape[1], out.shape[0]))
        scanner = _scanner(self.space, self.n_components, side, dispatch.instruction_set)
        scanner.errors(grey, penalty_number(self.penalty), out, thread_count())
        return out


def _score(error: float, limit: float | None) -> float:
    if not error or limit is None or math.isinf(limit):
        return 1.0
    return limit / (limit + error)


def _listed_scales(scales: Sequence[float]) -> list[float]:
    try:
        low, high, step = map(float, scales)
    except TypeError, ValueError:
        raise InputError(f"scales are (MIN, MAX, STEP), not {scales!r}") from None
    if not (0 < low < math.inf and 0 < high < math.inf):
        raise InputError(f"scales must be above zero and finite, not {low:g} to {high:g}")
    if low > high:
        raise InputError(f"the MIN scale ({low:g}) is above the MAX scale ({high:g}); swap them")
    if not 0 < step < math.inf:
        raise InputError(f"the step between scales must be above zero, not {step:g}")
    steps = (high - low) / step + 1e-6  # so that rounding does not lose MAX
    if steps >= MAX_SCALES:
        raise InputError(f"a step of {step:g} is over the limit of {MAX_SCALES:,} scales")
    return [round(low + i * step, 12) for i in range(int(steps) + 1)]


@functools.lru_cache(256)
def _tile_side(window: Size, positions: Size) -> int:
    """The cheapest tile. It never depends on the threads, so neither does any rounding."""

    def cost(side: int) -> float:
        across, down = (-(-n // (side - w + 1)) for n, w in zip(positions, window, strict=True))
        end_to_end = math.ceil(across * (positions[1] + window[1] - 1) / (side - window[1] + 1))
        return min(across * down, end_to_end) * math.pow(side, 2.25)

    sides = [1 << bits for bits in range(5, 13) if max(window) <= 1 << bits]
    return min((side for side in sides if side < max(4 * max(window), 129)), key=cost)


@functools.lru_cache(8)
def _scanner(space: FaceSpace, count: int, side: int, instruction_set: str) -> Scanner:
    """The space's spectra, with the eigenfaces rotated as _scan.pyx describes."""
    filters = np.zeros((max(count, 2), space.mean.size))
    filters[:count] = space.eigenfaces[:count].reshape(count, -1)
    # einsum, because BLAS would wake threads that then spin on the scan's cores.
    terms = np.stack([filters.sum(axis=1), np.einsum("kd,d", filters, space.mean.ravel())], axis=1)
    rotated = np.einsum("kj,kd->jd", np.linalg.qr(terms, "complete")[0], filters)
    return dispatch.kernels.Scanner(
        space.mean, rotated.reshape(-1, *space.mean.shape), space.stretch, FLAT_RANGE, side
    )
