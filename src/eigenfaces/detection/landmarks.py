"""Five landmarks for each face, and windows that are aligned by them.

Points are complex numbers, x + iy, so that a similarity transform is a product and a sum.
"""

import cmath
import functools
import math
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._ext import dispatch
from .._utils.threads import threads_for
from .._utils.types import Array, Size
from ..io.model_format import Archive
from ..io.models import BUNDLED, StoredModel
from .network import Network
from .result import Detection

LANDMARKS = 5
MIRRORED_ORDER = [1, 0, 2, 4, 3]


class Squares(NamedTuple):
    """Turned squares: point p of one, from -0.5 to 0.5, lies at factor × p + centre."""

    factors: Array  # (n, 1)
    centres: Array  # (n, 1)

    @classmethod
    def of(cls, faces: Sequence[Detection]) -> Squares:
        rows = []
        for face in faces:
            x, y, width, height = face.frame()
            rows.append(
                (cmath.rect(math.sqrt(width * height), math.radians(face.tilt)), x + 1j * y)
            )
        table = np.array(rows)
        return cls(table[:, :1], table[:, 1:])

    @classmethod
    def fitting(cls, template: Array, landmarks: Array) -> Squares:
        """The squares that take the template's points nearest to (n, 5) landmarks."""
        middle = template.mean()
        centred = template - middle
        factors = (landmarks * centred.conj()).sum(1, keepdims=True) / (abs(centred) ** 2).sum()
        return cls(factors, landmarks.mean(axis=1, keepdims=True) - factors * middle)

    def cut(self, grey: Array, size: Size, side: int, mirrored: bool = False) -> Array:
        """The (n, side, side) windows from `grey`, a copy at any scale of a photo of `size`."""
        step = self.factors / side
        points = np.concatenate([self.centres, -step if mirrored else step, 1j * step], axis=1)
        scales = (grey.shape[1] / size[0], grey.shape[0] / size[1]) * 3
        placements = (points.view(float) * scales).astype(np.float32)
        threads = threads_for(100 * (len(placements) - 1) * side * side)
        return dispatch.kernels.cut_windows(grey, placements, side, threads)


class Aligner(StoredModel):
    """A network that places the eyes, nose and mouth corners in a square near a face.

    `template` is where they usually lie in a detection's square.
    """

    _KIND = "aligner"

    def __init__(self, network: Network, template: Array) -> None:
        self.network, self.template = network, template

    @staticmethod
    @functools.cache
    def bundled() -> Aligner:
        return Aligner.load(os.path.join(BUNDLED, "landmarks.npz"))

    def landmarks(self, grey: Array, size: Size, squares: Squares, passes: int = 2) -> Array:
        """The (n, 5) points. Each pass starts from the last, so the first squares hardly matter."""
        for number in range(passes):
            mirrored = number % 2 == 1
            outputs = self.network(squares.cut(grey, size, self.network.window, mirrored))
            points = outputs[:, : 2 * LANDMARKS].clip(-1, 1).astype(float).view(complex)
            if mirrored:
                points = -points[:, MIRRORED_ORDER].conj()
            landmarks = squares.factors * points + squares.centres
            if number + 1 < passes:
                squares = Squares.fitting(self.template, landmarks)
        return np.asarray(landmarks)

    def marked(self, grey: Array, size: Size, faces: Sequence[Detection]) -> list[Detection]:
        """The detections with their landmarks."""
        if not faces:
            return []
        points = self.landmarks(grey, size, Squares.of(faces), passes=1).tolist()
        return [
            face._replace(landmarks=tuple((z.real, z.imag) for z in row))
            for face, row in zip(faces, points, strict=True)
        ]

    def _arrays(self) -> dict[str, Any]:
        return {"template": template_array(self.template), **self.network.arrays()}

    @classmethod
    def _from_archive(cls, archive: Archive) -> Self:
        return cls(Network.from_archive(archive), read_template(archive))


def template_array(template: Array) -> Array:
    return np.stack([template.real, template.imag], axis=1)


def read_template(archive: Archive) -> Array:
    points = archive.floats("template", LANDMARKS, 2, dtype=float)
    if np.abs(points).max() > 1 or points.std(axis=0).min() < 0.01:
        raise ValueError("its template is not that of a face")
    return points.view(complex)[:, 0]
