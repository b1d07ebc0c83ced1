"""Makes endless photos to search for false faces."""

import math
import string
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from eigenfaces._utils.types import Array
from eigenfaces.detection.landmarks import Squares
from eigenfaces.io.images import resize, to_bytes

from .portraits import Portraits

SIDE = 512
_NO_FACES = np.empty((0, 3))
# Cuts a head out of its picture, and leaves the bystanders behind.
_OVAL = Image.radial_gradient("L").resize((48, 48)).point(lambda radius: 6 * (180 - radius))


class SceneMaker:
    """Warped backgrounds, crowds of heads and drawn clutter."""

    def __init__(
        self, backgrounds: Sequence[Array], portraits: Portraits, random: np.random.Generator
    ) -> None:
        self.backgrounds, self.portraits, self.random = backgrounds, portraits, random
        roots = np.sqrt([background.size for background in backgrounds])
        self.chances = roots / roots.sum()
        self.fonts = [ImageFont.load_default(size) for size in (14, 22, 34, 56, 90)]

    def scene(self, crowds: float) -> tuple[Array, Array]:
        """A photo, by that chance of a crowd, and the (x, y, side) of the upright faces in it."""
        kind = self.random.random() - crowds
        photo = self.background()
        if kind < 0:
            return self._crowd(photo)
        if kind < 0.06:
            photo = self._drawn_on(photo)
        elif kind < 0.14:  # faces are symmetric, and so are many things that pass for them
            half = photo[:, : min(photo.shape[1], int(self.random.integers(30, 90)))]
            photo = np.pad(half, ((0, 0), (0, half.shape[1] * 2)), mode="symmetric")
        elif kind < 0.24:
            photo = self._collage(photo)
        return photo, _NO_FACES

    def background(self, varied: bool = True) -> Array:
        """A background, turned and zoomed; if `varied`, also squeezed and perhaps inverted."""
        random = self.random
        photo = self.backgrounds[random.choice(len(self.backgrounds), p=self.chances)]
        photo = np.rot90(photo, random.choice([0, 0, 1, 2, 3]))[:, :: random.choice([1, -1])]
        zoom = math.exp(random.uniform(-0.3, 0.6 if varied else 0.3))
        squeeze = math.exp(random.uniform(-0.35, 0.35)) if varied else 1
        size = int(photo.shape[1] * zoom * squeeze) + 1, int(photo.shape[0] * zoom / squeeze) + 1
        photo = resize(np.ascontiguousarray(photo), size)
        side = min(SIDE, *size)
        x, y = (random.uniform(0.4 * side, length - 0.4 * side) for length in size)
        tilt = random.uniform(-0.8, 0.8) * (random.random() < 0.6)
        view = Squares(np.array([[side * np.exp(1j * tilt)]]), np.array([[x + 1j * y]]))
        photo = view.cut(photo, size, side)[0]
        if varied and random.random() < 0.2:
            photo = 255 - photo
        return np.asarray(255 * (photo / 255).clip(0, 1) ** math.exp(random.uniform(-0.4, 0.4)))

    def _crowd(self, photo: Array) -> tuple[Array, Array]:
        """Ears, eyes, collars and hair: the parts of people that are not an upright face."""
        random, (pictures, squares, *_) = self.random, self.portraits
        image, faces = Image.fromarray(to_bytes(photo)), []
        usual = len(photo) / random.uniform(2, 9)
        for i in random.integers(len(pictures), size=round(0.7 * (len(photo) / usual) ** 2)):
            side = usual * random.uniform(0.7, 1.3)
            zoom = side / abs(squares.factors[i, 0])
            size = [max(round(length * zoom), 1) for length in pictures[i].shape[::-1]]
            left, top = random.integers(-side / 2, len(photo) - side / 2, 2).tolist()
            head = Image.fromarray(pictures[i]).resize(size, Image.Resampling.BILINEAR)
            image.paste(head, (left, top), _OVAL.resize(size, Image.Resampling.BILINEAR))
            centre = complex(left, top) + zoom * squares.centres[i, 0]
            faces.append((centre.real, centre.imag, side))
        if random.random() < 0.1:
            return np.asarray(image)[::-1].copy(), _NO_FACES
        return np.asarray(image), np.array(faces)

    def _collage(self, photo: Array) -> Array:
        """Round pieces of one scene on another: things with an outline, as heads have."""
        other = resize(self.background(), photo.shape[::-1])
        shapes = Image.new("L", photo.shape[::-1])
        draw = ImageDraw.Draw(shapes)
        for x, y, size in self.random.uniform(0, 1, (60, 3)) * (*shapes.size, 50) + (0, 0, 14):
            draw.ellipse((x, y, x + size, y + size * self.random.uniform(0.9, 1.5)), 255)
        return photo + (other - photo) * (np.asarray(shapes, np.float32) / 255)

    def _drawn_on(self, photo: Array) -> Array:
        """Lettering, rings and bars, as on signs and shirts."""
        random = self.random
        image = Image.fromarray(to_bytes(photo * random.random() + random.uniform(0, 120)))
        draw = ImageDraw.Draw(image)
        for _ in range(40):
            x, y, wide, tall = random.uniform(0, 1, 4) * (*image.size, 90, 90) - (20, 20, -4, -4)
            shade, box = int(random.integers(256)), (x, y, x + wide, y + tall)
            kind = random.integers(4)
            if kind == 0:
                draw.ellipse(box, int(random.integers(256)), shade, int(random.integers(6)))
            elif kind == 1:
                draw.line(box, shade, int(random.integers(1, 14)))
            else:
                letters = random.choice(list(string.ascii_letters + string.digits), (2, 5))
                font = self.fonts[random.integers(len(self.fonts))]
                draw.text((x, y), "\n".join(map("".join, letters)), shade, font, spacing=0)
        return np.asarray(image.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 1.5))))


def away_from(faces: Array, candidates: Array) -> Array:
    """Which candidates are clearly not one of these faces: well aside, or of another size."""
    x, y, side = (candidates[:, None, column] for column in (1, 2, 3))
    distance = np.hypot(x - faces[:, 0], y - faces[:, 1]) / np.maximum(faces[:, 2], side)
    ratio = side / faces[:, 2]
    return np.asarray(~((distance < 0.45) & (ratio > 0.5) & (ratio < 2)).any(axis=1))
