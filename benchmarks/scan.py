"""The textbook method: the dense scan, the search and training."""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA

import eigenfaces as ef
from eigenfaces.io.images import resize
from eigenfaces.search.textbook import TextbookDetector

from . import inputs
from .harness import compare, speed_heading
from .peers import LibraryScan


def run(folder: Path) -> None:
    speed_heading()
    spaces = {k: ef.FaceSpace.train(inputs.faces(200, (25, 25)), k) for k in (10, 24)}
    for size in [(300, 200), (320, 240), (640, 480), (1920, 1080)]:
        photo = np.asarray(inputs.photos(size)[0])
        for k, space in spaces.items():
            peer, ours = LibraryScan(space, photo.shape), partial(ef.face_map, photo, space)
            peers = {
                "scipy.fft": partial(peer.by_fft, photo),
                "cv2.matchTemplate": partial(peer.by_template, photo),
            }
            for work in peers.values():
                with np.errstate(all="ignore"):
                    assert np.nanmedian(abs(work() / ours() - 1)) < 1e-3, (
                        "the peer computes another map"
                    )
            compare(f"`face_map` {size[0]}×{size[1]}, k = {k}", ours, peers)

    for size, scales, n in [
        ((513, 342), (0.45, 0.55, 0.01), 4),
        ((640, 480), None, 10),
        ((640, 480), None, None),
        ((1920, 1080), (0.45, 0.55, 0.01), 4),
        ((1920, 1080), None, 50),
    ]:
        photo = np.asarray(inputs.photos(size)[0])
        levels = [
            resize(photo, level.size) for level in TextbookDetector(spaces[10], scales).levels(size)
        ]
        compare(
            f"`find_faces` {size[0]}×{size[1]}, {len(levels)} scales, n = {n}",
            partial(ef.find_faces, photo, spaces[10], n, scales=scales),
            {"its `face_map`s": lambda ls=levels: [ef.face_map(p, spaces[10]).size for p in ls]},
        )

    for count, size, k in [
        (400, (92, 112), 50),
        (4000, (92, 112), 50),
        (9000, (36, 36), 100),
        (90_000, (36, 36), 100),
    ]:
        faces = inputs.faces(count, size).astype(np.float32)
        rows = faces.reshape(count, -1)
        compare(
            f"train {count:,} of {size[0]}×{size[1]}, k = {k}",
            partial(ef.FaceSpace.train, faces, k, size),
            {"scikit-learn `PCA`": partial(PCA(k).fit, rows)},
        )
    for count in (400, 4000):
        faces = inputs.faces(count, (92, 112))
        space = ef.FaceSpace.train(faces[:400], 50, (92, 112))
        pca = PCA(50).fit(faces[:400].reshape(400, -1).astype(np.float32))
        compare(
            f"project and reconstruct {count:,} of 92×112",
            lambda s=space, f=faces: s.reconstruct(s.project_batch(f)),
            {
                "scikit-learn `PCA`": lambda p=pca, f=faces: p.inverse_transform(
                    p.transform(f.reshape(len(f), -1).astype(np.float32))
                )
            },
        )
