"""PCA, then within-class covariance normalisation (WCCN), for each region of gradient features."""

from typing import NamedTuple

import numpy as np

from .._ext import dispatch
from .._utils.progress import track
from .._utils.types import Array
from .algebra import inner_products, product, side_by_side, whitened
from .gallery import person_means
from .pca import principal_components

CELLS: int = dispatch.kernels.cells
# (top, left, side) in cells: nine overlapping parts, then the whole face.
REGIONS = (*((top, left, 6) for top in (0, 5, 10) for left in (0, 5, 10)), (0, 0, CELLS))
WHOLE_FACE_FACTOR = 3  # times as many components as a part has
_NOISE_SHARE = (0.002, 0.0003)  # of the variance, without and with repeats: not worth whitening
_TELLING_REPEATS = 100  # second pictures of people at which they are half trusted
_SINGLE_WEIGHT = 0.1  # made copies of one picture say less than a person's real pictures
_CELL_CONTRAST = 1.5
_SMALL = 1500  # rows, up to which BLAS cannot share one region among the cores


class Region(NamedTuple):
    """code = features · weights + bias"""

    weights: Array  # (side, side, directions, k), float16 to keep files small
    bias: Array  # (k,)
    eigenvalues: Array  # (k,)


def train_regions(features: Array, people: Array, count: int) -> list[Region]:
    """From (faces, copies, cells, cells, directions) features and each face's person."""
    people = np.unique(people, return_inverse=True)[1]
    repeats = len(people) - int(people.max()) - 1 if people.max() else 0
    trust = repeats / (repeats + _TELLING_REPEATS)
    emphasis = np.ones((CELLS, CELLS, 1), np.float32)
    if repeats:
        emphasis *= _steadiness(features[:, 0], people, repeats) ** (_CELL_CONTRAST * trust)

    def train(place: tuple[int, int, int]) -> Region:
        top, left, side = place
        cells = np.s_[..., top : top + side, left : left + side, :]
        rows = (features[cells] * emphasis[cells]).reshape(len(people) * features.shape[1], -1)
        wanted = count * (WHOLE_FACE_FACTOR if side == CELLS else 1)
        wanted = min(wanted, len(rows) - 1, rows.shape[1])
        pca = principal_components(rows, wanted, at_most=True, rough=True)
        coefficients = product(rows, pca.components.T.astype(np.float32))
        within, between = _scatters(
            coefficients.reshape(len(people), -1, len(pca.components)), people
        )
        # With one picture each, the ways in which people differ are the best guide to how a smile
        # or a shadow will change them, and are whitened too. Repeats show that directly.
        noise = np.interp(trust, (0, 1), _NOISE_SHARE) * pca.total_variance
        scatter = (within + (1 - trust) * between) / noise
        axes = whitened(pca.components, scatter + np.eye(len(scatter)))
        weights = (axes.T.reshape(side, side, -1, len(axes)) * emphasis[cells][..., None]).astype(
            np.float16
        )
        bias = -np.einsum("d,kd", pca.mean, axes).astype(np.float32)
        return Region(weights, bias, pca.eigenvalues)

    if len(people) * features.shape[1] <= _SMALL:
        return side_by_side(train, REGIONS[::-1])[::-1]  # the whole face takes longest
    return list(map(train, track(REGIONS, "training")))


def _steadiness(features: Array, people: Array, repeats: int) -> Array:
    """How much of each cell's variation is between people, relative to the best cell's.

    It is low where the background shows, however the faces were framed.
    """
    rows = features.reshape(len(people), -1)
    within = np.square(rows - person_means(rows, people)[people]).sum(axis=0) / repeats
    within, total = (v.reshape(CELLS, CELLS, -1).sum(axis=2) for v in (within, rows.var(axis=0)))
    share = (1 - within / (total + 1e-9)).clip(0) + 0.02
    share = share + share[:, ::-1]  # probes are mirrored too
    return np.asarray(share / share.max())[..., None]


def _scatters(coefficients: Array, people: Array) -> tuple[Array, Array]:
    """The covariances of (faces, copies, k) coefficients within people, and between them."""
    centres = person_means(coefficients.mean(axis=1), people)[people]
    weights = np.where(np.bincount(people)[people] > 1, 1, _SINGLE_WEIGHT)
    weights /= weights.sum() * coefficients.shape[1]
    changes = (coefficients - centres[:, None]) * np.sqrt(weights)[:, None, None]
    return (
        inner_products(changes.reshape(-1, centres.shape[1]), of_columns=True),
        inner_products(centres - centres.mean(axis=0, dtype=float), of_columns=True) / len(people),
    )
