"""What the spaces that users train on their own crops share."""

import abc
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from .._utils.types import Array, Picture, Size
from ..detection.result import Detection
from ..io.images import Decoded, load_grey, resize
from ..io.sources import Faces
from ..io.stacks import load_stack
from .base import Basis, Space
from .framing import Frame, cut_faces, frame_of


class Recipe(NamedTuple):
    """How to train. Experiments give no verdicts, and need no space to be `calibrated`."""

    n_components: int | None = None
    size: Size | None = None
    stretch: bool = True
    method: str = "pca"
    distance: str | None = None
    calibrated: bool = True


class Subspace(Space):
    """A linear space about a mean face. It takes crops framed as its training faces were."""

    _FEATURES: ClassVar[str]  # its name for `--features`
    mean: Array

    if TYPE_CHECKING:  # attributes or properties

        @property
        def aspect(self) -> float: ...
        @property
        def eigenfaces(self) -> Array: ...
        @property
        def eigenvalues(self) -> Array: ...

    @property
    def size(self) -> Size:
        """(width, height) of a face."""
        return self.mean.shape[1], self.mean.shape[0]

    def project(self, face: Picture) -> Array:
        """A face's coefficients.

        Parameters
        ----------
        face : path, bytes, binary file, Pillow image or array
            A picture of one face.

        Returns
        -------
        (k,) array
            In a gradient space, a unit vector for each region, end to end.

        Raises
        ------
        ImageError, MissingFileError
            If a picture cannot be read.

        Examples
        --------
        >>> space.project(faces[0]).shape
        (10,)
        """
        return np.asarray(self._coefficients(self._resized(face)[None])[0])

    def project_batch(self, faces: Faces) -> Array:
        """The coefficients of many faces.

        Parameters
        ----------
        faces : iterable of pictures, (n, h, w) array, folder or list file
            Pictures of one face each.

        Returns
        -------
        (n, k) array
            A row for each face.

        Raises
        ------
        ImageError, MissingFileError
            If a picture cannot be read.

        Examples
        --------
        >>> space.project_batch(faces).shape
        (40, 10)
        """
        return self._coefficients(load_stack(faces, self.size)[0])

    @classmethod
    @abc.abstractmethod
    def _train(cls, faces: Faces, recipe: Recipe) -> Subspace:
        """`train`, with the commands' options."""

    def _cut_subject(self, picture: Picture, cropped: bool) -> Array:
        return self._resized(picture)

    def _cut_faces(self, photo: Picture | Decoded, faces: Sequence[Detection]) -> Array:
        # A textbook window is already framed as the space's faces are.
        return cut_faces(photo, faces, self._frame if faces[0].error is None else None, self.size)

    def _basis(self) -> Basis:
        return Basis(self.mean, self.eigenfaces, self.eigenvalues)

    def _find_frame(self) -> Frame:
        return frame_of(self.mean, self.aspect)

    @functools.cached_property
    def _frame(self) -> Frame:
        return self._find_frame()

    def _resized(self, face: Picture) -> Array:
        return resize(load_grey(face), self.size)
