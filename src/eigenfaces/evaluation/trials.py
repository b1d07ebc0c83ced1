"""What recognition and verification share: splitting faces, training, and sweeping k."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._utils.progress import track
from .._utils.text import counted
from .._utils.types import Array, Path
from ..errors import InputError, check_count, import_extra
from ..io import writing
from ..io.images import Decoded, load_grey
from ..io.sources import Entry, Faces, clean_name, gather, person_numbers, same_spelling
from ..spaces.base import AXIS_NAMES, Space, prepare_faces
from ..spaces.gallery import Gallery
from ..spaces.kinds import train_space
from ..spaces.subspace import Recipe

type Counts = int | Iterable[int] | None
type Row = dict[str, Any]
_KEPT_BYTES = 1 << 27  # of decoded pictures


class Split(NamedTuple):
    gallery: list[Entry]
    probes: list[Entry]


class Comparison(NamedTuple):
    """Some probes against a whole gallery, with one number of components."""

    row: int  # which of the numbers
    space: Space
    probes: list[Entry]
    gallery: list[Entry]
    owners: Array  # of the gallery's pictures
    truth: Array  # each probe's person
    to_pictures: Array  # (probes, pictures) distances
    to_people: Array  # (probes, people)

    def claims(self, probes: Array, people: Array) -> list[Claim]:
        """Each of those probes beside that person's nearest picture."""
        own = np.where(self.owners == people[:, None], self.to_pictures[probes], np.inf)
        return [
            Claim(self.probes[probe], self.gallery[picture], distance, self.space)
            for probe, picture, distance in zip(
                probes.tolist(), own.argmin(axis=1).tolist(), own.min(axis=1).tolist(), strict=True
            )
        ]


class Claim(NamedTuple):
    """That a probe is of the same person as an enrolled picture."""

    probe: Entry
    enrolled: Entry
    distance: float
    space: Space

    @property
    def is_genuine(self) -> bool:
        return same_spelling(str(self.probe.name)) == same_spelling(str(self.enrolled.name))


class Mistake(NamedTuple):
    nearest: Claim
    right: Claim  # with the nearest of the right person's pictures
    rank: int


def axis_name(row: Row) -> str:
    return AXIS_NAMES[row.get("method", "pca")]


def components_of(row: Row) -> str:
    return counted(row["components"], axis_name(row))


def accuracy_of(row: Row) -> str:
    return (
        f"{row['accuracy']:.1%} with a standard error of {row['standard_error']:.1%} "
        f"({row['protocol']} protocol)"
    )


def listed_counts(counts: Counts) -> list[int]:
    """The numbers of components asked for, in that order, each once."""
    if counts is None:
        return []
    wanted = counts if isinstance(counts, Iterable) else [counts]
    return list(dict.fromkeys(check_count("the number of components", k) for k in wanted))


def check_report(report: Path | None, inputs: Iterable[object]) -> None:
    """Fail now, not after the experiment, if its page cannot be written."""
    if report is not None:
        import_extra("matplotlib", "report", "a report")
        writing.Inputs(inputs).check_output(report)


def label_of(entry: Entry, number: int) -> str | int:
    """A picture's path; or, for one in memory, its place among the probes or the gallery."""
    return os.fsdecode(entry.picture) if isinstance(entry.picture, str | os.PathLike) else number


def make_splits(gallery: Faces, probes: Faces | None, folds: int, seed: int) -> list[Split]:
    """The one split given, or those of cross-validation within each person's pictures."""
    enrolled = _named(gallery, "gallery")
    if probes is not None:
        tested = _named(probes, "probes")
        known = {same_spelling(str(entry.name)) for entry in enrolled}
        missing = sorted({same_spelling(str(entry.name)) for entry in tested} - known)
        if missing:
            raise InputError(
                f"the gallery has no picture of {', '.join(map(repr, missing[:5]))}"
                f"{f' and {len(missing) - 5} more' if len(missing) > 5 else ''}: add one, or leave "
                "those probes out (names come from labels, else sub-folders, else file names)"
            )
        return [Split(enrolled, tested)]
    if check_count("folds", folds) < 2 or seed < 0:
        raise InputError(f"give at least 2 folds and a seed from 0, not {folds} and {seed}")
    people = person_numbers(enrolled)
    shuffled = np.random.default_rng(seed).permutation(len(people))
    by_person = shuffled[people[shuffled].argsort(kind="stable")]
    testable = by_person[np.bincount(people)[people[by_person]] > 1]
    if not len(testable):
        raise InputError(
            "nobody has two pictures, so there is nothing to cross-validate: give probes too, "
            "or a sub-folder for each person"
        )
    folds = min(folds, len(testable))
    fold_of = np.full(len(people), -1)
    fold_of[testable] = np.arange(len(testable)) % folds
    return [
        Split(
            [entry for entry, own in zip(enrolled, fold_of, strict=True) if own != fold],
            [entry for entry, own in zip(enrolled, fold_of, strict=True) if own == fold],
        )
        for fold in range(folds)
    ]


def files_of(splits: Sequence[Split], *others: object) -> list[object]:
    return [*others, *(e.picture for split in splits for e in (*split.gallery, *split.probes))]


class Trainer:
    """Supplies the space for each split: the given one, or one trained as `train` does."""

    def __init__(
        self,
        counts: Counts,
        space: Space | None,
        features: str,
        recipe: Recipe,
        cropped: bool,
    ) -> None:
        if space is not None and (features, recipe) != ("pixels", Recipe()):
            raise InputError(
                "features, size, stretch, method and distance are for training; a space was given"
            )
        self.counts = listed_counts(counts)
        self.first_space: Space | None = None
        self._space, self._features, self._recipe, self._cropped = space, features, recipe, cropped
        self._defaults: list[int] = []
        self._kept: dict[object, Any] = {}
        self._room = _KEPT_BYTES

    def space_for(self, faces: Sequence[Entry]) -> Space:
        most = max(self.counts, default=None)
        recipe = self._recipe._replace(n_components=most, calibrated=False)
        space = self._space or train_space(self._keeping(faces), self._features, recipe)
        self._defaults.append(space._checked_count(most))
        self.first_space = self.first_space or space
        return space

    def rows(self) -> list[Row]:
        """The start of each row. The default number of components is the splits' median."""
        counts = self.counts or [sorted(self._defaults)[len(self._defaults) // 2]]
        method = self._space._METHOD if self._space else self._recipe.method
        return [{"components": count, "method": method} for count in counts]

    def stacks(self, space: Space, entries: Sequence[Entry]) -> Iterator[Array]:
        return prepare_faces(space, list(map(self._decoded, entries)), self._cropped)

    def _keeping(self, entries: Sequence[Entry]) -> list[Entry]:
        """Training faces are enrolled too, and come again in other folds: decode each file once."""
        for path, _ in track(entries, "decoding"):
            if isinstance(path, str | os.PathLike) and path not in self._kept and self._room > 0:
                self._kept[path] = Decoded(path)
                self._room -= load_grey(self._kept[path]).nbytes
        return list(map(self._decoded, entries))

    def _decoded(self, entry: Entry) -> Entry:
        if isinstance(entry.picture, str | os.PathLike) and entry.picture in self._kept:
            return Entry(self._kept[entry.picture], entry.name)
        return entry

    def sweep(self, space: Space, probes: Array, gallery: Gallery) -> Iterator[tuple[int, Array]]:
        """Each row's number, with its distances from the probes to the pictures."""
        counts = self.counts or [space.n_components]
        rows = sorted(range(len(counts)), key=counts.__getitem__)
        return zip(rows, space._compare_by_count(probes, gallery, sorted(counts)), strict=True)

    def comparisons(self, splits: Sequence[Split]) -> Iterator[Comparison]:
        for enrolled, tested in track(splits, "folds"):
            space = self.space_for(enrolled)
            owners, truth = np.split(person_numbers([*enrolled, *tested]), [len(enrolled)])
            codes = np.concatenate([space._encode(stack) for stack in self.stacks(space, enrolled)])
            gallery, done = Gallery(codes, owners), 0
            step = space._probes_at_once(len(gallery))
            for stack in self.stacks(space, tested):
                for start in range(0, len(stack), step):
                    probes = space._encode_probes(stack[start : start + step])
                    part = slice(done, done + len(probes))
                    done += len(probes)
                    for row, distances in self.sweep(space, probes, gallery):
                        yield Comparison(
                            row,
                            space,
                            tested[part],
                            enrolled,
                            owners,
                            truth[part],
                            distances,
                            gallery.nearest_of_each(distances),
                        )


def _named(faces: Faces, role: str) -> list[Entry]:
    entries = gather(faces)
    if not entries:
        raise InputError(f"there are no pictures in the {role}; give a folder or a list file")
    if any(entry.name is None for entry in entries):
        raise InputError(f"the {role} must have names: give (picture, name) pairs, or files")
    return [Entry(entry.picture, clean_name(entry.name)) for entry in entries]
