"""Finishes the trained network with background faces: whitening, a cohort and its quantiles."""

import collections

import numpy as np
import torch
from PIL import Image, ImageOps

from eigenfaces._utils.types import Array
from eigenfaces.detection.landmarks import Aligner
from eigenfaces.spaces.calibration.quantiles import RATES, Quantiles
from eigenfaces.spaces.calibration.stored import StoredCohort
from eigenfaces.spaces.calibration.strictness import VERIFY_RATE
from eigenfaces.spaces.embedding import EmbeddingSpace
from eigenfaces.spaces.gallery import person_means, unit_rows

from ..faces import TEMPLATE, Faces
from ..networks import ConvNet
from .distillation import CENTRE, DIMENSIONS, SPAN

COHORT = 1024  # faces of each sort: in any pose, frontal, and frontal in a tight crop
NEAREST = 200
TRIAL = 6000  # other frontal faces, whose pairs give the quantiles
NAMED = 6000  # faces of CFP and ROF, which show how one person varies
CHILDREN, INFANTS = ("0-2", "3-9"), "0-2"
CHILD_WEIGHT = 2  # times their share of FairFace
WHITENING = 0.5  # the power of the covariance that is removed; all of it magnifies noise
_FRONTAL = 0.15  # the nose's greatest offset to one side, in distances between the eyes
_MEASURED = 1e-3  # at rarer rates, FairFace's few repeated people would pass for impostors


def finished(network: ConvNet, aligner: Aligner, faces: Faces, seed: int) -> EmbeddingSpace:
    """The space to bundle."""
    random = np.random.default_rng(seed)
    template = ((TEMPLATE - CENTRE) / SPAN).numpy().astype(complex)
    plain = network.exported(torch.eye(DIMENSIONS), torch.zeros(DIMENSIONS))
    cutter = EmbeddingSpace(aligner, template, plain)
    posed, frontal, tight, trial, named = _chosen(faces, random)
    cohort = [_windows(cutter, faces, own) for own in (posed, frontal)]
    cohort.append(_windows(cutter, faces, tight, random))
    trials = _windows(cutter, faces, trial), _windows(cutter, faces, trial, random)

    whole, cropped, known = map(plain, (*trials, _windows(cutter, faces, named)))
    keys = [faces.labels[i]["kind"] + faces.labels[i]["person"] for i in named]
    people = np.unique(keys, return_inverse=True)[1]
    matrix = whitening(known - person_means(known, people)[people], whole - cropped)
    offset = -np.concatenate([whole, cropped, known]).mean(axis=0) @ matrix
    whitened = network.exported(*(torch.from_numpy(a).float() for a in (matrix, offset)))

    codes = whitened(np.concatenate(cohort))
    codes = np.rint(127 * codes / np.abs(codes).max(axis=1, keepdims=True)).astype(np.int8)
    calibration = StoredCohort(codes, min(NEAREST, len(codes)), Quantiles([]))
    calibration.quantiles = look_alike_quantiles(
        calibration, [unit_rows(whitened(own)) for own in trials], [faces.labels[i] for i in trial]
    )
    return EmbeddingSpace(aligner, template, whitened, calibration)


def whitening(*changes: Array) -> Array:
    """The matrix that evens out the principal components of changes that are not of the person."""
    scatters = [own.T.astype(float) @ own for own in changes]
    variances, axes = np.linalg.eigh(sum(scatter / scatter.trace() for scatter in scatters))
    return np.asarray(axes * (variances / variances.mean()).clip(1e-3) ** (-WHITENING / 2))


def look_alike_quantiles(
    cohort: StoredCohort, trials: list[Array], labels: list[dict[str, str]]
) -> Quantiles:
    """From pairs of one group, age and sex, raised to hold for infants, who are most alike."""
    alike = collections.defaultdict(list)
    for i, row in enumerate(labels):
        alike[row["age"], row["race"], row["gender"]].append(i)
    everybody, infants = [], []
    for codes in trials:
        statistics = cohort.statistics(codes)
        for (age, *_), own in alike.items():
            distances = 1 - codes[own] @ codes[own].T
            scores = cohort.scores(distances, statistics[own, None], statistics[own])
            everybody.append(scores[np.triu_indices(len(own), 1)])
            infants += everybody[-1:] * (age == INFANTS)
    scores = np.quantile(np.concatenate(everybody), 1 - RATES)
    common, rare = np.quantile(np.concatenate(everybody), [1 - VERIFY_RATE, 1 - _MEASURED])
    tail = rare + (rare - common) * np.log(_MEASURED / RATES) / np.log(VERIFY_RATE / _MEASURED)
    excess = np.quantile(np.concatenate(infants or everybody), 1 - VERIFY_RATE) - common
    return Quantiles(np.where(RATES < _MEASURED, tail, scores) + max(excess, 0))


def _chosen(faces: Faces, random: np.random.Generator) -> list[Array]:
    """Faces for the cohort's three sorts and the trial, none used twice; and the named ones."""
    points = faces.landmarks.numpy()
    noses = (points[:, 2] - points[:, [0, 1, 3, 4]].mean(axis=1)) / (points[:, 1] - points[:, 0])
    ages = np.array([row.get("age", "") for row in faces.labels])
    # Weighted sampling without replacement: the smallest keys are drawn first.
    keys = random.exponential(size=len(ages)) / np.where(np.isin(ages, CHILDREN), CHILD_WEIGHT, 1)
    drawn = keys.argsort()[ages[keys.argsort()] != ""]
    posed, rest = np.split(drawn, [COHORT])
    frontal, tight, rest = np.split(rest[np.abs(noses[rest].real) < _FRONTAL], [COHORT, 2 * COHORT])
    trial = rest[(np.arange(len(rest)) < TRIAL) | (ages[rest] == INFANTS)]
    named = [i for i, row in enumerate(faces.labels) if row.get("kind") in ("frontal", "neutral")]
    return [posed, frontal, tight, trial, random.permutation(named)[:NAMED]]


def _windows(
    space: EmbeddingSpace, faces: Faces, chosen: Array, cropping: np.random.Generator | None = None
) -> Array:
    """Those faces as the space's own aligner cuts them, from tight crops if `cropping`."""
    windows = []
    for i in chosen.tolist():
        size = complex(faces.sizes[i])
        picture = faces.pictures[i, : int(size.imag), : int(size.real)].numpy()
        if cropping:
            picture = _tight_crop(picture, faces.landmarks[i].numpy(), cropping)
        windows.append(space._cut_crop(picture, picture.shape[::-1]))
    return np.stack(windows)


def _tight_crop(picture: Array, landmarks: Array, random: np.random.Generator) -> Array:
    """The face from brow to lip, as laboratories' sets have it; at times equalised or side-lit."""
    margin = abs(landmarks[1] - landmarks[0]) * random.uniform(0.3, 0.55)
    left, top = (max(round(x.min() - margin), 0) for x in (landmarks.real, landmarks.imag))
    right, bottom = (round(x.max() + margin) for x in (landmarks.real, landmarks.imag))
    crop = picture[top:bottom, left:right]
    match random.integers(3):
        case 0:
            return np.asarray(ImageOps.equalize(Image.fromarray(crop)))
        case 1:
            across = np.linspace(-1, 1, crop.shape[1]) * random.uniform(-8, 8)
            return (crop / (1 + np.exp(across))).astype(np.uint8)
    return crop
