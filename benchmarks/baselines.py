"""Fisherfaces beside OpenCV's, and the distances of pixel spaces."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import eigenfaces as ef
from eigenfaces.io.images import load_grey
from eigenfaces.io.sources import Entry, person_numbers

from . import inputs
from .constants import FIRST_SEED, derived
from .detection import each
from .harness import compare, heading, row, speed_heading
from .recognition import distinct, enrolled
from .trials import People, Trial, by_person, thirds

ENROLLED = {"the first": slice(1), "the first five": slice(5), "every sixth": slice(0, None, 6)}


def run(folder: Path) -> None:
    errors()
    print()
    speed()


def errors() -> None:
    """OpenCV gets the pictures at their own size."""
    heading("Set", "Gallery", "Probes", "mse", "cosine", "mahalanobis", "Fisherfaces", "OpenCV's")
    settings = [{}, {"distance": "cosine"}, {"distance": "mahalanobis"}, {"method": "fisher"}]
    for name, folders in (("ORL", ["orl"]), ("Yale B", ["yale-b/frontal", "yale-b/lit"])):
        people = by_person([inputs.DATA / own for own in folders])
        for label, chosen in ENROLLED.items():
            gallery = [entry for own in people for entry in own[chosen]]
            probes = [entry for own in people for entry in own if entry not in own[chosen]]
            ours = [ef.evaluate_recognition(gallery, probes, **own)[0] for own in settings]
            counts = [len(own["mistakes"]) for own in ours]
            row(name, label, len(probes), *counts, _opencv_errors(gallery, probes))


def _opencv_errors(gallery: list[Entry], probes: list[Entry]) -> int:
    owners, truth = np.split(person_numbers(gallery + probes), [len(gallery)])
    fisher = cv2.face.FisherFaceRecognizer_create()
    fisher.train([load_grey(entry.picture) for entry in gallery], owners)
    return int(([fisher.predict(load_grey(entry.picture))[0] for entry in probes] != truth).sum())


def speed() -> None:
    speed_heading()
    for count in (200, 2000):
        faces, owners = inputs.faces(count, (80, 80)), np.arange(count) // 5
        probes, rows = faces[:20, :, ::-1].copy(), faces.reshape(count, -1).astype(np.float32)
        lda = make_pipeline(PCA(count // 5), LinearDiscriminantAnalysis())
        trainers = {"scikit-learn `PCA`, then LDA": partial(lda.fit, rows, owners)}
        namers = {"scikit-learn `predict`": each(lda.predict, probes.reshape(len(probes), 1, -1))}
        if count <= 200:  # on the larger set, OpenCV trains for minutes
            fisher = cv2.face.FisherFaceRecognizer_create()
            trainers["Fisher `train`"] = partial(fisher.train, list(faces), owners)
            namers["Fisher `predict`"] = each(fisher.predict, probes)
        train = partial(ef.FaceSpace.train, faces, names=owners, method="fisher")
        compare(f"train Fisherfaces on {count:,} of 80×80", train, trainers)
        users = ef.Userbase(train())
        users.enroll_batch(faces, owners)
        job = f"`recognize`, Fisherfaces, among {count:,}"
        compare(job, each(users.recognize, probes), namers, len(probes))

    faces = distinct(inputs.faces(100_000, (25, 25)))
    probes = faces[:200, :, ::-1].copy()
    for distance, metric in (("cosine", "cosine"), ("mahalanobis", "euclidean")):
        space = ef.FaceSpace.train(faces[:2000], 50, distance=distance)
        unseen = space._encode(probes)  # already whitened, which is the peer's quickest way
        for count in (10_000, 100_000):
            nearest = KNeighborsClassifier(1, algorithm="brute", metric=metric)
            nearest.fit(space._encode(faces[:count]), np.arange(count) % 2)
            compare(
                f"`recognize_batch`, {distance}, among {count:,}",
                partial(enrolled(space, faces[:count]).recognize_batch, probes),
                {"scikit-learn, the search alone": partial(nearest.kneighbors, unseen)},
                len(probes),
            )


def mahalanobis_cases(people: People) -> Iterator[list[Trial]]:
    """Spaces of other people, and of the enrolled pictures, which whitening treats differently."""
    splits = [thirds(people, seed) for seed in range(FIRST_SEED, FIRST_SEED + 8)]
    train = partial(ef.FaceSpace.train, distance="mahalanobis")
    yield [Trial.of(train([e for own in others for e in own]), *rest) for others, *rest in splits]
    yield [Trial.of(train([own[0] for own in rest[0]]), *rest) for _, *rest in splits]


if __name__ == "__main__":  # derives `pixels.MAHALANOBIS_SCALE`
    sets = [inputs.DATA / "orl"], [inputs.DATA / "fei/neutral", inputs.DATA / "fei/smiling"]
    print(derived([case for own in sets for case in mahalanobis_cases(by_person(own))]))
