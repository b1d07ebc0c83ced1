"""The commands, as whole processes."""

from collections.abc import Callable
from pathlib import Path

from PIL import Image

from . import inputs
from .harness import compare_processes, process, speed_heading

_YUNET = """
import cv2, glob, sys
cv2.utils.logging.setLogLevel(2)
net = cv2.FaceDetectorYN.create(sys.argv[1], '', (320, 320))
for path in sorted(glob.glob(sys.argv[2])):
    photo = cv2.imread(path)
    net.setInputSize(photo.shape[1::-1])
    faces = net.detect(photo)[1]
    if sys.argv[3:]:
        for face in [] if faces is None else faces:
            cv2.rectangle(photo, face[:4].astype(int), (0, 255, 0))
        cv2.imwrite(sys.argv[3], photo)
"""
_RECOGNIZER = """
import cv2, glob, numpy, sys
kind, verb, pattern, model = sys.argv[1:]
faces = [cv2.imread(path, 0) for path in sorted(glob.glob(pattern))]
recognizer = getattr(cv2.face, kind + 'FaceRecognizer_create')(*[20] * (kind == 'Eigen'))
if kind == 'Eigen':
    faces = [cv2.resize(face, (25, 25), interpolation=cv2.INTER_AREA) for face in faces]
if kind == 'Fisher':
    faces = [cv2.resize(face, (80, 80), interpolation=cv2.INTER_AREA) for face in faces]
if verb == 'predict':
    recognizer.read(model)
    print([recognizer.predict(face) for face in faces])
else:
    recognizer.train(faces, numpy.arange(len(faces)) // (5 if kind == 'Fisher' else 1))
    recognizer.write(model)
"""


def run(folder: Path) -> None:
    def timed(*line: object, one_core: bool = False) -> Callable[[], float]:
        return lambda: process(line, folder, one_core)[0]

    def yunet(*arguments: object) -> dict[str, Callable[[], float]]:
        return {
            "YuNet script": timed("python", "-c", _YUNET, inputs.DATA / "yunet.onnx", *arguments)
        }

    def opencv(kind: str, *arguments: object) -> dict[str, Callable[[], float]]:
        return {f"{kind} script": timed("python", "-c", _RECOGNIZER, kind, *arguments)}

    def command(line: str, peers: dict[str, Callable[[], float]]) -> None:
        # The peers and the other rows write under the same names.
        words = line.split() + ["--overwrite"] * (" out." in line)
        compare_processes(f"`{line}`", folder, words, peers)

    _make_files(folder)
    speed_heading()
    imports = {"importing NumPy and Pillow": timed("python", "-c", "import numpy, PIL.Image")}
    command("findface class.tga --space class.npz -n 4 --scales 0.45 0.55 0.01", imports)
    command("findface class.tga", imports)
    for photo in ("small.jpg", "large.jpg"):
        command(f"findface {photo}", yunet(photo))
        command(f"findface {photo} --mark out.jpg", yunet(photo, "out.jpg"))
        command(f"findface {photo} --blur out.jpg", yunet(photo, "out.jpg"))
        command(f"findface {photo} --any-turn", yunet(photo))
    command("findface small.jpg --heatmap out.jpg", yunet("small.jpg", "out.jpg"))
    command("findface photos200", yunet("photos200/*"))
    command("findface photos2000", {"one core": timed("findface", "photos2000", one_core=True)})
    for photos in ("photos20", "photos200"):
        command(f"findface {photos} --like 0.png --list", yunet(f"{photos}/*"))

    for count in (40, 400):
        faces, pattern = f"faces{count}", f"faces{count}/*"
        command(
            f"eigenfaces train {faces} -k 20 -o space.npz",
            opencv("Eigen", "train", pattern, "e.yml"),
        )
        command(
            f"eigenfaces train {faces}.txt --method fisher -o fisher.npz",
            opencv("Fisher", "train", pattern, "f.yml"),
        )
        command(
            f"eigenfaces isface {faces} --space space.npz",
            opencv("Eigen", "predict", pattern, "e.yml"),
        )
        process(f"eigenfaces enroll {faces} --cropped --users {count}.npz".split(), folder)
        command(
            f"eigenfaces enroll {faces} --cropped --users more{count}.npz",
            opencv("LBPH", "train", pattern, "l.yml"),
        )
        command(
            f"eigenfaces recognize {faces} --cropped --users {count}.npz",
            opencv("LBPH", "predict", pattern, "l.yml"),
        )
        command(
            f"eigenfaces verify {faces}/0.png 0 --users {count}.npz",
            opencv("LBPH", "predict", f"{faces}/0.png", "l.yml"),
        )
        command(f"findface small.jpg --users {count}.npz", yunet("small.jpg"))
        for experiment in ("recognition", "verification"):
            command(
                f"eigenfaces evaluate {experiment} {faces} {faces} -k 1..20",
                opencv("Eigen", "train", pattern, "e.yml"),
            )
    for line in (
        "show space.npz -o out.png",
        "project faces40/0.png --space space.npz -o out.png",
        "morph faces40/0.png faces40/1.png --space space.npz -o out.png",
        "list --users 400.npz",
        "rename 0 0 --users 400.npz",
    ):
        command(f"eigenfaces {line}", imports)
    command("eigenfaces evaluate detection wider/faces.csv", yunet("wider/*.jpg"))


def _make_files(folder: Path) -> None:
    (folder / "class.tga").symlink_to(inputs.DATA / "class/group/group01.tga")
    (folder / "wider").symlink_to(inputs.DATA / "wider")
    process(
        ["eigenfaces", "train", inputs.DATA / "class/neutral", "-k", 10, "-o", "class.npz"], folder
    )
    inputs.photos((640, 480), 1, "RGB")[0].save(folder / "small.jpg")
    inputs.photos((4000, 3000), 1, "RGB")[0].save(folder / "large.jpg")
    for i, photo in enumerate(inputs.photos((640, 480), 20, "RGB")):
        photo.save(folder / f"{i}.jpg")
    for count in (20, 200, 2000):
        (folder / f"photos{count}").mkdir()
        for i in range(count):
            (folder / f"photos{count}/{i}.jpg").hardlink_to(folder / f"{i % 20}.jpg")
    for count in (40, 400):
        (folder / f"faces{count}").mkdir()
        for i, face in enumerate(inputs.faces(count, (100, 100))):
            Image.fromarray(face).save(folder / f"faces{count}/{i}.png")
        listing = "".join(f"faces{count}/{i}.png;{i // 5}\n" for i in range(count))
        (folder / f"faces{count}.txt").write_text(listing)
    (folder / "0.png").hardlink_to(folder / "faces40/0.png")
