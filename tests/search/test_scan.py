import numpy as np
import pytest
from definitions import window_errors
from PIL import Image
from skimage import data as samples

import eigenfaces as ef
from eigenfaces.io.images import resize


def assert_matches_definition(photo, space, penalty="variance", count=None):
    got, wanted = (
        ef.face_map(photo, space, penalty, count),
        window_errors(photo, space, penalty, count),
    )
    assert got.shape == wanted.shape
    np.testing.assert_array_equal(np.isinf(got), np.isinf(wanted))
    better = wanted <= np.median(wanted[np.isfinite(wanted)])
    np.testing.assert_allclose(got[better], wanted[better], rtol=1e-3)


@pytest.mark.parametrize("penalty", ["variance", "std", "none"])
def test_a_real_photo(space, instruction_set, penalty):
    assert_matches_definition(samples.camera()[40:251, 130:373], space, penalty)


@pytest.mark.parametrize("seed", range(12))
def test_any_window_photo_and_number_of_components(faces, instruction_set, seed):
    random = np.random.default_rng(seed)
    width, height = random.integers(5, 45, 2).tolist()
    space = ef.FaceSpace.train(faces[:30], 1 + seed, (width, height), stretch=seed % 3 > 0)
    extra = random.integers(0, 130, 2) * (seed % 4 > 0)
    photo = samples.camera()[90 : 90 + height + extra[0], 190 : 190 + width + extra[1]]
    assert_matches_definition(photo, space, ["variance", "std", "none"][seed // 4])


@pytest.mark.parametrize("height", [25, 26, 47, 104, 128, 129, 152, 233])
def test_tiles_that_span_several_bands_fill_the_map(space, instruction_set, height):
    photo = np.random.default_rng(height).integers(0, 256, (height, 437), np.uint8)
    np.testing.assert_allclose(
        ef.face_map(photo, space), window_errors(photo, space, "variance", None), rtol=1e-3
    )


def test_a_window_larger_than_the_usual_tile(faces, instruction_set):
    space = ef.FaceSpace.train(faces[:20], 4, (92, 140))
    assert_matches_definition(samples.camera()[:170, 150:281], space, count=3)


def test_flat_and_faint_windows_beside_strong_edges(space, instruction_set):
    photo = np.full((90, 160), 250, np.uint8)
    photo[:, :40] = 0
    photo[:, 100:] -= np.random.default_rng(0).integers(0, 2, (90, 60), np.uint8)
    assert np.isinf(ef.face_map(photo, space)[:, 40:75]).all()
    assert_matches_definition(photo, space, "none")


def test_far_corners_of_a_large_photo_are_as_exact(space):
    photo = np.tile(samples.camera(), (4, 5))
    errors = ef.face_map(photo, space)
    wanted = window_errors(photo[-60:, -60:], space)
    np.testing.assert_allclose(errors[-36:, -36:], wanted, rtol=1e-3)


def test_without_a_penalty_a_window_has_the_error_of_its_crop(space):
    photo = samples.camera()[100:200, 180:290]
    errors = ef.face_map(photo, space, "none")
    for y, x in [(0, 0), (31, 47), (75, 85)]:
        assert errors[y, x] == pytest.approx(space.error(photo[y : y + 25, x : x + 25]), rel=1e-4)


def test_a_photo_smaller_than_the_window_is_refused(space):
    with pytest.raises(ef.InputError, match="30x24 is smaller"):
        ef.face_map(np.zeros((24, 30)), space)


@pytest.mark.parametrize("seed", range(10))
def test_resizing_agrees_with_pillow(instruction_set, seed):
    random = np.random.default_rng(seed)
    shape, size = random.integers(1, 300, 2), tuple(random.integers(1, 200, 2).tolist())
    pixels = random.integers(0, 256, shape).astype(np.float32 if seed % 2 else np.uint8)
    wanted = Image.fromarray(pixels.astype(np.float32)).resize(size, Image.Resampling.BILINEAR)
    np.testing.assert_allclose(resize(pixels, size), wanted, atol=1e-2)
