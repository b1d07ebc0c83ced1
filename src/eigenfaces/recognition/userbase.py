"""The people whom a face space can recognize."""

import contextlib
import json
import numbers
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._utils.text import counted, printable
from .._utils.types import Array, Path, Picture
from ..detection.boxes import Box, as_detections
from ..detection.cascade import Detector
from ..detection.result import Detection
from ..errors import (
    InputError,
    MissingFileError,
    NoFaceError,
    NotCalibratedError,
    UnknownNameError,
    check_count,
)
from ..io import model_format, models, writing
from ..io.images import Decoded, describe
from ..io.sources import Entry, Faces, clean_name, gather, gather_people, same_spelling
from ..spaces.base import Space, prepare_faces, same_space
from ..spaces.calibration.base import ACCEPTED, UNKNOWN, VERDICTS
from ..spaces.calibration.enrolled import MIN_COHORT
from ..spaces.calibration.folds import MIN_FACES
from ..spaces.calibration.quantiles import LEAST_RATE, Quantiles
from ..spaces.calibration.strictness import RECOGNIZE_RATE, VERIFY_RATE, Strictness
from ..spaces.gallery import Gallery
from ..spaces.kinds import bundled_space, space_from_archive
from .comparison import compare_faces, judge, nearest_people
from .origins import EnrolledPicture, Origin, Origins

_PEOPLE_SHOWN = 50


class Match(NamedTuple):
    """A person, how far a face is from their nearest picture, and whether that is near enough.

    Its truth value is `accepted`, which is None where the false-accept rate cannot be known.

    Attributes
    ----------
    name : str
        As it was enrolled.
    distance : float
        On the space's own scale.
    accepted : bool or None
        The verdict.

    Examples
    --------
    >>> match = users.verify(faces[0], "Ann")
    >>> match.name, bool(match)
    ('Ann', True)
    """

    name: str
    distance: float
    accepted: bool | None

    def __bool__(self) -> bool:
        return bool(self.accepted)


class Userbase:
    """Enrolled people, with the face space that encodes them.

    With your own space, faces are crops framed as its training faces were. With none, the bundled
    space is used, and a face may be a whole photo: the face is found and straightened, and
    `cropped=True` vouches for a crop in which the detector finds none.

    Parameters
    ----------
    space : FaceSpace or GradientSpace, optional
        The bundled space by default.

    Raises
    ------
    InputError
        If `space` is not a space.

    Examples
    --------
    >>> users = ef.Userbase()
    >>> users.enroll("Eileen", photo)
    >>> [face.name for face in users.identify(photo[:, ::-1])]
    ['Eileen']
    """

    def __init__(self, space: Space | None = None) -> None:
        if space is not None and not isinstance(space, Space):
            raise InputError(f"expected a FaceSpace or a GradientSpace, not {type(space).__name__}")
        self.space = space or bundled_space()
        self._names: list[str] = []
        self._numbers: dict[str, int] = {}
        self._gallery = Gallery(np.empty((0, self.space._code_length), np.float32))
        self._origins = Origins()

    def __repr__(self) -> str:
        return f"<Userbase of {len(self)} people in {len(self._gallery)} pictures>"

    def _repr_html_(self) -> str:
        import html

        rows = [
            f"<tr><td>{html.escape(printable(name))}</td><td>{count:,}</td></tr>"
            for name, count in list(self.picture_counts.items())[:_PEOPLE_SHOWN]
        ]
        if (more := len(self) - len(rows)) > 0:
            rows.append(f'<tr><td colspan="2">and {more:,} more</td></tr>')
        people, pictures = counted(len(self), "person", "people"), len(self._gallery)
        return (
            f"<table><caption>Userbase of {people} in {counted(pictures, 'picture')}</caption>"
            f"<tr><th>Name</th><th>Pictures</th></tr>{''.join(rows)}</table>"
        )

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        is_name = isinstance(name, str | numbers.Integral) and bool(str(name).strip())
        return is_name and _key(name) in self._numbers

    @property
    def names(self) -> list[str]:
        """Everybody, in the order of their first enrolment."""
        return list(self._names)

    @property
    def picture_counts(self) -> dict[str, int]:
        """How many pictures each person has."""
        return dict(zip(self._names, self._gallery.picture_counts.tolist(), strict=True))

    def pictures(self, name: str | int) -> list[EnrolledPicture]:
        """Where a person's pictures came from.

        Parameters
        ----------
        name : str
            The person's name.

        Returns
        -------
        list of EnrolledPicture
            In the order of their enrolment. `remove` numbers them from 1.

        Raises
        ------
        UnknownNameError
            If nobody of that name is enrolled.

        Examples
        --------
        >>> len(users.pictures("Ann"))
        1
        """
        origins = (self._origins[picture] for picture in self._pictures_of(name))
        return [EnrolledPicture(origin.path, origin.number or None) for origin in origins]

    def enroll(
        self, name: str | int, face: Picture, cropped: bool = False, *, number: int | None = None
    ) -> None:
        """Add a picture of a person, new or known. One that they have already changes nothing.

        Parameters
        ----------
        name : str
            The person's name.
        face : path, bytes, binary file, Pillow image or array
            A picture of one face.
        cropped : bool
            Vouch that a picture is a face, even if the bundled space detects none.
        number : int, optional
            Take this face of a photo with several, counting from 1 in the order of `find_faces`.

        Raises
        ------
        InputError
            If the name is blank, the picture is enrolled as somebody else, or the photo has no
            face of that number.
        NoFaceError
            If the space takes whole photos, and a picture has no clear subject.
        ImageError, MissingFileError
            If a picture cannot be read.

        Examples
        --------
        >>> users.enroll("Ann", faces[3])
        >>> users.picture_counts["Ann"]
        2
        """
        name = clean_name(name)
        if number is None:
            return self.enroll_batch([Entry(face, name)], cropped=cropped)
        photo = Decoded(face)
        found = _numbered_face(photo, number)
        stack = self.space._cut_faces(photo, [found])
        origin = Origin.of(face).picked(number, found).cut(stack[0])
        return self._add([name], self.space._encode(stack), [origin])

    def enroll_batch(
        self,
        faces: Faces,
        names: Iterable[str | int] | None = None,
        cropped: bool = False,
        *,
        names_from: str | None = None,
    ) -> None:
        """Add many pictures: all that are new, or none if one is refused.

        Parameters
        ----------
        faces : iterable of pictures, (n, h, w) array, folder or list file
            Pictures of one face each.
        names : iterable of str, optional
            By default, each is named by its label, else its sub-folder, else its file.
        cropped : bool
            Vouch that a picture is a face, even if the bundled space detects none.
        names_from : {"folder", "file"}, optional
            What names a picture that has no label.

        Raises
        ------
        InputError
            If a picture has no name or is enrolled as somebody else, or if loose pictures in
            several folders could be named either way.
        NoFaceError
            If the space takes whole photos, and a picture has no clear subject.
        ImageError, MissingFileError
            If a picture cannot be read.

        Examples
        --------
        >>> users.enroll_batch(faces[3:5], ["Di", "Ed"])
        >>> len(users)
        5
        """
        entries = gather_people(faces, names_from) if names is None else gather(faces, names)
        labels = [clean_name(entry.name) for entry in entries]
        codes, origins = [], [Origin.of(entry.picture) for entry in entries]
        done = 0
        for stack in prepare_faces(self.space, entries, cropped):
            codes.append(self.space._encode(stack))
            for pixels in stack:
                origins[done] = origins[done].cut(pixels)
                done += 1
        if codes:
            self._add(labels, np.concatenate(codes), origins)

    def merge(self, other: Userbase) -> None:
        """Add everybody in another userbase of the same space.

        Parameters
        ----------
        other : Userbase
            People in both keep the pictures of both, each once.

        Raises
        ------
        InputError
            If the spaces differ, or if they have one picture under different names.

        Examples
        --------
        >>> more = ef.Userbase(space)
        >>> more.enroll("Di", faces[3])
        >>> users.merge(more)
        >>> users.names
        ['Ann', 'Bob', 'Cy', 'Di']
        """
        if not same_space(self.space, other.space):
            raise InputError("these userbases have different face spaces")
        names = [other._names[i] for i in other._gallery.owners]
        self._add(names, other._gallery.codes(), list(other._origins))

    def remove(self, name: str | int | None = None, picture: Path | int | None = None) -> None:
        """Forget a person and all their pictures, or one picture. The last takes its person along.

        Parameters
        ----------
        name : str, optional
            The person's name. It may be left out if only one face came from the file `picture`.
        picture : path or int, optional
            The file that was enrolled, which need not exist any more, or a copy of it; or the
            picture's number, from 1, in the person's `pictures`.

        Raises
        ------
        UnknownNameError
            If nobody of that name is enrolled.
        InputError
            If `picture` matches no enrolled picture, or several.

        Examples
        --------
        >>> users.remove("Bob")
        >>> users.names
        ['Ann', 'Cy']
        """
        if picture is not None:
            self._forget([self._picture(name, picture)])
        elif name is not None:
            self._forget(self._pictures_of(name))
        else:
            raise InputError("give a name, a picture (--picture), or both")

    def rename(self, old: str | int, new: str | int, merge: bool = False) -> None:
        """Change a person's name.

        Parameters
        ----------
        old, new : str
            The names.
        merge : bool
            If the new name is taken, give that person the pictures of the old.

        Raises
        ------
        UnknownNameError
            If nobody of that name is enrolled.
        InputError
            If the new name is blank, or is taken and `merge` is not set.

        Examples
        --------
        >>> users.rename("Bob", "Robert")
        >>> users.names
        ['Ann', 'Robert', 'Cy']
        """
        person = self._number(old)
        other, owners = self._numbers.get(_key(new), person), self._gallery.owners
        if other == person:
            self._set_names([*self._names[:person], clean_name(new), *self._names[person + 1 :]])
        elif merge:
            self._keep(np.arange(len(owners)), np.where(owners == person, other, owners))
        else:
            raise InputError(
                f"{new!r} is already enrolled; choose another name, or join the two (--merge)"
            )

    def recognize(
        self,
        face: Picture,
        top: int = 1,
        max_distance: float | None = None,
        *,
        false_accept_rate: float | None = None,
        cropped: bool = False,
    ) -> list[Match]:
        """The people who are nearest to a face.

        Parameters
        ----------
        face : path, bytes, binary file, Pillow image or array
            A picture of one face.
        top : int
            How many people to list.
        max_distance : float, optional
            Accept up to this distance, in place of the calibrated limit.
        false_accept_rate : float, optional
            The share of strangers who are taken for anybody, which sets the limit; 5% by
            default.
        cropped : bool
            Vouch that a picture is a face, even if the bundled space detects none.

        Returns
        -------
        list of Match
            Nearest first. `accepted` is None where `verify` would raise `NotCalibratedError`.

        Raises
        ------
        InputError
            If nobody is enrolled, or an argument is out of range.
        NoFaceError
            If the space takes whole photos, and a picture has no clear subject.
        ImageError, MissingFileError
            If a picture cannot be read.

        Examples
        --------
        >>> users.recognize(faces[1])[0].name
        'Bob'
        """
        return self.recognize_batch(
            [Entry(face)], top, max_distance, false_accept_rate=false_accept_rate, cropped=cropped
        )[0]

    def recognize_batch(
        self,
        faces: Faces,
        top: int = 1,
        max_distance: float | None = None,
        *,
        false_accept_rate: float | None = None,
        cropped: bool = False,
    ) -> list[list[Match]]:
        """`recognize` for each of many faces, and faster.

        Parameters
        ----------
        faces : iterable of pictures, (n, h, w) array, folder or list file
            Pictures of one face each.
        top : int
            How many people to list.
        max_distance : float, optional
            Accept up to this distance, in place of the calibrated limit.
        false_accept_rate : float, optional
            The share of strangers who are taken for anybody, which sets the limit; 5% by
            default.
        cropped : bool
            Vouch that a picture is a face, even if the bundled space detects none.

        Returns
        -------
        list of list of Match
            For each face, nearest first.

        Raises
        ------
        InputError
            If nobody is enrolled, or an argument is out of range.
        NoFaceError
            If the space takes whole photos, and a picture has no clear subject.
        ImageError, MissingFileError
            If a picture cannot be read.

        Examples
        --------
        >>> [matches[0].name for matches in users.recognize_batch(faces[:2])]
        ['Ann', 'Bob']
        """
        check_count("top", top)
        strictness = Strictness.checked(max_distance, false_accept_rate, RECOGNIZE_RATE)
        return [
            matches
            for stack in prepare_faces(self.space, gather(faces), cropped)
            for matches in self._matches(self._judged(stack, strictness, top))
        ]

    def verify(
        self,
        face: Picture,
        name: str | int,
        max_distance: float | None = None,
        *,
        false_accept_rate: float | None = None,
        cropped: bool = False,
    ) -> Match:
        """Whether a face is that person's.

        Parameters
        ----------
        face : path, bytes, binary file, Pillow image or array
            A picture of one face.
        name : str
            The person's name.
        max_distance : float, optional
            Accept up to this distance, in place of the calibrated limit.
        false_accept_rate : float, optional
            The share of impostors who get in, which sets the limit; 1% by default.
        cropped : bool
            Vouch that a picture is a face, even if the bundled space detects none.

        Returns
        -------
        Match
            True if the claim is accepted.

        Raises
        ------
        UnknownNameError
            If nobody of that name is enrolled.
        NotCalibratedError
            If no `max_distance` is given and the rate cannot be known: your own space had too few
            training faces, or it has not seen the person and too few others are enrolled.
        NoFaceError
            If the space takes whole photos, and a picture has no clear subject.
        ImageError, MissingFileError
            If a picture cannot be read.

        Examples
        --------
        >>> bool(users.verify(faces[0], "Ann")), bool(users.verify(faces[0], "Bob"))
        (True, False)
        """
        person = self._number(name)
        strictness = Strictness.checked(max_distance, false_accept_rate, VERIFY_RATE)
        self._require_limit(strictness)
        (stack,) = prepare_faces(self.space, [Entry(face)], cropped)
        ((match,),) = self._matches(self._judged(stack, strictness, person=person))
        if match.accepted is None:
            raise _no_verdict(match.name)
        return match

    def identify(
        self,
        photo: Picture,
        faces: Iterable[Box] | None = None,
        max_distance: float | None = None,
        *,
        false_accept_rate: float | None = None,
    ) -> list[Detection]:
        """Name every face in a photo. No name is used twice.

        Parameters
        ----------
        photo : path, bytes, binary file, Pillow image or array
            The picture.
        faces : sequence of Detection or of (x, y, width, height), optional
            From `find_faces`; by default, the bundled detector's.
        max_distance : float, optional
            Accept up to this distance, in place of the calibrated limit.
        false_accept_rate : float, optional
            The share of strangers who are taken for anybody, which sets the limit; 5% by
            default.

        Returns
        -------
        list of Detection
            Each with its `distance` and `name`, which is None for a stranger.

        Raises
        ------
        NotCalibratedError
            If no `max_distance` is given and the rate cannot be known: your own space had too few
            training faces, or it has not seen the person and too few others are enrolled.
        ImageError, MissingFileError
            If a picture cannot be read.

        Examples
        --------
        >>> users = ef.Userbase()
        >>> users.enroll("Eileen", photo)
        >>> [face.name for face in users.identify(photo)]
        ['Eileen']
        """
        strictness = self._identify_strictness(max_distance, false_accept_rate)
        decoded = Decoded(photo)
        found = faces_in(decoded, faces)
        if not found or not self._names:
            return [face._replace(name=None, distance=None) for face in found]
        return self._named(found, cut_out(self.space, decoded, found), strictness)

    def _named(
        self,
        faces: list[Detection],
        stack: Array,
        strictness: Strictness,
        probes: Array | None = None,
    ) -> list[Detection]:
        """`identify`, for the faces of one photo that are cut out, and perhaps encoded."""
        people, distances, verdicts = self._judged(stack, strictness, len(faces), probes=probes)
        if (unknown := verdicts[:, 0] == UNKNOWN).any():
            raise _no_verdict(self._names[people[unknown.argmax(), 0]])
        named = [
            face._replace(name=None, distance=distance)
            for face, distance in zip(faces, distances[:, 0].tolist(), strict=True)
        ]
        taken = set()
        passed = verdicts == ACCEPTED
        names = (self._names[person] for person in people[passed])
        claims = zip(distances[passed].tolist(), passed.nonzero()[0].tolist(), names, strict=True)
        for distance, i, name in sorted(claims):
            if name not in taken and named[i].name is None:
                named[i] = faces[i]._replace(name=name, distance=distance)
                taken.add(name)
        return named

    def _identify_strictness(self, max_distance: float | None, rate: float | None) -> Strictness:
        """Check the limits given for `identify`, which needs one."""
        strictness = Strictness.checked(max_distance, rate, RECOGNIZE_RATE)
        self._require_limit(strictness)
        return strictness

    def _spelling(self, name: str) -> str:
        """An enrolled name as it is stored."""
        return self._names[self._number(name)]

    def save(self, path: Path) -> None:
        """Write the userbase and its space to an .npz file that only its owner can read.

        Parameters
        ----------
        path : path
            The file.

        Raises
        ------
        InputError
            If the path is a folder, or is in none.

        Examples
        --------
        >>> users.save("people.npz")
        """
        arrays = model_format.nested("space", self.space._KIND, self.space._arrays())
        arrays["names"] = np.frombuffer(json.dumps(self._names).encode(), np.uint8)
        arrays["owners"], arrays["codes"] = self._gallery.owners, self._gallery.codes()
        models.write_model(path, model_format.USERBASE, arrays | self._origins.arrays())

    @classmethod
    def load(cls, path: Path) -> Userbase:
        """Read a userbase that `save` or `eigenfaces enroll` wrote.

        Parameters
        ----------
        path : path
            The file.

        Returns
        -------
        Userbase
            With its space.

        Raises
        ------
        ModelError, MissingFileError
            If the file is damaged, foreign, of another kind, too new or missing.

        Examples
        --------
        >>> users.save("people.npz")
        >>> ef.Userbase.load("people.npz")
        <Userbase of 3 people in 3 pictures>
        """
        with model_format.read_model(path, model_format.USERBASE) as archive:
            users = cls(space_from_archive(archive.part("space")))
            names = json.loads(archive.raw("names"))
            owners = archive.integers("owners", None)
            codes = archive.floats("codes", len(owners), users.space._code_length)
            if not isinstance(names, list):
                raise ValueError("its names are not a list")
            users._set_names([clean_name(name) for name in names])
            if set(owners.tolist()) != set(range(len(names))):
                raise ValueError("its pictures and people do not match")
            if len(users._numbers) != len(names):
                raise ValueError("a name occurs twice")
            users._gallery = Gallery(codes, owners)
            users._origins = Origins.from_archive(archive, len(owners))
            return users

    @classmethod
    @contextlib.contextmanager
    def editing(cls, path: Path, default: Userbase | None = None) -> Iterator[Userbase]:
        """Load, let the block change, and save, all under the file's lock.

        Programs that edit one file at once then lose nothing.

        Parameters
        ----------
        path : path
            The file.
        default : Userbase, optional
            What the block is given if there is no such file.

        Yields
        ------
        Userbase
            Saved only if the block ends without an error.

        Raises
        ------
        ModelError, MissingFileError
            If the file is damaged, foreign, of another kind, too new or missing.

        Examples
        --------
        >>> with ef.Userbase.editing("people.npz", default=users) as people:
        ...     people.remove("Cy")
        >>> ef.Userbase.load("people.npz").names
        ['Ann', 'Bob']
        """
        if default is None and not os.path.exists(path):
            raise MissingFileError(f"{os.fsdecode(path)}: no such file")
        with writing.locked(path):
            users = cls.load(path) if default is None or os.path.exists(path) else default
            yield users
            users.save(path)

    def _number(self, name: str | int) -> int:
        if name not in self:
            raise UnknownNameError(f"nobody called {name!r} is enrolled")
        return self._numbers[_key(name)]

    def _set_names(self, names: list[str]) -> None:
        self._names = names
        self._numbers = {same_spelling(name): person for person, name in enumerate(names)}

    def _pictures_of(self, name: str | int) -> list[int]:
        return list(self._gallery.pictures_of(self._number(name)))

    def _owner(self, picture: int) -> str:
        return self._names[int(self._gallery.owners[picture])]

    def _picture(self, name: str | int | None, picture: Path | int) -> int:
        """The one picture that `remove` is to take."""
        among = range(len(self._gallery)) if name is None else self._pictures_of(name)
        if not isinstance(picture, str | os.PathLike):
            if name is None:
                raise InputError("a picture's number needs the person's name")
            return among[
                check_count(f"the number of a picture of {name!r}", picture, len(among)) - 1
            ]
        found = self._origins.from_file(picture, among)
        if len(found) == 1:
            return found[0]
        if found:
            whose = ", ".join(repr(self._owner(own)) for own in found)
            cause = f"{len(found)} faces came from this file ({whose}); give the name"
            cause += "" if name is None else " and the picture's number"
        else:
            cause = f"no picture{'' if name is None else f' of {name!r}'} came from this file"
        raise InputError(f"{describe(picture)}: {cause} (see `eigenfaces list`)")

    def _enrolled_as(self, code: Array, origin: Origin) -> list[str]:
        """Whose this very picture is. Only the first release let it be several people's."""
        found = self._origins.find(origin) or self._origins.find_undigested(code, self._gallery)
        return [self._owner(picture) for picture in found]

    def _add(self, names: Sequence[str], codes: Array, origins: Sequence[Origin]) -> None:
        """Add the pictures that are new; or none, if one of them is somebody else's."""
        new: list[int] = []
        batch = Origins()
        for i, (name, origin) in enumerate(zip(names, origins, strict=True)):
            twins = [new[j] for j in batch.find(origin)]
            known = self._enrolled_as(codes[i], origin) + [names[twin] for twin in twins]
            if not known:
                new.append(i)
                batch.add(origin)
            elif same_spelling(name) not in map(same_spelling, known):
                raise _two_names(origin, name, known[0], origins[twins[0]] if twins else None)
        owners = np.empty(len(new), np.int64)
        for j, i in enumerate(new):
            owners[j] = self._numbers.setdefault(same_spelling(names[i]), len(self._names))
            if owners[j] == len(self._names):
                self._names.append(names[i])
            self._origins.add(origins[i])
        self._gallery.add(codes[new], owners)

    def _forget(self, pictures: Sequence[int]) -> None:
        kept = np.delete(np.arange(len(self._gallery)), pictures)
        self._keep(kept, self._gallery.owners[kept])

    def _keep(self, pictures: Array, owners: Array) -> None:
        """Keep only these pictures, as those people's, and only the people who then have one."""
        people, owners = np.unique(owners, return_inverse=True)
        self._gallery = Gallery(self._gallery.codes(pictures), owners)
        self._origins = Origins(self._origins[picture] for picture in pictures)
        self._set_names([self._names[person] for person in people])

    def _require_limit(self, strictness: Strictness) -> None:
        if not Quantiles.knows(strictness.rate):
            raise NotCalibratedError(
                f"false-accept rates below {LEAST_RATE:g} have not been measured: ask for a higher "
                "one, or give max_distance (--max-distance)"
            )
        if strictness.max_distance is None and self.space._calibration is None:
            raise NotCalibratedError(
                f"the face space had too few training faces to set a limit ({MIN_FACES}, of more "
                "than one person, are needed): give max_distance (--max-distance), or train on more"
            )

    def _doubt(self, strictness: Strictness, name: str) -> str:
        """Why a face near to that person has no verdict, and the remedy."""
        try:
            self._require_limit(strictness)
        except NotCalibratedError as error:
            return str(error)
        return str(_no_verdict(name))

    def _judged(
        self,
        stack: Array,
        strictness: Strictness,
        top: int = 1,
        person: int | None = None,
        probes: Array | None = None,
    ) -> tuple[Array, ...]:
        """(faces, top) people, distances and verdicts: for the nearest, or for that one person."""
        if not self._names:
            raise InputError("nobody is enrolled in this userbase")
        parts = []
        for compared in compare_faces(self.space, self._gallery, stack, probes):
            to_people = self._gallery.nearest_of_each(compared.distances)
            if person is None:
                claims = nearest_people(to_people, top)
            else:
                claims = np.full((len(to_people), 1), person)
            distances = np.take_along_axis(to_people, claims, axis=1)
            verdicts = judge(self.space, compared, claims, distances, strictness, person is None)
            parts.append((claims, distances, verdicts))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def _matches(self, judged: tuple[Array, ...]) -> Iterator[list[Match]]:
        for row in zip(*(table.tolist() for table in judged), strict=True):
            yield [
                Match(self._names[person], distance, VERDICTS[verdict])
                for person, distance, verdict in zip(*row, strict=True)
            ]


def faces_in(photo: Decoded, faces: Iterable[Box] | None = None) -> list[Detection]:
    """The faces given, or else those that the bundled detector finds."""
    return Detector.bundled().find(photo) if faces is None else as_detections(faces)


def cut_out(space: Space, photo: Decoded, faces: Sequence[Detection]) -> Array:
    """The stack of faces that a user gave, who may have mistaken the photo."""
    stack = space._cut_faces(photo, faces)
    width, height = photo.reduced(lambda size: 1 / max(size))[1]  # it is decoded by now
    for left, top, right, bottom in (face.box for face in faces):
        if min(right, bottom, width - left, height - top) <= 0:
            raise InputError(f"{describe(photo)}: the box at {left}, {top} lies outside it")
    return stack


def _numbered_face(photo: Decoded, number: int) -> Detection:
    if not (faces := faces_in(photo)):
        raise NoFaceError(f"{describe(photo)}: no face found")
    if not isinstance(number, numbers.Integral) or not 1 <= number <= len(faces):
        raise InputError(
            f"{describe(photo)}: there is no face {number}; it has {counted(len(faces), 'face')}, "
            "numbered from 1 (findface --mark OUT --numbers shows them)"
        )
    return faces[number - 1]


def _two_names(origin: Origin, name: str, other: str, twin: Origin | None) -> InputError:
    if twin is not None:
        return InputError(
            f"{origin}: given as {name!r}, but the same picture is given as {other!r}"
            f"{f' ({twin})' if twin.path else ''}; leave one out"
        )
    return InputError(
        f"{origin}: already enrolled as {other!r}, so it cannot be {name!r} too; remove it first "
        "(remove --picture), or if they are one person, join them (rename --merge)"
    )


def _no_verdict(name: str) -> NotCalibratedError:
    return NotCalibratedError(
        f"a face is near to {name!r}, but this space cannot tell a person from their camera: "
        f"enroll at least {MIN_COHORT} more people from that camera, train the space on the "
        "enrolled pictures, use the bundled space, or give max_distance (--max-distance)"
    )


def _key(name: object) -> str:
    return same_spelling(clean_name(name))
