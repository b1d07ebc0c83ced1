"""Hides faces. A miss is a leak, so the search is less strict here than elsewhere."""

import contextlib
import copy
import io
import math
from collections.abc import Iterable, Sequence

from PIL import Image

from .._utils.types import Picture
from ..detection.boxes import Box, as_detections
from ..detection.cascade import Detector
from ..detection.result import Detection
from ..detection.scores import LIKELY_SCORE
from ..io.images import load_image
from ..search.find import Search
from .drawing import check_margin, tilted_extent

MARGIN = 0.3
_SMALLEST_FACE = 16
_FACES_ACROSS = 150  # the shorter side of a large photo, in smallest faces
_CELLS = 3
_COARSE = bytes(round(level / 17) * 17 for level in range(256))


def blur(photo: Picture, faces: Iterable[Box] | None = None, margin: float = MARGIN) -> Image.Image:
    """A copy of the upright photo with its faces hidden.

    Parameters
    ----------
    photo : picture
        A path, bytes, binary file, Pillow image or array.
    faces : iterable of Detection or of (x, y, width, height), optional
        By default, those found with a lower cut and a smaller least size than `find_faces` uses.
    margin : float
        Also hidden on each side, as a share of the box.

    Returns
    -------
    PIL.Image.Image
        In sRGB, with no metadata at all.

    Raises
    ------
    InputError
        If the margin is not from 0 to 3.
    ImageError, MissingFileError
        If a picture cannot be read.

    Notes
    -----
    A convolution can be partly undone. Here each face is replaced by a smooth blend of 3×3 mean
    colours of 16 levels a channel, and nothing else of it is kept. The detector can still miss a
    face, so look at the result.

    Examples
    --------
    >>> ef.find_faces(ef.blur(photo))
    []
    """
    check_margin(margin)
    image = load_image(photo)
    faces = wary(Search(), image)(image) if faces is None else as_detections(faces)
    hidden = _in_srgb(image)
    for face in faces:
        left, top, right, bottom = box = _covering(face, margin, hidden)
        if right > left and bottom > top:
            cells = hidden.resize((_CELLS, _CELLS), Image.Resampling.BOX, box)
            coarse = Image.frombytes(cells.mode, cells.size, cells.tobytes().translate(_COARSE))
            hidden.paste(coarse.resize((right - left, bottom - top), Image.Resampling.BICUBIC), box)
    return hidden


def blur_except(
    image: Image.Image, faces: Sequence[Detection], spared: Sequence[Detection], margin: float
) -> Image.Image:
    """`blur`, but no margin covers a spared face. Another face's own box still does."""
    hidden = blur(image, faces, margin)
    if spared:
        shown = Image.new("1", image.size)
        for face in spared:
            shown.paste(1, _covering(face, 0, image))
        for face in faces:
            shown.paste(0, face.box)
        hidden.paste(_in_srgb(image), mask=shown)
    return hidden


def wary(search: Search, image: Image.Image) -> Search:
    """A search that also finds small and doubtful faces, unless its own settings say otherwise."""
    search = copy.copy(search)
    if isinstance(search.detector, Detector):
        if search.min_score is None:
            search.min_score = LIKELY_SCORE
        if search.min_size is None:
            search.min_size = max(_SMALLEST_FACE, min(image.size) / _FACES_ACROSS)
    return search


def _covering(face: Detection, margin: float, image: Image.Image) -> tuple[int, int, int, int]:
    """The part of the photo that holds a face, however tilted, and its margin."""
    x, y, width, height = face.frame()
    across, down = tilted_extent(width, height, face.tilt)
    across, down = (max(a, b) / 2 + margin * b for a, b in ((across, width), (down, height)))
    return (
        max(math.floor(x - across), 0),
        max(math.floor(y - down), 0),
        min(math.ceil(x + across), image.width),
        min(math.ceil(y + down), image.height),
    )


def _in_srgb(image: Image.Image) -> Image.Image:
    """A copy that needs no colour profile, which would tell the make of the camera."""
    plain = image.copy()
    if image.mode != "L" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        with contextlib.suppress(ImageCms.PyCMSError):  # an unusable profile
            srgb = ImageCms.createProfile("sRGB")
            plain = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb) or plain
    plain.info = {}
    return plain
