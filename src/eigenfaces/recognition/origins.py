"""Where each enrolled picture came from, and how the same picture is known again."""

import array
import contextlib
import hashlib
import json
import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._utils.types import Array, Path, Picture
from ..detection.result import Detection
from ..io.model_format import Archive
from ..spaces.gallery import Gallery

_ROUNDING = 1e-4  # of a code's largest value: what differs between batches and processors


class EnrolledPicture(NamedTuple):
    """Where one of a person's pictures came from.

    Attributes
    ----------
    image : str or None
        The file's absolute path. None if it was given in memory, or enrolled by release 0.1.0.
    face : int or None
        The face's number in that photo, from 1, if it was picked from those found.

    Examples
    --------
    >>> users.pictures("Ann")
    [EnrolledPicture(image=None, face=None)]
    """

    image: str | None
    face: int | None


class Origin(NamedTuple):
    """What is kept of a picture besides its code. Zero stands for what is not known."""

    path: str | None = None
    file: int = 0  # digest of the file, which outlasts a change of detector or processor
    pixels: int = 0  # digest of the face as it was cut out, however it was given
    number: int = 0
    x: int = 0  # the corner of a picked face's box
    y: int = 0

    @classmethod
    def of(cls, picture: Picture) -> Origin:
        """Of a whole picture, before any face is cut out."""
        if not isinstance(picture, str | os.PathLike):
            return cls()
        digest = 0
        if os.path.isfile(picture):  # a pipe cannot be read twice
            with contextlib.suppress(OSError), open(picture, "rb") as file:
                digest = _shortened(hashlib.file_digest(file, "sha256").digest())
        return cls(os.path.abspath(picture), digest)

    def cut(self, pixels: Array) -> Origin:
        content = np.ascontiguousarray(pixels, np.float32).data
        return self._replace(pixels=_shortened(hashlib.sha256(content).digest()))

    def picked(self, number: int, face: Detection) -> Origin:
        return self._replace(number=number, x=face.x, y=face.y)

    @property
    def marks(self) -> Iterator[Hashable]:
        """Two pictures that share one of these are the same."""
        if self.pixels:
            yield self.pixels
        if self.file:
            yield self.file, bool(self.number), self.x, self.y

    def __str__(self) -> str:
        name = self.path or "the picture"
        return f"{name}, face {self.number}" if self.number else name


class Origins:
    """An origin for each picture of a gallery. Adding and finding do not scan the others."""

    def __init__(self, origins: Iterable[Origin] = ()) -> None:
        # As they are stored: an object for each would take longer to make than the file to read.
        self._paths: list[str | None] = []
        self._numbers = array.array("q")
        self._pictures: dict[Hashable, int] | None = None
        self._undigested: tuple[Array, Array] | None = None
        for origin in origins:
            self.add(origin)

    def __getitem__(self, picture: int) -> Origin:
        start = picture * _NUMBERS
        return Origin(self._paths[picture], *self._numbers[start : start + _NUMBERS])

    def __iter__(self) -> Iterator[Origin]:
        columns = (self._numbers[i::_NUMBERS] for i in range(_NUMBERS))
        return map(Origin, self._paths, *columns, strict=True)

    def add(self, origin: Origin) -> None:
        if self._pictures is not None:
            self._pictures.update(dict.fromkeys(origin.marks, len(self._paths)))
        if not origin.pixels:
            self._undigested = None
        self._paths.append(origin.path)
        self._numbers.extend(origin[1:])

    def find(self, origin: Origin) -> list[int]:
        """The pictures that have one of these digests."""
        if self._pictures is None:
            self._pictures = {key: i for i, own in enumerate(self) for key in own.marks}
        return [self._pictures[key] for key in origin.marks if key in self._pictures]

    def find_undigested(self, code: Array, gallery: Gallery) -> list[int]:
        """The first release kept no digests, so its pictures are known by their codes."""
        if self._undigested is None:
            pictures = np.flatnonzero([not origin.pixels for origin in self])
            firsts = gallery.codes(pictures)[:, 0]
            self._undigested = pictures[firsts.argsort()], np.sort(firsts)
        pictures, firsts = self._undigested
        if not len(pictures):
            return []
        reach = _ROUNDING * np.abs(code).max()
        start, stop = (
            firsts.searchsorted(code[0] - reach),
            firsts.searchsorted(code[0] + reach, "right"),
        )
        near = pictures[start:stop]
        return list(near[np.abs(gallery.codes(near) - code).max(axis=1) <= reach])

    def from_file(self, path: Path, among: Sequence[int]) -> list[int]:
        """Those of these pictures that came from that path, or else from a file like that one."""
        wanted, paths = Origin.of(path), {os.path.abspath(path), os.path.realpath(path)}
        return [i for i in among if self[i].path in paths] or [
            i for i in among if self[i].file == wanted.file != 0
        ]

    def arrays(self) -> dict[str, Any]:
        return {
            "paths": np.frombuffer(json.dumps(self._paths).encode(), np.uint8),
            "origins": np.array(self._numbers, np.int64).reshape(-1, _NUMBERS),
        }

    @classmethod
    def from_archive(cls, archive: Archive, count: int) -> Origins:
        if "origins" not in archive:
            return cls([Origin()] * count)
        paths = json.loads(archive.raw("paths"))
        if not isinstance(paths, list) or not set(map(type, paths)) <= {str, type(None)}:
            raise ValueError("its paths are not a list of text")
        if len(paths) != count:
            raise ValueError("its pictures and paths do not match")
        origins = cls()
        origins._paths = paths
        origins._numbers.frombytes(archive.integers("origins", count, _NUMBERS).tobytes())
        return origins


_NUMBERS = len(Origin._fields) - 1


def _shortened(digest: bytes) -> int:
    return int.from_bytes(digest[:8], signed=True)
