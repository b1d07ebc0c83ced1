"""Cuts detected faces out of photos, upright and framed as a space's training faces were."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._ext import dispatch
from .._utils.types import Array, Picture, Size
from ..detection.cascade import Detector
from ..detection.pyramid import build_levels, scaled_size
from ..detection.result import Detection
from ..detection.scores import DEFAULT_SCORE, WEAKEST_SCORE
from ..errors import NoFaceError
from ..io import model_format
from ..io.images import Decoded, describe, load_grey, load_reduced, resize

_CLEARLY_LARGER = 1.6  # the subject's side over the next face's
_FILLING = 0.75  # of a crop's side: a face this large is what the crop is of
_OFF_CENTRE = 0.15  # of a crop's width
_CENTRAL = 0.12  # of a crop's side: how far its subject may be from its centre
_TIGHT_SIDE = 128
_VERY_TIGHT = 1.33  # the detector's square over the side of a crop that shows no outline


class Frame(NamedTuple):
    """A rectangle about the centre of the detector's square, in sides of that square."""

    right: float
    down: float
    width: float
    height: float

    @classmethod
    def from_archive(cls, archive: model_format.Archive) -> Frame | None:
        if "frame" not in archive:
            return None
        frame = cls(*archive.floats("frame", 4, dtype=float).tolist())
        if max(map(abs, frame)) > 4 or min(frame.width, frame.height) < 0.25:
            raise ValueError(f"its frame {tuple(frame)} does not hold a face")
        return frame


def frame_of(mean_face: Array, aspect: float) -> Frame:
    """How a space's faces were framed, judging by where the face is in their mean."""
    aspect = min(max(aspect, 1 / 3), 3)
    width, height = 96, round(96 * aspect)
    mean = resize(np.ascontiguousarray(mean_face, np.float32), (width, height))
    for face in Detector.bundled().find(mean, 1, 32, WEAKEST_SCORE):
        x, y, side, _ = face.frame()
        return Frame((width / 2 - x) / side, (height / 2 - y) / side, width / side, height / side)
    return Frame(0, 0, 1 / math.sqrt(aspect), math.sqrt(aspect))


def cut_faces(
    photo: Picture | Decoded, faces: Sequence[Detection], frame: Frame | None, size: Size
) -> Array:
    """The faces as (n, h, w). With no frame, each is its own box."""
    frames = [face.frame() for face in faces]
    wide, tall = (frame.width, frame.height) if frame else (1, 1)
    needed = max(max(size[0] / wide / w, size[1] / tall / h) for _, _, w, h in frames)
    grey, original = load_reduced(photo, lambda _: 2 * needed)
    reduction = grey.shape[1] / original[0]
    stack = np.empty((len(faces), size[1], size[0]), np.float32)
    for i, (face, (x, y, width, height)) in enumerate(zip(faces, frames, strict=True)):
        tilt = math.radians(face.tilt)
        if frame:
            c, s = math.cos(tilt) * width, math.sin(tilt) * width
            x, y = x + c * frame.right - s * frame.down, y + s * frame.right + c * frame.down
        box = (length * reduction for length in (x, y, width * wide, height * tall))
        stack[i] = _cut(grey, tilt, size, *box)
    return stack


def cut_subject(picture: Picture, frame: Frame, size: Size, cropped: bool = False) -> Array:
    """The one face that a picture is of. With `cropped`, it is a face even if none is found."""
    face, picture_size = find_subject(picture, cropped)
    if face is None:
        picture, face = _placed_tight_crop(picture, picture_size)
    return np.asarray(cut_faces(picture, [face], frame, size)[0])


def find_subject(picture: Picture | Decoded, cropped: bool) -> tuple[Detection | None, Size]:
    """The one face that a picture is of, or None for a crop too tight to place; and its size."""
    photo = build_levels(picture)
    width, height = photo.size
    crop_side = math.sqrt(width * height)
    faces = Detector.bundled()._find_upright(photo, DEFAULT_SCORE)
    if cropped and len(faces) != 1:
        faces = Detector.bundled()._find_upright(photo, WEAKEST_SCORE)
    sure = sorted((face for face in faces if face.score >= DEFAULT_SCORE), key=_side, reverse=True)
    filling = (face for face in faces[len(sure) :] if _fills(face, width, crop_side))
    faces = sure + sorted(filling, key=_side, reverse=True)
    if not cropped and not faces:
        raise NoFaceError(
            f"{describe(picture)}: no face found (if it is a crop of one, say --cropped)"
        )
    if len(sure) > 1 and _side(sure[0]) < _CLEARLY_LARGER * _side(sure[1]):
        # A vouched crop is of the face at its centre, even if a neighbour shows at its edge.
        centre, reach = (width / 2, height / 2), _CENTRAL * min(photo.size)
        faces = [face for face in faces if math.dist(face.frame()[:2], centre) < reach]
        surest = max(sure, key=lambda face: face.score)
        if not faces and _side(surest) > _FILLING * max(photo.size):
            faces = [surest]  # there is no room for two: a profile's ear may pass for a face
        if not cropped or len(faces) != 1:
            raise NoFaceError(
                f"{describe(picture)}: {len(sure)} faces, and none is clearly the subject "
                "(crop it to one)"
            )
    is_placed = bool(faces) and _side(faces[0]) <= _VERY_TIGHT * crop_side
    return faces[0] if is_placed else None, photo.size


def _side(face: Detection) -> float:
    return face.frame()[2]


def _fills(face: Detection, width: int, crop_side: float) -> bool:
    """Whether a doubtful face is what a crop is of, and not an eye and a nose to one side."""
    x, _, side, _ = face.frame()
    return side > _FILLING * crop_side and abs(x / width - 0.5) < _OFF_CENTRE


def _placed_tight_crop(picture: Picture, size: Size) -> tuple[Array, Detection]:
    """A crop from eyes to chin, padded, and the usual place of the face in such a crop.

    Without a head's outline the detector misses faces or misplaces them. The padding is the
    crop's mirror image: repeated edges would make streaks in which everybody looks alike.
    """
    width, height = scaled_size(size, min(_TIGHT_SIDE / max(size), 1))
    padded = np.pad(resize(load_grey(picture), (width, height)), _TIGHT_SIDE, "symmetric")
    square = (
        _TIGHT_SIDE + width / 2,
        _TIGHT_SIDE + 0.42 * height,
        1.74 * math.sqrt(width * height),
    )
    return padded, Detection(_TIGHT_SIDE, _TIGHT_SIDE, width, height, square=square)


def _cut(
    grey: Array, tilt: float, size: Size, x: float, y: float, width: float, height: float
) -> Array:
    """A tilted rectangle. It is sampled at twice the size, to be reduced without aliasing."""
    reach = math.hypot(width, height) / 2 + 2
    left, top = (
        min(max(int(c - reach), 0), n - 1) for c, n in ((x, grey.shape[1]), (y, grey.shape[0]))
    )
    near = grey[top : max(int(y + reach), top) + 1, left : max(int(x + reach), left) + 1]
    near_size = near.shape[1], near.shape[0]
    zoom = 2 * max(size[0] / width, size[1] / height)
    reduced = [max(round(side * min(zoom, 1)), 1) for side in near_size]
    source = resize(np.ascontiguousarray(near), (reduced[0], reduced[1]))
    columns, rows = 2 * max(round(width * zoom / 2), 1), 2 * max(round(height * zoom / 2), 1)
    side = max(columns, rows)
    view = np.array([[0, x - left, y - top, side / zoom, tilt]], np.float32)
    square = dispatch.kernels.Levels([source], near_size, 1).cut(view, side)[0]
    middle = square[
        (side - rows) // 2 : (side + rows) // 2, (side - columns) // 2 : (side + columns) // 2
    ]
    return resize(np.ascontiguousarray(middle), size)
