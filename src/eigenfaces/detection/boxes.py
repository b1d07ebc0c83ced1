"""Takes faces as users give them: detections, or plain (x, y, width, height)."""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

from ..errors import InputError
from .result import Detection

type Box = Detection | Sequence[float]

_FARTHEST = 1 << 24


def as_detection(box: Box) -> Detection:
    if isinstance(box, Detection):
        return box
    try:
        fields: list[Any] = list(box)
        x, y, width, height = (round(float(value)) for value in fields[:4])
        if min(width, height) > 0 and max(abs(x), abs(y), width, height) < _FARTHEST:
            return Detection(x, y, width, height, *fields[4:])
    except TypeError, ValueError, OverflowError:
        pass
    raise InputError(f"a face is a Detection or (x, y, width, height), not {box!r}")


def as_detections(boxes: Iterable[Box] | Box) -> list[Detection]:
    """Any number of faces, or one by itself."""
    if isinstance(boxes, Detection):
        return [boxes]
    items: list[Any] = list(boxes)
    is_one = bool(items) and isinstance(items[0], numbers.Real)
    return [as_detection(box) for box in ([items] if is_one else items)]
