"""The bundled detector's speed."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import eigenfaces as ef

from . import inputs, peers
from .harness import compare, speed_heading

PHOTOS = 8


def each(find: Callable, photos: Sequence) -> Callable[[], object]:
    return lambda: [find(photo) for photo in photos]


def _each_turn(photo: np.ndarray) -> list:
    turns = (cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE)
    return [peers.yunet(photo), *(peers.yunet(cv2.rotate(photo, turn)) for turn in turns)]


def _blurred(photo: np.ndarray) -> np.ndarray:
    copy = photo.copy()
    for face in peers.yunet(photo):
        left, top, right, bottom = (max(round(edge), 0) for edge in face.box)
        place = copy[top:bottom, left:right]
        coarse = cv2.resize(place, (3, 3), interpolation=cv2.INTER_AREA)
        place[:] = cv2.resize(coarse, place.shape[1::-1])
    return copy


def run(folder: Path) -> None:
    Image.MAX_IMAGE_PIXELS = None
    speed_heading()
    for size in [(320, 240), (640, 480), (1024, 768), (2048, 1536)]:
        colour = [np.asarray(photo) for photo in inputs.photos(size, PHOTOS, "RGB")]
        grey = [cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) for photo in colour]
        bgr = [cv2.cvtColor(photo, cv2.COLOR_RGB2BGR) for photo in colour]
        job = f"`find_faces` {size[0]}×{size[1]}"
        compare(
            f"{job}, colour", each(ef.find_faces, colour), {"YuNet": each(peers.yunet, bgr)}, PHOTOS
        )
        if size[0] <= 1024:
            yunet = each(lambda photo: peers.yunet(cv2.cvtColor(photo, cv2.COLOR_GRAY2BGR)), grey)
            compare(f"{job}, grey", each(ef.find_faces, grey), {"YuNet": yunet}, PHOTOS)

    for size in [(640, 480), (2048, 1536)]:
        photos = [np.asarray(photo) for photo in inputs.photos(size, 3, "RGB")]
        for job, ours, name, peer in [
            ("`any_turn`", partial(ef.find_faces, any_turn=True), "YuNet four times", _each_turn),
            ("`blur`", ef.blur, "YuNet, then OpenCV", _blurred),
        ]:
            peer = {name: each(peer, photos)}
            compare(f"{job} {size[0]}×{size[1]}", each(ours, photos), peer, len(photos))

    for size in [(4000, 3000), (12000, 9000)]:
        path = folder / "large.jpg"
        inputs.photos(size, 1, "RGB")[0].save(path, quality=90)
        decode = {"Pillow, decoding only": lambda p=path: Image.open(p).load()}
        compare(f"`find_faces` {size[0]}×{size[1]} JPEG", partial(ef.find_faces, path), decode)

    for size in [(640, 480), (2048, 1536)]:
        (photo,) = inputs.photos(size, 1, "RGB")
        pixels, faces = np.asarray(photo), ef.find_faces(photo)

        def by_opencv(pixels=pixels, faces=faces):
            copy = pixels.copy()
            return [
                (
                    cv2.rectangle(copy, face[:4], (0, 255, 0)),
                    pixels[face.y :, face.x :][: face.height, : face.width].copy(),
                )
                for face in faces
            ]

        compare(
            f"`mark` and `crop` {size[0]}×{size[1]}",
            lambda p=photo, fs=faces: (ef.mark(p, fs), [ef.crop(p, face) for face in fs]),
            {"OpenCV": by_opencv},
        )
