"""The learned detector: a face space of patches sweeps the photo, and networks sift the rest."""

from __future__ import annotations

import functools
import itertools
import math
import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._ext import dispatch
from .._utils.threads import thread_count, thread_limit, threads_for
from .._utils.types import Array, Picture, Size
from ..io import model_format, models
from ..io.images import Decoded
from .landmarks import Aligner
from .network import Network
from .pyramid import PhotoLevels, build_levels, levels_of
from .result import Detection
from .stages import Stage, distinct, reaching, verdicts
from .weak import SWEEP_SLACK, weak_verdicts

DEFAULT_SCORE = 0.5
LIKELY_SCORE = 0.1  # below it, the search takes three times as long again
_BANDS = DEFAULT_SCORE, LIKELY_SCORE, 0
_SWEEP_COST = 15_000  # for each area of the smallest face, as `threads_for` counts


class Detector(models.StoredModel):
    """A cascade that finds faces of any size. `Detector.bundled()` is the one that ships.

    Parameters
    ----------
    stages : sequence of Stage
        The first sweeps every level of the pyramid; the others judge what is left.
    calibration : (slope, offset)
        Turns the final logit into the logit of the score.

    Examples
    --------
    >>> ef.Detector.bundled().save("detector.npz")
    >>> len(ef.find_faces(photo, ef.Detector.load("detector.npz")))
    1
    """

    _KIND = "detector"

    def __init__(self, stages: Sequence[Stage], calibration: tuple[float, float] = (1, 0)) -> None:
        self.stages = tuple(stages)
        self.calibration = calibration

    @staticmethod
    @functools.cache
    def bundled() -> Detector:
        """The detector that ships with the package.

        Returns
        -------
        Detector
            Every call returns the same object.

        Examples
        --------
        >>> len(ef.Detector.bundled().stages)
        4
        """
        return Detector.load(os.path.join(models.BUNDLED, "detector.npz"))

    def find(
        self,
        photo: Picture | Decoded,
        n: int | None = None,
        min_size: float | None = None,
        min_score: float | None = None,
        any_turn: bool = False,
    ) -> list[Detection]:
        """The faces in a photo. `find_faces` does the same, and checks the arguments.

        Parameters
        ----------
        photo : path, bytes, binary file, Pillow image or array
            The picture.
        n : int, optional
            The most faces to return, as for `find_faces`.
        min_size : float, optional
            The smallest face, in pixels, as for `find_faces`.
        min_score : float, optional
            The cut, from 0 to 1; 0.5 by default.
        any_turn : bool
            Also find faces that lie sideways or upside down.

        Returns
        -------
        list of Detection
            Best first, in pixels of the upright original.

        Raises
        ------
        ImageError, MissingFileError
            If a picture cannot be read.

        Examples
        --------
        >>> len(ef.Detector.bundled().find(photo))
        1
        """
        with thread_limit(thread_count()):  # counts the cores once, and not at every step
            levels = build_levels(photo, min_size)
            faces = self._find_in(levels, min_score, any_turn)[:n]
            return Aligner.bundled().marked(levels.grey, levels.size, faces)

    def _find_in(
        self, levels: PhotoLevels, min_score: float | None = None, any_turn: bool = False
    ) -> list[Detection]:
        """`find` without landmarks, for a pyramid that is already built."""
        min_score = DEFAULT_SCORE if min_score is None else min_score
        faces = self._verdicts(levels, min_score, sideways=not any_turn)
        if any_turn:
            turned = [self._turned_verdicts(levels, quarters, min_score) for quarters in (1, 2, 3)]
            faces = dispatch.kernels.non_max_suppression(np.vstack([faces, *turned]), 0.5, True)
        # Sizes are estimates, so a face of just `min_size` must be given some room.
        least = 0.75 * levels.min_size
        found = [
            _detection(score, x, y, side, tilt, levels.size)
            for logit, x, y, side, tilt in faces.tolist()
            if (score := self._score(logit)) >= min_score and side >= least
        ]
        return [face for face in found if face.width > 0 and face.height > 0]

    def _score(self, evidence: float) -> float:
        slope, offset = self.calibration
        return 0.5 + 0.5 * math.tanh((slope * evidence + offset) / 2)

    def _evidence_for(self, score: float) -> float:
        slope, offset = self.calibration
        return (math.log(score / (1 - score)) - offset) / slope

    def _sweep(self, photo: PhotoLevels, slack: float = 0) -> Array:
        """The candidates that pass the first stage, from left to right."""
        network, cut, *_ = self.stages[0]
        threads = threads_for(_SWEEP_COST * math.prod(photo.size) / photo.min_size**2)
        swept = photo.levels.sweep(network.compiled, photo.first_swept, cut - slack, threads)
        return swept.take(swept[:, 1].argsort(kind="stable"), axis=0)

    def _verdicts(self, photo: PhotoLevels, min_score: float = 0, sideways: bool = True) -> Array:
        """One candidate a face, best first. Those under `min_score` may be left out.

        Most of the work is on candidates with little hope. So ever deeper searches each give one
        band of scores, and asking for weaker faces changes no other. With `sideways`, faces that
        lie on their side count among the weaker ones.
        """
        if not self._has_bars:
            return verdicts(self.stages, photo.levels, self._sweep(photo))
        swept = self._sweep(photo, SWEEP_SLACK if min_score < DEFAULT_SCORE else 0)
        passed = reaching(swept, self.stages[0].cut)
        faces = verdicts(self.stages, photo.levels, passed, strict=True)
        faces = sure = reaching(faces, self._evidence_for(DEFAULT_SCORE))
        for top, bottom in itertools.pairwise(_BANDS):
            if min_score < top:
                least = self._evidence_for(bottom) if bottom else -math.inf
                weak = weak_verdicts(self.stages, photo.levels, swept, sure, least)
                if sideways and top == DEFAULT_SCORE:
                    lying = np.vstack([self._turned_verdicts(photo, q, top) for q in (1, 3)])
                    # Few faces lie so, but as much clutter does: sure is then only likely.
                    lying[:, 0] += least - self._evidence_for(top)
                    weak = np.vstack([weak, lying])
                weak[:, 0] = np.minimum(weak[:, 0], self._evidence_for(0.98 * top))
                faces = distinct(np.vstack([faces, weak]))
        return faces

    @property
    def _has_bars(self) -> bool:
        return all(math.isfinite(stage.bar) for stage in self.stages)

    def _turned_verdicts(self, photo: PhotoLevels, quarters: int, min_score: float) -> Array:
        """`_verdicts` on the faces that are so many quarter turns clockwise from upright."""
        size = photo.size[::-1] if quarters % 2 else photo.size
        grey = np.ascontiguousarray(np.rot90(photo.grey, quarters))
        faces = self._verdicts(levels_of(grey, size, photo.min_size), min_score, sideways=False)
        centres = (faces[:, 1] + 1j * faces[:, 2] - complex(*size) / 2) * 1j**quarters
        centres += complex(*photo.size) / 2
        faces[:, 1], faces[:, 2] = centres.real, centres.imag
        faces[:, 4] = np.angle(np.exp(1j * faces[:, 4]) * 1j**quarters)
        return faces

    def _arrays(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {
            "cuts": np.array([stage.cut for stage in self.stages], float),
            "calibration": np.array(self.calibration, float),
        }
        if self._has_bars:
            arrays["bars"] = np.array([stage.bar for stage in self.stages], float)
        for s, (network, _, span, _) in enumerate(self.stages):
            arrays |= model_format.nested(
                f"stage{s}", "stage", {**network.arrays(), "span": float(span)}
            )
        return arrays

    @classmethod
    def _from_archive(cls, archive: model_format.Archive) -> Self:
        stages = []
        for s, cut in enumerate(archive.floats("cuts", None).tolist()):
            if f"stage{s}/kind" in archive:
                part = archive.part(f"stage{s}")
                stages.append(Stage(Network.from_archive(part), cut, float(part.positive("span"))))
            else:
                stages.append(Stage(Network.from_first_release(archive, s), cut))
        if not stages or not stages[0].network.slides:
            raise ValueError("it has no stage that slides")
        slope, offset = archive.floats("calibration", 2, dtype=float).tolist()
        if "bars" in archive:
            if slope <= 0:
                raise ValueError("its scores do not rise with its evidence")
            bars = archive.floats("bars", len(stages), dtype=float).tolist()
            stages = [stage._replace(bar=bar) for stage, bar in zip(stages, bars, strict=True)]
        return cls(stages, (slope, offset))


def _detection(score: float, x: float, y: float, side: float, tilt: float, size: Size) -> Detection:
    left, top = max(round(x - side / 2), 0), max(round(y - side / 2), 0)
    right, bottom = min(round(x + side / 2), size[0]), min(round(y + side / 2), size[1])
    return Detection(
        left, top, right - left, bottom - top, score, math.degrees(tilt), square=(x, y, side)
    )
