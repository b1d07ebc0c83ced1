"""One photo at many scales."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._ext import dispatch
from .._utils.threads import threads_for
from .._utils.types import Array, Picture, Size
from ..errors import InputError
from ..io.images import Decoded, load_reduced, resize
from ..io.limits import MAX_PIXELS, MAX_SIDE

if TYPE_CHECKING:
    from .._ext._kernels import Levels

SMALLEST_DEFAULT_FACE = 24
LEVEL_STEP = math.sqrt(2)
SWEPT_FACE = 13.5  # the side that the smallest face has on the first level swept
_DETAIL = 2  # the later stages see a face this many times larger than the first
_MAX_GAIN = 16


def smallest_face(size: Size, min_size: float | None) -> float:
    """The side of the smallest face to look for in a photo of this size."""
    if min_size is None:
        return max(SMALLEST_DEFAULT_FACE, min(size) / 50)
    if not 4 <= min_size <= MAX_SIDE:
        raise InputError(f"min_size must be from 4 to {MAX_SIDE} pixels, not {min_size}")
    return min_size


def scaled_size(size: Size, scale: float) -> Size:
    """The size of a photo at a scale. Refuses enlargement beyond the limit on pixels."""
    if size[0] * size[1] * scale * scale > MAX_PIXELS:
        raise InputError(
            f"the search would enlarge the photo {scale:.3g} times, over the limit of "
            f"{MAX_PIXELS:,} pixels: use smaller scales or a larger min_size"
        )
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


class Pyramid:
    """Resizes a photo, starting each time from the smallest kept copy that is twice as large."""

    def __init__(self, grey: Array) -> None:
        self._kept = [grey]

    def resized(self, size: Size) -> Array:
        """The photo at (width, height), as float32."""
        return resize(self._source(size), size)

    def keep(self, sizes: Sequence[Size]) -> list[Array]:
        """Like `resized`, for falling sizes, and smaller ones may then start from the results."""
        # In one block, which the allocator keeps for the next photo; several would go back to the
        # system, and fresh pages cost more than filling them does.
        memory, start = np.empty(sum(map(math.prod, sizes)), np.float32), 0
        # Small levels share the threads too, which keeps them awake for the search.
        threads = threads_for(3 * (self._kept[0].size + memory.size))
        for width, height in sizes:
            out = memory[start : start + width * height].reshape(height, width)
            dispatch.kernels.resample(self._source((width, height)), out, threads)
            self._kept.append(out)
            start += out.size
        return self._kept[-len(sizes) :]

    def _source(self, size: Size) -> Array:
        for copy in reversed(self._kept):
            if copy.shape[1] >= 2 * size[0] - 1 and copy.size < self._kept[0].size:
                return copy
        return self._kept[0]


class PhotoLevels(NamedTuple):
    levels: Levels
    first_swept: int
    grey: Array  # as decoded
    size: Size
    min_size: float


def build_levels(photo: Picture | Decoded, min_size: float | None = None) -> PhotoLevels:
    """Decode a photo, no finer than the search needs, and build its pyramid."""
    grey, size = load_reduced(
        photo, lambda size: _DETAIL * SWEPT_FACE / smallest_face(size, min_size)
    )
    return _levels_of(grey, size, smallest_face(size, min_size))


@functools.lru_cache(maxsize=16)
def _level_sizes(decoded: Size, size: Size, min_size: float) -> tuple[tuple[Size, ...], int]:
    """The levels' sizes, and the number of the first that is swept."""
    scale, finest = SWEPT_FACE / min_size, decoded[0] / size[0]
    finer = [s for s in (min(_DETAIL * scale, finest), LEVEL_STEP * scale) if s > 1.1 * scale]
    scales = [*finer[:1], *(s for s in finer[1:] if s < finer[0] / 1.1)]
    first_swept = len(scales)
    while min(size) * scale >= 0.75 * SWEPT_FACE or len(scales) == first_swept:
        scales.append(scale)
        scale /= LEVEL_STEP
    return tuple(decoded if s == finest else scaled_size(size, s) for s in scales), first_swept


def _levels_of(grey: Array, size: Size, min_size: float) -> PhotoLevels:
    sizes, first_swept = _level_sizes(grey.shape[::-1], size, float(min_size))
    pictures = Pyramid(grey).keep(sizes)
    # A dim photo is brightened, so that its faces are not taken for noise.
    sample = pictures[min(first_swept + 2, len(pictures) - 1)]
    gain = 255 / max(float(sample.max() - sample.min()), 255 / _MAX_GAIN)
    levels = dispatch.kernels.Levels(pictures, size, gain)
    return PhotoLevels(levels, first_swept, grey, size, min_size)


def turned(photo: PhotoLevels, quarters: int) -> PhotoLevels:
    """The pyramid of the photo, so many quarter turns anticlockwise."""
    grey = np.ascontiguousarray(np.rot90(photo.grey, quarters))
    return _levels_of(grey, _turned_size(photo, quarters), photo.min_size)


def turned_back(faces: Array, photo: PhotoLevels, quarters: int) -> Array:
    """Candidates in the `turned` photo, as they lie in the photo itself."""
    logits, x, y, sides, tilts = faces.T
    centres = (x + 1j * y - complex(*_turned_size(photo, quarters)) / 2) * 1j**quarters
    centres += complex(*photo.size) / 2
    tilts = np.angle(np.exp(1j * tilts) * 1j**quarters)
    return np.column_stack([logits, centres.real, centres.imag, sides, tilts])


def _turned_size(photo: PhotoLevels, quarters: int) -> Size:
    return photo.size[::-1] if quarters % 2 else photo.size
