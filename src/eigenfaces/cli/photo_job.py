"""What `findface` does with one photo."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from PIL import Image

from .._utils.types import Picture
from ..albums.batch import Finder
from ..detection.result import Detection
from ..io.formats import format_of
from ..io.images import Decoded, load_image
from ..io.sources import gather
from ..search.find import Search, load_finding_model

if TYPE_CHECKING:
    from ..recognition.userbase import Userbase
    from .outputs import Encoded

LIKE_RATE = 0.01  # as for `verify`: each face is compared with one person
EXCEPT_RATE = 0.001  # a stranger who is spared is a leak
SUFFIXES = {"PNG": "png", "JPEG": "jpg", "WEBP": "webp", "TIFF": "tif", "BMP": "bmp", "TGA": "tga"}
_NEAREST_FORMATS = {"MPO": "JPEG", "HEIF": "JPEG", "AVIF": "JPEG"}


class Outcome(NamedTuple):
    faces: dict[int, Detection]  # those kept, by their number among those found
    found: int
    pictures: dict[str, list[Encoded]]


class PhotoJob:
    """All the work on one photo, so that a worker can do it: faces, and encoded pictures."""

    def __init__(self, options: Namespace, formats: dict[str, str | None]) -> None:
        """`formats` has each kind of result asked for: its file's format, or None for a folder."""
        search = Search(
            load_finding_model(options.space) if options.space else None,
            options.n,
            min_size=options.min_size,
            min_score=options.min_score,
            any_turn=options.any_turn,
            scales=options.scales,
            penalty=options.penalty,
            n_components=options.k,
            max_error=options.max_error,
        )
        self.examples = [entry.picture for entry in gather(options.like or [])]
        self.only: list[str] = []
        self.spared: list[str] = []
        users, rate = _userbase(options, self.examples), options.false_accept_rate
        if users is not None:
            wanted = users.names if options.like else options.only
            self.only = [users._spelling(name) for name in wanted or ()]
            self.spared = [users._spelling(name) for name in getattr(options, "except") or ()]
        if rate is None and options.max_distance is None and (options.like or self.spared):
            rate = LIKE_RATE if options.like else EXCEPT_RATE
        self.finder = Finder(search, users, options.max_distance, rate)
        self.formats, self.folder_format = formats, options.format
        self.margin, self.upright, self.size = options.margin, options.upright, options.size
        self.numbers = options.numbers

    def __call__(self, photo: Picture) -> Outcome:
        search, image = self.finder.search, None
        if "blur" in self.formats:
            from ..draw.hiding import wary

            search = wary(search, image := load_image(photo))
        decoded: Any = Decoded(image or photo)
        found = self.finder.named(decoded, search(decoded))
        faces = {i: f for i, f in enumerate(found, 1) if not self.only or f.name in self.only}
        if not self.formats or (self.only and not faces):
            return Outcome(faces, len(found), {})
        return Outcome(faces, len(found), self._encoded(photo, image, faces))

    def _encoded(
        self, photo: Picture, image: Image.Image | None, faces: dict[int, Detection]
    ) -> dict[str, list[Encoded]]:
        from ..draw.drawing import encode
        from .outputs import Encoded

        usual = {suffix: form for form, suffix in SUFFIXES.items()}.get(self.folder_format, "PNG")
        if self.folder_format == "same":
            own = format_of(str(photo)) or ""
            usual = own if own in SUFFIXES else _NEAREST_FORMATS.get(own, "PNG")
        pictures: dict[str, list[Encoded]] = {}
        for kind, tag, picture in self._pictures(photo, image, faces):
            content = encode(picture, self.formats[kind] or usual)
            pictures.setdefault(kind, []).append(Encoded(f"{tag}.{SUFFIXES[usual]}", content))
        return pictures

    def _pictures(
        self, photo: Picture, image: Image.Image | None, faces: dict[int, Detection]
    ) -> Iterator[tuple[str, str, Image.Image]]:
        from ..draw import drawing
        from .outputs import crop_tag

        if "heatmap" in self.formats:
            from ..draw.heat import draw_heatmap

            yield "heatmap", "heatmap", draw_heatmap(photo, self.finder.search)
        if not (self.formats.keys() & {"mark", "blur"} or ("crop" in self.formats and faces)):
            return
        image = image or load_image(photo)
        if "mark" in self.formats:
            yield (
                "mark",
                "marked",
                drawing.mark(image, faces.values(), self.numbers and list(faces)),
            )
        if "crop" in self.formats:
            for number, face in list(faces.items())[: 1 if self.formats["crop"] else None]:
                cut = drawing.crop(image, face, self.margin or 0, self.upright, self.size)
                yield "crop", crop_tag(number, face.name), cut
        if "blur" in self.formats:
            from ..draw.hiding import MARGIN, blur_except

            hidden = [face for face in faces.values() if face.name not in self.spared]
            spared = [face for face in faces.values() if face.name in self.spared]
            is_own = self.margin is not None and "crop" not in self.formats
            margin = self.margin if is_own else MARGIN
            yield "blur", "blurred", blur_except(image, hidden, spared, margin)


def _userbase(options: Namespace, examples: list[Picture]) -> Userbase | None:
    if not (options.users or options.like):
        return None
    from ..recognition.userbase import Userbase

    if options.users:
        return Userbase.load(options.users)
    name = os.path.splitext(os.path.basename(os.path.abspath(options.like[0])))[0]
    users = Userbase()
    users.enroll_batch(examples, [name] * len(examples), options.cropped)
    return users
