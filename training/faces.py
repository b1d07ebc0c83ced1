"""The training faces that have landmarks, and how views are sampled from them."""

import csv
import io
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from .pictures import axes

SETS = ("fairface-train", "cfp", "rof")
SIDE = 112  # of the teacher's frame; no picture in these sets is larger
# Points are complex numbers, x + iy, so that a similarity transform is a product and a sum.
TEMPLATE = torch.tensor([38.3 + 51.7j, 73.5 + 51.5j, 56 + 71.7j, 41.5 + 92.4j, 70.7 + 92.2j])
# The same points in a detection's square, which is as large as that frame and lower.
SQUARE_CENTRE = 56 + 68j
SQUARE_TEMPLATE = (TEMPLATE - SQUARE_CENTRE) / SIDE
_POINTS = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")


class Faces(NamedTuple):
    """Grey pictures, each in the corner of a square canvas and continued by its edge pixels."""

    pictures: Tensor  # (n, SIDE, SIDE) bytes
    sizes: Tensor  # (n,) width + i height
    landmarks: Tensor  # (n, 5)
    labels: list[dict[str, str]]  # each picture's row of labels.csv


def load(data: Path) -> Faces:
    """Every training face that has landmarks."""
    pictures, sizes, landmarks, labels = [], [], [], []
    for name in SETS:
        with zipfile.ZipFile(data / f"{name}.zip") as archive:
            table = next(file for file in archive.namelist() if file.endswith("labels.csv"))
            for row in csv.DictReader(io.StringIO(archive.read(table).decode())):
                if row["nose_x"]:
                    file = archive.read(table.removesuffix("labels.csv") + row["file"])
                    grey = np.asarray(Image.open(io.BytesIO(file)).convert("L"))
                    pictures.append(np.pad(grey, [(0, SIDE - n) for n in grey.shape], "edge"))
                    sizes.append(complex(*grey.shape[::-1]))
                    landmarks.append(
                        [complex(float(row[f"{p}_x"]), float(row[f"{p}_y"])) for p in _POINTS]
                    )
                    labels.append(row)
    stack = torch.from_numpy(np.stack(pictures))
    return Faces(stack, torch.tensor(sizes), torch.tensor(landmarks), labels)


def squares(landmarks: Tensor) -> tuple[Tensor, Tensor]:
    """The (factor, centre) of each face's square. Unlike a fit, it holds for profiles."""

    def measure(points: Tensor) -> tuple[Tensor, Tensor]:
        eyes, mouth = points[..., :2].mean(-1, True), points[..., 3:].mean(-1, True)
        across, upright = points[..., 1:2] - points[..., :1], (mouth - eyes) * -1j
        # Turning the head shortens one axis, and nodding the other.
        size = (across.abs() ** 4 + upright.abs() ** 4) ** 0.25
        return size * (across + upright).sgn(), torch.lerp(eyes, mouth, 0.4)

    (size, centre), (unit, _) = measure(landmarks), measure(SQUARE_TEMPLATE)
    return size / unit, centre


def lattice(side: int) -> Tensor:
    """The centres of side × side pixels that cover the square from -0.5 to 0.5."""
    x, y = axes(side)
    return x + 1j * y


def sample(pictures: Tensor, places: Tensor) -> Tensor:
    """Bilinear samples of (n, SIDE, SIDE) pictures at (n, rows, columns) places."""
    grid = torch.view_as_real(places) * (2 / SIDE) - 1
    return functional.grid_sample(pictures[:, None].float(), grid, "bilinear", "border", False)[
        :, 0
    ]
