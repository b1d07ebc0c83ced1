"""The bundled recognizer: a learned embedding of aligned faces, whitened by PCA."""

import functools
import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._utils.types import Array, Picture, Size
from ..detection.landmarks import Aligner, Squares, read_template, template_array
from ..detection.network import Network
from ..detection.result import Detection
from ..io.images import Decoded, load_reduced
from ..io.model_format import Archive, nested
from ..io.models import BUNDLED
from .base import Space
from .calibration.stored import StoredCohort
from .framing import find_subject
from .gallery import Gallery, unit_rows

_DETAIL = 2  # pixels decoded for each that the network sees
_TIGHT_SQUARE = 1.4  # the first guess at a face's square, over the side of its tight crop


class EmbeddingSpace(Space):
    """A network's codes for faces that its own aligner has straightened.

    Codes are unit vectors, and a distance is one less their cosine. `template` is where the
    landmarks lie in the network's window, from -0.5 to 0.5.
    """

    _KIND = "embedding space"

    def __init__(
        self,
        aligner: Aligner,
        template: Array,
        network: Network,
        calibration: StoredCohort | None = None,
    ) -> None:
        self.aligner, self.template, self.network = aligner, template, network
        self.calibration = calibration

    def __repr__(self) -> str:
        return f"<EmbeddingSpace of {self.n_components} components>"

    @staticmethod
    @functools.cache
    def bundled() -> EmbeddingSpace:
        return EmbeddingSpace.load(os.path.join(BUNDLED, "embedding.npz"))

    @property
    def size(self) -> Size:
        return self.network.window, self.network.window

    @property
    def n_components(self) -> int:
        return self.network.outputs

    def _cut_subject(self, picture: Picture, cropped: bool) -> Array:
        photo = Decoded(picture)
        face, size = find_subject(photo, cropped)
        if face is not None:
            return np.asarray(self._cut_faces(photo, [face])[0])
        return self._cut_crop(photo, size)

    def _cut_crop(self, photo: Picture | Decoded, size: Size) -> Array:
        """The face that fills a picture of that size."""
        width, height = size
        # So rough a guess takes the aligner more passes.
        square = (width / 2, 0.45 * height, _TIGHT_SQUARE * (width * height) ** 0.5)
        guess = Detection(0, 0, width, height, square=square)
        return np.asarray(self._cut_faces(photo, [guess], passes=4)[0])

    def _cut_faces(
        self, photo: Picture | Decoded, faces: Sequence[Detection], passes: int = 2
    ) -> Array:
        squares, side = Squares.of(faces), self.network.window
        smallest = max(float(np.abs(squares.factors).min()), 1)
        grey, size = load_reduced(photo, lambda _: _DETAIL * side / smallest)
        landmarks = self.aligner.landmarks(grey, size, squares, passes)
        return Squares.fitting(self.template, landmarks).cut(grey, size, side)

    def _encode(self, stack: Array) -> Array:
        return unit_rows(self.network(stack))

    def _compare(self, probes: Array, gallery: Gallery) -> Array:
        return gallery.cosine_distances(probes)

    @property
    def _calibration(self) -> StoredCohort | None:
        return self.calibration

    def _describe(self) -> tuple[dict[str, Any], list[str]]:
        return {}, [f"{self.n_components} components of a learned embedding"]

    def _arrays(self) -> dict[str, Any]:
        return {
            "template": template_array(self.template),
            **self.network.arrays(),
            **nested("aligner", Aligner._KIND, self.aligner._arrays()),
            **(self.calibration.arrays() if self.calibration else {}),
        }

    @classmethod
    def _from_archive(cls, archive: Archive) -> Self:
        aligner = Aligner._from_archive(archive.part("aligner"))
        network = Network.from_archive(archive)
        calibration = StoredCohort.from_archive(archive, network.outputs)
        return cls(aligner, read_template(archive), network, calibration)
