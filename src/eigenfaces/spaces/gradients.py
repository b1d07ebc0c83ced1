"""A space for users' own crops: eigenfaces of gradient features, region by region."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from .._ext import dispatch
from .._utils.threads import thread_count
from .._utils.types import Array, Picture, Size
from ..errors import InputError, check_count
from ..io import model_format
from ..io.images import resize
from ..io.sources import Entry, Faces, gather, person_numbers
from ..io.stacks import check_size, load_stack
from .calibration.base import Calibration, Compared
from .calibration.enrolled import EnrolledCohort, Scale
from .calibration.folds import calibration_folds, subsample
from .calibration.impostors import Impostors, marks_of, read_marks
from .calibration.quantiles import Quantiles
from .framing import Frame, cut_subject
from .gallery import Gallery
from .regions import CELLS, REGIONS, WHOLE_FACE_FACTOR, Region, train_regions
from .subspace import Recipe, Subspace
from .views import PLAIN_VIEW, PROBE_VIEWS, PROBE_WEIGHTS, describe, training_views

DEFAULT_COMPONENTS = 128
FACE_SIDE = 72
MAX_TRAINING_FACES = 20_000
_WHOLE_SHARE = 0.45
_PADDED = 0.3  # the least product of a padded face's code with `padding`
_PADDED_LIKENESS = 0.67  # what counts of the likeness of two padded crops
_PANEL: int = dispatch.kernels.panel
_DIRECTIONS: int = dispatch.kernels.directions
_FEATURES_AT_ONCE = 960
_OPTIONAL = ("impostors", "frame", "padding", "energy", "marks")
_FOLD_ROWS = 200  # of features to train a fold on, if the faces' copies can be thinned to that
_FOLD_FACES = 1000
_HELD_OUT = 16  # probes enough for a location and a spread
_ORDINARY_ENERGY = 1.1  # times the usual

SCALE = Scale(
    lambda compared, pictures: compared.distances[:, pictures],
    lambda relative: -np.log(np.maximum(1 - relative, 1e-3)),
    is_proportional=True,
    prior_people=4,
    quantiles=Quantiles([-1.2, 0.03, 0.9, 1.29, 1.8, 2.16, 2.91, 3.6]),
    worst_location=0.55,
)


class GradientSpace(Subspace):
    """Whitened eigenfaces of local gradient directions. Make one with `train` or `load`.

    Distances run from 0 (the same picture) to 1, and forgive shift, size, tilt and light.

    Attributes
    ----------
    mean : (h, w) array
        The mean training picture.
    frame, padding : optional
        Only in the space that the first release bundled, which its userbases hold. It takes whole
        photos, cuts `frame` around the face, and knows a padded crop's code by `padding`.
    energy : float or None
        Only in files of the first release: the usual squared length of a region's unscaled code.
    marks : (faces, 8) array or None
        The start of each training picture's code, by which a userbase knows that picture.

    Examples
    --------
    >>> users = ef.Userbase(ef.GradientSpace.train(faces[:4]))
    >>> users.enroll_batch(faces[:2], ["Ann", "Bob"])
    >>> users.recognize(faces[1][:, ::-1])[0].name
    'Bob'
    """

    _KIND = "gradient space"
    _FEATURES = "gradients"

    def __init__(
        self,
        mean: Array,
        regions: Sequence[Region],
        impostors: Impostors | None = None,
        frame: Frame | None = None,
        padding: Array | None = None,
        energy: float | None = None,
        marks: Array | None = None,
    ) -> None:
        self.mean, self.regions, self.energy, self.marks = mean, tuple(regions), energy, marks
        self.impostors, self.frame, self.padding = impostors, frame, padding
        self._lengths = np.array([len(region.bias) for region in regions])
        self._starts = np.concatenate([[0], self._lengths.cumsum()], dtype=np.int64)

    def __reduce__(self) -> tuple[Any, ...]:
        return GradientSpace, (self.mean, self.regions, *(getattr(self, n) for n in _OPTIONAL))

    def __repr__(self) -> str:
        return f"<GradientSpace of {len(self.regions)} regions, {self.n_components} components>"

    @property
    def aspect(self) -> float:
        """A face's height over its width."""
        return self.size[1] / self.size[0]

    @property
    def n_components(self) -> int:
        """The components of each part; the whole face has up to three times as many."""
        return int(self._lengths[:-1].max())

    @property
    def eigenvalues(self) -> Array:
        """The variance along each of the whole face's components."""
        return self.regions[-1].eigenvalues

    @property
    def eigenfaces(self) -> Array:
        """For display, (k, h, w): how much each of the whole face's components weighs a place."""
        cells = self.regions[-1].weights.astype(np.float32).sum(axis=2).transpose(2, 0, 1)
        return np.stack([resize(np.ascontiguousarray(grid), self.size) for grid in cells])

    @classmethod
    def train(
        cls,
        faces: Faces,
        n_components: int | None = None,
        size: Size | None = None,
        names: Iterable[str] | None = None,
    ) -> GradientSpace:
        """Learn the regions' face spaces, and calibrate the thresholds by cross-validation.

        Parameters
        ----------
        faces : iterable of pictures, (n, h, w) array, folder or list file
            Crops that are framed alike, tightly or loosely. One picture a person is enough.
        n_components : int, optional
            For each part of the face; by default 128, or as many as the faces give.
        size : (width, height), optional
            By default about 72×72, in the shape of the faces.
        names : iterable of str, optional
            Whose each face is; folders and labels also tell. They sharpen the within-class
            covariance normalisation (WCCN).

        Returns
        -------
        GradientSpace
            Calibrated if there are at least five faces, of several people.

        Raises
        ------
        InputError
            If the faces are too few or all the same, or cannot give that many components.
        ImageError, MissingFileError
            If a picture cannot be read.

        Examples
        --------
        >>> ef.GradientSpace.train(faces[:4], n_components=8)
        <GradientSpace of 10 regions, 8 components>
        """
        return cls._train(gather(faces, names), Recipe(n_components, size))

    @classmethod
    def _train(cls, faces: Faces, recipe: Recipe) -> GradientSpace:
        if (recipe.method, recipe.distance) != ("pca", None):
            raise InputError("a method and a distance are for pixels; gradients have their own")
        entries, size = gather(faces), recipe.size
        if len(entries) < 2:
            raise InputError(f"training needs at least 2 faces, not {len(entries)}")
        people = person_numbers(entries)
        chosen = subsample(people, MAX_TRAINING_FACES)
        size = _checked_size(_natural_size(entries) if size is None else size)
        stack = load_stack(entries, size)[0]
        return cls._from_stack(
            stack[chosen], people[chosen], recipe.n_components, recipe.calibrated
        )

    @classmethod
    def _from_stack(
        cls, stack: Array, people: Array, n_components: int | None = None, calibrated: bool = True
    ) -> GradientSpace:
        """`train`, for (n, h, w) faces of the wanted size and their owners' numbers."""
        count = check_count("the number of components", n_components or DEFAULT_COMPONENTS)
        if (stack == stack[0]).all():
            raise InputError(
                f"the {len(stack)} training faces are all the same; give different ones"
            )
        features = describe(stack, training_views(len(stack)))
        space = cls(stack.mean(axis=0, dtype=float), train_regions(features, people, count))
        if n_components is not None:
            space._checked_count(n_components)
        if not calibrated:
            return space
        space.impostors = Impostors.among(space._cross_validated(stack, features, people, count))
        space.marks = marks_of(space._encode(stack))
        return space

    def _cross_validated(
        self, stack: Array, features: Array, people: Array, count: int
    ) -> Iterator[Array]:
        """Scaled distances from some faces to other people, in small spaces of the rest."""
        chosen = subsample(people, _FOLD_FACES)
        copies = 2 * max(_FOLD_ROWS // (2 * len(chosen)), 1)
        stack, features, people = stack[chosen], features[chosen, :copies], people[chosen]
        for held in calibration_folds(people, _HELD_OUT):
            fold = GradientSpace(self.mean, train_regions(features[~held], people[~held], count))
            unseen = np.flatnonzero(held)[subsample(people[held], 2 * _HELD_OUT)]
            known = np.flatnonzero(~held)[subsample(people[~held], 4 * _HELD_OUT)]
            probes = fold._encode_probes(stack[unseen])
            for others in (known, unseen):
                distances = fold._compare(probes, Gallery(fold._encode(stack[others])))
                is_same = people[unseen, None] == people[others]
                yield np.where(is_same, np.nan, SCALE.normal(distances))

    @property
    def _code_length(self) -> int:
        return int(self._lengths.sum())

    def _encode(self, stack: Array) -> Array:
        return np.asarray(self._codes(stack, PLAIN_VIEW)[:, 0])

    def _encode_probes(self, stack: Array) -> Array:
        """The codes of each face in every view, as (n, views, code_length)."""
        return self._codes(stack, PROBE_VIEWS)

    def _compare(self, probes: Array, gallery: Gallery) -> Array:
        """The distance from each probe to each picture."""
        probe_scales = np.ones((*probes.shape[:2], len(REGIONS), 1), np.float32)
        gallery_scales = np.ones((len(gallery.panels), len(REGIONS), 1, _PANEL), np.float32)
        bounds = self._bounds([self._code_length])
        return np.asarray(self._distances(probes, probe_scales, gallery, gallery_scales, bounds)[0])

    def _compare_by_count(
        self, probes: Array, gallery: Gallery, counts: Sequence[int]
    ) -> Iterator[Array]:
        """`_compare` with each of these rising numbers of components, in one pass."""
        bounds = self._bounds(counts)
        by_picture = _inverse_lengths(gallery.panels.transpose(0, 2, 1), bounds)
        gallery_scales = np.ascontiguousarray(by_picture.transpose(0, 2, 3, 1))
        probe_scales = _inverse_lengths(probes, bounds)
        return iter(self._distances(probes, probe_scales, gallery, gallery_scales, bounds))

    def _padded_pairs(self, probes: Array, gallery: Gallery) -> Array | None:
        """(probes, pictures): whether both are padded crops. None if no probe is one."""
        if self.padding is None:
            return None
        padded = np.einsum("pk,k", probes[:, 0], self.padding) > _PADDED
        if not padded.any():
            return None
        pictures = np.einsum("gkj,k", gallery.panels, self.padding).ravel()[: len(gallery)]
        return np.outer(padded, pictures > _PADDED)

    def _probes_at_once(self, pictures: int) -> int:
        return int(np.clip(20_000 // pictures, 1, 16))

    @property
    def _calibration(self) -> Calibration | None:
        return self.impostors and EnrolledCohort(
            SCALE, self.impostors, self.marks, self._is_ordinary
        )

    def _is_ordinary(self, compared: Compared) -> Array:
        if self.energy is None or self.frame is not None:
            return np.ones(len(compared.faces), bool)
        # Faces from elsewhere share an offset, which lengthens their codes.
        return self._energies(compared.faces) <= _ORDINARY_ENERGY * self.energy

    def _cut_subject(self, picture: Picture, cropped: bool) -> Array:
        if self.frame is None:
            return super()._cut_subject(picture, cropped)
        return cut_subject(picture, self.frame, self.size, cropped)

    def _find_frame(self) -> Frame:
        return self.frame or super()._find_frame()

    def _describe(self) -> tuple[dict[str, Any], list[str]]:
        line = f"{self.n_components} components a region"
        if self.frame is None:
            return {}, [line]
        return {}, [
            f"{line}, takes whole photos",
            "this is the first release's bundled space: enrolling the pictures again in a new "
            "userbase gains much accuracy, and --max-distance then has a new scale",
        ]

    def _arrays(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name) for name in ("mean", *_OPTIONAL)}
        for r, region in enumerate(self.regions):
            arrays |= {f"{name}{r}": array for name, array in region._asdict().items()}
        return {name: value for name, value in arrays.items() if value is not None}

    @classmethod
    def _from_archive(cls, archive: model_format.Archive) -> Self:
        mean = archive.floats("mean", None, None, dtype=float)
        _checked_size(mean.shape[::-1])
        regions = []
        for r, (_, _, side) in enumerate(REGIONS):
            bias = archive.floats(f"bias{r}", None)
            if not len(bias):
                raise ValueError(f"region {r} has no components")
            shape = (side, side, _DIRECTIONS, len(bias))
            weights = archive.floats(f"weights{r}", *shape, dtype=np.float16)
            regions.append(Region(weights, bias, archive.positive(f"eigenvalues{r}", len(bias))))
        space = cls(mean, regions, Impostors.from_archive(archive), Frame.from_archive(archive))
        space.marks = read_marks(archive, space._code_length)
        if "padding" in archive:
            space.padding = archive.floats("padding", space._code_length)
        if "energy" in archive:
            space.energy = float(archive.positive("energy"))
        return space

    @functools.cached_property
    def _panels(self) -> tuple[Array, Array, Array, Array]:
        """The regions as `project_regions` takes them, and which of its outputs are not padding."""
        table: list[tuple[int, ...]] = []
        weights, biases, kept, offset = [], [], [], 0
        for (top, left, side), region in zip(REGIONS, self.regions, strict=True):
            kept.append(len(table) * _PANEL + np.arange(len(region.bias)))
            padding = (0, -len(region.bias) % _PANEL)
            matrix = np.pad(region.weights.reshape(-1, len(region.bias)), ((0, 0), padding))
            biases.append(np.pad(region.bias, padding))
            for panel in np.hsplit(matrix, matrix.shape[1] // _PANEL):
                table.append((top, left, side, offset))
                weights.append(panel.ravel())
                offset += panel.size
        return (
            np.array(table, np.int64),
            np.concatenate(weights, dtype=np.float32),
            np.concatenate(biases).reshape(-1, _PANEL),
            np.concatenate(kept),
        )

    def _bounds(self, counts: Sequence[int]) -> Array:
        """For each region, where its code starts, and where it ends with each count."""
        factors = [1] * (len(REGIONS) - 1) + [WHOLE_FACE_FACTOR]
        lengths = np.minimum(np.outer(factors, [0, *counts]), self._lengths[:, None])
        return np.asarray(self._starts[:-1, None] + lengths)

    def _codes(self, stack: Array, views: Array) -> Array:
        codes = self._unscaled_codes(stack, views)
        dispatch.kernels.normalise_regions(codes.reshape(-1, codes.shape[2]), self._starts)
        return codes

    def _energies(self, stack: Array) -> Array:
        squares = np.square(self._unscaled_codes(stack, PLAIN_VIEW)[:, 0])
        regions = np.add.reduceat(squares, self._starts[:-1], axis=1)
        return np.asarray(np.exp(np.log(regions + 1e-20).mean(axis=1)))

    def _unscaled_codes(self, stack: Array, views: Array) -> Array:
        table, weights, biases, kept = self._panels
        codes = np.empty((len(stack), len(views), len(kept)), np.float32)
        step = _FEATURES_AT_ONCE // len(views)
        for start in range(0, len(stack), step):
            features = describe(stack[start : start + step], views)
            outputs = dispatch.kernels.project_regions(
                features.reshape(-1, *features.shape[2:]), table, weights, biases, thread_count()
            )
            target = codes[start : start + step].reshape(len(outputs), -1)
            target[:] = outputs if len(kept) == biases.size else outputs.take(kept, axis=1)
        return codes

    def _distances(
        self,
        probes: Array,
        probe_scales: Array,
        gallery: Gallery,
        gallery_scales: Array,
        bounds: Array,
    ) -> Array:
        weighted = probe_scales * PROBE_WEIGHTS[:, None, None]
        distances = dispatch.kernels.region_distances(
            probes, weighted, gallery.panels, gallery_scales, bounds, _WHOLE_SHARE, thread_count()
        )[..., : len(gallery)]
        if (both := self._padded_pairs(probes, gallery)) is not None:
            # Padding makes strangers alike. The discount fades, so a picture still matches itself.
            likeness = 1 - distances[:, both]
            distances[:, both] = 1 - likeness * np.maximum(likeness, _PADDED_LIKENESS)
        return distances


def _inverse_lengths(codes: Array, bounds: Array) -> Array:
    """(..., regions, cuts): one over the length of each region's code, cut at each bound."""
    squares = [
        np.square(codes[..., start : ends[-1]]).cumsum(axis=-1).take(ends - start - 1, axis=-1)
        for start, ends in zip(bounds[:, 0], bounds[:, 1:], strict=True)
    ]
    return np.ascontiguousarray(1 / np.sqrt(np.stack(squares, axis=-2) + np.float32(1e-20)))


def _natural_size(entries: Sequence[Entry]) -> Size:
    sample = entries[:: max(len(entries) // 15, 1)]
    root = math.sqrt(np.clip(load_stack(sample, (1, 1))[1], 1 / 3, 3))
    return round(FACE_SIDE / root), round(FACE_SIDE * root)


def _checked_size(size: Size) -> Size:
    size = check_size(size)
    if min(size) < CELLS or max(size) > 256:
        raise InputError(f"a gradient space's sides are from {CELLS} to 256 pixels, not {size}")
    return size
