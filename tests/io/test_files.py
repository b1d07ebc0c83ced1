import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import eigenfaces as ef

FIXTURES = Path(__file__).parent.parent / "formats"
KINDS = {
    "space": ef.FaceSpace,
    "gradients": ef.GradientSpace,
    "users": ef.Userbase,
    "detector": ef.Detector,
    "cascade": ef.Detector,
}


def stripes(seed):
    """The made pictures in the format fixtures."""
    y, x = np.mgrid[:25, :25]
    return 128 + 60 * np.sin(x * (0.2 + 0.07 * seed) + seed) + 60 * np.cos(y * (0.9 - 0.08 * seed))


def test_format_1_still_opens_and_means_the_same():
    space = ef.FaceSpace.load(FIXTURES / "space-1.npz")
    assert space.error(stripes(9)) == pytest.approx(5199.87, rel=1e-4)
    users = ef.Userbase.load(FIXTURES / "users-1.npz")
    assert users.picture_counts == {"007": 2, "Zoë": 1, "a,b": 1}
    assert users.verify(stripes(2), "Zoë").distance == pytest.approx(0, abs=1e-4)
    assert users.verify(stripes(9), "Zoë").distance == pytest.approx(0.622376, abs=1e-3)
    gradients = ef.GradientSpace.load(FIXTURES / "gradients-1.npz")
    assert gradients.frame == pytest.approx((0, 0, 1, 1.1))
    code = gradients.project(stripes(9))
    np.testing.assert_array_equal(code, users.space.project(stripes(9)))
    (best,) = ef.find_faces(
        stripes(1), ef.Detector.load(FIXTURES / "detector-1.npz"), 1, min_score=0
    )
    assert best.score == pytest.approx(0.625379, abs=1e-3)
    (best,) = ef.find_faces(stripes(1), ef.Detector.load(FIXTURES / "cascade-1.npz"), 1)
    assert best.score == pytest.approx(0.690819, abs=1e-3)


def test_a_detector_of_the_first_release_can_be_saved_again(tmp_path):
    detector = ef.Detector.load(FIXTURES / "detector-1.npz")
    detector.save(tmp_path / "again.npz")
    wanted = ef.find_faces(stripes(1), detector, min_score=0)
    assert (
        ef.find_faces(stripes(1), ef.Detector.load(tmp_path / "again.npz"), min_score=0) == wanted
    )


def test_saving_and_loading_changes_nothing(tmp_path, space, gradient_space, faces):
    for model in (space, gradient_space):
        model.save(tmp_path / "model")
        loaded = type(model).load(tmp_path / "model")
        np.testing.assert_array_equal(loaded.project(faces[80]), model.project(faces[80]))
        assert loaded.impostors == model.impostors
        with np.load(tmp_path / "model", allow_pickle=False) as arrays:
            assert arrays["version"] == 1
    assert loaded.marks.size and np.array_equal(loaded.marks, gradient_space.marks)


def use(model):
    if isinstance(model, ef.Userbase):
        model.recognize(stripes(1), top=3, cropped=True)
    elif isinstance(model, ef.GradientSpace):
        model.project(stripes(1))
    else:
        ef.find_faces(np.tile(stripes(1), (2, 3)), model, n=2)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_damaged_arrays_are_refused_or_harmless(tmp_path, kind):
    arrays, refused = dict(np.load(FIXTURES / f"{kind}-1.npz")), 0
    changes = [
        lambda a: None,
        lambda a: np.atleast_1d(a)[:-1],
        lambda a: np.atleast_1d(a)[..., :0],
        lambda a: np.concatenate([np.atleast_1d(a)] * 2, axis=-1),
        lambda a: a.astype(str),
        *(lambda a, v=v: np.full(a.shape, v) for v in (np.nan, -1, 0, 0.0, 10**12, 6e4, -1e14)),
    ]
    for name in arrays:
        if name[-1] in "2345678":  # regions and layers that are like the others
            continue
        for change in changes:
            changed = {**arrays, name: change(arrays[name])}
            np.savez(tmp_path / "bad.npz", **{k: v for k, v in changed.items() if v is not None})
            try:
                model = KINDS[kind].load(tmp_path / "bad.npz")
            except ef.ModelError as error:
                assert "bad.npz" in str(error)
                refused += 1
                continue
            with contextlib.suppress(ef.InputError):
                use(model)
    assert refused > 50


@pytest.mark.parametrize("kind", KINDS)
def test_damaged_bytes_are_refused_or_harmless(tmp_path, kind):
    content, random, refused = (
        (FIXTURES / f"{kind}-1.npz").read_bytes(),
        np.random.default_rng(0),
        0,
    )
    for trial in range(120):
        damaged = bytearray(content[: random.integers(len(content))] if trial % 4 == 0 else content)
        for at in random.integers(-min(len(damaged), 2000), len(damaged), 2):
            damaged[at] = random.integers(256)
        (tmp_path / "bad.npz").write_bytes(damaged)
        try:
            use(KINDS[kind].load(tmp_path / "bad.npz"))
        except ef.ModelError:
            refused += 1
    assert refused > 80


def test_foreign_newer_and_oversized_files(tmp_path):
    path, good = tmp_path / "a.npz", dict(np.load(FIXTURES / "space-1.npz"))
    for arrays, message in [
        ({"x": np.arange(3)}, "not a file written by eigenfaces"),
        ({**good, "version": 2}, "upgrade"),
        ({**good, "mean": np.array([{}])}, "damaged"),
        ({**good, "mean": np.zeros(50_000_000, np.uint8)}, "limit"),
    ]:
        np.savez_compressed(path, **arrays)
        with pytest.raises(ef.ModelError, match=message):
            ef.FaceSpace.load(path)
    with pytest.raises(ef.ModelError, match="this is a userbase, not a face space"):
        ef.FaceSpace.load(FIXTURES / "users-1.npz")


def test_removal_leaves_no_trace(tmp_path, space, faces):
    users, path = ef.Userbase(space), tmp_path / "users.npz"
    users.enroll_batch(faces[70:72], ["Stays", "Leaves"])
    users.save(path)
    code = space.project(faces[71]).astype(np.float32).tobytes()
    assert code in path.read_bytes()
    with ef.Userbase.editing(path) as users:
        users.remove("Leaves")
    everything = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"Stays" in everything and b"Leaves" not in everything and code not in everything
    with pytest.raises(ef.InputError, match="userbase"):
        space.save(path)


@pytest.mark.posix("a limit on the size of files")
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_process_that_fails_while_saving_leaves_the_old_file(folder, run, is_killed):
    run("eigenfaces enroll people --space space.npz --users users.npz")
    before = Path("users.npz").read_bytes()
    script = f"""
import resource, signal, eigenfaces as ef
users = ef.Userbase.load('users.npz')
users.remove('p0')
signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if is_killed else "SIG_IGN"})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
users.save('users.npz')
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == (-signal.SIGXFSZ if is_killed else 1)
    assert is_killed or "'users.npz'" in done.stderr
    assert Path("users.npz").read_bytes() == before
    run("eigenfaces remove p1 --users users.npz")
    assert not [name for name in os.listdir() if name.endswith(".tmp")]


def test_twelve_processes_enroll_at_once(folder, command, faces):
    for i, face in enumerate(faces[:36]):
        os.makedirs(str(i // 3), exist_ok=True)
        Image.fromarray(face).save(f"{i // 3}/{i}.png")
    line = "eigenfaces enroll --space space.npz --users users.npz --name"
    processes = [subprocess.Popen(command(*line.split(), i, i)) for i in range(12)]
    assert [process.wait(120) for process in processes] == [0] * 12
    assert ef.Userbase.load("users.npz").picture_counts == {str(i): 3 for i in range(12)}
