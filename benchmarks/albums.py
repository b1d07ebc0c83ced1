"""The speed of embedding, comparing and grouping faces, and of naming them in a large userbase."""

import time
import zipfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from PIL import Image
from sklearn.cluster import DBSCAN

import eigenfaces as ef
from eigenfaces._utils.threads import core_count
from eigenfaces._utils.types import Array
from eigenfaces.recognition.origins import Origin
from eigenfaces.spaces.gallery import unit_rows

from . import inputs, peers
from .detection import each
from .harness import compare, compare_processes, duration, heading, process, row, speed_heading
from .many_faces import grouped, made_vectors
from .privacy import TEMPLATE

_PEER = "YuNet and the teacher"


class Teacher:
    """YuNet, then the recognizer's teacher in ONNX Runtime."""

    def __init__(self) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = core_count()
        model = inputs.DATA / "teacher" / "mobilefacenet.onnx"
        self.session = onnxruntime.InferenceSession(model, options)
        self.detector = peers._models()[1]

    def embed(self, path: Path) -> Array:
        return self.embed_pixels(cv2.imread(str(path)))

    def embed_pixels(self, photo: Array) -> Array:
        self.detector.setScoreThreshold(0.75)
        self.detector.setInputSize(photo.shape[1::-1])
        if (found := self.detector.detect(photo)[1]) is None:
            return np.empty((0, 512), np.float32)
        mappings = (
            cv2.estimateAffinePartial2D(points, TEMPLATE, ransacReprojThreshold=1e3)[0]
            for points in found[:, 4:14].reshape(-1, 5, 2).astype(float)
        )
        faces = [cv2.warpAffine(photo, mapping, (112, 112)) for mapping in mappings]
        (codes,) = self.session.run(None, {"faces": cv2.dnn.blobFromImages(faces, swapRB=True)})
        return unit_rows(codes)

    def compare(self, a: Path, b: Path) -> float:
        return self.embed(a)[0] @ self.embed(b)[0]

    def group(self, album: Path) -> Array:
        return dbscan(np.concatenate([self.embed(path) for path in sorted(album.rglob("*.webp"))]))


def dbscan(vectors: Array) -> Array:
    # Between unit vectors this is a cosine of 0.5, and the Euclidean search is the fast one.
    return DBSCAN(1.0, min_samples=2, n_jobs=core_count()).fit_predict(vectors)


def run(folder: Path, photos: int = 180) -> None:
    """`photos` is the size of the usual album."""
    with zipfile.ZipFile(inputs.DATA / "celeba.zip") as archive:
        files = sorted(name for name in archive.namelist() if name.endswith(".webp"))
        for count in (photos, 10 * photos):
            archive.extractall(folder / f"album{count}", files[:count])
    a, b = (folder / f"album{photos}" / name for name in files[:2])
    teacher, party = Teacher(), folder / "party.jpg"
    Image.open(inputs.DATA / "class/group/group01.tga").convert("RGB").save(party)

    speed_heading()
    _identify(teacher)
    for job, photo in (("a portrait", a), ("a photo of four", party)):
        compare(f"`embed`, {job}", partial(ef.embed, photo), {_PEER: partial(teacher.embed, photo)})
    compare("`compare`", partial(ef.compare, a, b), {_PEER: partial(teacher.compare, a, b)})
    for count in (photos, 10 * photos):
        album = folder / f"album{count}"
        peer = {f"{_PEER}, DBSCAN": partial(teacher.group, album)}
        compare(f"`group_faces`, {count:,} photos", partial(ef.group_faces, album), peer)
        vectors = made_vectors([10] * count)[0]
        peer = {"DBSCAN": partial(dbscan, vectors)}
        compare(f"grouping {len(vectors):,} made vectors", partial(grouped, vectors), peer)
    _commands(folder, a, b, [f"album{photos}", f"album{10 * photos}"])
    print()
    _naming(folder)


def _identify(teacher: Teacher) -> None:
    """The class, enrolled from its crops, in its group photos."""
    users = ef.Userbase()
    users.enroll_batch(inputs.DATA / "class/neutral", cropped=True)
    known = np.vstack([teacher.embed_pixels(bgr) for bgr in _groups((640, 480))[1]])
    for size in ((640, 480), (2048, 1536)):
        rgb, bgr = _groups(size)
        peer = each(lambda photo: (teacher.embed_pixels(photo) @ known.T).argmax(axis=1), bgr)
        job = f"`identify` {size[0]}×{size[1]}, four faces"
        compare(job, each(users.identify, rgb), {_PEER: peer}, len(rgb))


def _groups(size: tuple[int, int]) -> tuple[list[Array], list[Array]]:
    files = sorted((inputs.DATA / "class/group").glob("*.tga"))[:6]
    rgb = [np.asarray(Image.open(file).convert("RGB").resize(size)) for file in files]
    return rgb, [photo[..., ::-1].copy() for photo in rgb]


def _commands(folder: Path, a: Path, b: Path, albums: list[str]) -> None:
    def command(job: str, line: list[object], peer: str, theirs: list[object]) -> None:
        compare_processes(f"`{job}`", folder, line, {peer: lambda: process(theirs, folder)[0]})

    imports = ["python", "-c", "import numpy, PIL.Image"]
    command(
        "eigenfaces compare", ["eigenfaces", "compare", a, b], "importing NumPy and Pillow", imports
    )
    process(["eigenfaces", "group", albums[0], "--users", "users.npz"], folder)
    for album in albums:
        line, naming = f"eigenfaces group {album}", ["findface", album, "--users", "users.npz"]
        command(line, line.split(), "`findface --users`", naming)
    for options in ("--users users.npz", "--sort sorted", "--report page.html"):
        line = f"eigenfaces group {albums[0]} {options}"
        naming = ["findface", albums[0], "--users", "users.npz"]
        command(line, line.split(), "`findface --users`", naming)


def _naming(folder: Path, enrolled: int = 50_000) -> None:
    """256 faces of LFW, half of them enrolled, among made vectors of five a person."""
    crops = inputs.faces(256, (100, 100))
    photo = np.vstack([np.hstack(list(line)) for line in crops.reshape(16, 16, 100, 100)])
    boxes = [(x + 20, y + 22, 60, 60) for y in range(0, 1600, 100) for x in range(0, 1600, 100)]
    vectors, people = made_vectors([5] * (enrolled // 5))
    vectors[:128] = ef.embed(photo, boxes[::2])
    users = ef.Userbase()
    origins = [Origin(f"/album/{i}.jpg", i, i) for i in range(1, enrolled + 1)]
    users._add(list(map(str, people)), vectors, origins)
    users.save(folder / "large.npz")
    heading(f"Among {enrolled:,} pictures, just loaded", "Time", "Processor time")
    for job, work in {
        "`load` itself": lambda _: ef.Userbase.load(folder / "large.npz"),
        "`identify`, 256 boxes": lambda users: users.identify(photo, boxes),
        "`recognize_batch`, 256 crops": lambda users: users.recognize_batch(crops, cropped=True),
    }.items():
        users = ef.Userbase.load(folder / "large.npz")
        start, spent = time.perf_counter(), time.process_time()
        work(users)
        row(job, duration(time.perf_counter() - start), duration(time.process_time() - spent))
