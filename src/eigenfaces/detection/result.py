"""The result that both detectors return."""

from typing import Any, NamedTuple, Self

type Landmarks = tuple[tuple[float, float], ...]


class _Fields(NamedTuple):
    x: int
    y: int
    width: int
    height: int
    score: float = 1.0
    tilt: float = 0.0
    error: float | None = None
    scale: float | None = None
    name: str | None = None
    distance: float | None = None
    square: tuple[float, float, float] | None = None


class Detection(_Fields):
    """A face, in pixels of the upright original.

    A learned detection also has `landmarks`: five (x, y), for the eyes, the nose and the mouth's
    corners, the picture's left first. Others have None.

    Attributes
    ----------
    x, y, width, height : int
        The box, which lies inside the photo.
    score : float
        From 0 to 1; higher is better, and 0.5 is the default cut.
    tilt : float
        Degrees by which the head leans, clockwise as seen. Always 0 in a textbook search.
    error, scale : float or None
        A textbook window's error, and the scale at which it was found.
    name : str or None
        Set by `Userbase.identify`; None for a stranger.
    distance : float or None
        Set by `Userbase.identify`: the distance to that person, or else to the nearest.
    square : (x, y, side) or None
        The centre and side of a learned detection, before it was rounded and cut to the photo.

    Examples
    --------
    >>> (face,) = ef.find_faces(photo)
    >>> face.score > 0.5, face.name
    (True, None)
    """

    # Not one of the tuple's items, so that programs can go on unpacking eleven.
    landmarks: Landmarks | None = None

    def _replace(self, **changes: Any) -> Self:
        landmarks = changes.pop("landmarks", self.landmarks)
        changed = super()._replace(**changes)
        changed.landmarks = landmarks
        return changed

    __replace__ = _replace

    @property
    def box(self) -> tuple[int, int, int, int]:
        """(left, top, right, bottom), as Pillow's `crop` takes it."""
        return self.x, self.y, self.x + self.width, self.y + self.height

    def frame(self) -> tuple[float, float, float, float]:
        """The face's centre, width and height, including any part beyond the photo's edge.

        Returns
        -------
        tuple of float
            (x, y, width, height), where x and y are the centre.

        Examples
        --------
        >>> ef.Detection(10, 20, 40, 40).frame()
        (30.0, 40.0, 40, 40)
        """
        if self.square:
            return (*self.square, self.square[2])
        return self.x + self.width / 2, self.y + self.height / 2, self.width, self.height

    def as_dict(self) -> dict[str, Any]:
        """The fields that apply to this detection, ready for JSON.

        Returns
        -------
        dict
            Without `square` and the fields that are None.

        Examples
        --------
        >>> ef.Detection(10, 20, 40, 40).as_dict()
        {'x': 10, 'y': 20, 'width': 40, 'height': 40, 'score': 1.0, 'tilt': 0.0}
        """
        fields = {key: value for key, value in self._asdict().items() if value is not None}
        fields.pop("square", None)
        if self.landmarks:
            fields["landmarks"] = [[round(x, 2), round(y, 2)] for x, y in self.landmarks]
        return fields
