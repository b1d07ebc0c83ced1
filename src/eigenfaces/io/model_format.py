"""The format of model files: versioned .npz, never pickle."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from .._utils.types import Array, Path
from ..errors import EigenfacesError, MissingFileError, ModelError

if TYPE_CHECKING:
    import zipfile  # elsewhere as needed: it is a twentieth of a short run

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 2 << 30
USERBASE = "userbase"


_KIND_PREFIX = "eigenfaces/"
_MAX_COMPRESSION = 100  # real models hardly compress; only a bomb goes beyond this


class Archive:
    """The arrays of a model file, handed out only when their type and shape are as expected."""

    def __init__(self, kind: str, arrays: Mapping[str, Array], prefix: str = "") -> None:
        self.kind = kind
        self._arrays = arrays
        self._prefix = prefix

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._arrays

    def part(self, name: str) -> Archive:
        """A model stored inside this one by `nested`."""
        return Archive(self.text(f"{name}/kind"), self._arrays, f"{self._prefix}{name}/")

    def floats(self, name: str, *shape: int | None, dtype: type = np.float32) -> Array:
        """A finite array. None in `shape` allows any length."""
        array = self._get(name, "f", shape)
        if array.dtype == dtype == np.float16:  # by its exponent: NumPy is slow with this type
            is_sound = int((array.view(np.uint16) & 0x7FFF).max(initial=0)) < 0x7C00
        else:
            largest = min(float(np.finfo(dtype).max), 1e15)
            is_sound = max(float(array.max(initial=0)), -float(array.min(initial=0))) < largest
        if not is_sound:
            raise ValueError(f"'{name}' holds NaN or huge values")
        return np.asarray(array, dtype, order="C")

    def positive(self, name: str, *shape: int | None) -> Array:
        """A float64 array of values above zero."""
        array = self.floats(name, *shape, dtype=float)
        if (array <= 0).any():
            raise ValueError(f"'{name}' is not above zero")
        return array

    def integers(self, name: str, *shape: int | None, dtype: type = np.int64) -> Array:
        return self._get(name, "iub", shape).astype(dtype, copy=False)

    def raw(self, name: str) -> bytes:
        return self._get(name, "u", (None,)).tobytes()

    def text(self, name: str) -> str:
        return str(self._get(name, "U", ()))

    def _get(self, name: str, kinds: str, shape: tuple[int | None, ...]) -> Array:
        if name not in self:
            raise ValueError(f"'{name}' is missing")
        array = self._arrays[self._prefix + name]
        if (
            array.dtype.kind not in kinds
            or array.ndim != len(shape)
            or any(
                wanted not in (None, got) for wanted, got in zip(shape, array.shape, strict=True)
            )
        ):
            raise ValueError(f"'{name}' has type {array.dtype} and shape {array.shape}")
        return array


def nested(name: str, kind: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    """One model's arrays, renamed to be stored inside another's."""
    return {f"{name}/{key}": value for key, value in {"kind": kind, **arrays}.items()}


@contextlib.contextmanager
def read_model(path: Path, *kinds: str) -> Iterator[Archive]:
    """Read a file of one of these kinds. A ValueError in the block reports it as damaged."""
    import zipfile

    name = os.fsdecode(path)
    try:
        with zipfile.ZipFile(path) as file:
            unpacked = sum(entry.file_size for entry in file.infolist())
            if unpacked > min(MAX_MODEL_BYTES, _MAX_COMPRESSION * os.path.getsize(path) + 2**24):
                raise ModelError(
                    f"{name}: unpacks to {unpacked:,} bytes; the limit is {MAX_MODEL_BYTES:,}, "
                    f"or {_MAX_COMPRESSION} times the file's size"
                )
            kind = _kind(file)
            if kind is None:
                raise ModelError(f"{name}: not a file written by eigenfaces")
            version = int(_read_array(file, "version.npy"))
            if version > FORMAT_VERSION:
                raise ModelError(
                    f"{name}: format version {version} is newer than this release reads "
                    f"({FORMAT_VERSION}): upgrade eigenfaces"
                )
            if version < 1:
                raise ValueError(f"there is no format version {version}")
            if kinds and kind not in kinds:
                raise ModelError(f"{name}: this is a {kind}, not a {' or '.join(kinds)}")
            arrays = {key.removesuffix(".npy"): _read_array(file, key) for key in file.namelist()}
    except EigenfacesError:
        raise
    except FileNotFoundError:
        raise MissingFileError(f"{name}: no such file") from None
    except Exception as error:  # zipfile and NumPy raise many kinds
        cause = getattr(error, "strerror", None) or f"damaged, or not a model file ({error})"
        raise ModelError(f"{name}: {cause}") from error
    try:
        yield Archive(kind, arrays)
    except (ValueError, OverflowError, RecursionError) as error:
        raise ModelError(f"{name}: damaged {kind} ({error})") from error


def dump_model(file: IO[bytes], kind: str, arrays: Mapping[str, Any]) -> None:
    np.savez(file, kind=_KIND_PREFIX + kind, version=FORMAT_VERSION, **arrays)


def kind_of(path: Path) -> str | None:
    """The kind of model in a file; None if there is no such file or it holds something else."""
    import zipfile

    try:
        with zipfile.ZipFile(path) as file:
            return _kind(file)
    except Exception:  # zipfile and NumPy raise many kinds
        return None


def _read_array(file: zipfile.ZipFile, name: str) -> Array:
    with file.open(name) as entry:
        return np.asarray(np.lib.format.read_array(entry, allow_pickle=False))


def _kind(file: zipfile.ZipFile) -> str | None:
    if "kind.npy" not in file.namelist() or file.getinfo("kind.npy").file_size > 1024:
        return None
    kind = str(_read_array(file, "kind.npy"))
    return kind.removeprefix(_KIND_PREFIX) if kind.startswith(_KIND_PREFIX) else None
