import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from definitions import stretched
from sklearn.decomposition import PCA
from sklearn.metrics import average_precision_score, roc_curve, top_k_accuracy_score

import eigenfaces as ef
from eigenfaces.evaluation.boxes import Box
from eigenfaces.evaluation.detection import score_detections
from eigenfaces.evaluation.trials import make_splits
from eigenfaces.evaluation.verification import ErrorCurve


@pytest.fixture(scope="module")
def hard(faces):
    """30 people, probes of them shifted by two pixels, and scikit-learn's distances for k."""
    gallery, probes, names = faces[:30], np.roll(faces[:30], 2, axis=2), list(map(str, range(30)))
    rows = [stretched(stack).reshape(30, -1) for stack in (gallery, probes)]
    known, unseen = map(PCA(20, svd_solver="full").fit(rows[0]).transform, rows)
    squares = np.square(unseen[:, None] - known)
    named = [list(zip(stack, names, strict=True)) for stack in (gallery, probes)]
    return *named, lambda k: squares[..., :k].mean(axis=2)


def test_recognition_agrees_with_scikit_learn(hard):
    gallery, probes, distances = hard
    rows = ef.evaluate_recognition(gallery, probes, [20, 1, 6])
    assert [row["components"] for row in rows] == [20, 1, 6]
    for row in rows:
        scores = -distances(row["components"])
        within = [
            top_k_accuracy_score(range(30), scores, k=k, normalize=False) for k in range(1, 30)
        ]
        assert row["cumulative"] == [*within, 30] and row["correct"] == within[0] < 30
        for miss in row["mistakes"]:
            order = np.argsort(-scores[miss["image"]]).tolist()
            assert (miss["predicted"], miss["rank"]) == (
                str(order[0]),
                order.index(miss["image"]) + 1,
            )


def test_verification_agrees_with_scikit_learn(hard):
    gallery, probes, distances = hard
    values, genuine = distances(6).ravel(), np.eye(30, dtype=bool).ravel()
    (row,) = ef.evaluate_verification(gallery, probes, 6, thresholds=[5e4], false_accept_rate=0.1)
    far, tar, _ = roc_curve(genuine, -values, drop_intermediate=False)
    assert row["equal_error_rate"] == pytest.approx(np.interp(0, far + tar - 1, far))
    (point,) = row["thresholds"]
    assert point["false_accepts"] == (values[~genuine] <= 5e4).sum()
    assert point["false_rejects"] == (values[genuine] > 5e4).sum()
    assert row["wanted"]["false_accepts"] == 87
    at_equal = (values[~genuine] <= row["equal_error_threshold"]).mean()
    assert at_equal == pytest.approx(row["equal_error_rate"], abs=0.005)


@pytest.mark.parametrize(
    ("genuine", "impostor", "rate"),
    [([1, 2], [3, 4], 0), ([3, 4], [1, 2], 1), ([1, 3], [2, 4], 0.5), ([1, 1], [1, 1], 0.5)],
)
def test_equal_error_rates_by_hand(genuine, impostor, rate):
    assert ErrorCurve(genuine, impostor).summary([], 0.01)["equal_error_rate"] == rate


def test_average_precision_by_hand_and_by_scikit_learn():
    boxes = [Box(0, 0, 20, 20), Box(50, 0, 20, 20), Box(100, 0, 20, 20), Box(0, 50, 20, 20, True)]
    places = [(2, 2, 0.9), (0, 0, 0.8), (1, 51, 0.7), (58, 0, 0.6), (51, 1, 0.4)]
    faces = [ef.Detection(x, y, 20, 20, score) for x, y, score in places]
    row = score_detections({"a": faces}, {"a": boxes})  # right, repeat, ignored, too far, right
    assert (row["found"], row["false"], row["total"]) == (1, 2, 3)
    assert row["average_precision"] == pytest.approx((1 + 2 / 4) / 3)
    assert row["average_precision"] == pytest.approx(
        average_precision_score([1, 0, 0, 1], [4, 3, 2, 1]) * 2 / 3
    )


def test_cross_validation_tests_each_face_once_and_never_trains_on_it(folder):
    splits = make_splits("people", None, 3, seed=1)
    assert (
        splits == make_splits("people", None, 3, seed=1) != make_splits("people", None, 3, seed=2)
    )
    assert len({entry for split in splits for entry in split.probes}) == 24
    for gallery, probes in splits:
        assert not set(gallery) & set(probes) and len({entry.name for entry in gallery}) == 8


def test_pairs_never_train_on_the_people_they_test(folder, monkeypatch):
    lines = ["2\t2"]
    for a, b, c, d in (range(4), range(4, 8)):
        lines += [f"p{a}\t1\t2", f"p{b}\t1\t3", f"p{a}\t1\tp{c}\t2", f"p{b}\t2\tp{d}\t1"]
    Path("pairs.txt").write_text("\r\n".join(lines))
    trained, train = [], ef.FaceSpace._train

    def recording(faces, *options):
        trained.append({entry.name for entry in faces})
        return train(faces, *options)

    monkeypatch.setattr(ef.FaceSpace, "_train", recording)
    (row,) = ef.evaluate_verification("people", pairs="pairs.txt")
    assert trained == [{"p4", "p5", "p6", "p7"}, {"p0", "p1", "p2", "p3"}]
    assert (row["genuine"], row["impostor"], row["equal_error_rate"]) == (4, 4, 0)


@pytest.mark.posix("< and > in file names")
@pytest.mark.parametrize(
    "line",
    [
        "recognition people -k 2..6..2",
        "recognition people people --features gradients",
        "recognition people people --bundled --cropped",
        "verification people people --space space.npz -k 3 --threshold 100 1000",
        "detection faces.csv",
        "detection faces.csv --space space.npz -k 3 -k 6 -n 1",
    ],
)
def test_reports_are_self_contained_and_escaped(folder, run, line):
    shutil.copytree("people/p0", "people/<script>")
    shutil.copy("photo.png", "<script>.png")
    Path("faces.csv").write_text("file,x,y,width,height\n<script>.png,88,33,48,52\nblank.png,,,,\n")
    done = run(f"eigenfaces evaluate {line} --json --report page.html")
    assert all("components" in json.loads(row) for row in done.stdout.splitlines())
    page = Path("page.html").read_text("utf-8")
    assert page.count("<img") == page.count('src="data:image/') >= 3
    assert "<script" not in page and ("&lt;script&gt;" in page or "verification" in line)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("pairs.txt", "p0\t1\n", "line 1: expected 'name 1 2'"),
        ("pairs.txt", "p0 1 9\n", "line 1: there is no picture 9 of 'p0'"),
        ("pairs.txt", "2 2\np0 1 2\n", "promises 8 pairs"),
        ("faces.csv", "a,b\n", "must name the columns"),
        ("faces.csv", "file,x,y,width,height\nphoto.png,1,2,wide,4\n", "line 2: expected numbers"),
        ("faces.csv", "file,x,y,width,height\nphoto.png,1,2\n", "line 2: expected numbers"),
        ("faces.csv", "file,x,y,width,height\ngone.png,1,2,3,4\n", "line 2: no such file"),
    ],
)
def test_malformed_rows_are_named(folder, name, text, message):
    Path(name).write_text(text)
    with pytest.raises(ef.InputError, match=message):
        if name == "faces.csv":
            ef.evaluate_detection(name)
        ef.evaluate_verification("people", pairs=name)


def test_a_missing_extra_is_named_before_any_work(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ef.MissingExtraError, match="'report' extra"):
        ef.evaluate_recognition("people", report="page.html")
    assert not os.path.exists("page.html")


def test_cross_validation_decodes_each_file_once_if_there_is_room(folder, monkeypatch):
    from eigenfaces.evaluation import trials
    from eigenfaces.io import images

    decoded, decode = [], images._decode
    monkeypatch.setattr(
        images, "_decode", lambda path, *rest: decoded.append(path) or decode(path, *rest)
    )
    wanted = ef.evaluate_recognition("people", n_components=5)
    assert len(decoded) < 2 * len(set(decoded))  # the first fold's probes come before training
    monkeypatch.setattr(trials, "_KEPT_BYTES", 1000)
    assert ef.evaluate_recognition("people", n_components=5) == wanted
