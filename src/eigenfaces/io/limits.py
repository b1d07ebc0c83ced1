"""The limits on a picture's size, which stand in for Pillow's while this package decodes."""

import contextlib
import contextvars
import math
from collections.abc import Iterator
from typing import Any

from PIL import Image

from .._utils.types import Size
from ..errors import ImageError

MAX_PIXELS = 250_000_000
MAX_SIDE = 65_535
_PILLOWS_LIMIT = 89_478_485  # unless the program has changed it

_decoding: contextvars.ContextVar[str | None] = contextvars.ContextVar("decoding", default=None)


def check_picture_size(name: str, size: Size) -> None:
    most = MAX_PIXELS
    if (Image.MAX_IMAGE_PIXELS or math.inf) < _PILLOWS_LIMIT:  # as Pillow would apply it
        most = 2 * int(Image.MAX_IMAGE_PIXELS or 0)
    if size[0] * size[1] > most or max(size) > MAX_SIDE:
        raise ImageError(
            f"{name}: {size[0]}x{size[1]} pixels is too large; the limits are {most:,} pixels "
            f"and {MAX_SIDE:,} a side"
        )


@contextlib.contextmanager
def own_limits(name: str) -> Iterator[None]:
    """In this block and thread, Pillow's decoders apply these limits to the file of that name."""
    token = _decoding.set(name)
    try:
        yield
    finally:
        _decoding.reset(token)


def _bomb_check(size: Size, **options: Any) -> None:
    if (name := _decoding.get()) is None:
        _pillows_check(size, **options)
    else:
        check_picture_size(name, size)


# Pillow's limit is below a phone's 200 megapixels, and its setting holds for the whole process.
# Through this, the rest of the program keeps it.
_pillows_check = Image._decompression_bomb_check
vars(Image)["_decompression_bomb_check"] = _bomb_check
