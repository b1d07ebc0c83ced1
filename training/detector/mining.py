"""Searches scenes for the non-faces that fool a cascade."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from eigenfaces._utils.types import Array
from eigenfaces.detection.cascade import Detector
from eigenfaces.detection.pyramid import build_levels
from eigenfaces.detection.stages import Stage
from eigenfaces.io.images import to_bytes

from .calibration import passing
from .learning import MARGIN, OTHERS_PER_BATCH
from .scenes import SceneMaker, away_from
from .windows import View

ERASED_PER_MEGAPIXEL = 1.5
_SMALLEST = 14  # pixels: scenes are enlarged, and their tiny faces with them


def mine(
    stages: Sequence[Stage], scenes: SceneMaker, megapixels: float, view: View
) -> torch.Tensor:
    """The windows that these stages take for faces; with no stages, any windows."""
    cascade = Detector(stages) if stages else None
    windows, searched, side = [], 0.0, view.side + 2 * MARGIN
    while searched < megapixels * 1e6 or sum(map(len, windows)) < OTHERS_PER_BATCH:
        photo, faces = scenes.scene()
        levels = build_levels(photo)
        found = passing(cascade, levels) if cascade else np.empty((0, 5), np.float32)
        if cascade is None or searched > 2e6 * megapixels:  # none yet, or too good to be fooled
            low, high = [0, 0, 0, math.log(24), 0], [0, *levels.size, math.log(120), 0]
            found = scenes.random.uniform(low, high, (photo.size // 100, 5)).astype(np.float32)
            found[:, 3] = np.exp(found[:, 3])
        found = found[away_from(faces, found)]
        found[:, 3] *= view.span * side / view.side
        windows.append(to_bytes(levels.levels.cut(found, side)))
        searched += photo.size
    return torch.from_numpy(np.concatenate(windows))


def erase_faces(stages: Sequence[Stage], photos: Sequence[Array]) -> list[Array]:
    """Blank the most face-like places: a few real faces hide in any set of backgrounds."""
    cascade, copies = Detector(stages), [photo.copy() for photo in photos]
    found = [(face, photo) for photo in copies for face in cascade.find(photo, None, _SMALLEST)]
    found.sort(key=lambda pair: -pair[0].score)
    megapixels = sum(photo.size for photo in photos) / 1e6
    for face, photo in found[: round(ERASED_PER_MEGAPIXEL * megapixels)]:
        place = photo[face.y : face.y + face.height, face.x : face.x + face.width]
        place[:] = place.mean()
    return copies
