import numpy as np
import pytest
from PIL import Image, ImageCms

import eigenfaces as ef
from eigenfaces.draw.hiding import blur_except


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_only_the_face_and_its_margin_change(astronaut, mode):
    photo = astronaut.convert(mode)
    before = np.array(photo)
    changed = np.atleast_3d(np.asarray(ef.blur(photo, [(90, 30, 40, 50)], 0.25)) != before).any(2)
    assert Image.fromarray(changed).getbbox() == (80, 17, 140, 93)
    assert (np.asarray(photo) == before).all() and ef.blur(photo, []).tobytes() == photo.tobytes()


def test_no_face_is_left_to_find(astronaut):
    assert ef.find_faces(ef.blur(astronaut), min_score=0.1) == []


def test_nothing_is_left_to_restore(astronaut):
    """Any picture with the same nine mean colours gives the same result."""
    pixels = np.asarray(astronaut)[20:110, 70:160]
    cells = pixels.reshape(3, 30, 3, 30, 3)
    flipped = cells[:, ::-1, :, ::-1].reshape(pixels.shape)
    assert ef.blur(flipped, [(0, 0, 90, 90)]) == ef.blur(pixels, [(0, 0, 90, 90)])


@pytest.mark.parametrize("tilt", [-170, -45, 30, 90])
def test_a_tilted_face_is_covered_to_its_corners(tilt):
    noise = np.random.default_rng(0).integers(0, 256, (200, 200), np.uint8)
    face = ef.Detection(60, 70, 80, 60, tilt=tilt)
    hidden = ef.crop(ef.blur(noise, [face], margin=0), face, upright=True)
    assert np.asarray(hidden)[2:-2, 2:-2].std() < 10


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_no_metadata_is_written(folder, astronaut, call, suffix):
    exif = Image.Exif()
    exif[0x010F] = "SECRET"
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    astronaut.save("in.jpg", exif=exif, comment=b"SECRET", icc_profile=profile)
    assert not ef.blur("in.jpg").info
    call(f"findface in.jpg --blur out.{suffix}")
    assert b"SECRET" not in (folder / f"out.{suffix}").read_bytes()
    with Image.open(f"out.{suffix}") as out:
        assert not out.info.keys() & {"exif", "xmp", "comment", "icc_profile"}
        assert ef.find_faces(out) == []


def test_a_spared_face_is_covered_only_by_another_faces_own_box():
    pixels = np.random.default_rng(0).integers(0, 256, (60, 120), np.uint8)
    hidden, spared = ef.Detection(10, 10, 40, 40), ef.Detection(45, 10, 40, 40)
    result = np.asarray(blur_except(Image.fromarray(pixels), [hidden], [spared], 0.3))
    wanted = np.array(ef.blur(pixels, [hidden]))
    assert (wanted[10:50, 50:60] != pixels[10:50, 50:60]).mean() > 0.9
    wanted[10:50, 50:85] = pixels[10:50, 50:85]
    np.testing.assert_array_equal(result, wanted)
