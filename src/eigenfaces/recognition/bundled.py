"""The bundled recognizer without a userbase: vectors, and comparing two pictures."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._utils.types import Array, Picture
from ..detection.boxes import Box
from ..io.images import Decoded
from ..spaces.kinds import bundled_space
from .userbase import Userbase, cut_out, faces_in


class Comparison(NamedTuple):
    """How far apart two faces are, and whether they are one person's.

    Its truth value is `accepted`.

    Attributes
    ----------
    distance : float
        One less the product of their vectors: 0 for the same picture, about 1 for strangers.
    accepted : bool
        The verdict.

    Examples
    --------
    >>> ef.compare(photo, photo).accepted
    True
    """

    distance: float
    accepted: bool

    def __bool__(self) -> bool:
        return self.accepted


def embed(photo: Picture, faces: Iterable[Box] | None = None) -> Array:
    """A vector for each face of a photo, for a database or a classifier of your own.

    Vectors of different releases cannot be compared.

    Parameters
    ----------
    photo : path, bytes, binary file, Pillow image or array
        The picture.
    faces : sequence of Detection or of (x, y, width, height), optional
        By default, those of `find_faces`.

    Returns
    -------
    (n, d) float32 array
        A unit row for each face, in their order. The larger the product of two, the more alike.

    Raises
    ------
    InputError
        If a face is not a box, or lies outside the photo.
    ImageError, MissingFileError
        If a picture cannot be read.

    Examples
    --------
    >>> (vector,) = ef.embed(photo)
    >>> round(float(vector @ vector), 4)
    1.0
    """
    space, decoded = bundled_space(), Decoded(photo)
    if not (found := faces_in(decoded, faces)):
        return np.empty((0, space.n_components), np.float32)
    return space._encode(cut_out(space, decoded, found))


def compare(
    a: Picture,
    b: Picture,
    max_distance: float | None = None,
    *,
    false_accept_rate: float | None = None,
    cropped: bool = False,
) -> Comparison:
    """Whether two pictures are of the same person.

    Parameters
    ----------
    a, b : path, bytes, binary file, Pillow image or array
        Pictures of one face each.
    max_distance : float, optional
        Accept up to this distance, in place of the calibrated limit.
    false_accept_rate : float, optional
        The share of pairs of different people that pass, which sets the limit; 1% by default.
    cropped : bool
        Vouch that each picture is a face, even if none is detected.

    Returns
    -------
    Comparison
        True if they are taken for one person.

    Raises
    ------
    NoFaceError
        If a picture has no clear subject.
    InputError, NotCalibratedError
        If a limit is out of range, or the rate is too low to be known.
    ImageError, MissingFileError
        If a picture cannot be read.

    Examples
    --------
    >>> bool(ef.compare(photo, photo[:, ::-1]))
    True
    """
    users = Userbase()
    users.enroll("a", a, cropped)
    match = users.verify(b, "a", max_distance, false_accept_rate=false_accept_rate, cropped=cropped)
    return Comparison(match.distance, bool(match))
