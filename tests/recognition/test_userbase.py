import contextlib

import numpy as np
import pytest
from PIL import Image
from skimage import data as samples

import eigenfaces as ef
from eigenfaces.spaces.framing import find_subject


@pytest.fixture
def users(space, faces):
    users = ef.Userbase(space)
    users.enroll_batch(faces[:70], [f"p{i % 35}" for i in range(70)])
    return users


def test_distance_is_the_mean_squared_difference_to_the_nearest_picture(
    users, space, faces, instruction_set
):
    squares = np.square(space.project_batch(faces[:70]) - space.project(faces[90])).mean(axis=1)
    wanted = squares.reshape(2, 35).min(axis=0)
    matches = users.recognize(faces[90], top=99)
    assert [match.name for match in matches] == [f"p{i}" for i in wanted.argsort()]
    assert [match.distance for match in matches] == pytest.approx(np.sort(wanted), rel=1e-5)
    assert users.recognize(faces[90], top=3) == matches[:3]
    assert users.verify(faces[90], "p7").distance == pytest.approx(wanted[7], rel=1e-5)


def test_batches_equal_single_calls(users, faces):
    batch = users.recognize_batch(faces[60:], top=2)
    single = [users.recognize(face, top=2) for face in faces[60:]]
    assert [[m.name for m in row] for row in batch] == [[m.name for m in row] for row in single]


def test_a_match_is_true_when_accepted(users, faces):
    distance = users.verify(faces[90], "p1").distance
    assert users.verify(faces[90], "p1", max_distance=distance).accepted is True
    assert not users.verify(faces[90], "p1", max_distance=0.99 * distance)
    assert users.verify(faces[1], "p1") and users.recognize(faces[1])[0]


def test_a_higher_rate_accepts_more(users, faces):
    accepted = [
        sum(
            bool(users.verify(f, n, false_accept_rate=rate))
            for f in faces[70:]
            for n in users.names
        )
        for rate in (0.01, 0.1, 0.5)
    ]
    assert accepted[0] < 25 and 52 < accepted[1] < 210 and 400 < accepted[2] < 650


@pytest.mark.parametrize("seed", range(3))
def test_any_edits_leave_what_a_dictionary_would(space, faces, tmp_path, seed):
    random, users, model = np.random.default_rng(seed), ef.Userbase(space), {}
    for i, face in enumerate(faces):
        name, action = f"n{random.integers(12)}", random.random()
        if name in model and action < 0.15:
            users.remove(name)
            del model[name]
        elif name in model and action < 0.3:
            users.rename(name, f"r{i}")
            model = {f"r{i}" if key == name else key: value for key, value in model.items()}
        else:
            users.enroll(name, face)
            model.setdefault(name, []).append(i)
    users.save(tmp_path / "users.npz")
    users = ef.Userbase.load(tmp_path / "users.npz")
    assert users.names == list(model)
    assert users.picture_counts == {name: len(own) for name, own in model.items()}
    assert all(users.recognize(faces[i])[0].name == name for name in model for i in model[name])


def test_names_come_back_unchanged(space, faces, tmp_path):
    names = ["007", "Zoë", "a,b", "unknown", "../x", " two\nlines ", "李", "nul\0", "\udcff"]
    users = ef.Userbase(space)
    users.enroll_batch(faces[: len(names)], names)
    users.enroll("Zoe\u0308", faces[20])  # as macOS spells a folder's name
    users.save(tmp_path / "users.npz")
    assert ef.Userbase.load(tmp_path / "users.npz").names == names


def test_mistakes_are_explained_and_change_nothing(users, faces):
    before = users.picture_counts
    for error, action in [
        (ef.UnknownNameError, lambda: users.verify(faces[0], "nobody")),
        (ef.UnknownNameError, lambda: users.remove("nobody")),
        (ef.InputError, lambda: users.rename("p0", "p1")),
        (ef.InputError, lambda: users.enroll(" ", faces[0])),
        (ef.InputError, lambda: users.recognize(faces[0], top=0)),
        (ef.InputError, lambda: users.verify(faces[0], "p0", false_accept_rate=5)),
        (ef.InputError, lambda: ef.Userbase(users.space).recognize(faces[0])),
        (ef.MissingFileError, lambda: users.enroll_batch([faces[0], "gone.png"], ["new", "new"])),
    ]:
        with pytest.raises(error):
            action()
    assert users.picture_counts == before


def test_the_bundled_space_takes_whole_photos_and_crops(astronaut, faces):
    users = ef.Userbase()
    users.enroll("Eileen", samples.astronaut())
    users.enroll_batch(faces[:10], map(str, range(10)), cropped=True)
    for picture in (astronaut.rotate(20, center=(112, 58)), astronaut.crop((84, 26, 141, 90))):
        assert users.recognize(picture)[0][::2] == ("Eileen", True)
        assert not users.verify(picture, "3")


def test_a_picture_without_one_clear_subject_is_refused(astronaut):
    users = ef.Userbase()
    with pytest.raises(ef.NoFaceError, match="no face"):
        users.enroll("cup", samples.coffee())
    with pytest.raises(ef.NoFaceError, match="2 faces"):
        users.enroll("twins", np.tile(astronaut, (1, 2, 1)))
    assert users.names == []
    portrait = Image.fromarray(samples.astronaut())
    portrait.paste(astronaut.crop((70, 10, 150, 110)), (400, 300))
    users.enroll("subject", portrait)
    assert users.names == ["subject"]


def test_a_vouched_crop_is_of_the_surest_face_if_two_do_not_fit(monkeypatch):
    face, ear = (
        ef.Detection(x - 20, 0, 40, 40, score, square=(x, 20, side))
        for x, side, score in [(12, 40, 0.97), (36, 48, 0.7)]
    )
    monkeypatch.setattr(ef.Detector, "_find_upright", lambda *_: [face, ear])
    assert find_subject(np.zeros((48, 48), np.uint8), cropped=True)[0] == face
    for width, cropped in (48, False), (96, True):
        with pytest.raises(ef.NoFaceError, match="2 faces"):
            find_subject(np.zeros((48, width), np.uint8), cropped)


def test_a_name_is_given_once_a_photo(astronaut):
    users = ef.Userbase()
    twins = np.tile(astronaut, (1, 2, 1))
    assert [face.name for face in users.identify(twins)] == [None, None]
    users.enroll("Eileen", astronaut)
    assert sorted(str(face.name) for face in users.identify(twins)) == ["Eileen", "None"]
    assert users.identify(samples.coffee()) == []


@pytest.mark.parametrize("kind", [ef.FaceSpace, ef.GradientSpace])
def test_identify_names_faces_with_a_space_of_ones_own(kind, faces):
    """The crops are loose and off centre, so the detector's boxes must be framed anew."""
    enlarged = (Image.fromarray(face).resize((75, 75), Image.Resampling.BICUBIC) for face in faces)
    crops = [np.pad(face, ((10, 30), (25, 15)), constant_values=110) for face in enlarged]
    users = ef.Userbase(kind.train(crops[:40]))
    users.enroll_batch(crops[60:80], map(str, range(20)))
    photo = np.pad(np.hstack([crops[62], crops[90], crops[67]]), 40, constant_values=110)
    assert [face.name for face in sorted(users.identify(photo))] == ["2", None, "7"]
    window = ef.Detection(40, 40, 115, 115, error=1.0, scale=0.2)
    assert [face.name for face in users.identify(photo, [window])] == ["2"]


def test_a_space_without_its_calibration_is_the_same_space(gradient_space, faces):
    plain = ef.GradientSpace(gradient_space.mean, gradient_space.regions)
    users, more = ef.Userbase(gradient_space), ef.Userbase(plain)
    more.enroll("one", faces[80])
    users.merge(more)
    assert users.verify(faces[80], "one") and not users.verify(faces[81], "one")


@pytest.mark.parametrize("enrolled", [5, 12, 40])
@pytest.mark.parametrize(("offset", "contrast"), [(0, 1), (1.5, 1), (0, 0.6)])
def test_default_rates_hold_in_another_room(enrolled, offset, contrast):
    """Made people, in a room that adds a pattern to them all or lowers their contrast."""
    random = np.random.default_rng(enrolled)
    deviations = 20 / np.arange(1, 65).reshape(8, 8) ** 0.4

    def people(count):
        return random.normal(0, deviations, (count, 8, 8))

    space = ef.FaceSpace.train(128 + people(300), 40, (8, 8), stretch=False)
    verified, named = [], []
    for _ in range(60):
        faces = 128 + offset * people(1) + contrast * people(enrolled + 20)
        users = ef.Userbase(space)
        users.enroll_batch(faces[20:], map(str, range(enrolled)))
        with contextlib.suppress(ef.NotCalibratedError):  # one of five may look like an outlier
            verified += [bool(users.verify(face, "0")) for face in faces[:20]]
        named += [bool(found[0]) for found in users.recognize_batch(faces[:20])]
        assert users.verify(faces[20] + 0.1 * contrast * people(1)[0], "0")
    assert len(verified) >= 59 * 20
    # A room's pattern makes the predicted spread too wide, which is the safe side.
    assert (0.001 if offset else 0.004) <= np.mean(verified) <= 0.02
    assert np.mean(named) <= 0.05


@pytest.mark.parametrize("kind", [ef.FaceSpace, ef.GradientSpace])
def test_one_picture_under_two_names_does_not_let_strangers_in(kind, faces):
    users = ef.Userbase(kind.train(faces[:50]))
    users.enroll("one", faces[50])
    # Only files of the first release can hold this.
    users._set_names(["one", "same"])
    users._gallery.add(users._gallery.codes(), np.array([1]))
    assert not any(found[0] for found in users.recognize_batch(faces[51:]))
    assert users.verify(faces[50], "one") and users.verify(faces[50], "same")
