"""What every kind of space does: cut faces out, encode them, compare codes, and be stored."""

import abc
import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._utils.progress import track
from .._utils.types import Array, Picture, Size
from ..detection.result import Detection
from ..errors import InputError, NoFaceError, check_count
from ..io.images import Decoded
from ..io.models import StoredModel
from ..io.sources import Entry
from .calibration.base import Calibration
from .display import notebook_html
from .gallery import Gallery

_PIXELS_AT_ONCE = 1 << 20
_DISTANCES_AT_ONCE = 1 << 21
_AXES_IN_A_NOTEBOOK = 15
AXIS_NAMES = {"pca": "eigenface", "fisher": "Fisherface"}  # for each method
_ONLY_FOR_VERDICTS = {"impostors", "energy", "marks", "cohort", "nearest", "quantiles"}


class Basis(NamedTuple):
    """A space's axes as pictures."""

    mean: Array  # (h, w)
    eigenfaces: Array  # (k, h, w)
    eigenvalues: Array  # (k,)


class Space(StoredModel):
    """The base of all spaces. A new kind subclasses it, and takes a row in `kinds.SPACES`.

    The underscored members are the interface for the rest of the package, hidden from users.
    A stack is (n, h, w) faces of the space's `size`, on the 0..255 scale.
    """

    _METHOD: ClassVar[str] = "pca"
    _RECONSTRUCTS: ClassVar[bool] = False

    @property
    @abc.abstractmethod
    def size(self) -> Size:
        """(width, height) of a face."""

    @property
    @abc.abstractmethod
    def n_components(self) -> int:
        """The number of components."""

    @property
    def _code_length(self) -> int:
        return self.n_components

    @abc.abstractmethod
    def _cut_subject(self, picture: Picture, cropped: bool) -> Array:
        """The (h, w) face that a picture is of, or NoFaceError. `cropped` vouches for a face."""

    @abc.abstractmethod
    def _cut_faces(self, photo: Picture | Decoded, faces: Sequence[Detection]) -> Array:
        """The stack of these faces, at least one, of a photo."""

    @abc.abstractmethod
    def _encode(self, stack: Array) -> Array:
        """The (n, code length) float32 codes to enroll."""

    def _encode_probes(self, stack: Array) -> Array:
        """What `_compare` takes, a row a face."""
        return self._encode(stack)

    @abc.abstractmethod
    def _compare(self, probes: Array, gallery: Gallery) -> Array:
        """The (probes, pictures) float32 distances."""

    def _compare_by_count(
        self, probes: Array, gallery: Gallery, counts: Sequence[int]
    ) -> Iterator[Array]:
        """`_compare` with each of these rising numbers of components."""
        if list(counts) != [self.n_components]:
            raise InputError(f"a {self._KIND} always uses its {self.n_components} components")
        yield self._compare(probes, gallery)

    def _probes_at_once(self, pictures: int) -> int:
        """How many probes to compare with that many pictures, to bound memory and waits."""
        return max(_DISTANCES_AT_ONCE // pictures, 1)

    @property
    @abc.abstractmethod
    def _calibration(self) -> Calibration | None:
        """What turns distances into verdicts; None if the training faces were too few."""

    def _describe(self) -> tuple[dict[str, Any], list[str]]:
        """For `show`: facts beyond the kind and size, and lines, the first of which ends theirs."""
        return {}, [f"{self.n_components} components"]

    def _summary(self) -> list[str]:
        """What `show` prints."""
        first, *lines = self._describe()[1]
        if self._calibration is None:
            lines.append("too few people to calibrate: verdicts need --max-distance or --max-error")
        return [f"{self._KIND} of {self.size[0]}x{self.size[1]} pixels, {first}", *lines]

    def _repr_html_(self) -> str:
        basis = self._basis()
        tiles = [] if basis is None else [basis.mean, *basis.eigenfaces[:_AXES_IN_A_NOTEBOOK]]
        caption = f"The mean face, then the first {AXIS_NAMES[self._METHOD]}s"
        return notebook_html(self._summary(), tiles, caption)

    def _basis(self) -> Basis | None:
        """The pictures that show the space, if there are any."""
        return None

    def _coefficients(self, stack: Array) -> Array:
        """The codes as users get them, which may be more precise than those enrolled."""
        return self._encode(stack)

    def _reconstruct(self, coefficients: Array) -> Array:
        """The stack with these leading coefficients, if the space `_RECONSTRUCTS`."""
        self._check_reconstructs()
        raise NotImplementedError

    def _check_reconstructs(self) -> None:
        if not self._RECONSTRUCTS:
            raise InputError(
                f"a {self._KIND} cannot reconstruct a face, which this needs: use a space of "
                "eigenfaces on pixels, as training gives by default"
            )

    def _fingerprint(self) -> dict[str, Any]:
        """The arrays in which two spaces must agree for their codes to be mixed."""
        return {k: v for k, v in self._arrays().items() if k not in _ONLY_FOR_VERDICTS}

    def _checked_count(self, n_components: int | None) -> int:
        if n_components is None:
            return self.n_components
        return check_count("the number of components", n_components, self.n_components)


def same_space(a: Space, b: Space) -> bool:
    if a is b:
        return True
    ours, theirs = a._fingerprint(), b._fingerprint()
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[k], theirs[k]) for k in ours)


def prepare_faces(space: Space, entries: Sequence[Entry], cropped: bool = False) -> Iterator[Array]:
    """The faces as a space takes them, in (n, h, w) stacks of bounded size.

    Pictures without a subject are all named in one error, at the end.
    """
    most = max(_PIXELS_AT_ONCE // math.prod(space.size), 1)
    faces, refusals = [], []
    for entry in track(entries, "faces"):
        try:
            faces.append(space._cut_subject(entry.picture, cropped))
        except NoFaceError as refusal:
            refusals.append(str(refusal))
        if len(faces) == most:
            yield np.stack(faces)
            faces = []
    if refusals:
        raise NoFaceError("; ".join(refusals))
    if faces:
        yield np.stack(faces)
