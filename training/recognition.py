"""Rebuild the bundled recognition space from LFW.

python -m training.recognition -o src/eigenfaces/models/recognition.npz
"""

import argparse
import collections
import contextlib
from collections.abc import Sequence

import numpy as np

from eigenfaces import GradientSpace, NoFaceError
from eigenfaces._types import Array
from eigenfaces.framing import Frame, cut_subject
from eigenfaces.images import resize
from eigenfaces.thresholds import Impostors

from . import datasets

FRAME = Frame(right=0, down=-0.06, width=0.8, height=0.95)
SIZE = (66, 78)
MOST_PICTURES = 20  # of one person, so that a few politicians do not shape the space


def degraded(picture: Array, random: np.random.Generator) -> Array:
    """The face from a poor picture. What poor pictures share is then not taken for likeness."""
    if random.random() < 0.5:  # from eyes to chin
        half_width, above, below = random.uniform((0.24, 0.22, 0.3), (0.3, 0.36, 0.4))
        picture = cut_subject(
            picture, Frame(0, (below - above) / 2, 2 * half_width, above + below), (60, 70)
        )
        return cut_subject(picture, FRAME, SIZE, cropped=True)
    face, shrink = cut_subject(picture, FRAME, SIZE), random.uniform(1.3, 3)
    small = resize(face, (round(SIZE[0] / shrink), round(SIZE[1] / shrink)))
    return resize(
        small + random.normal(0, random.uniform(0, 5), small.shape).astype(np.float32), SIZE
    )


def train(pictures: Sequence[Array], names: Sequence[str]) -> GradientSpace:
    """A space of the faces in these pictures, cut just as a userbase will cut them."""
    faces, owners, random = [], [], np.random.default_rng(0)
    taken: collections.Counter[str] = collections.Counter()
    for picture, name in zip(pictures, names, strict=True):
        if taken[name] < MOST_PICTURES:
            with contextlib.suppress(NoFaceError):
                faces.append(cut_subject(picture, FRAME, SIZE))
                owners.append(name)
                taken[name] += 1
                if random.random() < 0.3:
                    faces.append(degraded(picture, random))
                    owners.append(name)
    people = np.unique(owners, return_inverse=True)[1]
    space = GradientSpace.from_stack(np.stack(faces), people)
    # People photographed in one room are more alike than people in the news.
    location, spread, skew, _ = space.impostors
    impostors = Impostors(location - 0.8 * spread, 1.15 * spread, skew, worth=0.8)
    return GradientSpace(space.mean, space.regions, impostors, FRAME)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("-o", "--output", required=True, help="the space file to write")
    options = parser.parse_args(arguments)
    pictures, files = datasets.lfw(datasets.data_folder() / "lfw.zip")
    train(list(pictures), [file.partition("/")[0] for file in files]).save(options.output)


if __name__ == "__main__":
    main()
