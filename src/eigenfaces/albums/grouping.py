"""Groups the faces of a collection by person, and names the groups from a userbase."""

import collections
import itertools
import os
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .._utils.progress import track
from .._utils.types import Array, Picture
from ..detection.result import Detection
from ..errors import EigenfacesError, NotCalibratedError, check_count
from ..io.images import Decoded
from ..io.sources import Unlisted, list_photos
from ..recognition.origins import Origin
from ..recognition.userbase import Userbase, faces_in
from ..spaces.base import same_space
from ..spaces.embedding import EmbeddingSpace
from .batch import map_photos
from .clustering import cluster

MIN_FACES = 2  # a face that is like no other may be anybody's


class Face(NamedTuple):
    """A face of a collection. With a userbase, `found` has the name that `identify` gives it."""

    image: Picture
    photo: int  # the image's place in the collection
    number: int  # the face's among those of the photo, from 1
    found: Detection
    code: Array
    enrolment: tuple[Array, Origin] | None  # what the userbase would keep of it


class Group(NamedTuple):
    name: str | None
    faces: list[Face]


def group_faces(
    photos: Picture | Iterable[Picture],
    *,
    users: Userbase | None = None,
    min_faces: int = MIN_FACES,
    on_error: Callable[[EigenfacesError], object] | None = None,
) -> list[list[tuple[Picture, Detection]]]:
    """Group the faces in photos by person, with nobody enrolled and no number given.

    Faces in one photo are different people, and a doubtful face is left out.

    Parameters
    ----------
    photos : folder, list file, or iterable of pictures and folders
        Folders are searched recursively. Pictures may be paths, bytes, binary files, Pillow images
        or arrays.
    users : Userbase, optional
        Groups that match its people get their names. The rest are enrolled in it as person-1,
        person-2, and so on. Each `Detection` then has its group's `name`.
    min_faces : int
        Leave out smaller groups, unless they match somebody in `users`. 1 keeps every face.
    on_error : callable, optional
        Is given the error of each photo that cannot be read. By default each is a warning, and
        the first is raised if no photo can be read.

    Returns
    -------
    list of list of (image, Detection)
        The groups, largest first, each in the order of the photos. `image` is as it was given.

    Raises
    ------
    ImageError, MissingFileError
        If no photo can be read.
    NotCalibratedError
        If `users` has a space of your own, which can give no verdict.

    Examples
    --------
    >>> [len(group) for group in ef.group_faces([photo, data.coffee(), photo[:, ::-1]])]
    [2]
    """
    check_count("min_faces", min_faces)
    errors: list[EigenfacesError] = []
    faces, read = survey(list_photos(photos), on_error or errors.append, users)
    if errors and not read:
        raise errors[0]
    for error in errors:
        warnings.warn(f"skipped {error}", stacklevel=2)
    groups = recognized(clustered(faces), users, min_faces)[0]
    if users is not None:
        groups = numbered(groups, users)
    return [
        [(face.image, face.found._replace(name=name, distance=None)) for face in members]
        for name, members in groups
    ]


def survey(
    photos: Iterable[Picture | Unlisted],
    on_error: Callable[[EigenfacesError], object],
    users: Userbase | None = None,
    max_distance: float | None = None,
    rate: float | None = None,
) -> tuple[list[Face], list[Picture]]:
    """Every face in the photos, and the photos that could be read."""
    space = EmbeddingSpace.bundled()
    if users is not None:
        strictness = users._identify_strictness(max_distance, rate)
        is_bundled = same_space(users.space, space)

    def look(photo: Picture) -> list[tuple[Detection, Array, tuple[Array, Origin] | None]]:
        if not (found := faces_in(decoded := Decoded(photo))):
            return []
        stack = space._cut_faces(decoded, found)
        own = codes = space._encode(stack)
        if users is None:
            return list(zip(found, codes, itertools.repeat(None)))
        if not is_bundled:
            stack = users.space._cut_faces(decoded, found)
            own = users.space._encode(stack)
        if len(users):
            found = users._named(found, stack, strictness, codes if is_bundled else None)
        origin = Origin.of(photo)
        return [
            (face, codes[i], (own[i], origin.picked(i + 1, face).cut(stack[i])))
            for i, face in enumerate(found)
        ]

    faces: list[Face] = []
    read: list[Picture] = []
    total = len(photos) if isinstance(photos, Collection) else None
    for photo, seen, error in track(map_photos(look, _each_once(photos)), "photos", total):
        if isinstance(error, NotCalibratedError):  # the userbase's fault, not the photo's
            raise error
        if error:
            on_error(error)
        else:
            faces += [Face(photo, len(read), number, *face) for number, face in enumerate(seen, 1)]
            read.append(photo)
    return faces, read


def clustered(faces: Sequence[Face]) -> list[Group]:
    """Every face in a group, with no names."""
    calibration = EmbeddingSpace.bundled().calibration
    assert calibration is not None
    labels = cluster([face.code for face in faces], [face.photo for face in faces], calibration)
    clusters = collections.defaultdict(list)
    for label, face in zip(labels.tolist(), faces, strict=True):
        clusters[label].append(face)
    return [Group(None, members) for members in clusters.values()]


def recognized(
    groups: Sequence[Group], users: Userbase | None, min_faces: int
) -> tuple[list[Group], list[Face]]:
    """The groups that match somebody or are large enough, largest first; and the other faces."""
    kept, left_out = [], []
    for group in groups if users is None else _matched(groups, users):
        if group.name is not None or len(group.faces) >= min_faces:
            kept.append(group)
        else:
            left_out += group.faces
    kept.sort(key=lambda group: (-len(group.faces), _place(group.faces[0])))
    return kept, sorted(left_out, key=_place)


def numbered(
    groups: Sequence[Group], users: Userbase | None = None, taken: Iterable[str] = ()
) -> list[Group]:
    """Call the nameless person-1, person-2, ..., after any such in use, and enroll them."""
    in_use = [*taken, *(users.names if users else ())]
    found = (re.fullmatch(r"person-([0-9]{1,9})", name, re.IGNORECASE) for name in in_use)
    numbers = itertools.count(max((int(match[1]) for match in found if match), default=0) + 1)
    named = []
    for name, faces in groups:
        if name is None:
            name = f"person-{next(numbers)}"
            for code, origin in (face.enrolment for face in faces if face.enrolment):
                # A collage may show the very same pixels twice, which makes two groups.
                if users is not None and not users._enrolled_as(code, origin):
                    users._add([name], code[None], [origin])
        named.append(Group(name, faces))
    return named


def _matched(groups: Sequence[Group], users: Userbase) -> list[Group]:
    """The groups, with one for each person of the userbase who is among them."""
    people = collections.defaultdict[str, list[Face]](list)
    claims, nameless = [], []
    for group in groups:
        if settled := _by_enrolled_faces(group.faces, users):
            for name, face in zip(settled, group.faces, strict=True):
                people[name].append(face)
            continue
        # Another program may have removed a person since the faces were named.
        votes = [face.found for face in group.faces if face.found.name in users]
        for name, count in collections.Counter(str(vote.name) for vote in votes).most_common(1):
            if 2 * count >= len(group.faces):
                distance = np.mean([vote.distance or 0 for vote in votes if vote.name == name])
                claims.append((count == 1, float(distance), name, group))
                break
        else:
            nameless.append(group)
    photos = {name: {face.photo for face in faces} for name, faces in people.items()}
    for *_, name, group in sorted(claims, key=lambda claim: claim[:2]):
        own = {face.photo for face in group.faces}
        if own.isdisjoint(photos.setdefault(name, set())):
            people[name] += group.faces
            photos[name] |= own
        else:  # a relative, who is seen beside that person
            nameless.append(group)
    return [Group(name, sorted(faces, key=_place)) for name, faces in people.items()] + nameless


def _by_enrolled_faces(faces: Sequence[Face], users: Userbase) -> list[str] | None:
    """A name for each face, if some are enrolled. Those keep theirs, so corrections stand."""
    owners = [users._enrolled_as(*face.enrolment) if face.enrolment else [] for face in faces]
    counts = collections.Counter(names[0] for names in owners if names)
    if not counts:
        return None
    ((usual, _),) = counts.most_common(1)
    return [
        names[0] if names else str(face.found.name) if face.found.name in counts else usual
        for face, names in zip(faces, owners, strict=True)
    ]


def _place(face: Face) -> tuple[int, int]:
    return face.photo, face.number


def _each_once(photos: Iterable[Picture | Unlisted]) -> Iterable[Picture | Unlisted]:
    """A file that is given twice would make a group of each of its faces."""
    seen = set()
    for photo in photos:
        if isinstance(photo, str | os.PathLike):
            if (real := os.path.realpath(photo)) in seen:
                continue
            seen.add(real)
        yield photo
