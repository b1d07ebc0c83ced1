"""Labelled faces: reading a faces.csv, and matching detections to it."""

import math
import os
from collections.abc import Sequence
from typing import NamedTuple

from .._utils.types import Path
from ..detection.result import Detection
from ..errors import InputError, MissingFileError
from ..io.sources import locate, read_rows

_COLUMNS = ("file", "x", "y", "width", "height")
_FLAGS = {"": False, "0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    ignore: bool = False


def read_boxes(path: Path) -> dict[str, list[Box]]:
    """Each photo's labels. A photo without faces has one row with empty cells."""
    name = os.fsdecode(path)
    rows = read_rows(path, ",;\t")
    headings = [cell.lower() for cell in rows[0][1]] if rows else []
    if not set(_COLUMNS) <= set(headings):
        raise InputError(f"{name}: the first row must name the columns {','.join(_COLUMNS)}")
    photos: dict[str, list[Box]] = {}
    for line, cells in rows[1:]:
        row = dict(zip(headings, cells, strict=False))
        photo = locate(row.get("file", ""), path)
        if photo is None:
            raise MissingFileError(
                f"{name}, line {line}: no such file: {row.get('file', '')} (give it relative to "
                "this file)"
            )
        boxes = photos.setdefault(os.path.normpath(photo), [])
        numbers = [row.get(column, "") for column in _COLUMNS[1:]]
        if not any(numbers):
            continue
        try:
            x, y, width, height = map(float, numbers)
            ignore = _FLAGS[row.get("ignore", "").lower().removesuffix(".0")]
            is_box = math.isfinite(x + y + width + height) and (ignore or min(width, height) > 0)
        except ValueError, KeyError:
            is_box = False
        if not is_box or len(cells) > len(headings):
            raise InputError(
                f"{name}, line {line}: expected numbers for x, y, width and height (the last two "
                f"above zero), and 0 or 1 for ignore, not {','.join(cells)}"
            )
        boxes.append(Box(x, y, width, height, ignore))
    if all(box.ignore for boxes in photos.values() for box in boxes):
        raise InputError(f"{name}: labels no faces; add a row for each")
    return photos


def match_boxes(faces: Sequence[Detection], boxes: Sequence[Box]) -> list[bool | None]:
    """For each detection, best first: True if it finds a face, False if not, None if ignored.

    Sets disagree on how much head a box covers, so overlap is not used. The centre must be within
    0.35 label sizes, and the size from 0.4 to 1.8 times the label's. A label is found once.
    """
    open_boxes = [box for box in boxes if not box.ignore]
    ignored = [box for box in boxes if box.ignore]
    verdicts: list[bool | None] = []
    for face in faces:
        x, y = face.x + face.width / 2, face.y + face.height / 2
        near = []
        for box in open_boxes:
            size = math.sqrt(box.width * box.height)
            away = math.hypot(x - box.x - box.width / 2, y - box.y - box.height / 2) / size
            if away <= 0.35 and 0.4 <= math.sqrt(face.width * face.height) / size <= 1.8:
                near.append((away, box))
        if near:
            open_boxes.remove(min(near)[1])
            verdicts.append(True)
        elif any(0 <= x - b.x <= b.width and 0 <= y - b.y <= b.height for b in ignored):
            verdicts.append(None)
        else:
            verdicts.append(False)
    return verdicts
