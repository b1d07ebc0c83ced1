"""The textbook face spaces: eigenfaces and Fisherfaces of pixels."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from .._utils.text import counted
from .._utils.types import Array, Path, Picture, Size
from ..errors import InputError, NotCalibratedError, check_limit
from ..io import model_format
from ..io.sources import Faces, gather, person_numbers
from ..io.stacks import check_size, load_stack
from .base import AXIS_NAMES
from .calibration.base import Calibration, Compared
from .calibration.enrolled import EnrolledCohort, Scale
from .calibration.folds import MIN_FACES
from .calibration.impostors import Impostors, marks_of, read_marks
from .calibration.quantiles import Quantiles
from .distances import DISTANCES, MeanSquare, check_distance
from .error_limits import calibrate, relative_distances
from .fisher import COSINE_PEOPLE, fisher_axes, fisher_folds, fisher_size
from .pca import Components, principal_components
from .projection import FLAT_RANGE, Projector, as_rows
from .subspace import Recipe, Subspace

if TYPE_CHECKING:
    from .gallery import Gallery

PENALTIES = ("variance", "std", "none")
DEFAULT_SIZE = (25, 25)


def _relative(distance: MeanSquare, compared: Compared, pictures: Array) -> Array:
    gallery, _, probes, distances = compared
    usual = np.square(probes).mean(axis=1, keepdims=True) + gallery.energies[pictures]
    squares = distance.mean_squares(distances[:, pictures], probes.shape[1])
    return np.asarray(squares / (usual + np.float32(1e-30)))


def _normal(relative: Array) -> Array:
    """Fisher's transformation of the correlation 1 − relative, about normal in any dimension.

    It is scaled to agree near 1 with the cube root, which files of the first release used.
    """
    relative = np.clip(relative, 1e-6, 2 - 1e-6)
    return np.asarray(1 + np.log(relative / (2 - relative)) / 6)


SCALE = Scale(
    functools.partial(_relative, MeanSquare()),
    _normal,
    is_proportional=False,
    prior_people=6,
    quantiles=Quantiles([-1.03, -0.04, 0.84, 1.27, 1.82, 2.21, 2.86, 3.42]),
    worst_location=0.68,
    kurtosis=18,  # twice the variance of Fisher's z, which is three times this scale
)
# Whitening gives impostors a heavier tail: python -m benchmarks.baselines
MAHALANOBIS_SCALE = SCALE._replace(
    prior_people=9, quantiles=Quantiles([-1.21, -0.01, 0.86, 1.36, 2.03, 2.54, 3.41, 4.33])
)


def penalty_number(penalty: str) -> int:
    if penalty not in PENALTIES:
        raise InputError(f"the penalty is one of {', '.join(PENALTIES)}, not {penalty!r}")
    return PENALTIES.index(penalty)


class FaceSpace(Subspace):
    """The mean face and eigenfaces of a set of faces. Make one with `train` or `load`.

    Attributes
    ----------
    mean : (h, w) array
    eigenfaces : (k, h, w) array
        Unit length, by falling eigenvalue; or the Fisherfaces, the most telling first.
    eigenvalues : (k,) array
        The training faces' variance along each eigenface, out of `total_variance`.
    stretch : bool
        Whether every face is first stretched to 0..255.
    aspect : float
        The training pictures' usual height over width, before they were resized.
    distance : {"mse", "cosine", "mahalanobis"}
        How a userbase compares faces.
    error_limits : (3, k) array or None
        The calibrated limit for each penalty and number of components.

    References
    ----------
    M. Turk and A. Pentland, "Eigenfaces for Recognition", Journal of Cognitive Neuroscience 3(1),
    71–86, 1991.

    Examples
    --------
    >>> space.mean.shape, space.eigenfaces.shape
    ((25, 25), (10, 25, 25))
    """

    _KIND = "face space"
    _FEATURES = "pixels"
    _RECONSTRUCTS = True
    aspect: float
    eigenfaces: Array
    eigenvalues: Array

    def __init__(
        self,
        mean: Array,
        eigenfaces: Array,
        eigenvalues: Array,
        total_variance: float,
        stretch: bool = True,
        aspect: float = 1.0,
        error_limits: Array | None = None,
        impostors: Impostors | None = None,
        marks: Array | None = None,
        distance: str = "mse",
    ) -> None:
        self.mean, self.eigenfaces = _frozen(mean), _frozen(eigenfaces)
        self.eigenvalues, self.total_variance = _frozen(eigenvalues), total_variance
        self.stretch, self.aspect = stretch, aspect
        self.error_limits, self.impostors, self._marks = error_limits, impostors, marks
        self.distance, self._distance = distance, DISTANCES[distance]

    def __repr__(self) -> str:
        axes, (width, height) = AXIS_NAMES[self._METHOD], self.size
        distance = "" if self.distance == "mse" else f", {self.distance}"
        return f"<FaceSpace of {self.n_components} {axes}s, {width}x{height}{distance}>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_projector"}

    @property
    def n_components(self) -> int:
        """The number of eigenfaces."""
        return len(self.eigenfaces)

    @classmethod
    def train(
        cls,
        faces: Faces,
        n_components: int | None = None,
        size: Size | None = None,
        stretch: bool = True,
        names: Iterable[str] | None = None,
        method: str = "pca",
        distance: str | None = None,
    ) -> FaceSpace:
        """Compute the eigenfaces, and calibrate the limits by cross-validation.

        Parameters
        ----------
        faces : iterable of pictures, (n, h, w) array, folder or list file
        n_components : int, optional
            By default, as many as hold 95% of the variance; of Fisherfaces, one fewer than people.
        size : (width, height), optional
            What every face is resized to; by default 25×25, or for Fisherfaces the pictures' own
            size up to 80×80.
        stretch : bool
            Stretch each face to 0..255, as the course's tool does. False gives plain PCA.
        names : iterable of str, optional
            Whose each face is; folders and labels also tell. Eigenfaces use them only to calibrate.
        method : {"pca", "fisher"}
            Eigenfaces, or Fisherfaces (linear discriminant analysis). Those need names, gain from
            several pictures of each person, and cannot reconstruct a face or search a photo.
        distance : {"mse", "cosine", "mahalanobis"}, optional
            Between two faces' coefficients: the mean squared difference, one less the cosine, or
            the Euclidean distance in deviations of the training faces. By default the first; for
            Fisherfaces of ten or more people, the second.

        Returns
        -------
        FaceSpace
            Calibrated if there are at least five faces.

        Raises
        ------
        InputError
            If the faces are too few or all the same, or cannot give that many components.
        ImageError, MissingFileError
            If a picture cannot be read.

        Examples
        --------
        >>> ef.FaceSpace.train(faces, n_components=5, size=(20, 24))
        <FaceSpace of 5 eigenfaces, 20x24>
        """
        recipe = Recipe(n_components, size, stretch, method, distance)
        return cls._train(faces, recipe, names)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a space of pixels, of any method and distance.

        Parameters
        ----------
        path : path
            A file that `save` or `eigenfaces train` wrote.

        Returns
        -------
        FaceSpace
            As it was saved.

        Raises
        ------
        ModelError, MissingFileError
            If the file is damaged, foreign, of another kind, too new or missing.

        Examples
        --------
        >>> ef.FaceSpace.train(faces, 5, distance="cosine").save("space.npz")
        >>> ef.FaceSpace.load("space.npz")
        <FaceSpace of 5 eigenfaces, 25x25, cosine>
        """
        with model_format.read_model(path, *PIXEL_KINDS) as archive:
            return cls._from_archive(archive)

    @classmethod
    def _train(cls, faces: Faces, recipe: Recipe, names: Iterable[str] | None = None) -> FaceSpace:
        if recipe.method not in AXIS_NAMES:
            raise InputError(f"the method is {' or '.join(AXIS_NAMES)}, not {recipe.method!r}")
        entries = gather(faces, names)
        size = recipe.size
        if recipe.method == "fisher" and entries:
            if any(entry.name is None for entry in entries):
                raise InputError("Fisherfaces need to know whose each face is: give names")
            size = fisher_size(entries) if size is None else size
        size = check_size(DEFAULT_SIZE if size is None else size)
        stack, aspect = load_stack(faces if isinstance(faces, np.ndarray) else entries, size)
        return cls._from_stack(stack, person_numbers(entries), recipe, aspect)

    @classmethod
    def _from_stack(
        cls, stack: Array, people: Array, recipe: Recipe | None = None, aspect: float = 1.0
    ) -> FaceSpace:
        """`train`, for (n, h, w) values that are used as they are, and their owners' numbers."""
        recipe = recipe or Recipe()
        is_fisher = recipe.method == "fisher"
        default = "cosine" if is_fisher and len(set(people.tolist())) >= COSINE_PEOPLE else "mse"
        distance = check_distance(default if recipe.distance is None else recipe.distance)
        kind = FisherSpace if is_fisher else FaceSpace if distance == "mse" else MetricFaceSpace
        rows, gains = as_rows(stack, recipe.stretch)
        axes = kind._find_axes(rows, people, recipe.n_components)
        space = kind(
            axes.mean.reshape(stack.shape[1:]),
            axes.components.reshape(-1, *stack.shape[1:]),
            axes.eigenvalues,
            axes.total_variance,
            bool(recipe.stretch),
            aspect,
            distance=distance,
        )
        if recipe.calibrated:
            space._calibrate(rows, gains, people, axes)
            space._marks = marks_of(space._encode(stack))
        return space

    @staticmethod
    def _find_axes(rows: Array, people: Array, count: int | None) -> Components:
        return principal_components(rows, count)

    def _calibrate(self, rows: Array, gains: Array, people: Array, axes: Components) -> None:
        if limits := calibrate(rows, gains, people, axes, self._distance, SCALE.normal):
            self.error_limits, self.impostors = limits

    def reconstruct(self, coefficients: Array | Sequence[float]) -> Array:
        """The face with these leading coefficients.

        Parameters
        ----------
        coefficients : (k,) or (n, k) array
            Those left out count as zero.

        Returns
        -------
        (h, w) or (n, h, w) array
            On the 0..255 scale, but not clipped to it. One face is float64, and many are float32.

        Raises
        ------
        InputError
            If there are more coefficients than eigenfaces, they are not finite, or the space is
            one of Fisherfaces.

        Examples
        --------
        >>> space.reconstruct(space.project(faces[0])[:3]).shape
        (25, 25)
        """
        with np.errstate(over="ignore"):
            weights = np.asarray(coefficients, np.float32 if np.ndim(coefficients) > 1 else float)
        return self._reconstruct(weights)

    def morph(self, a: Picture, b: Picture, amount: float) -> Array:
        """Blend two faces in the space.

        Parameters
        ----------
        a, b : path, bytes, binary file, Pillow image or array
            Pictures of one face each.
        amount : float
            0 is `a` and 1 is `b`. Beyond those it exaggerates.

        Returns
        -------
        (h, w) array
            The reconstruction of the blended coefficients.

        Raises
        ------
        InputError
            If the amount is not finite.
        ImageError, MissingFileError
            If a picture cannot be read.

        Examples
        --------
        >>> space.morph(faces[0], faces[1], 0.5).shape
        (25, 25)
        """
        if not math.isfinite(amount):
            raise InputError(f"the amount must be a finite number, not {amount}")
        return self.reconstruct((1 - amount) * self.project(a) + amount * self.project(b))

    def error(self, face: Picture, n_components: int | None = None) -> float:
        """The mean squared error of a reconstruction, which measures distance from face space.

        Parameters
        ----------
        face : path, bytes, binary file, Pillow image or array
            A picture of one face.
        n_components : int, optional
            How many eigenfaces to use; all by default.

        Returns
        -------
        float
            Infinite for a flat picture.

        Raises
        ------
        InputError
            If there are not that many eigenfaces.
        ImageError, MissingFileError
            If a picture cannot be read.

        Examples
        --------
        >>> space.error(faces[0]) < space.error(data.checkerboard())
        True
        """
        self._check_reconstructs()
        stack, count = self._resized(face)[None], self._checked_count(n_components)
        if np.ptp(stack) <= FLAT_RANGE:
            return math.inf
        rebuilt = self._reconstruct(self._coefficients(stack)[:, :count]).ravel()
        return float(np.square(as_rows(stack, self.stretch)[0] - rebuilt).mean())

    def is_face(self, face: Picture, max_error: float | None = None) -> bool:
        """Whether a picture is near enough to the space to be a face.

        Parameters
        ----------
        face : path, bytes, binary file, Pillow image or array
            A picture of one face.
        max_error : float, optional
            The limit; `error_limit()` by default.

        Returns
        -------
        bool
            Whether `error` is within the limit.

        Raises
        ------
        NotCalibratedError
            If a limit is needed, none is given, and the space had too few training faces to set
            one.
        ImageError, MissingFileError
            If a picture cannot be read.

        Examples
        --------
        >>> space.is_face(faces[0]), space.is_face(data.checkerboard())
        (True, False)
        """
        limit = check_limit("max_error", max_error)
        return self.error(face) <= (self.error_limit() if limit is None else limit)

    def error_limit(self, penalty: str = "none", n_components: int | None = None) -> float:
        """The calibrated limit on the error of a face.

        Parameters
        ----------
        penalty : {"variance", "std", "none"}
            Which error of `face_map`; "none" is that of `error`.
        n_components : int, optional
            How many eigenfaces are used; all by default.

        Returns
        -------
        float
            Set by cross-validation in `train`.

        Raises
        ------
        NotCalibratedError
            If there were too few training faces.
        InputError
            If an argument is out of range.

        Examples
        --------
        >>> space.error_limit() < space.error_limit(n_components=1)
        True
        """
        self._check_reconstructs()
        if self.error_limits is None:
            raise NotCalibratedError(
                f"this face space has too few training faces to set a limit ({MIN_FACES} are "
                "needed): give max_error (--max-error), or train on more"
            )
        count = self._checked_count(n_components)
        return float(self.error_limits[penalty_number(penalty), count - 1])

    @functools.cached_property
    def _projector(self) -> Projector:
        return Projector(self.mean, self.eigenfaces, self.stretch)

    def _coefficients(self, stack: Array) -> Array:
        return self._projector.project(stack)

    def _encode(self, stack: Array) -> Array:
        return self._distance.codes(self._coefficients(stack), self.eigenvalues).astype(np.float32)

    def _reconstruct(self, coefficients: Array) -> Array:
        self._check_reconstructs()
        shape = coefficients.shape
        if len(shape) not in (1, 2) or shape[-1] > self.n_components:
            raise InputError(
                f"expected up to {self.n_components} coefficients, not the shape {shape}"
            )
        if not np.isfinite(coefficients).all():
            raise InputError("the coefficients hold NaN or infinite values")
        return self._projector.rebuild(coefficients).reshape(*shape[:-1], *self.mean.shape)

    def _compare(self, probes: Array, gallery: Gallery) -> Array:
        return self._distance.compare(probes, gallery)

    def _compare_by_count(
        self, probes: Array, gallery: Gallery, counts: Sequence[int]
    ) -> Iterator[Array]:
        return self._distance.by_count(probes, gallery, counts)

    @property
    def _calibration(self) -> Calibration | None:
        scale = MAHALANOBIS_SCALE if self.distance == "mahalanobis" else SCALE
        scale = scale._replace(relative=functools.partial(_relative, self._distance))
        return self.impostors and EnrolledCohort(
            scale, self.impostors, self._marks, self._is_ordinary
        )

    def _is_ordinary(self, compared: Compared) -> Array:
        # Faces from elsewhere share an offset, which lengthens their codes.
        return np.asarray(np.square(compared.probes).sum(axis=1) <= self.eigenvalues.sum())

    def _describe(self) -> tuple[dict[str, Any], list[str]]:
        facts: dict[str, Any] = {"stretch": self.stretch, "eigenvalues": self.eigenvalues.tolist()}
        facts |= {"method": self._METHOD, "distance": self.distance}
        parts = [counted(self.n_components, AXIS_NAMES[self._METHOD])]
        if self._RECONSTRUCTS:
            facts["variance"] = float(self.eigenvalues.sum() / self.total_variance)
            parts.append(f"{facts['variance']:.1%} of the variance")
        parts += [f"{self.distance} distance"] * (self.distance != "mse")
        lines = [", ".join(parts + ["not stretched"] * (not self.stretch))]
        if self.error_limits is not None:
            facts["max_error"] = self.error_limit()
            lines.append(f"a face's error is at most {self.error_limit():.0f}")
        return facts, lines

    def _arrays(self) -> dict[str, Any]:
        arrays = {
            "mean": self.mean,
            "eigenfaces": self.eigenfaces,
            "eigenvalues": self.eigenvalues,
            "total_variance": self.total_variance,
            "stretch": self.stretch,
            "aspect": self.aspect,
            "error_limits": self.error_limits,
            "impostors": self.impostors,
            "marks": self._marks,
            "distance": None if self._KIND == FaceSpace._KIND else self.distance,
        }
        return {name: value for name, value in arrays.items() if value is not None}

    @classmethod
    def _from_archive(cls, archive: model_format.Archive) -> Self:
        mean = archive.floats("mean", None, None, dtype=float)
        check_size(mean.shape[::-1])
        eigenfaces = archive.floats("eigenfaces", None, *mean.shape, dtype=float)
        count = len(eigenfaces)
        if not 0 < count <= mean.size or np.abs(eigenfaces).max() > 1.001:
            raise ValueError("its eigenfaces are missing or not of unit length")
        is_plain = archive.kind == FaceSpace._KIND
        space = PIXEL_KINDS[archive.kind](
            mean,
            eigenfaces,
            archive.positive("eigenvalues", count),
            float(archive.positive("total_variance")),
            bool(archive.integers("stretch")),
            float(archive.positive("aspect")),
            archive.positive("error_limits", 3, count) if "error_limits" in archive else None,
            Impostors.from_archive(archive),
            read_marks(archive, count),
            "mse" if is_plain else check_distance(archive.text("distance")),
        )
        return cast(Self, space)


class MetricFaceSpace(FaceSpace):
    """Eigenfaces with another distance. Its own kind stops older releases from ignoring that."""

    _KIND = "metric face space"


class FisherSpace(FaceSpace):
    """Fisherfaces. They are not orthogonal, and leave out what does not tell people apart."""

    _KIND = "Fisher space"
    _METHOD = "fisher"
    _RECONSTRUCTS = False

    @staticmethod
    def _find_axes(rows: Array, people: Array, count: int | None) -> Components:
        return fisher_axes(rows, people, count)

    def _calibrate(self, rows: Array, gains: Array, people: Array, axes: Components) -> None:
        relative = relative_distances(fisher_folds(rows, people, self.n_components), self._distance)
        self.impostors = Impostors.among(map(SCALE.normal, relative))


PIXEL_KINDS = {kind._KIND: kind for kind in (FaceSpace, MetricFaceSpace, FisherSpace)}


def check_scannable(space: object) -> None:
    if not isinstance(space, FaceSpace):
        raise InputError(
            f"the textbook search needs a FaceSpace of pixels, not a {type(space).__name__}"
        )
    space._check_reconstructs()


def _frozen(values: Array) -> Array:
    # Scans keep spectra made from these, so they must not change.
    array = np.array(values, float, order="C")
    array.flags.writeable = False
    return array
