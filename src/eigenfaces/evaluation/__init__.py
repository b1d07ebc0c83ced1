"""Experiments: each is one function that returns plain data."""

from .detection import evaluate_detection
from .recognition import evaluate_recognition
from .verification import evaluate_verification

__all__ = ["evaluate_detection", "evaluate_recognition", "evaluate_verification"]
