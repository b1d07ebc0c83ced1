"""Recognition and verification beside OpenCV's recognizers, and the calibrated thresholds."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

import eigenfaces as ef
from eigenfaces._types import Array
from eigenfaces.evaluation.verification import ErrorCurve
from eigenfaces.images import load_grey
from eigenfaces.sources import Entry, Faces, gather, person_numbers
from eigenfaces.spaces import Space, train_space

from .harness import heading, row
from .inputs import DATA

People = Sequence[Sequence[Entry]]  # each one's pictures


def splits() -> dict[str, tuple[list[Entry], list[Entry]]]:
    orl = gather(DATA / "orl")
    pairs = {
        f"ORL {label}": tuple(
            [e for e in orl if (int(Path(e.picture).stem) <= last) == first]
            for first in (True, False)
        )
        for label, last in (("1 → 2..10", 1), ("1..5 → 6..10", 5))
    }
    for name, gallery, probes in (
        ("class", "neutral", "interesting"),
        ("fei", "neutral", "smiling"),
        ("yale-b", "frontal", "lit"),
    ):
        pairs[f"{name} {gallery} → {probes}"] = (
            gather(DATA / name / gallery),
            gather(DATA / name / probes),
        )
    return pairs


def opencv_distances(kind: str, gallery: Sequence[Entry], probes: Sequence[Entry]) -> Array:
    """(probes, people), at 92×112."""
    known, unseen = (
        [cv2.resize(load_grey(e.picture), (92, 112), interpolation=cv2.INTER_AREA) for e in entries]
        for entries in (gallery, probes)
    )
    people = person_numbers(gallery)
    recognizer = getattr(cv2.face, f"{kind}FaceRecognizer_create")()
    recognizer.train(known, people)
    distances = np.full((len(probes), people.max() + 1), np.inf)
    for face, own in zip(unseen, distances, strict=True):
        collector = cv2.face.StandardCollector_create()
        recognizer.predict_collect(face, collector)
        for person, distance in collector.getResults():
            own[person] = min(own[person], distance)
    return distances


def beside_opencv() -> None:
    heading(
        "Gallery → probes",
        "Best OpenCV",
        "Pixels",
        "Gradients",
        "Bundled",
        "Rejected at 1%: LBPH",
        "Gradients",
    )
    for name, (gallery, probes) in splits().items():
        truth = person_numbers([*gallery, *probes])[len(gallery) :]
        kinds = ["Eigen", "LBPH"] + ["Fisher"] * (len(gallery) > int(truth.max()) + 1)
        theirs = {kind: opencv_distances(kind, gallery, probes) for kind in kinds}
        errors = [min((distances.argmin(axis=1) != truth).mean() for distances in theirs.values())]
        for options in (
            {},
            {"features": "gradients"},
            {"space": ef.GradientSpace.bundled(), "cropped": True},
        ):
            (result,) = ef.evaluate_recognition(gallery, probes, **options)
            errors.append(1 - result["correct"] / result["total"])
        genuine = truth[:, None] == np.arange(theirs["LBPH"].shape[1])
        lbph = ErrorCurve(theirs["LBPH"][genuine], theirs["LBPH"][~genuine]).summary([], 0.01)
        (ours,) = ef.evaluate_verification(gallery, probes, features="gradients")
        errors += [result["wanted"]["false_reject_rate"] for result in (lbph, ours)]
        row(name, *(f"{error:.1%}" for error in errors))


def default_verdicts(
    space: Space | None, members: People, strangers: People, random: np.random.Generator
) -> list[float]:
    """The rates of impostors verified, strangers recognized and genuine claims refused."""
    users = ef.Userbase(space)
    users.enroll_batch([own[0] for own in members], cropped=True)
    unknown = [entry for own in strangers for entry in own[1:10]]
    known = [entry for own in members for entry in own[1:10]][:300]
    # The same effort for each userbase's size, however many userbases that makes.
    tries = min(20 * len(members), 2000)
    probes = [unknown[i] for i in random.integers(len(unknown), size=tries)]
    claims = zip(probes, random.choice(users.names, tries), strict=True)
    verdicts = (
        [users.verify(probe.picture, name, cropped=True) for probe, name in claims],
        [found[0] for found in users.recognize_batch(probes, cropped=True)],
        [not users.verify(*entry, cropped=True) for entry in known],
    )
    return [np.mean(list(map(bool, own))) if own else np.nan for own in verdicts]


def thirds(people: People, random: np.random.Generator) -> list[People]:
    shuffled = [people[i] for i in random.permutation(len(people))]
    return [shuffled[i::3][:1000] for i in range(3)]


def split_rates(people: People, trainers: People, kind: str, seed: int) -> Array:
    """`default_verdicts` with everybody enrolled, with two at a time, and with one at a time.

    A third of `trainers` train the space. Of `people`, another third are enrolled, and the last
    third are strangers.
    """
    random = np.random.default_rng(seed)
    _, members, strangers = thirds(people, random)
    faces = [e for own in thirds(trainers, np.random.default_rng(seed))[0] for e in own[:10]]
    space = None if kind == "bundled" else train_space(faces, kind)
    rates = []
    for size in (len(members), 2, 1):
        groups = [members[i : i + size] for i in range(0, len(members) - size + 1, size)][:50]
        rates.append(np.nanmean([default_verdicts(space, g, strangers, random) for g in groups], 0))
    return np.array(rates)


def by_person(faces: Faces) -> People:
    pictures: dict[str | None, list[Entry]] = {}
    for entry in gather(faces):
        pictures.setdefault(entry.name, []).append(entry)
    return list(pictures.values())


def thresholds(lfw: Path) -> None:
    heading(
        "Set",
        "Space",
        "All",
        "Impostors verified: all (range), two, one",
        "Strangers named: all (range), two, one",
        "Genuine refused: all, two, one",
    )
    sets = {
        "ORL": by_person(DATA / "orl"),
        "FEI": by_person([DATA / "fei/neutral", DATA / "fei/smiling"]),
        "LFW": by_person(lfw),
    }
    for name, trainers in [*zip(sets, sets, strict=True), ("ORL", "FEI"), ("ORL", "LFW")]:
        people, seeds = sets[name], range(3 if trainers == "LFW" else 12)
        for kind in ["pixels", "gradients"] + ["bundled"] * (name == trainers != "LFW"):
            rates = 100 * np.array([split_rates(people, sets[trainers], kind, s) for s in seeds])
            cells = [
                f"{everybody.mean():.1f}% ({everybody.min():.1f}–{everybody.max():.1f}), "
                f"{two.mean():.1f}%, {one.mean():.1f}%"
                for everybody, two, one in rates.T[:2]
            ]
            refused = ", ".join(f"{rate:.0f}%" for rate in rates[..., 2].mean(axis=0))
            space = kind if name == trainers else f"{kind} of {trainers}"
            row(name, space, min(len(people[1::3]), 1000), *cells, refused)


def run(folder: Path) -> None:
    beside_opencv()
    print()
    with zipfile.ZipFile(DATA / "lfw.zip") as archive:
        archive.extractall(folder)
    thresholds(folder / "lfw")
    print()
    heading("LFW pairs, each fold unseen", "Accuracy", "Equal error rate")
    for features in ("pixels", "gradients"):
        (result,) = ef.evaluate_verification(
            folder / "lfw", pairs=folder / "lfw/pairs.txt", features=features
        )
        row(features, f"{result['accuracy']:.1%}", f"{result['equal_error_rate']:.1%}")
