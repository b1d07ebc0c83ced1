"""The learned detector: a face space of patches sweeps the photo, and networks sift the rest."""

import functools
import itertools
import math
import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._utils.threads import thread_count, thread_limit, threads_for
from .._utils.types import Array, Picture, Size
from ..io import model_format, models
from ..io.images import Decoded
from .landmarks import Aligner
from .network import Network
from .pyramid import PhotoLevels, build_levels, turned, turned_back
from .result import Detection
from .scores import (
    DEFAULT_SCORE,
    LIKELY_SCORE,
    WEAKEST_SCORE,
    Calibration,
    held_under,
    logit_of,
    score_of,
)
from .stages import Stage, by_x, distinct, reaching, really_upright, verdicts
from .weak import SWEEP_SLACK, weak_verdicts

_BANDS = DEFAULT_SCORE, LIKELY_SCORE, WEAKEST_SCORE
_SWEEP_COST = 15_000  # for each area of the smallest face, as `threads_for` counts


class Detector(models.StoredModel):
    """A cascade that finds faces of any size. `Detector.bundled()` is the one that ships.

    Parameters
    ----------
    stages : sequence of Stage
        The first sweeps every level of the pyramid; the others judge what is left.
    calibration : (slope, offset)
        Turns a face's evidence into the logit of its score.
    weak_calibration : (slope, offset), optional
        The same for the search for weak faces, if it differs.

    Examples
    --------
    >>> ef.Detector.bundled().save("detector.npz")
    >>> len(ef.find_faces(photo, ef.Detector.load("detector.npz")))
    1
    """

    _KIND = "detector"

    def __init__(
        self,
        stages: Sequence[Stage],
        calibration: tuple[float, float] = (1, 0),
        weak_calibration: tuple[float, float] | None = None,
    ) -> None:
        self.stages = tuple(stages)
        self.calibration = Calibration(*calibration)
        self.weak_calibration = Calibration(*weak_calibration or calibration)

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
        min_score = DEFAULT_SCORE if min_score is None else min_score
        with thread_limit(thread_count()):  # counts the cores once, and not at every step
            levels = build_levels(photo, min_size)
            faces = self._verdicts(levels, min_score)
            if any_turn:
                faces = distinct(faces, self._turned(levels, (1, 2, 3), min_score), reach=0.5)
            elif min_score < DEFAULT_SCORE and self._has_bars:
                faces = distinct(faces, self._sideways(levels))
            found = self._detections(levels, faces, min_score)[:n]
            return Aligner.bundled().marked(levels.grey, levels.size, found)

    def _find_upright(self, levels: PhotoLevels, min_score: float) -> list[Detection]:
        """`find` without turns or landmarks, for a pyramid that is already built."""
        return self._detections(levels, self._verdicts(levels, min_score), min_score)

    def _detections(self, levels: PhotoLevels, faces: Array, min_score: float) -> list[Detection]:
        # Sizes are estimates, so a face of just `min_size` must be given some room.
        least = 0.75 * levels.min_size
        found = [
            _detection(score, x, y, side, tilt, levels.size)
            for logit, x, y, side, tilt in faces.tolist()
            if (score := score_of(logit)) >= min_score and side >= least
        ]
        return [face for face in found if face.width > 0 and face.height > 0]

    def _sweep(self, photo: PhotoLevels, slack: float = 0, flipped: bool = False) -> Array:
        """The candidates that pass the first stage, from left to right."""
        network, cut, *_ = self.stages[0]
        threads = threads_for(_SWEEP_COST * math.prod(photo.size) / photo.min_size**2)
        return by_x(
            photo.levels.sweep(network.compiled, photo.first_swept, cut - slack, threads, flipped)
        )

    def _with_flipped(self, photo: PhotoLevels, swept: Array) -> Array:
        """These windows and the mirror image's: the sweep misses hard faces partly by chance."""
        return by_x(np.concatenate([swept, self._sweep(photo, SWEEP_SLACK, flipped=True)]))

    def _verdicts(self, photo: PhotoLevels, min_score: float = 0) -> Array:
        """One candidate an upright face, best first. Those under `min_score` may be left out.

        Most of the work is on candidates with little hope. So ever deeper searches each give one
        band of scores, and asking for weaker faces changes no other.
        """
        strict = self._has_bars
        bands = [band for band in itertools.pairwise(_BANDS) if strict and min_score < band[0]]
        swept = self._sweep(photo, SWEEP_SLACK if bands else 0)
        passed = reaching(swept, self.stages[0].cut) if bands else swept
        faces = verdicts(self.stages, photo.levels, passed, strict)
        faces = self.calibration.applied(faces, faces[:, 0])
        if not strict:
            return faces
        sure = really_upright(self.stages, photo.levels, reaching(faces, logit_of(DEFAULT_SCORE)))
        if not bands:
            return sure
        faces, both_ways = sure, self._with_flipped(photo, swept)
        for top, bottom in bands:
            weak = weak_verdicts(
                self.stages, self.weak_calibration, photo.levels, both_ways, sure, logit_of(bottom)
            )
            faces = distinct(reaching(faces, logit_of(top)), held_under(top, weak))
        return faces

    @property
    def _has_bars(self) -> bool:
        return len(self.stages) > 1 and all(math.isfinite(stage.bar) for stage in self.stages)

    def _sideways(self, photo: PhotoLevels) -> Array:
        """The faces that lie on their side. Few do, but as much clutter: sure is only likely."""
        faces = reaching(self._turned(photo, (1, 3), DEFAULT_SCORE), logit_of(DEFAULT_SCORE))
        faces[:, 0] += logit_of(LIKELY_SCORE) - logit_of(DEFAULT_SCORE)
        return held_under(DEFAULT_SCORE, faces)

    def _turned(self, photo: PhotoLevels, turns: Sequence[int], min_score: float) -> Array:
        """`_verdicts` on the faces that are so many quarter turns clockwise from upright."""
        return np.concatenate(
            [
                turned_back(self._verdicts(turned(photo, quarters), min_score), photo, quarters)
                for quarters in turns
            ]
        )

    def _arrays(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {
            "cuts": np.array([stage.cut for stage in self.stages], float),
            "calibration": np.array(self.calibration, float),
        }
        if self._has_bars:
            arrays["bars"] = np.array([stage.bar for stage in self.stages], float)
            arrays["weak_calibration"] = np.array(self.weak_calibration, float)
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
        calibrations = [
            Calibration(*archive.floats(name, 2, dtype=float).tolist())
            for name in ("calibration", "weak_calibration")
            if name == "calibration" or name in archive
        ]
        if "bars" in archive:
            if any(slope <= 0 for slope, _ in calibrations):
                raise ValueError("its scores do not rise with its evidence")
            bars = archive.floats("bars", len(stages), dtype=float).tolist()
            stages = [stage._replace(bar=bar) for stage, bar in zip(stages, bars, strict=True)]
        return cls(stages, *calibrations)


def _detection(score: float, x: float, y: float, side: float, tilt: float, size: Size) -> Detection:
    left, top = max(round(x - side / 2), 0), max(round(y - side / 2), 0)
    right, bottom = min(round(x + side / 2), size[0]), min(round(y + side / 2), size[1])
    return Detection(
        left, top, right - left, bottom - top, score, math.degrees(tilt), square=(x, y, side)
    )
