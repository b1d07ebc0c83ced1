"""Floors on the public data sets."""

import csv
import io
import zipfile

import numpy as np
import pytest
from PIL import Image

import eigenfaces as ef
from eigenfaces.evaluation.boxes import Box, match_boxes
from eigenfaces.io.sources import gather, person_numbers
from eigenfaces.io.stacks import load_stack
from eigenfaces.recognition.comparison import compare_faces
from eigenfaces.spaces.base import prepare_faces
from eigenfaces.spaces.calibration.base import ACCEPTED, Compared
from eigenfaces.spaces.gallery import Gallery
from eigenfaces.spaces.kinds import bundled_space


def orl(data, pictures, people=range(1, 41)):
    return [(data / f"orl/s{p}/{i}.pgm", f"s{p}") for p in people for i in pictures]


def passes(users, face, name):
    """Whether a claim is accepted. No verdict lets nobody in."""
    try:
        return bool(users.verify(face, name, cropped=True))
    except ef.NotCalibratedError:
        return False


def test_the_course_experiment(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    listing, interesting = data / "class/neutral/list.txt", data / "class/interesting"
    space = ef.FaceSpace.train(listing, 10)
    assert ef.evaluate_recognition(listing, interesting, 10)[0]["correct"] >= 15
    assert not space.is_face(data / "class/test.tga")
    assert sum(space.is_face(face) for face in interesting.glob("*.tga")) >= 20
    rows = ef.evaluate_detection(data / "class/faces.csv", space, n=4, scales=(0.45, 0.55, 0.01))
    assert rows[0]["penalty"] == "variance" and rows[0]["found"] >= 64


def test_pixel_eigenfaces_on_orl(data):
    (row,) = ef.evaluate_recognition(orl(data, range(1, 6)), orl(data, range(6, 11)), 80)
    assert row["correct"] / row["total"] >= 0.89


@pytest.mark.parametrize(
    ("name", "precision", "recall"),
    [("cmu-mit", 0.975, 0.93), ("wider", 0.78, 0.58), ("class", 0.98, 0.97)],
)
def test_the_detector(data, name, precision, recall):
    (row,) = ef.evaluate_detection(data / name / "faces.csv")
    assert row["average_precision"] >= precision and row["recall"] >= recall
    assert row["false"] <= row["photos"] / 10


def test_the_detector_counts_faces(data):
    assert len(ef.find_faces(data / "class/group/group01.tga")) == 4
    assert ef.find_faces(data / "class/test.tga") == []


@pytest.mark.parametrize("padding", ["edge", "constant"])
def test_the_detector_serves_every_group(data, padding):
    found = {}
    with zipfile.ZipFile(data / "fairface-val.zip") as archive:
        for row in csv.DictReader(io.StringIO(archive.read("val/labels.csv").decode())):
            photo = np.pad(Image.open(archive.open("val/" + row["file"])), 24, padding)
            verdicts = match_boxes(ef.find_faces(photo), [Box(24, 24, 48, 48)])
            found.setdefault(row["race"], []).append(True in verdicts)
    recalls = [np.mean(group) for group in found.values()]
    assert min(recalls) >= 0.95 and np.ptp(recalls) <= 0.03


def test_gradients_halve_the_errors_of_opencv(data):
    ratios = []
    for gallery, probes, opencv in [
        (data / "class/neutral", data / "class/interesting", 0.125),
        (orl(data, [1]), orl(data, range(2, 11)), 0.289),
        (orl(data, range(1, 6)), orl(data, range(6, 11)), 0.08),
        (data / "fei/neutral", data / "fei/smiling", 0.34),
        (data / "yale-b/frontal", data / "yale-b/lit", 0.338),
    ]:
        (row,) = ef.evaluate_recognition(gallery, probes, features="gradients")
        ratios.append((1 - row["correct"] / row["total"]) / opencv)
    assert np.mean(ratios) <= 0.5 and max(ratios) <= 1


@pytest.mark.parametrize("half", [slice(12), slice(12, None), slice(0, None, 2), slice(1, None, 2)])
def test_naming_the_class_in_its_group_photos(data, half):
    users = ef.Userbase()
    users.enroll_batch(gather(data / "class/neutral")[half])
    with open(data / "class/faces.csv") as file:
        labels = list(csv.DictReader(file))
    right = named = 0
    for photo in {row["file"] for row in labels}:
        faces = [face for face in users.identify(data / "class" / photo) if face.name]
        named += len(faces)
        for row in (row for row in labels if row["file"] == photo):
            box = Box(*(float(row[key]) for key in ("x", "y", "width", "height")))
            right += True in match_boxes([f for f in faces if f.name == row["person"]], [box])
    assert right >= 0.7 * sum(row["person"] in users for row in labels)
    assert named - right <= 3


def test_lfw_pairs(data, tmp_path):
    """Three folds, so that each space learns from two; the benchmarks run all ten."""
    with zipfile.ZipFile(data / "lfw.zip") as archive:
        archive.extractall(tmp_path)
    lines = (tmp_path / "lfw/pairs.txt").read_text().splitlines()
    (tmp_path / "pairs.txt").write_text("\n".join(["3\t300", *lines[1:1801]]))
    (row,) = ef.evaluate_verification(
        tmp_path / "lfw", pairs=tmp_path / "pairs.txt", features="gradients"
    )
    assert row["accuracy"] >= 0.82


@pytest.mark.parametrize("kind", [ef.FaceSpace, ef.GradientSpace, None])
@pytest.mark.parametrize("name", ["orl", "fei"])
def test_false_accepts_on_unseen_people(data, name, kind):
    rates = []
    for first, second in ((0, 1), (1, 0)):
        if name == "orl":
            halves = range(1, 21), range(21, 41)
            trained = orl(data, range(1, 11), halves[first])
            gallery, probes = (orl(data, shots, halves[second]) for shots in ([1, 2], range(3, 9)))
        else:
            neutral, smiling = gather(data / "fei/neutral"), gather(data / "fei/smiling")
            halves = slice(50), slice(50, None)
            trained = neutral[halves[first]] + smiling[halves[first]]
            gallery, probes = neutral[halves[second]], smiling[halves[second]]
        users = ef.Userbase(kind and kind.train(trained))
        users.enroll_batch(gallery, cropped=True)
        claims = [(face, other) for face, own in probes for other in users.names if other != own]
        rates.append(np.mean([passes(users, *claim) for claim in claims]))
    assert 0.005 <= np.mean(rates) <= 0.02
    # The bundled space is stricter than asked on one half of FEI's tight crops.
    least = 0.004 if (name, kind) == ("fei", None) else 0.005
    assert least <= rates[0] <= 0.02


def rates_with_two_enrolled(space, gallery, probes):
    """How often strangers are verified and named, over pairs of people who enroll."""
    verified, named = [], []
    for pair in zip(gallery[::2], gallery[1::2], strict=True):
        users = ef.Userbase(space)
        users.enroll_batch(pair, cropped=True)
        strangers = [face for face, name in probes if name not in users]
        verified += [passes(users, f, name) for f in strangers for name in users.names]
        named += [found[0] for found in users.recognize_batch(strangers, cropped=True)]
    return np.mean(list(map(bool, verified))), np.mean(list(map(bool, named)))


@pytest.mark.parametrize("kind", [ef.FaceSpace, ef.GradientSpace, None])
@pytest.mark.parametrize("name", ["orl", "fei"])
def test_false_accepts_with_two_enrolled(data, name, kind):
    if name == "orl":
        trained = orl(data, range(1, 11), range(1, 21))
        gallery, probes = (orl(data, shots, range(21, 41)) for shots in ([1], range(2, 8)))
    else:
        neutral, smiling = gather(data / "fei/neutral"), gather(data / "fei/smiling")
        trained, gallery, probes = neutral[:50] + smiling[:50], neutral[50:], smiling[50:]
    verified, named = rates_with_two_enrolled(kind and kind.train(trained), gallery, probes)
    # With two people enrolled, a space of one's own may give no verdict.
    assert verified >= 0.005 or kind
    assert verified <= 0.02
    assert named <= 0.05


@pytest.mark.parametrize("kind", [ef.FaceSpace, ef.GradientSpace])
def test_a_space_from_another_room_keeps_strangers_out(data, kind):
    """Whole heads, in a space of tight crops: all of them are near to each other there."""
    space = kind.train([data / "fei/neutral", data / "fei/smiling"])
    verified, named = rates_with_two_enrolled(space, orl(data, [1]), orl(data, [2, 3]))
    assert verified <= 0.04
    assert named <= 0.08
    alone = []
    for face, name in orl(data, [1], range(1, 21)):
        users = ef.Userbase(space)
        users.enroll(name, face)
        assert users.verify(np.asarray(Image.open(face))[1:, 1:], name)
        alone += [passes(users, other, name) for other, _ in orl(data, [2], range(21, 41))]
    assert np.mean(alone) <= 0.02


@pytest.mark.parametrize("kind", [ef.GradientSpace, None])
@pytest.mark.parametrize("company", ["class/neutral", "fei/neutral"])
def test_strangers_are_not_taken_for_the_one_person_from_their_room(data, kind, company):
    space = kind and kind.train(orl(data, range(1, 11), range(1, 21)))
    strangers, named, verified = orl(data, range(1, 5), range(31, 41)), [], []
    for face, name in orl(data, [1], range(21, 31)):
        users = ef.Userbase(space)
        users.enroll_batch([(face, name), *gather(data / company)[:16]], cropped=True)
        named += [bool(found[0]) for found in users.recognize_batch(strangers, cropped=True)]
        verified += [passes(users, other, name) for other, _ in strangers]
    assert np.mean(named) <= 0.05
    assert np.mean(verified) <= 0.02


@pytest.mark.parametrize("company", [0, 10])
def test_tight_crops_are_not_taken_for_the_one_enrolled_tight_crop(data, company):
    neutral, smiling = gather(data / "fei/neutral"), gather(data / "fei/smiling")
    named, verified = [], []
    for person in range(0, 100, 5):
        users = ef.Userbase()
        users.enroll_batch([neutral[person], *orl(data, [1], range(1, company + 1))], cropped=True)
        name, strangers = users.names[0], (smiling * 2)[person + 1 : person + 26]
        named += [bool(found[0]) for found in users.recognize_batch(strangers, cropped=True)]
        verified += [bool(users.verify(face, name, cropped=True)) for face, _ in strangers]
    assert np.mean(named) <= 0.05
    assert np.mean(verified) <= 0.02


@pytest.mark.parametrize("name", ["orl", "fei"])
def test_pixel_spaces_keep_rare_and_common_rates(data, name):
    folders = [data / "orl"] if name == "orl" else [data / "fei/neutral", data / "fei/smiling"]
    entries = gather(folders)
    faces, owners = load_stack(entries, (25, 25))[0], person_numbers(entries)
    first = np.unique(owners, return_index=True)[1]
    verdicts = {0.001: [], 0.01: [], 0.1: []}
    for seed in range(20):
        third = np.random.default_rng(seed).permutation(len(first)) % 3
        trained = third[owners] == 0
        space = ef.FaceSpace._from_stack(faces[trained], owners[trained])
        gallery = Gallery(space._encode(faces[first[third == 1]]))
        strangers = np.setdiff1d(np.flatnonzero(third[owners] == 2), first)
        (compared,) = compare_faces(space, gallery, faces[strangers])
        claims = np.tile(np.arange(len(gallery)), (len(strangers), 1))
        for rate, own in verdicts.items():
            own += list(space._calibration.verdicts(compared, claims, rate, False).flat)
    for rate, own in verdicts.items():
        assert rate / 2 <= np.mean(np.equal(own, ACCEPTED)) <= 2 * rate


def test_two_people_with_several_pictures_are_known_in_their_own_space(data):
    refused, verified = [], []
    for first in range(1, 41, 2):
        pair = first, first + 1
        gallery = orl(data, range(1, 6), pair)
        users = ef.Userbase(ef.GradientSpace.train(gallery))
        users.enroll_batch(gallery)
        refused += [not users.verify(*own) for own in orl(data, range(6, 11), pair)]
        strangers = [face for face, name in orl(data, [6, 7]) if name not in users]
        verified += [bool(users.verify(face, name)) for face in strangers for name in users.names]
    assert np.mean(refused) <= 0.25
    assert np.mean(verified) <= 0.02


def test_the_class_gets_verdicts_in_its_own_space(data):
    for kind, least in ((ef.FaceSpace, 10), (ef.GradientSpace, 18)):
        users = ef.Userbase(kind.train(data / "class/neutral"))
        users.enroll_batch(data / "class/neutral")
        assert sum(bool(users.verify(*own)) for own in gather(data / "class/interesting")) >= least


def encoded(entries):
    space = bundled_space()
    return np.concatenate([space._encode(own) for own in prepare_faces(space, entries, True)])


def verified(codes):
    """Whether each face passes, by default, as each other face enrolled alone."""
    cohort = bundled_space()._calibration
    statistics = cohort.statistics(codes)
    scores = cohort.scores(1 - codes @ codes.T, statistics[:, None], statistics)
    return scores >= cohort.quantiles.limit(0.01)


@pytest.fixture(scope="module")
def celeba(data, tmp_path_factory):
    """Codes, and whose they are."""
    folder = tmp_path_factory.mktemp("celeba")
    with zipfile.ZipFile(data / "celeba.zip") as archive:
        archive.extractall(folder)
    entries = gather(folder / "celeba")
    return encoded(entries), person_numbers(entries)


@pytest.fixture(scope="module")
def fairface(data):
    """Codes, and their rows of labels.csv."""
    with zipfile.ZipFile(data / "fairface-val.zip") as archive:
        rows = list(csv.DictReader(io.StringIO(archive.read("val/labels.csv").decode())))
        pictures = [np.asarray(Image.open(archive.open("val/" + row["file"]))) for row in rows]
    return encoded(gather(pictures)), rows


def test_the_bundled_space_knows_people_in_the_wild(celeba):
    codes, people = celeba
    cosines, is_same = codes @ codes.T, people[:, None] == people
    assert (cosines[np.triu(is_same, 1)] > np.quantile(cosines[~is_same], 0.99)).mean() >= 0.85


def test_default_verify_passes_ones_own_pictures(celeba):
    codes, people = celeba
    assert verified(codes)[np.triu(people[:, None] == people, 1)].mean() >= 0.75


def test_default_verify_keeps_look_alikes_out(fairface):
    codes, rows = fairface
    races, ages = (np.array([row[key] for row in rows]) for key in ("race", "age"))
    for chosen in [*(races == race for race in set(races)), np.isin(ages, ["0-2", "3-9"])]:
        assert verified(codes[chosen])[np.triu_indices(chosen.sum(), 1)].mean() <= 0.02


@pytest.mark.parametrize("enrolled", [1, 10, 100, 1000])
def test_few_strangers_are_named(fairface, enrolled):
    space, (codes, _) = bundled_space(), fairface
    gallery, probes = Gallery(codes[:enrolled]), codes[1000:]
    distances = space._compare(probes, gallery)
    compared, nearest = Compared(gallery, None, probes, distances), distances.argmin(axis=1)
    verdicts = space._calibration.verdicts(compared, nearest[:, None], 0.05, anybody=True)
    assert (verdicts == ACCEPTED).mean() <= 0.05


def test_lfw_pairs_with_the_bundled_space(data, tmp_path):
    with zipfile.ZipFile(data / "lfw.zip") as archive:
        archive.extractall(tmp_path)
    lines = (tmp_path / "lfw/pairs.txt").read_text().splitlines()
    (tmp_path / "pairs.txt").write_text("\n".join(["3\t300", *lines[1:1801]]))
    (row,) = ef.evaluate_verification(
        tmp_path / "lfw", pairs=tmp_path / "pairs.txt", space=bundled_space(), cropped=True
    )
    assert row["accuracy"] >= 0.97


def test_the_bundled_space_names_crops(data):
    for gallery, probes, errors in [
        (data / "class/neutral", data / "class/interesting", 1),
        (orl(data, [1]), orl(data, range(2, 11)), 18),
        (orl(data, range(1, 6)), orl(data, range(6, 11)), 0),
        (data / "fei/neutral", data / "fei/smiling", 6),
    ]:
        (row,) = ef.evaluate_recognition(gallery, probes, space=bundled_space(), cropped=True)
        assert row["total"] - row["correct"] <= errors
