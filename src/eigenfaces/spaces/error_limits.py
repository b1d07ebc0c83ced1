"""Calibrates a pixel space by cross-validation, on the Gram matrix alone.

A training face's own error says nothing: at full rank it is zero. So each fold is projected on
the eigenfaces of the other faces, which takes only inner products.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._utils.ranks import quantile
from .._utils.types import Array
from .algebra import inner_products, largest_eigenpairs, product
from .calibration.folds import calibration_folds, subsample
from .calibration.impostors import Impostors
from .distances import MeanSquare
from .pca import Components

_SAMPLE = (360, 1500)
# A limit is this many deviations above the mean log error, for each of pixels.PENALTIES. A search
# tries every alignment, so its faces do better than crops; and it has far more to turn away.
_DEVIATIONS = np.array([[1.0], [1.0], [2.5]])
_LEAST_DEVIATION = 0.2
_LEAST_ERROR = 1e-3


class Limits(NamedTuple):
    error_limits: Array  # (3, k): for each penalty and number of components
    impostors: Impostors | None  # None if the faces were all one person's


def calibrate(
    rows: Array,
    gains: Array,
    people: Array,
    pca: Components,
    distance: MeanSquare,
    normal_scale: Callable[[Array], Array],
) -> Limits | None:
    """Limits from (n, d) faces that were stretched by `gains`; None if they are too few."""
    count, pixels = pca.components.shape
    chosen = subsample(people, int(np.clip(2 * count, *_SAMPLE)))
    if pca.gram is None:
        gram = inner_products(rows[chosen] - pca.mean).astype(float)
    else:
        gram = pca.gram[np.ix_(chosen, chosen)].astype(float)
    people = people[chosen]
    errors, folds = [], []
    for held in calibration_folds(people):
        known, unseen, from_mean = _project_fold(gram, held, count)
        explained = np.zeros((len(unseen), count))
        explained[:, : unseen.shape[1]] = unseen**2
        mse = (from_mean[:, None] - explained.cumsum(axis=1)) / pixels
        faces = chosen[held]
        variance = np.maximum(rows[faces].var(axis=1) / gains[faces] ** 2, 1e-6)[:, None]
        penalised = mse * np.sqrt(from_mean)[:, None]
        errors.append(np.stack([penalised / variance, penalised / np.sqrt(variance), mse]))
        folds.append((known, unseen, people[~held], people[held]))
    if not errors:
        return None
    logs = np.log(np.maximum(np.concatenate(errors, axis=1), _LEAST_ERROR))
    # Quartiles, so that a few odd training pictures do not open the door.
    low, middle, high = (quantile(logs, share, axis=1) for share in (0.25, 0.5, 0.75))
    deviation = np.maximum((high - low) / 1.349, _LEAST_DEVIATION)
    impostors = Impostors.among(map(normal_scale, relative_distances(folds, distance)))
    return Limits(np.exp(middle + _DEVIATIONS * deviation), impostors)


def relative_distances(
    folds: Iterable[tuple[Array, Array, Array, Array]], distance: MeanSquare
) -> Iterator[Array]:
    """From held-out faces to other people, over the distance of unrelated codes.

    A fold is the coefficients of its training faces and of its held ones, then their owners.
    """
    for known, unseen, trained, held in folds:
        if known.shape[1] < distance.least_components:
            continue
        variances = known.var(axis=0, ddof=1)
        known, unseen = distance.codes(known, variances), distance.codes(unseen, variances)
        for codes, owners in ((known, trained), (unseen, held)):
            usual = (unseen**2).mean(axis=1)[:, None] + (codes**2).mean(axis=1)
            squares = usual - 2 * product(unseen, codes.T) / len(codes.T)
            yield np.where(held[:, None] == owners, np.nan, squares / (usual + 1e-30))


def _project_fold(gram: Array, held: Array, count: int) -> tuple[Array, Array, Array]:
    """The coefficients of the other faces and of the held ones, and ‖held − mean‖²."""
    rest = ~held
    with_mean = gram[:, rest].mean(axis=1)
    centred = gram - with_mean - with_mean[:, None] + with_mean[rest].mean()
    inner = centred[np.ix_(rest, rest)]
    values, vectors = largest_eigenpairs(
        inner.astype(np.float32 if len(inner) > 100 else float), count
    )
    usable = values > max(1e-6 * values[0], 1e-9 * np.trace(gram))
    lengths, vectors = np.sqrt(values[usable]), vectors[:, usable].astype(float)
    unseen = product(centred[np.ix_(held, rest)], vectors) / lengths
    return vectors * lengths, unseen, np.maximum(centred.diagonal()[held], 0)
