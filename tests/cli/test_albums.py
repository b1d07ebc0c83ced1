"""`group`, `compare`, and the commands that correct a userbase."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import eigenfaces as ef


def objects(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def people(done):
    return {
        row["name"]: [Path(face["image"]).as_posix() for face in row["faces"]]
        for row in objects(done)
    }


def files(folder):
    found = (path for path in Path(folder).rglob("*") if path.is_file() and path.name[0] != ".")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


@pytest.fixture
def album(folder, astronaut, faces):
    """A woman in a.png, b.png and both.png; a man in both.png and sub/a.png; one more in c.png."""

    def portrait(face, turn=0):
        large = Image.fromarray(face).resize((80, 80), Image.Resampling.BICUBIC)
        padded = Image.fromarray(np.pad(large, 60, "edge"))
        return padded.rotate(turn, Image.Resampling.BICUBIC).convert("RGB")

    os.makedirs("album/sub")
    astronaut.save("album/a.png")
    astronaut.rotate(10).save("album/b.png")
    both = np.hstack([np.asarray(astronaut.rotate(-10)), portrait(faces[0])])
    Image.fromarray(both).save("album/both.png")
    portrait(faces[0], 3).save("album/sub/a.png")
    portrait(faces[5]).save("album/c.png")
    return ["album/a.png", "album/b.png", "album/both.png"], ["album/both.png", "album/sub/a.png"]


def test_group_prints_a_line_a_person(album, call, run):
    done = run("eigenfaces group album --json")
    assert people(done) == {"person-1": album[0], "person-2": album[1]}
    assert "1 of 6 faces left out" in done.stderr
    for face in (face for row in objects(done) for face in row["faces"]):
        found = ef.find_faces(face["image"])[face["number"] - 1]
        assert found[:4] == (face["x"], face["y"], face["width"], face["height"])
    lines = call("eigenfaces group album --min-faces 1").stdout.splitlines()
    assert len(lines) == 3 and lines[2] == f"person-3: 1 face, in {Path('album/c.png')}"
    assert "no faces" in call("eigenfaces group blank.png --users u.npz", status=1).stderr
    assert not os.path.exists("u.npz")


def test_group_keeps_known_names_and_enrolls_the_rest_once(album, call, astronaut):
    astronaut.rotate(5).save("Eileen.png")
    call("eigenfaces enroll Eileen.png --users u.npz")
    for _ in range(2):
        done = call("eigenfaces group album --users u.npz --json")
        assert people(done) == {"Eileen": album[0], "person-1": album[1]}
        assert ef.Userbase.load("u.npz").picture_counts == {"Eileen": 1, "person-1": 2}
    done = call("eigenfaces group album --users u.npz --json --min-faces 1")
    assert people(done)["person-2"] == ["album/c.png"]


def test_a_correction_outlasts_grouping_again(album, call):
    call("eigenfaces group album --users u.npz")
    refused = call("eigenfaces enroll album/b.png --name Twin --users u.npz", status=2)
    assert "already enrolled as 'person-1'" in refused.stderr
    call("eigenfaces remove --picture album/b.png --users u.npz")
    call("eigenfaces enroll album/b.png --face 1 --name Twin --users u.npz")
    assert people(call("eigenfaces group album --users u.npz --json"))["Twin"] == ["album/b.png"]
    assert "merged" in call("eigenfaces rename Twin person-1 --merge --users u.npz").stdout
    assert people(call("eigenfaces group album --users u.npz --json"))["person-1"] == album[0]


def test_sort_copies_and_follows_a_renaming(album, call):
    before = files("album")
    os.chmod("album/b.png", 0o600)
    for _ in range(2):  # the copies lie inside the album, and are not taken for more photos
        call("eigenfaces group album --users u.npz --sort album/sorted")
        assert files("album/sorted") == {
            f"person-{number}/{os.path.basename(photo)}": Path(photo).read_bytes()
            for number, photos in enumerate(album, 1)
            for photo in photos
        }
    assert os.stat("album/sorted/person-1/b.png").st_mode == os.stat("album/b.png").st_mode
    call("eigenfaces rename person-1 ../up --users u.npz")
    call("eigenfaces group album --users u.npz --sort album/sorted")
    assert sorted(os.listdir("album/sorted"))[1:] == ["___up", "person-2"]
    shutil.rmtree("album/sorted")
    assert files("album") == before


def test_sort_loses_nothing_and_mixes_nobody(album, call):
    os.rename("album/b.png", "album/sub/both.png")
    call("eigenfaces group album --sort out")
    assert {"person-1/both.png", "person-1/both~2.png"} < files("out").keys()
    Path("out/person-1/a.png").write_bytes(b"edited")
    os.remove("album/sub/a.png")
    last = files("out")["person-2/a.png"]
    assert list(people(call("eigenfaces group album --sort out --json"))) == ["person-3"]
    after = files("out")
    assert after.pop("person-1/a.png") == b"edited" and after.pop("person-2/a.png") == last
    assert sorted(after) == ["person-3/a.png", "person-3/both.png", "person-3/both~2.png"]


def test_the_contact_sheet_shows_every_face_and_names_as_text(album, call):
    call("eigenfaces enroll album/a.png --users u.npz --name <b>")
    for _ in range(2):
        call("eigenfaces group album --users u.npz --report page.html")
    page = Path("page.html").read_text()
    assert page.count("<img") == 6 and "&lt;b&gt;" in page and "<b>" not in page
    assert ">c.png, face 1<" in page.partition("Left out")[2]


def test_a_bad_file_does_not_stop_group(album, call):
    Path("album/bad.jpg").write_bytes(b"no picture")
    done = call("eigenfaces group album --users u.npz --json", status=2)
    assert str(Path("album/bad.jpg")) in done.stderr
    assert list(people(done)) == ef.Userbase.load("u.npz").names == ["person-1", "person-2"]


def test_compare(album, call):
    (same,) = objects(call("eigenfaces compare album/a.png album/b.png --json"))
    assert same == {"distance": ef.compare("album/a.png", "album/b.png").distance, "accepted": True}
    assert "not the same" in call("eigenfaces compare album/a.png album/c.png", status=1).stdout


def test_list_shows_what_remove_takes(folder, call):
    call("eigenfaces enroll people --space space.npz --users u.npz")
    assert "p0: 0 pictures (3 already" in call("eigenfaces enroll people --users u.npz").stdout
    assert "2 left" in call("eigenfaces remove p1 --picture 2 --users u.npz").stdout
    kept = [os.path.abspath(f"people/p1/{number}.png") for number in (1, 3)]
    rows = objects(call("eigenfaces list --users u.npz --json"))
    assert len(rows) == 8
    assert rows[1] == {"name": "p1", "pictures": [{"image": path, "face": None} for path in kept]}
    text = call("eigenfaces list p1 --users u.npz").stdout
    assert text == f"p1: 2 pictures\n  1. {kept[0]}\n  2. {kept[1]}\n"


def test_mistakes_are_explained_and_change_nothing(album, call):
    call("eigenfaces group album --users u.npz")
    Path("mine.html").write_text("mine")
    before = files(".")
    for line, cause in [
        ("enroll album/both.png --face 3 --name A", "no face 3; it has 2 faces"),
        ("enroll album/both.png --face 1 --name A", "face 1: already enrolled as"),
        ("enroll album/both.png --face 1", "--face needs one photo, and --name"),
        ("enroll album/both.png --name A", "--face"),
        ("enroll blank.png --face 1 --name A", "blank.png: no face"),
        ("list nobody", "nobody called 'nobody'"),
        ("remove", "give a name"),
        ("remove --picture album/both.png", "2 faces came from this file"),
        ("remove person-1 --picture 9", "at most 3"),
        ("rename person-1 person-2", "--merge"),
        ("rename nobody person-2 --merge", "nobody called"),
        ("group album --sort photo.png", "needs a folder"),
        ("group album --report mine.html", "mine.html"),
        ("group album --report u.npz", "a path of their own"),
        ("group album --min-faces 0", "--min-faces"),
        ("recognize photo.png --closed-set --max-distance 1", "leave out the limit"),
    ]:
        assert cause in call(f"eigenfaces {line} --users u.npz", status=2).stderr
    assert "blank.png: no face" in call("eigenfaces compare photo.png blank.png", status=2).stderr
    assert files(".") == before


def test_a_closed_set_names_the_nearest(folder, call):
    call("eigenfaces enroll people --space space.npz --users u.npz")
    line = "eigenfaces recognize photo.png --users u.npz"
    nearest = ef.Userbase.load("u.npz").recognize("photo.png")[0].name
    text = call(line).stdout
    assert f"unknown (nearest is {nearest}" in text and "--closed-set" in text
    assert call(f"{line} --closed-set").stdout.startswith(f"photo.png: {nearest} (distance")
    (row,) = objects(call(f"{line} --closed-set --top 2 --json"))
    assert [match["accepted"] for match in row["matches"]] == [True, False]


def test_no_verdict_comes_with_the_remedy_that_fits(folder, call, faces):
    ef.FaceSpace.train(faces[:3]).save("few.npz")
    call("eigenfaces enroll people --space few.npz --users few-users.npz")
    call("eigenfaces enroll people/p0/1.png --space space.npz --users one.npz")
    for line, remedy in [
        ("--users few-users.npz", "train on more"),
        ("--users one.npz --far 1e-9", "ask for a higher"),
    ]:
        line = f"eigenfaces recognize people/p0/1.png {line}"
        (row,) = objects(call(f"{line} --json"))
        assert row["matches"][0]["accepted"] is None
        for text in (row["note"], call(line).stdout):
            assert "no verdict" in text and remedy in text
