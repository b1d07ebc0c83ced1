"""A whitened face space for each region of a face's gradient features."""

from typing import NamedTuple

import numpy as np

from . import _native
from ._types import Array
from .pca import inner_products, principal_components, product
from .progress import track

CELLS: int = _native.kernels.cells
# (top, left, side) in cells: nine overlapping parts, then the whole face.
REGIONS = (*((top, left, 6) for top in (0, 5, 10) for left in (0, 5, 10)), (0, 0, CELLS))
WHOLE_FACE_FACTOR = 3  # times as many components as a part has
_NOISE_SHARE = 0.002  # of the total variance: whitening leaves weaker directions alone
_LEAST_BETWEEN = 0.25


class Region(NamedTuple):
    """code = features · weights + bias"""

    weights: Array  # (side, side, directions, k), float16 to keep files small
    bias: Array  # (k,)
    eigenvalues: Array  # (k,)


def train_regions(features: Array, people: Array, count: int) -> list[Region]:
    """From (faces, copies, cells, cells, directions) features and each face's person."""
    from scipy.linalg import cholesky, solve_triangular

    copies = features.shape[1]
    people = np.unique(people, return_inverse=True)[1]
    pictures = np.bincount(people)
    # With one picture each, the ways in which people differ are the best guide to how a smile or
    # a shadow will change them, and are whitened too. Repeated pictures show that directly.
    between = max(len(pictures) / len(people), _LEAST_BETWEEN)
    regions = []
    for top, left, side in track(REGIONS, "training"):
        cut = features[:, :, top : top + side, left : left + side]
        rows = cut.reshape(len(people) * copies, -1)
        wanted = count * (WHOLE_FACE_FACTOR if side == CELLS else 1)
        pca = principal_components(rows, min(wanted, len(rows) - 1, rows.shape[1]), at_most=True)
        axes = pca.components.astype(np.float32)
        centres = np.zeros((len(pictures), len(axes)))
        faces = rows.reshape(len(people), copies, -1).mean(axis=1) - pca.mean.astype(np.float32)
        np.add.at(centres, people, product(faces, axes.T))
        centres /= np.sqrt(pictures)[:, None]
        among_people = inner_products(centres, of_columns=True) * copies / (len(rows) - 1)
        scatter = np.diag(pca.eigenvalues) - (1 - between) * among_people
        scatter = scatter / (_NOISE_SHARE * pca.total_variance) + np.eye(len(axes))
        # Cholesky, so that the first k of a code are what training with k components would give.
        whitened = solve_triangular(cholesky(scatter, lower=True), axes.astype(float), lower=True)
        weights = whitened.T.astype(np.float16)
        bias = -np.einsum("d,dk", pca.mean, weights.astype(float))
        regions.append(
            Region(weights.reshape(side, side, -1, len(axes)), bias.astype(np.float32), pca.eigenvalues)
        )
    return regions
