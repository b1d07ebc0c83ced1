import io
import struct
import subprocess
import sys
import warnings
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import eigenfaces as ef
from eigenfaces.io.images import load_grey, load_image, load_reduced


def assert_same_faces(picture, twin, tolerance=0):
    (got,), (wanted,) = ef.find_faces(picture), ef.find_faces(twin)
    assert got[:4] == pytest.approx(wanted[:4], abs=tolerance)
    crops = [np.asarray(ef.crop(p, wanted).convert("L"), float) for p in (picture, twin)]
    assert np.abs(crops[0] - crops[1]).mean() <= 2 * tolerance


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("suffix", "zoom"), [("png", 1), ("tiff", 1), ("jpg", 1), ("jpg", 14)])
def test_exif_orientations(tmp_path, astronaut, orientation, suffix, zoom):
    exif, upright = Image.Exif(), astronaut.resize((256 * zoom, 200 * zoom))
    exif[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)
    stored = upright.copy()
    stored.info["exif"] = exif.tobytes()
    exif[0x0112] = orientation
    options = {"quality": 95} if suffix == "jpg" else {}
    ImageOps.exif_transpose(stored).save(tmp_path / f"a.{suffix}", exif=exif, **options)
    assert_same_faces(tmp_path / f"a.{suffix}", upright, 2 * zoom * (suffix == "jpg"))


@pytest.mark.parametrize("suffix", ["png", "tiff", "pgm"])
@pytest.mark.parametrize("full", [65535, 4095])
def test_deep_pixels(tmp_path, astronaut, suffix, full):
    grey = astronaut.convert("L")
    deep = np.rint(np.asarray(grey) * (full / 255)).astype(np.uint16)
    if suffix == "pgm":
        header = f"P5 256 200 {full}\n".encode()
        (tmp_path / "a.pgm").write_bytes(header + deep.astype(">u2").tobytes())
    else:
        Image.fromarray(deep).save(tmp_path / f"a.{suffix}")
    if full == 65535 or suffix == "pgm":
        assert_same_faces(tmp_path / f"a.{suffix}", grey, full < 65535)
    assert len(ef.find_faces(tmp_path / f"a.{suffix}")) == 1


@pytest.mark.parametrize(
    ("mode", "name", "options", "tolerance"),
    [
        ("P", "a.png", {}, 3),
        ("P", "subject01.happy", {"format": "GIF"}, 3),
        ("CMYK", "a.JPG", {"quality": 95}, 2),
        ("LA", "a.png", {}, 0),
        ("RGBA", "Zoë and 李.png", {}, 0),
        ("RGB", "no extension", {"format": "WEBP", "lossless": True}, 0),
        ("RGB", "a.tga", {"orientation": 1, "rle": True}, 0),
        ("RGB", "a.TGA", {"orientation": -1}, 0),
    ],
)
def test_modes_and_formats(tmp_path, astronaut, mode, name, options, tolerance):
    (astronaut.quantize() if mode == "P" else astronaut.convert(mode)).save(
        tmp_path / name, **options
    )
    assert_same_faces(tmp_path / name, astronaut, tolerance)


@pytest.mark.parametrize("origin", [0x00, 0x10, 0x20, 0x30])
def test_tga_origins_with_zero_alpha(tmp_path, astronaut, origin):
    pixels = np.asarray(astronaut)[:: 1 if origin & 0x20 else -1, :: -1 if origin & 0x10 else 1]
    header = struct.pack("<3B9x2H2B", 0, 0, 2, 256, 200, 32, origin | 8)
    (tmp_path / "a.tga").write_bytes(
        header + np.pad(pixels[..., ::-1], [(0, 0)] * 2 + [(0, 1)]).tobytes()
    )
    assert_same_faces(tmp_path / "a.tga", astronaut)
    assert ef.mark(tmp_path / "a.tga", []).mode == "RGB"


def test_heic(tmp_path, astronaut, run):
    pytest.importorskip("pillow_heif").from_pillow(astronaut).save(tmp_path / "a.heic", quality=95)
    assert "score=" in run("findface", tmp_path / "a.heic").stdout


def test_heic_without_the_extra_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(60))
    with pytest.raises(ef.MissingExtraError, match=r"a\.heic.*'heic' extra"):
        ef.find_faces(tmp_path / "a.heic")


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a.astype(np.uint16) * 257,
        lambda a: a / 255,
        lambda a: a.astype(np.float32),
        lambda a: a.astype(">i4"),
        lambda a: a[..., None],
        lambda a: np.dstack([a] * 3) / 255,
        lambda a: np.broadcast_to(a, a.shape),
        lambda a: np.asfortranarray(a),
        lambda a: a.repeat(2, axis=1)[:, ::2],
    ],
)
def test_arrays(astronaut, convert):
    grey = np.array(astronaut.convert("L"))
    np.testing.assert_allclose(load_grey(convert(grey)), grey, atol=1e-3)
    assert_same_faces(convert(grey), grey)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (None, "NoneType"),
        (np.full((30, 30), np.nan), "NaN"),
        (np.zeros(30), "shape"),
        (np.zeros((3, 30, 30)), "shape"),
        (np.zeros((0, 30)), "shape"),
        (np.zeros((30, 30), complex), "complex"),
        (np.broadcast_to(np.uint8(0), (20000, 20000)), "too large"),
    ],
)
def test_bad_arrays(value, message):
    with pytest.raises(ef.ImageError, match=message):
        ef.find_faces(value)


def png_header(width, height):
    chunk = b"IHDR" + struct.pack(">2I5B", width, height, 8, 0, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n\0\0\0\x0d"
        + chunk
        + struct.pack(">I", zlib.crc32(chunk))
        + b"\0\0\0\0IDAT"
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"hello", "not a picture"),
        (png_header(16000, 16000), "too large"),
        (png_header(60000, 60000), "too large"),
        (png_header(50, 50), "cut off"),
    ],
)
def test_bad_files_are_named(tmp_path, content, message):
    (tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(ef.ImageError, match=rf"bad\.png: .*{message}"):
        ef.find_faces(tmp_path / "bad.png")


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TGA", "PPM", "GIF", "WEBP", "BMP"])
def test_cut_off_files_are_refused(tmp_path, astronaut, form):
    file = io.BytesIO()
    astronaut.save(file, form)
    (tmp_path / "cut").write_bytes(file.getvalue()[: file.tell() * 2 // 3])
    with pytest.raises(ef.ImageError, match="cut"):
        ef.find_faces(tmp_path / "cut")


@pytest.mark.filterwarnings("error")
def test_200_megapixels(tmp_path, astronaut):
    large = (
        astronaut.convert("L").resize((1020, 765)).resize((16320, 12240), Image.Resampling.NEAREST)
    )
    large.save(tmp_path / "large.jpg")
    filters, limit = list(warnings.filters), Image.MAX_IMAGE_PIXELS
    assert len(ef.find_faces(tmp_path / "large.jpg")) == 1
    large.save(tmp_path / "large.tif", compression="packbits")
    assert load_grey(tmp_path / "large.tif").shape == (12240, 16320)
    assert (warnings.filters, Image.MAX_IMAGE_PIXELS) == (filters, limit)
    with pytest.raises(Image.DecompressionBombError):  # the program's own reading is still guarded
        Image.open(tmp_path / "large.jpg")


def test_a_lower_limit_given_to_pillow_holds(folder, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(ef.ImageError, match="too large"):
        ef.find_faces("photo.png")


@pytest.mark.parametrize("orientation", range(5, 9))
@pytest.mark.parametrize("mode", ["L", "P", "RGBA", "CMYK", "I;16"])
def test_turned_uncompressed_tiffs(tmp_path, astronaut, orientation, mode):
    upright, exif = astronaut.convert("L").convert(mode), Image.Exif()
    exif[0x0112] = orientation
    undo = {5: "TRANSPOSE", 6: "ROTATE_90", 7: "TRANSVERSE", 8: "ROTATE_270"}[orientation]
    upright.transpose(Image.Transpose[undo]).save(tmp_path / "a.tif", exif=exif)
    with Image.open(tmp_path / "a.tif") as opened:
        for picture in (tmp_path / "a.tif", opened):
            np.testing.assert_array_equal(load_grey(picture), load_grey(upright))


def test_white_is_zero_in_16_bits(tmp_path, astronaut):
    grey = np.asarray(astronaut.convert("L"))
    negative = (255 - grey).astype(np.uint16) * 257
    tifffile.imwrite(tmp_path / "a.tif", negative, photometric="miniswhite")
    np.testing.assert_allclose(load_grey(tmp_path / "a.tif"), grey, atol=1e-3)


def test_a_thumbnail_is_never_searched(tmp_path, astronaut):
    grey = np.asarray(astronaut.convert("L"))
    for name, below in (("pages.tif", None), ("raw.tif", 1), ("camera.nef", 1)):
        with tifffile.TiffWriter(tmp_path / name) as tiff:
            tiff.write(grey[::4, ::4], subfiletype=1, subifds=below)
            tiff.write(grey)
    np.testing.assert_array_equal(load_grey(tmp_path / "pages.tif"), grey)
    for name in ("raw.tif", "camera.nef"):
        with pytest.raises(ef.ImageError, match=f"{name}: camera RAW"):
            ef.find_faces(tmp_path / name)


def test_heic_is_not_reduced_to_its_thumbnail(tmp_path, astronaut):
    heif = pytest.importorskip("pillow_heif").from_pillow(astronaut)
    heif.info["thumbnails"] = [128]
    heif.save(tmp_path / "a.heic")
    assert load_reduced(tmp_path / "a.heic", lambda size: 0.25)[0].shape == (200, 256)


@pytest.mark.parametrize("kind", ["png", "webp", "tif", "tga", "image", "array", "floats", "LA"])
def test_what_is_transparent_is_not_there(tmp_path, astronaut, kind):
    twins = np.tile(np.asarray(astronaut.convert("RGBA")), (1, 2, 1))
    twins[:, 256:, 3] = 0
    image = Image.fromarray(twins)
    picture = {"image": image, "array": twins, "floats": twins / 255, "LA": image.convert("LA")}
    if kind not in picture:
        picture[kind] = tmp_path / f"a.{kind}"
        image.save(picture[kind], lossless=True, exact=True)
    (face,) = ef.find_faces(picture[kind])
    assert face.x < 256
    hidden = ef.crop(picture[kind], face._replace(x=face.x + 256))
    assert hidden.convert("L").getextrema() == (255, 255)


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


LONG = zlib.compress(bytes(3 << 20))


@pytest.mark.parametrize(
    ("form", "at", "metadata"),
    [
        ("PNG", 33, chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + LONG)),
        ("PNG", -12, chunk(b"zTXt", b"Comment\0\0" + LONG)),
        ("PNG", 33, chunk(b"iCCP", b"Profile\0\0" + LONG)),
        ("PNG", 33, chunk(b"tEXt", b"Title\0x")[:-1] + b"?"),
        ("PNG", 33, chunk(b"eXIf", b"no byte order")),
        ("JPEG", 2, b"\xff\xe1\0\x10Exif\0\0nonsense"),
        ("JPEG", 2, b"\xff\xe2\0\x0eICC_PROFILE\0"),
    ],
    ids=range(7),
)
def test_bad_metadata_does_not_spoil_the_pixels(astronaut, form, at, metadata):
    file = io.BytesIO()
    astronaut.save(file, form, dpi=(72, 72))
    whole = file.getvalue()
    np.testing.assert_array_equal(load_grey(whole[:at] + metadata + whole[at:]), load_grey(whole))


def test_postscript_starts_no_program(tmp_path, astronaut, monkeypatch):
    astronaut.save(tmp_path / "page.jpg", "EPS")
    started = []
    monkeypatch.setattr(subprocess, "Popen", lambda *line, **_: started.append(line))
    with Image.open(tmp_path / "page.jpg") as opened:
        for picture in (tmp_path / "page.jpg", opened):
            with pytest.raises(ef.ImageError, match=r"page\.jpg: .*not supported"):
                ef.find_faces(picture)
    assert not started


SCALES = {
    "10 bits": lambda a: np.rint(a * (1023 / 255)).astype(np.uint16),
    "10 bits in floats": lambda a: a * (1023 / 255),
    "12 bits": lambda a: np.rint(a * (4095 / 255)).astype(np.int32),
    "14 bits": lambda a: np.rint(a * (16383 / 255)).astype(np.uint16),
    "-1..1": lambda a: a / 127.5 - 1,
    "z-scored": lambda a: (a - a.mean()) / a.std(),
    "less its mean": lambda a: a - a.mean(),
    "signed bytes": lambda a: (a.astype(int) - 128).astype(np.int8),
    "0..4": lambda a: a * (4 / 255),
}


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_every_usual_scale_gives_the_same_picture(astronaut, scale, mode):
    pixels = np.array(astronaut.convert(mode))
    pixels[0, :2] = 0
    pixels[0, 0] = 255
    np.testing.assert_array_equal(load_image(SCALES[scale](pixels)), pixels)
    assert_same_faces(SCALES[scale](pixels), pixels, 1)


def test_a_face_does_not_depend_on_its_neighbours(faces):
    space = ef.FaceSpace.train(faces[:30], 5, stretch=False)
    mixed = np.stack([faces[40] / 255, faces[41] * 1.0, faces[42] * 257.0, faces[43] / 127.5 - 1])
    np.testing.assert_allclose(
        space.project_batch(mixed), space.project_batch(faces[40:44]), atol=0.01
    )


class Socket(io.RawIOBase):
    """A stream that cannot be rewound."""

    def __init__(self, content):
        self.readinto = io.BytesIO(content).readinto


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview, io.BytesIO, Socket])
def test_bytes_and_file_objects_are_pictures(folder, space, wrap):
    content, wanted = (folder / "photo.png").read_bytes(), ef.find_faces("photo.png")
    picture = wrap(content)
    assert ef.find_faces(picture) == wanted
    assert ef.mark(picture, wanted) == ef.mark("photo.png", wanted)  # a second time
    assert ef.blur(wrap(content)) == ef.blur("photo.png")
    assert ef.heatmap(wrap(content)).size == (256, 200)
    np.testing.assert_array_equal(
        space.project_batch(wrap(content))[0], space.project_batch("photo.png")[0]
    )
    users = ef.Userbase()
    users.enroll("Eileen", wrap(content))
    assert users.verify(wrap(content), "Eileen")
    for photos in (wrap(content), [picture, picture]):
        results = list(ef.find_faces_batch(photos, users=users, workers=2))
        assert results and all(result.faces[0].name == "Eileen" for result in results)


def test_a_file_object_is_named_and_left_where_it_was(folder):
    with open("photo.png", "rb") as file:
        file.read(5)
        assert len(ef.find_faces(file)) == 1 and file.tell() == 5
    with open("space.npz", "rb") as file, pytest.raises(ef.ImageError, match=r"space\.npz: not a"):
        ef.find_faces(file)
    with open("photo.png") as file, pytest.raises(ef.ImageError, match="binary"):
        ef.find_faces(file)


def test_colour_arrays_become_grey_as_pillow_makes_them():
    colours = np.random.default_rng(0).integers(0, 256, (50, 67, 3), np.uint8)
    for view in (colours, colours[..., ::-1], np.asfortranarray(colours), colours[::-2, ::3]):
        np.testing.assert_array_equal(load_grey(view), Image.fromarray(view).convert("L"))
