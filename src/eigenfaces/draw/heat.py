"""Shows where in a photo the face map is good."""

from typing import Any

import numpy as np
from PIL import Image

from .._utils.types import Array, Picture, Size
from ..detection.cascade import Detector
from ..detection.pyramid import build_levels, scaled_size
from ..detection.scores import LIKELY_SCORE, score_of
from ..io.images import load_grey, resize, to_bytes
from ..search.find import Search
from ..search.textbook import TextbookDetector
from ..spaces.pixels import FaceSpace

_RAMP = np.array([(0, 0, 40), (110, 20, 110), (220, 60, 50), (250, 160, 10), (255, 255, 190)])
_PHOTO_SHARE = 0.3
_LARGEST_GRID = 1024


def heatmap(
    photo: Picture, space: FaceSpace | Detector | None = None, **options: Any
) -> Image.Image:
    """The photo, glowing where a window centred there looks like a face, at any scale.

    Parameters
    ----------
    photo : picture
        A path, bytes, binary file, Pillow image or array.
    space : FaceSpace or Detector, optional
        A `FaceSpace` gives the textbook search. By default the bundled detector is used.
    **options
        As for `find_faces`.

    Returns
    -------
    PIL.Image.Image
        In colour, of the upright photo's size.

    Raises
    ------
    ImageError, MissingFileError
        If a picture cannot be read.
    InputError
        If an argument is out of range.

    Examples
    --------
    >>> ef.heatmap(photo).size
    (512, 512)
    """
    return draw_heatmap(photo, Search(space, 1, **options))


def draw_heatmap(photo: Picture, search: Search) -> Image.Image:
    grey = load_grey(photo)
    size = grey.shape[1], grey.shape[0]
    if isinstance(search.detector, Detector):
        heat = _learned_heat(grey, size, search.detector, search.min_size)
    else:
        heat = _textbook_heat(grey, size, search.detector, search.min_size)
    glow = Image.fromarray(to_bytes(resize(np.asarray(heat * 255, np.float32), size)))
    stops = np.linspace(0, 255, len(_RAMP))
    colours = np.stack([np.interp(np.arange(256), stops, channel) for channel in _RAMP.T], axis=1)
    glow.putpalette(to_bytes(colours).tobytes())
    backdrop = Image.fromarray(to_bytes(grey)).convert("RGB")
    return Image.blend(glow.convert("RGB"), backdrop, _PHOTO_SHARE)


def _textbook_heat(
    grey: Array, size: Size, detector: TextbookDetector, min_size: float | None
) -> Array:
    """The least error anywhere, over the least error at each place."""
    grid = scaled_size(size, min(_LARGEST_GRID / max(size), 1))
    heat = np.zeros(grid[::-1], np.float32)
    width, height = detector.space.size
    centred = ((height // 2, (height - 1) // 2), (width // 2, (width - 1) // 2))
    for errors in detector.maps(grey, detector.levels(size, min_size)):
        np.maximum(heat, resize(np.pad(1 / (errors + 1e-3), centred), grid), out=heat)
    return np.asarray((heat / (heat.max() or 1)) ** 0.6)


def _learned_heat(grey: Array, size: Size, detector: Detector, min_size: float | None) -> Array:
    """The first stage's verdict on every window; the later stages' where they looked."""
    photo = build_levels(grey, min_size)
    cut = detector.stages[0].cut
    swept, judged = detector._sweep(photo, slack=4), detector._verdicts(photo, LIKELY_SCORE)
    strengths = np.concatenate(
        [0.4 * np.minimum((swept[:, 0] - cut + 4) / 8, 1), list(map(score_of, judged[:, 0]))]
    )
    grid = scaled_size(size, 3 / photo.min_size)
    heat = np.zeros(grid[::-1], np.float32)
    faces = np.concatenate([swept, judged])
    cells = (faces[:, 1:3] * np.divide(grid, size)).astype(int).clip(0, np.subtract(grid, 1))
    np.maximum.at(heat, (cells[:, 1], cells[:, 0]), strengths)
    reaches = (judged[:, 3] * grid[0] / size[0] / 5).astype(int)
    for (x, y), reach, score in zip(
        cells[len(swept) :], reaches, strengths[len(swept) :], strict=True
    ):
        spot = heat[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
        np.maximum(spot, score, out=spot)
    return heat
