"""Claims by people whom a space never saw, for measuring its verdicts."""

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eigenfaces._utils.types import Array
from eigenfaces.io.sources import Entry, Faces, gather
from eigenfaces.recognition.comparison import compare_faces
from eigenfaces.spaces.base import Space, prepare_faces
from eigenfaces.spaces.calibration.base import Compared
from eigenfaces.spaces.gallery import Gallery
from eigenfaces.spaces.kinds import train_space

from .inputs import DATA

People = Sequence[Sequence[Entry]]  # each one's pictures
_PROBES = 400  # of each sort, at most


class Trial(NamedTuple):
    """Probes beside people who have one picture each."""

    space: Space
    compared: Compared
    truth: Array  # each probe's person, or -1 for a stranger

    @classmethod
    def of(cls, space: Space, members: People, strangers: People) -> Trial:
        known = [(entry, i) for i, own in enumerate(members) for entry in own[1:10]][:_PROBES]
        unknown = [(entry, -1) for own in strangers for entry in own[1:10] or own][:_PROBES]
        entries, truth = zip(*known, *unknown, strict=True)
        gallery = Gallery(space._encode(cut(space, [own[0] for own in members])))
        parts = [
            # Verdicts need only a probe's first view, and all of them would fill the memory.
            (faces, probes[:, :1].copy() if probes.ndim > 2 else probes, distances)
            for _, faces, probes, distances in compare_faces(space, gallery, cut(space, entries))
        ]
        compared = Compared(gallery, *map(np.concatenate, zip(*parts, strict=True)))
        return cls(space, compared, np.array(truth))

    def groups(self, size: int, most: int = 50) -> Iterator[Trial]:
        """The same probes, with only so many of the people enrolled at a time."""
        gallery, faces, probes, distances = self.compared
        for start in range(0, len(gallery) - size + 1, size)[:most]:
            own = np.arange(start, start + size)
            compared = Compared(Gallery(gallery.codes(own)), faces, probes, distances[:, own])
            yield Trial(
                self.space, compared, np.where(np.isin(self.truth, own), self.truth - start, -1)
            )

    @property
    def claims(self) -> Array:
        """Every probe's to be every person."""
        return np.tile(np.arange(len(self.compared.gallery)), (len(self.truth), 1))


def cut(space: Space, entries: Sequence[Entry]) -> Array:
    return np.concatenate(list(prepare_faces(space, entries, cropped=True)))


def by_person(faces: Faces) -> People:
    pictures: dict[str | None, list[Entry]] = {}
    for entry in gather(faces):
        pictures.setdefault(entry.name, []).append(entry)
    return list(pictures.values())


def unpacked(name: str, folder: Path) -> Path:
    with zipfile.ZipFile(DATA / f"{name}.zip") as archive:
        archive.extractall(folder / name)
    return next((folder / name).iterdir())


def named_sets(folder: Path) -> dict[str, People]:
    return {
        "ORL": by_person(DATA / "orl"),
        "FEI": by_person([DATA / "fei/neutral", DATA / "fei/smiling"]),
        "LFW": by_person(unpacked("lfw", folder)),
    }


def thirds(people: People, seed: int) -> list[People]:
    shuffled = [people[i] for i in np.random.default_rng(seed).permutation(len(people))]
    return [shuffled[i::3][:1000] for i in range(3)]


def own_trials(
    sets: dict[str, People], kind: str, first_seed: int
) -> Iterator[tuple[str, str, list[Trial]]]:
    """(tested set, training set, trials). A third train, a third enroll, a third are strangers."""
    for trainers, tested in (("ORL", ["ORL"]), ("FEI", ["FEI", "ORL"]), ("LFW", ["LFW", "ORL"])):
        seeds = range(first_seed, first_seed + (1 if trainers == "LFW" else 8))
        spaces = [
            train_space([e for own in thirds(sets[trainers], seed)[0] for e in own[:10]], kind)
            for seed in seeds
        ]
        for name in tested:
            seeds = range(first_seed, first_seed + (1 if name == "LFW" else 8))
            trials = [
                Trial.of(spaces[i % len(spaces)], *thirds(sets[name], seed)[1:])
                for i, seed in enumerate(seeds)
            ]
            yield name, trainers, trials
