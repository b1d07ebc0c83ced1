"""Which files are pictures, and opening them with Pillow's own decoders and no other program."""

import contextlib
import functools
import importlib
import os
import struct
import zlib
from collections.abc import Iterator
from typing import IO, Any

from PIL import Image

from ..errors import ImageError, import_extra
from .limits import own_limits

# EPS runs Ghostscript, and IPTC may hold an EPS. Pillow recognizes the rest but cannot decode them.
REFUSED_FORMATS = {"EPS", "IPTC", "WMF", "MPEG", "BUFR", "GRIB", "HDF5"}

# Loading all of Pillow's plugins takes longer than a search.
_USUAL_PLUGINS = {
    **dict.fromkeys((".jpg", ".jpeg"), "Jpeg"),
    **dict.fromkeys((".pgm", ".ppm"), "Ppm"),
    **dict.fromkeys((".tif", ".tiff"), "Tiff"),
    ".png": "Png",
    ".tga": "Tga",
    ".webp": "WebP",
}
_HEIC_SUFFIXES = {".heic", ".heif", ".hif"}
_HEIC_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif", b"ftypmsf")
_RAW_SUFFIXES = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2"}
_RAW = "camera RAW files are not supported; export it as JPEG or TIFF"
_SUBFILE_TYPE, _DNG_VERSION = 254, 50706  # TIFF tags


def has_picture_suffix(name: str) -> bool:
    suffix = _suffix(name)
    is_usual = suffix in _USUAL_PLUGINS or suffix in _HEIC_SUFFIXES or suffix in _RAW_SUFFIXES
    return is_usual or suffix in _readable_suffixes()


def format_of(path: str) -> str | None:
    """Pillow's name for what a file holds; None if that is no picture, or cannot be told."""
    # Pillow raises many kinds of exception.
    with contextlib.suppress(Exception), own_limits(path), open(path, "rb") as file:
        if _is_heic(file.read(12)):
            return "HEIF"
        if image := _identify(file, path):
            return image.format
    return None


def open_picture(file: IO[bytes], name: str) -> Image.Image:
    """The main picture of a file, not yet decoded."""
    start = file.read(12)
    image = _identify(file, name)
    if image is None and _is_heic(start):
        import_extra("pillow_heif", "heic", f"{name}: reading HEIC").register_heif_opener()
        image = _identify(file, name)
    is_tiff = image is not None and image.format == "TIFF"
    if _suffix(name) in _RAW_SUFFIXES and (image is None or is_tiff):
        raise ImageError(f"{name}: {_RAW}")
    if image is None:
        cause = "not a picture, or its header is damaged" if start else "the file is empty"
        if start.startswith((b"%!", b"%PDF")):
            cause = "PostScript and PDF are not supported; export it as PNG or JPEG"
        raise ImageError(f"{name}: {cause}")
    if is_tiff and (start[8:10] == b"CR" or not _seek_main_picture(image)):  # Canon's mark
        raise ImageError(f"{name}: {_RAW}")
    return image


def without_metadata(content: bytes) -> bytes:
    """A PNG or JPEG file with only its pixels and EXIF: bad metadata makes Pillow give up."""
    if content.startswith(b"\x89PNG"):
        return content[:8] + b"".join(_needed_chunks(content))
    if content.startswith(b"\xff\xd8"):
        return content[:2] + b"".join(_needed_segments(content))
    return content


def _needed_chunks(png: bytes) -> Iterator[bytes]:
    at = 8
    while at < len(png):
        chunk = png[at : at + 12 + int.from_bytes(png[at : at + 4])]
        at += len(chunk)
        is_whole = zlib.crc32(chunk[4:-4]).to_bytes(4) == chunk[-4:]
        if not chunk[4:5].islower() or (chunk[4:8] in (b"tRNS", b"eXIf") and is_whole):
            yield chunk


def _needed_segments(jpeg: bytes) -> Iterator[bytes]:
    at = 2
    while b"\xff\xc0" <= jpeg[at : at + 2] <= b"\xff\xfe" and jpeg[at + 1] != 0xDA:  # until a scan
        segment = jpeg[at : at + 2 + int.from_bytes(jpeg[at + 2 : at + 4])]
        at += len(segment)
        if segment[1] < 0xE0 or segment[4:].startswith((b"Exif", b"Adobe")):
            yield segment
    yield jpeg[at:]


def _identify(file: IO[bytes], name: str) -> Image.Image | None:
    """`Image.open`, without the plugins of `REFUSED_FORMATS`, and importing few.

    The plugins are not told the file's name: they would map a turned TIFF in the wrong shape.
    """
    file.seek(0)
    start, plugin = file.read(16), _USUAL_PLUGINS.get(_suffix(name))
    usual = functools.partial(importlib.import_module, f"PIL.{plugin}ImagePlugin")
    for load_plugins in (usual if plugin else Image.preinit, Image.init):
        load_plugins()
        for form, (factory, accepts) in list(Image.OPEN.items()):
            with contextlib.suppress(SyntaxError, IndexError, TypeError, struct.error):
                verdict = accepts is None or accepts(start)  # text says why it cannot be read
                if form not in REFUSED_FORMATS and verdict and not isinstance(verdict, str):
                    file.seek(0)
                    return factory(file, "")
    return None


def _seek_main_picture(tiff: Any) -> bool:
    """Move past thumbnails. False for RAW, whose main picture is not among the pages."""
    with contextlib.suppress(EOFError):
        while _DNG_VERSION not in tiff.tag_v2:
            if not tiff.tag_v2.get(_SUBFILE_TYPE, 0) & 1:
                return True
            tiff.seek(tiff.tell() + 1)
    return False


def _is_heic(start: bytes) -> bool:
    return start[4:].startswith(_HEIC_BRANDS)


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()


@functools.cache
def _readable_suffixes() -> set[str]:
    forms = Image.registered_extensions().items()
    readable = (Image.OPEN.keys() | {"MPO"}) - REFUSED_FORMATS
    return {suffix for suffix, form in forms if form in readable}
