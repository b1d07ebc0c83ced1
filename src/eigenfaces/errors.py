"""The exceptions that this package raises for bad input."""

import importlib
from types import ModuleType


class EigenfacesError(Exception):
    """The base of every error below."""


class InputError(EigenfacesError, ValueError):
    """An argument, a list file or a data set cannot be used."""


class ImageError(InputError, OSError):
    """A picture is empty, damaged, too large or not a picture."""


class ModelError(InputError):
    """A face space, userbase or detector file is damaged, foreign or too new."""


class NoFaceError(InputError):
    """A picture shows no face, or several with none clearly the subject."""


class NotCalibratedError(InputError):
    """There were too few training faces to set a limit, and none was given."""


class MissingFileError(InputError, FileNotFoundError):
    """An input does not exist."""


class UnknownNameError(InputError, KeyError):
    """Nobody of that name is enrolled."""

    __str__ = Exception.__str__  # KeyError would put the message in quotes


class MissingExtraError(EigenfacesError, ImportError):
    """A feature needs an optional dependency."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module.partition('.')[0]}: install the '{extra}' extra "
            f"(pip install 'eigenfaces[{extra}]')"
        ) from error


def check_count(name: str, value: int, most: int | None = None) -> int:
    """`value`, if it is a whole number from 1, up to `most`."""
    if not hasattr(value, "__index__") or value < 1:
        raise InputError(f"{name} must be a whole number from 1, not {value}")
    if most is not None and value > most:
        raise InputError(f"{name} can be at most {most}, not {value}")
    return int(value)


def check_limit(name: str, value: float | None) -> float | None:
    """`value`, if it is None or a number from 0."""
    if value is not None and not value >= 0:
        raise InputError(f"{name} must be zero or more, not {value}")
    return value
