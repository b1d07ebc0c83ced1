"""Find, recognize and verify faces with eigenfaces.

Bring your own `FaceSpace` and you get the textbook method; bring none and you get the bundled
models.
"""

import importlib
from typing import TYPE_CHECKING, Any

from .errors import (
    EigenfacesError,
    ImageError,
    InputError,
    MissingExtraError,
    MissingFileError,
    ModelError,
    NoFaceError,
    NotCalibratedError,
    UnknownNameError,
)

if TYPE_CHECKING:
    from .batch import PhotoResult, find_faces_batch
    from .detection import Detection
    from .detector import Detector
    from .drawing import crop, mark
    from .evaluation import evaluate_detection, evaluate_recognition, evaluate_verification
    from .gradient_space import GradientSpace
    from .heat import heatmap
    from .progress import show_progress
    from .search import find_faces
    from .space import FaceSpace
    from .textbook import face_map
    from .threads import thread_limit
    from .userbase import Match, Userbase

# Modules load on first use, so that each command pays only for what it runs.
_HOMES = {
    "Detection": "detection",
    "Detector": "detector",
    "FaceSpace": "space",
    "GradientSpace": "gradient_space",
    "Match": "userbase",
    "PhotoResult": "batch",
    "Userbase": "userbase",
    "crop": "drawing",
    "evaluate_detection": "evaluation",
    "evaluate_recognition": "evaluation",
    "evaluate_verification": "evaluation",
    "face_map": "textbook",
    "find_faces": "search",
    "find_faces_batch": "batch",
    "heatmap": "heat",
    "mark": "drawing",
    "show_progress": "progress",
    "thread_limit": "threads",
}

__all__ = [
    "Detection",
    "Detector",
    "EigenfacesError",
    "FaceSpace",
    "GradientSpace",
    "ImageError",
    "InputError",
    "Match",
    "MissingExtraError",
    "MissingFileError",
    "ModelError",
    "NoFaceError",
    "NotCalibratedError",
    "PhotoResult",
    "UnknownNameError",
    "Userbase",
    "crop",
    "evaluate_detection",
    "evaluate_recognition",
    "evaluate_verification",
    "face_map",
    "find_faces",
    "find_faces_batch",
    "heatmap",
    "mark",
    "show_progress",
    "thread_limit",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
