"""The one image loader: any picture becomes upright pixels from 0 to 255."""

import contextlib
import io
import math
import os
import weakref
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np
from PIL import Image

from .._ext import dispatch
from .._utils.threads import threads_for
from .._utils.types import Array, Picture, Size
from ..errors import EigenfacesError, ImageError, MissingFileError
from .formats import REFUSED_FORMATS, open_picture, without_metadata
from .limits import MAX_PIXELS, check_picture_size, own_limits
from .scale import scaled

_PHOTOMETRIC_TAG, _ORIENTATION_TAG = 262, 274
_WHITE_IS_ZERO = 0
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_CARELESS_ALPHA = (None, "TGA", "BMP", "DIB")  # many writers of these leave it all zero
_BYTES = bytes | bytearray | memoryview

# What was read from streams that cannot be rewound, for the next step that is given one.
_drained: weakref.WeakKeyDictionary[Any, bytes] = weakref.WeakKeyDictionary()


class Decoded:
    """A picture that several steps read. It is decoded again only if one needs it finer."""

    def __init__(self, picture: Picture | Decoded) -> None:
        self.picture = picture
        self._last: tuple[Array, Size] | None = None

    def reduced(self, needed_scale: Callable[[Size], float]) -> tuple[Array, Size]:
        if self._last is not None:
            grey, size = self._last
            if grey.shape[1] >= min(needed_scale(size), 1) * size[0]:
                return self._last
        self._last = load_reduced(self.picture, needed_scale)
        return self._last


def describe(picture: object) -> str:
    """What to call a picture in a message."""
    if isinstance(picture, Decoded):
        return describe(picture.picture)
    for name in (picture, getattr(picture, "filename", None), getattr(picture, "name", None)):
        if isinstance(name, str | os.PathLike) and (name or name is picture):
            return os.fsdecode(name)
    return "the picture"


def is_picture(value: object) -> bool:
    """Whether `value` is one picture, other than a path, and not a stack or a collection."""
    if isinstance(value, np.ndarray):
        return value.ndim == 2 or (value.ndim == 3 and value.shape[2] <= 4)
    return isinstance(value, Image.Image | _BYTES) or is_stream(value)


def is_stream(value: object) -> bool:
    return hasattr(value, "read")


def snapshot(picture: Any) -> Any:
    """A picture that stays as it is now, though its giver reuses the buffer or closes the file."""
    if isinstance(picture, np.ndarray):
        return picture.copy() if picture.size <= 4 * MAX_PIXELS else picture
    if isinstance(picture, _BYTES):
        return bytes(picture)
    copy: Any = picture
    with contextlib.suppress(EigenfacesError), _naming_errors(picture):  # its reader reports it
        if isinstance(picture, Image.Image):
            copy = _decode(picture)[0].copy()
        elif is_stream(picture):
            copy = io.BytesIO(_content(picture))
    if copy is not picture:
        copy.filename = describe(picture)
    return copy


def load_grey(picture: Picture | Decoded) -> Array:
    """Upright grey pixels, (h, w) and contiguous: uint8, or float32 if the source is finer."""
    return load_reduced(picture, lambda size: 1.0)[0]


def load_reduced(
    picture: Picture | Decoded, needed_scale: Callable[[Size], float]
) -> tuple[Array, Size]:
    """Like `load_grey`, but a JPEG file may be decoded at no less than the scale needed.

    Also returns the size of the upright original.
    """
    if isinstance(picture, Decoded):
        return picture.reduced(needed_scale)
    if isinstance(picture, np.ndarray):
        grey = _to_grey(_from_array(picture))
        return grey, (grey.shape[1], grey.shape[0])
    with _naming_errors(picture):
        image, stored = _decode(picture, needed_scale)
        grey = _to_grey(_plain(image))
        if (turn := _turn(image)) is not None:
            grey = np.asarray(Image.fromarray(grey).transpose(turn))
        return grey, stored if grey.shape[::-1] == image.size else stored[::-1]


def load_image(picture: Picture) -> Image.Image:
    """An upright 8-bit image: L, RGB or RGBA. It may be the caller's own, so do not change it."""
    if isinstance(picture, np.ndarray):
        return _to_image(_from_array(picture))
    with _naming_errors(picture):
        image = _decode(picture)[0]
        plain = _to_image(_plain(image))
        if image.mode not in ("RGB", "RGBA") and plain is not image:
            plain.info.pop("icc_profile", None)  # it described the other colours
        if (turn := _turn(image)) is not None:
            plain = plain.transpose(turn)
            plain.info = {key: plain.info[key] for key in plain.info.keys() & {"icc_profile"}}
        return plain


def flattened(image: Image.Image, mode: str) -> Image.Image:
    """An image in a mode without alpha, as it looks on white."""
    if image.mode != "RGBA":
        return image if image.mode == mode else image.convert(mode)
    flat = Image.new(mode, image.size, "white")
    flat.paste(image.convert(mode), mask=image)
    return flat


def resize(grey: Array, size: Size) -> Array:
    """Grey pixels resampled with antialiasing to (width, height), as float32."""
    if grey.shape == size[::-1]:
        return np.asarray(grey, np.float32)
    out = np.empty(size[::-1], np.float32)
    dispatch.kernels.resample(grey, out, threads_for(3 * (grey.size + out.size)))
    return out


def to_bytes(pixels: Array) -> Array:
    """Pixels on the 0..255 scale, rounded to uint8."""
    if pixels.dtype == np.uint8:
        return pixels
    return np.asarray(np.rint(pixels).clip(0, 255), np.uint8)


def _from_array(array: Array) -> Image.Image | Array:
    if not is_picture(array) or array.size == 0:
        raise ImageError(
            f"a picture's shape is (height, width) or (height, width, 1 to 4), not {array.shape}"
        )
    check_picture_size("the picture", (array.shape[1], array.shape[0]))
    if array.ndim == 2:
        return scaled(array)
    pixels = scaled(array[..., 0] if array.shape[2] < 3 else array[..., :3])
    # A constant last channel is padding. Otherwise its largest value stands for opaque.
    if array.shape[2] % 2 or (alpha := scaled(array[..., -1])).min() == alpha.max():
        return pixels
    image = _to_image(pixels).convert("RGBA")
    image.putalpha(_to_image(alpha * np.float32(255 / alpha.max())))
    return _plain(image)


def _to_image(pixels: Image.Image | Array) -> Image.Image:
    return pixels if isinstance(pixels, Image.Image) else Image.fromarray(to_bytes(pixels))


def _to_grey(pixels: Image.Image | Array) -> Array:
    if isinstance(pixels, np.ndarray) and pixels.ndim == 2:
        return np.require(pixels, requirements=["C", "A", "E"])
    if isinstance(pixels, np.ndarray):
        return dispatch.kernels.luma(to_bytes(pixels), threads_for(3 * pixels.size))
    return np.asarray(flattened(pixels, "L"))


def _plain(image: Image.Image) -> Image.Image | Array:
    """An L, RGB or RGBA image; or an array, since Pillow clips deep pixels when it converts."""
    if image.mode[0] in "IF":
        return scaled(np.asarray(image))
    if not image.has_transparency_data:
        return image if image.mode in ("L", "RGB") else image.convert("RGB")
    plain = image.convert("RGBA")
    alpha = plain.getchannel("A")
    if image.format in _CARELESS_ALPHA and not alpha.getbbox():
        return plain.convert("RGB")
    # What is wholly transparent must not come back in a crop or a JPEG.
    plain.paste((255, 255, 255, 0), mask=alpha.point([255] + [0] * 255))
    return plain


def _turn(image: Image.Image) -> Image.Transpose | None:
    with contextlib.suppress(Exception):  # unusable EXIF, of any kind, does not spoil the pixels
        return _TURNS.get(image.getexif().get(_ORIENTATION_TAG, 1))
    return None


def _decode(
    picture: Any, needed_scale: Callable[[Size], float] = lambda size: 1.0
) -> tuple[Image.Image, Size]:
    """The loaded image, not yet turned, and its size before any reduction."""
    name = describe(picture)
    if isinstance(picture, Image.Image):
        if picture.format in REFUSED_FORMATS and getattr(picture, "tile", None):
            raise ImageError(f"{name}: {picture.format} is not supported; export it as PNG")
        return _load(picture, name, 1)
    with _as_file(picture) as file:
        try:
            image = open_picture(file, name)
            return _load(image, name, needed_scale(image.size))
        except OSError, ValueError, SyntaxError:
            file.seek(0)
            if not file.read(4).startswith((b"\x89PNG", b"\xff\xd8")):
                raise
            file.seek(0)
            image = open_picture(io.BytesIO(without_metadata(file.read())), name)
            return _load(image, name, needed_scale(image.size))


def _load(image: Image.Image, name: str, scale: float) -> tuple[Image.Image, Size]:
    size = image.size
    check_picture_size(name, size)
    if min(size) == 0:
        raise ImageError(f"{name}: the picture has no pixels")
    if image.format == "TIFF":
        image = _load_tiff(image)
    elif scale <= 0.5 and image.format in ("JPEG", "MPO"):  # HEIC's draft is its thumbnail
        image.draft("L", (math.ceil(size[0] * scale), math.ceil(size[1] * scale)))
        image.load()
        return image, size
    image.load()
    return image, image.size


def _load_tiff(tiff: Any) -> Image.Image:
    tags, filename = tiff.tag_v2, tiff.filename
    tiff.filename = ""  # or Pillow maps a turned picture in the wrong shape
    try:
        tiff.load()
    finally:
        tiff.filename = filename
    if tiff.mode[0] in "IF" and tags.get(_PHOTOMETRIC_TAG) == _WHITE_IS_ZERO:
        return Image.fromarray(255 - scaled(np.asarray(tiff)))  # Pillow inverts only up to 8 bits
    image: Image.Image = tiff
    return image


def _as_file(picture: Any) -> IO[bytes]:
    if isinstance(picture, str | os.PathLike):
        file = open(picture, "rb")  # noqa: SIM115
        if file.seekable():
            return file
        with file:
            return io.BytesIO(file.read())
    if not is_picture(picture):
        raise ImageError(
            "a picture is a path, bytes, a binary file, a Pillow image or an array, "
            f"not {type(picture).__name__}"
        )
    return io.BytesIO(_content(picture) if is_stream(picture) else picture)


def _content(stream: Any) -> bytes:
    """All of a file object, which is left where it was."""
    if isinstance(stream, io.TextIOBase) or getattr(stream, "closed", False):
        if stream in _drained:
            return _drained[stream]
        raise ImageError(f"{describe(stream)}: the file must be open, in binary mode ('rb')")
    try:
        place = stream.tell()
        stream.seek(0)
    except AttributeError, OSError:
        if content := stream.read():
            _drained[stream] = content
        return _drained.get(stream, b"")
    content = stream.read()
    stream.seek(place)
    return bytes(content)


@contextlib.contextmanager
def _naming_errors(picture: object) -> Iterator[None]:
    """Whatever goes wrong in the block names the file. Our limits on its size apply."""
    try:
        with own_limits(describe(picture)):
            yield
    except EigenfacesError, MemoryError:
        raise
    except FileNotFoundError:
        raise MissingFileError(f"{describe(picture)}: no such file") from None
    except Exception as error:  # Pillow's decoders raise many kinds
        cause = getattr(error, "strerror", None) or f"damaged or cut off ({error})"
        raise ImageError(f"{describe(picture)}: {cause}") from error
