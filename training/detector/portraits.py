"""The faces that a detector learns from, each with its square."""

import collections
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eigenfaces._utils.types import Array
from eigenfaces.detection.landmarks import Squares
from eigenfaces.io.images import load_grey, resize, to_bytes
from eigenfaces.io.sources import gather

from .. import datasets, faces

# The share of the lessons that each kind of face gets. Within FairFace, its groups count the same.
SHARES = {
    "fairface": 0.5,
    "lfw": 0.17,
    "frontal": 0.05,
    "profile": 0.12,
    "neutral": 0.05,
    "sunglasses": 0.07,
    "masked": 0.04,
}
_LFW_SQUARE = (85.6, 50 + 53.8j)  # its pictures are aligned: the side, and the centre
_SQUARE_OVER_FRAME = 1.06  # the teacher's frame is that much smaller than LFW's square
# Stored userbases frame faces by the square that release 0.1.0 reported, which is this much larger.
_REPORTED = 1.024
_OWN_SIDE = 64


class Portraits(NamedTuple):
    """Pictures of one face each."""

    pictures: Sequence[Array]
    squares: Squares
    weights: Array  # how often to show each
    heads: Array  # the numbers of those that show the most of a head
    reported: float = 1  # the side of a detection, over that of these squares

    def canvases(self, side: int, span: float) -> Array:
        """(n, side, side) bytes, `span` squares wide about each face, not turned. Where a picture
        ends, its edge repeats."""
        stack = np.empty((len(self.pictures), side, side), np.uint8)
        sides, centres = span * np.abs(self.squares.factors) + 0j, self.squares.centres
        for i, picture in enumerate(self.pictures):
            view = Squares(sides[i : i + 1], centres[i : i + 1])
            stack[i] = to_bytes(view.cut(picture, picture.shape[::-1], side)[0])
        return stack

    def sample(self, most: int) -> Portraits:
        """No more than that many, evenly spread."""
        step = math.ceil(len(self.pictures) / most)
        squares = Squares(*(column[::step] for column in self.squares))
        heads = self.heads[self.heads % step == 0] // step
        return Portraits(self.pictures[::step], squares, self.weights[::step], heads, self.reported)

    def reach(self) -> Array:
        """(n, 4): each picture's left, top, right and bottom from the face's centre, in squares."""
        sizes = np.array([[0, complex(*picture.shape[::-1])] for picture in self.pictures])
        return ((sizes - self.squares.centres) / np.abs(self.squares.factors)).view(float)


def public(data: Path) -> Portraits:
    """FairFace, CFP and ROF, placed by their landmarks, and LFW."""
    marked, lfw = faces.load(data), datasets.lfw(data / "lfw.zip")[0]
    pictures = [
        picture[: int(size.imag), : int(size.real)].copy()
        for picture, size in zip(marked.pictures.numpy(), marked.sizes.tolist(), strict=True)
    ]
    frames, centres = faces.squares(marked.landmarks)
    squares = (
        np.concatenate([known.numpy(), np.full((len(lfw), 1), usual)], dtype=complex)
        for known, usual in zip((_SQUARE_OVER_FRAME * frames, centres), _LFW_SQUARE, strict=True)
    )
    groups = [(row.get("kind", "fairface"), row.get("race")) for row in marked.labels]
    groups += [("lfw", None)] * len(lfw)
    sizes = collections.Counter(groups)
    parts = collections.Counter(kind for kind, _ in sizes)
    weights = [SHARES[group[0]] / parts[group[0]] / sizes[group] for group in groups]
    heads = np.flatnonzero([kind in ("lfw", "frontal") for kind, _ in groups])
    return Portraits([*pictures, *lfw], Squares(*squares), np.array(weights), heads, _REPORTED)


def own(source: str) -> Portraits:
    """A user's crops, which are themselves the squares."""
    size = (_OWN_SIDE, _OWN_SIDE)
    crops = [to_bytes(resize(load_grey(face.picture), size)) for face in gather(source)]
    sides = np.full((len(crops), 1), _OWN_SIDE, complex)
    squares = Squares(sides, sides * (0.5 + 0.5j))
    return Portraits(crops, squares, np.ones(len(crops)), np.arange(len(crops)))
