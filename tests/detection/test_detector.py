import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit
from skimage import data as samples

import eigenfaces as ef
from eigenfaces._ext import dispatch
from eigenfaces.detection.pyramid import build_levels
from eigenfaces.detection.scores import held_under
from eigenfaces.detection.stages import by_x, really_upright
from eigenfaces.detection.weak import context


def centre(face):
    return face.x + face.width / 2, face.y + face.height / 2


def test_it_finds_the_one_face(astronaut, instruction_set):
    (face,) = ef.find_faces(astronaut)
    assert centre(face) == pytest.approx((112, 58), abs=7)
    assert 40 < face.width < 70 and face.score > 0.9 and abs(face.tilt) < 8


def test_at_most_one_false_box_in_ten_scenes():
    names = [
        "coffee",
        "rocket",
        "brick",
        "page",
        "coins",
        "grass",
        "gravel",
        "text",
        "moon",
        "clock",
    ]
    assert sum(len(ef.find_faces(getattr(samples, name)())) for name in names) <= 1


@pytest.mark.parametrize("zoom", [0.48, 0.7, 2, 5, 11])
def test_any_size(astronaut, zoom):
    photo = astronaut.resize((round(256 * zoom), round(200 * zoom)), Image.Resampling.LANCZOS)
    assert np.divide(centre(ef.find_faces(photo)[0]), zoom) == pytest.approx((112, 58), abs=7)


@pytest.mark.parametrize("degrees", [-30, -15, 15, 30])
def test_tilt_is_reported_and_undone(astronaut, degrees):
    photo = astronaut.rotate(-degrees, Image.Resampling.BICUBIC, center=(112, 58))
    (face,) = ef.find_faces(photo)
    assert face.tilt - ef.find_faces(astronaut)[0].tilt == pytest.approx(degrees, abs=6)
    (straight,) = ef.find_faces(ef.crop(photo, face, margin=0.4, upright=True))
    assert abs(straight.tilt) < 6


@pytest.mark.parametrize("box", [(88, 34, 137, 86), (92, 0, 256, 200), (0, 40, 134, 200)])
def test_faces_that_fill_the_frame_or_touch_its_edge(astronaut, box):
    photo = astronaut.crop(box)
    (face,) = ef.find_faces(photo)
    assert face.x >= 0 and face.x + face.width <= photo.width
    assert face.y >= 0 and face.y + face.height <= photo.height


@pytest.mark.parametrize(("gain", "offset"), [(0.1, 0), (0.3, 175), (1.5, 0)])
def test_dark_and_bright(astronaut, gain, offset):
    assert len(ef.find_faces(astronaut.point(lambda v: min(int(v * gain + offset), 255)))) == 1


def test_options_only_trim_the_list(astronaut):
    crowd = np.tile(astronaut, (2, 3, 1))
    faces = ef.find_faces(crowd)
    assert len(faces) == 6 and faces == sorted(faces, key=lambda face: -face.score)
    assert ef.find_faces(crowd, n=2) == faces[:2] and ef.find_faces(crowd, n=50) == faces
    assert ef.find_faces(crowd, min_score=0.02)[:6] == faces
    assert ef.find_faces(crowd, min_size=120) == []


@pytest.mark.parametrize("seed", range(3))
def test_asking_for_weak_faces_changes_no_other(astronaut, seed):
    random = np.random.default_rng(seed)
    crowd = np.tile(np.asarray(astronaut)[10:110, 62:162], (5, 6, 1)).astype(float)
    crowd += random.normal(size=(500, 600, 1)) * np.linspace(0, 400, 600)[:, None]
    crowd = crowd.clip(0, 255).astype(np.uint8)
    faces, more = ef.find_faces(crowd), ef.find_faces(crowd, min_score=0)
    assert 5 <= len(faces) < 30 and len(faces) < len(more)
    assert [face for face in more if face.score >= 0.5] == faces == more[: len(faces)]
    for score in (0.3, 0.1, 0.05):
        assert ef.find_faces(crowd, min_score=score) == [f for f in more if f.score >= score]


def test_a_flipped_sweep_is_the_sweep_of_the_mirror_image(astronaut, instruction_set):
    grey = np.asarray(astronaut.convert("L"), np.float32)[:100, :200]
    network = ef.Detector.bundled().stages[0].network.compiled
    flipped, mirrored = (
        dispatch.kernels.Levels([picture.copy()], (200, 100), 1).sweep(network, 0, -2, 2, flip)
        for picture, flip in ((grey, True), (grey[:, ::-1], False))
    )
    mirrored = mirrored * (1, -1, 1, 1, -1) + (0, 200, 0, 0, 0)
    assert len(flipped) > 20
    np.testing.assert_allclose(np.sort(flipped, axis=0), np.sort(mirrored, axis=0), atol=1e-3)


def test_other_faces_speak_for_candidates_of_their_size_and_height():
    def row(y, side, x=50):
        return [0, x, y, side, 0]

    candidates = np.array([row(100, 40), row(100, 160), row(900, 40)], np.float32)
    assert context(candidates, np.empty((0, 5))) == pytest.approx(0)
    for count in (1, 5, 500):
        alike, larger, lower = context(candidates, np.array([row(100, 40, 300)] * count))
        # However large the crowd, a face in front of it must still be found.
        assert alike > 1 and -2.5 < larger < 0 and -2.5 < lower < 0
    assert context(candidates, np.array([row(110, 40)]))[0] < 0  # that very face, a little aside


def test_a_photos_best_candidate_passes_any_bar(astronaut):
    bundled = ef.Detector.bundled()
    strict = ef.Detector([stage._replace(bar=99) for stage in bundled.stages], bundled.calibration)
    assert ef.find_faces(astronaut, strict)[0].box == pytest.approx(
        ef.find_faces(astronaut)[0].box, abs=4
    )
    assert ef.find_faces(samples.coffee(), strict) == []


def test_a_saved_detector_finds_the_same(astronaut, tmp_path):
    ef.Detector.bundled().save(tmp_path / "copy.npz")
    copy = ef.Detector.load(tmp_path / "copy.npz")
    for score in (0.5, 0):
        wanted = ef.find_faces(astronaut, min_score=score)
        assert ef.find_faces(astronaut, copy, min_score=score) == wanted
    assert (tmp_path / "copy.npz").stat().st_size <= 2e6


@pytest.mark.parametrize("shape", [(1, 1), (1, 700), (700, 2), (17, 19), (23, 4000)])
def test_tiny_and_thin_photos(shape, instruction_set):
    assert ef.find_faces(np.random.default_rng(0).integers(0, 256, shape)) == []


@pytest.mark.parametrize(("overlap", "reach"), [(0.5, 0), (0.75, 0), (0.75, 0.35), (0.5, 0.5)])
def test_dropping_repeats_agrees_with_comparing_every_pair(overlap, reach):
    random = np.random.default_rng(1)
    boxes = random.uniform([0, 0, 0, 5, 0], [1, 300, 100, 90, 0], (400, 5)).astype(np.float32)
    kept = []
    for box in boxes[np.argsort(-boxes[:, 0])]:
        others = np.array(kept).reshape(-1, 5)
        low = np.maximum(others[:, 1:3] - others[:, 3:4] / 2, box[1:3] - box[3] / 2)
        high = np.minimum(others[:, 1:3] + others[:, 3:4] / 2, box[1:3] + box[3] / 2)
        side = np.maximum(others[:, 3], box[3])
        overlaps = (high - low).clip(0).prod(axis=1) > overlap * side**2
        if not (
            overlaps | (np.linalg.norm(others[:, 1:3] - box[1:3], axis=1) < reach * side)
        ).any():
            kept.append(box)
    np.testing.assert_array_equal(dispatch.kernels.non_max_suppression(boxes, overlap, reach), kept)


@pytest.mark.parametrize(("cut", "bar"), [(0, 2), (-9, -np.inf), (1, 99), (99, 0)])
def test_evidence_and_its_bar_agree_with_comparing_every_pair(cut, bar):
    random = np.random.default_rng(2)
    swept = by_x(random.uniform([-3, 0, 0, 20, 0], [3, 200, 80, 60, 0], (300, 5)).astype("f4"))
    faces = swept[random.permutation(300)[:90]]
    near = (abs(faces[:, None, 1:3] - swept[:, 1:3]) < faces[:, None, 3:4] / 4).all(axis=2)
    ratios = swept[:, 3] / faces[:, 3:4]
    odds = (near & (ratios > 0.7) & (ratios < 1.42)) @ np.exp(swept[:, 0].astype(float))
    wanted = faces[:, 0] + 0.7 * np.log(0.1 + odds)
    np.testing.assert_allclose(dispatch.kernels.evidence(faces, swept, 0.7), wanted, atol=1e-5)
    passed = faces[:, 0] >= cut
    passed &= wanted >= min(bar, wanted[passed].max(initial=-np.inf))
    cleared = dispatch.kernels.clearing(faces, swept, 0.7, cut, bar)
    np.testing.assert_array_equal(cleared, faces[passed])


def test_a_face_in_the_corner_of_a_nearer_ones_square_is_found(astronaut):
    head = astronaut.crop((82, 22, 142, 92))
    photo = astronaut.crop((52, 0, 172, 120)).resize((600, 600), Image.Resampling.BICUBIC)
    (near,) = ef.find_faces(photo)
    left, top = near.x + near.width - 58, near.y + near.height - 66
    photo.paste(head, (left, top))
    _, far = sorted(ef.find_faces(photo), key=lambda face: -face.width)
    assert centre(far) == pytest.approx((left + 30, top + 36), abs=7)


def test_faces_held_under_a_score_keep_their_order():
    faces = np.zeros((200, 5), np.float32)
    faces[:, 0] = np.linspace(-8, 8, 200)
    for score in (0.5, 0.1):
        held = held_under(score, faces)[:, 0]
        assert (np.diff(held) > 0).all() and expit(held.max()) < score
        clear = expit(faces[:, 0]) < 0.97 * score
        np.testing.assert_array_equal(held[clear], faces[clear, 0])


def both_searches(photo, space):
    return ef.find_faces(photo, min_score=0.02), ef.find_faces(photo, space, n=3)


def test_any_number_of_threads_gives_the_same_result(astronaut, space):
    photo = np.tile(astronaut, (2, 2, 1))
    with ef.thread_limit(1):
        expected = both_searches(photo, space)
    with ef.thread_limit(3):
        assert both_searches(photo, space) == expected
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(both_searches, [photo] * 8, [space] * 8)) == [expected] * 8


@pytest.mark.posix("fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_can_search_after_its_parent(astronaut, space):
    expected = both_searches(astronaut, space)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(both_searches, (astronaut, space)).get(60) == expected


@pytest.mark.parametrize("quarters", range(4))
def test_any_turn_finds_the_same_face_in_a_turned_photo(astronaut, quarters):
    (upright,) = ef.find_faces(astronaut)
    (face,) = ef.find_faces(np.rot90(astronaut, -quarters), any_turn=True)
    assert abs(face.tilt) <= 180
    assert (face.tilt - upright.tilt - 90 * quarters + 180) % 360 == pytest.approx(180, abs=2)
    points, (width, height) = np.array([upright.square[:2], *upright.landmarks]), astronaut.size
    for _ in range(quarters):
        points, width, height = points[:, ::-1] * (-1, 1) + (height, 0), height, width
    np.testing.assert_allclose([face.square[:2], *face.landmarks], points, atol=1)


@pytest.mark.parametrize("degrees", [-105, -90, -70, 70, 90, 105])
def test_a_face_on_its_side_is_a_weak_face_and_is_hidden(astronaut, degrees):
    photo = astronaut.rotate(-degrees, Image.Resampling.BICUBIC, center=(112, 58))
    assert ef.find_faces(photo) == []
    face, *_ = ef.find_faces(photo, min_score=0.1)
    assert centre(face) == pytest.approx((112, 58), abs=7)
    assert face.tilt == pytest.approx(degrees, abs=12)
    assert ef.find_faces(ef.blur(photo), any_turn=True) == []


@pytest.mark.parametrize("quarters", range(4))
def test_a_face_that_is_taken_for_upright_by_mistake_is_noticed(astronaut, quarters):
    photo = build_levels(np.rot90(astronaut, quarters))
    (face,) = ef.find_faces(np.rot90(astronaut, quarters), any_turn=True)
    as_upright = np.array([[0, *face.square, 0]], np.float32)
    kept = really_upright(ef.Detector.bundled().stages, photo.levels, as_upright)
    assert len(kept) == (quarters == 0)


def test_the_textbook_search_refuses_any_turn(astronaut, space):
    with pytest.raises(ef.InputError, match="only upright"):
        ef.find_faces(astronaut, space, any_turn=True)
