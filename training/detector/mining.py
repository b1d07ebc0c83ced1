"""Searches scenes for the non-faces that fool a cascade."""

import functools
import math
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

from eigenfaces._utils.threads import core_count, thread_limit
from eigenfaces._utils.types import Array
from eigenfaces.detection.cascade import Detector
from eigenfaces.detection.pyramid import build_levels
from eigenfaces.detection.result import Detection
from eigenfaces.detection.stages import Stage
from eigenfaces.io.images import to_bytes

from .calibration import passing
from .learning import BATCH, MARGIN
from .portraits import Portraits
from .scenes import SceneMaker, away_from
from .windows import View

_ERASED_PER_MEGAPIXEL = 1.5
_SMALLEST = 14  # pixels: scenes are enlarged, and their tiny faces with them
_TASK_MEGAPIXELS = 10
_HEADS = 12_000  # for crowds; every worker has a copy

_material: tuple[Sequence[Array], Portraits]  # what a worker makes scenes of


class Hunt(NamedTuple):
    """A search for the windows that these stages take for faces; with no stages, any windows."""

    stages: Sequence[Stage]
    view: View
    crowds: float  # the share of scenes

    def catch(self, scenes: SceneMaker, megapixels: float) -> Array:
        """The windows, with a margin, from that much of these scenes."""
        cascade = Detector(self.stages) if self.stages else None
        windows, searched, side = [], 0.0, self.view.side + 2 * MARGIN
        while searched < megapixels * 1e6 or sum(map(len, windows)) < BATCH:
            photo, faces = scenes.scene(self.crowds)
            levels = build_levels(photo)
            if cascade and searched < 2e6 * megapixels:
                found = passing(cascade, levels)
            else:  # there is none yet, or it is too good to be fooled
                low, high = [0, 0, 0, math.log(24), 0], [0, *levels.size, math.log(120), 0]
                found = scenes.random.uniform(low, high, (photo.size // 100, 5)).astype(np.float32)
                found[:, 3] = np.exp(found[:, 3])
            found = found[away_from(faces, found)]
            found[:, 3] *= self.view.span * side / self.view.side
            windows.append(to_bytes(levels.levels.cut(found, side)))
            searched += photo.size
        return np.concatenate(windows)


class Miners(ProcessPoolExecutor):
    """A process for each core. What they find does not depend on how many there are."""

    def __init__(self, backgrounds: Sequence[Array], portraits: Portraits) -> None:
        material = backgrounds, portraits.sample(_HEADS)
        super().__init__(core_count(), initializer=_adopt, initargs=material)

    def catch(self, hunt: Hunt, megapixels: float, random: np.random.Generator) -> Array:
        """As `Hunt.catch`, in parts."""
        tasks = math.ceil(megapixels / _TASK_MEGAPIXELS)
        task = functools.partial(_caught, hunt, megapixels / tasks)
        return np.concatenate(list(self.map(task, random.integers(2**63, size=tasks))))


def _adopt(backgrounds: Sequence[Array], portraits: Portraits) -> None:
    global _material
    _material = backgrounds, portraits


def _caught(hunt: Hunt, megapixels: float, seed: int) -> Array:
    with thread_limit(1):
        return hunt.catch(SceneMaker(*_material, np.random.default_rng(seed)), megapixels)


def hidden_faces(stages: Sequence[Stage], photos: Sequence[Array]) -> list[tuple[int, Detection]]:
    """The most face-like places, by photo: a few real faces hide in any set of backgrounds."""
    cascade = Detector(stages)
    found = [
        (i, face) for i, photo in enumerate(photos) for face in cascade.find(photo, None, _SMALLEST)
    ]
    found.sort(key=lambda pair: -pair[1].score)
    return found[: round(_ERASED_PER_MEGAPIXEL * sum(photo.size for photo in photos) / 1e6)]


def erased(photos: Sequence[Array], faces: Sequence[tuple[int, Detection]]) -> list[Array]:
    """Copies of the photos, with these places blank."""
    copies = [photo.copy() for photo in photos]
    for i, face in faces:
        place = copies[i][face.y : face.y + face.height, face.x : face.x + face.width]
        place[:] = place.mean()
    return copies
