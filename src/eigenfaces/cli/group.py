"""`eigenfaces group`: who is in these photos."""

import collections
import contextlib
import os
from argparse import Namespace
from collections.abc import Sequence

from PIL import Image

from .._utils.progress import track
from .._utils.text import counted, shown_name
from .._utils.types import Picture
from ..albums import grouping
from ..albums.batch import map_photos
from ..albums.grouping import Face, Group
from ..errors import EigenfacesError, InputError, check_count
from ..io import stamps, writing
from ..io.images import load_image
from ..io.sources import list_photos
from ..recognition.userbase import Userbase
from ..spaces.base import same_space
from . import arguments, console

_PHOTOS_IN_A_LINE = 5
_FACES_ON_THE_PAGE = 200  # for each person
_THUMBNAIL = (112, 112)


def group_arguments(parser: console.Parser) -> None:
    add = parser.add_argument
    add("photos", nargs="+", metavar="PHOTO", help="pictures, folders or list files")
    add("--users", metavar="FILE", help="use this userbase's names, and enroll the other groups")
    add("--sort", metavar="FOLDER", help="copy each photo into a folder a person")
    add("--report", metavar="PAGE", help="write a contact sheet, as one HTML page")
    add(
        "--min-faces",
        type=int,
        default=grouping.MIN_FACES,
        metavar="N",
        help="leave out unknown people with fewer faces (default %(default)s)",
    )
    parser.add_limits("0.05; both are for the names of --users")
    parser.add_overwrite()


def group(options: Namespace) -> int:
    photos = list(list_photos(options.photos))
    _check(options, photos)
    folder = None
    if options.sort is not None:
        from .sorting import SortedFolder

        folder = SortedFolder(options.sort)
        photos = [photo for photo in photos if not folder.has_copy(photo)]
    users = None
    if options.users:
        users = Userbase.load(options.users) if os.path.exists(options.users) else Userbase()
    errors = []

    def complain(error: EigenfacesError) -> None:
        errors.append(error)
        console.complain(error)

    limits = options.max_distance, options.false_accept_rate
    faces, read = grouping.survey(photos, complain, users, *limits)
    if not faces:
        console.note(f"no faces in {counted(len(read), 'photo')}")
        return console.FAILED if errors else console.NO
    originals = [str(photo) for photo in read]
    clusters = grouping.clustered(faces)
    # The slow part is done before taking the lock, so that others need not wait for it.
    with (
        Userbase.editing(options.users, users) if options.users else contextlib.nullcontext() as now
    ):
        if now is not None and users is not None and not same_space(now.space, users.space):
            raise InputError(f"{options.users}: replaced by another userbase meanwhile; run again")
        groups, left_out = grouping.recognized(clusters, now, options.min_faces)
        strangers = sum(group.name is None for group in groups)
        groups = grouping.numbered(groups, now, folder.names_in_use(originals) if folder else ())
    for person in groups:
        _print(options, person)
    summary = (
        f"{counted(len(groups), 'person', 'people')} in {counted(len(read), 'photo')}; "
        f"{len(left_out):,} of {counted(len(faces), 'face')} left out"
    )
    console.note(summary + (" (--min-faces 1 keeps them)" if left_out else ""))
    if options.users:
        console.note(f"{options.users}: enrolled {counted(strangers, 'new person', 'new people')}")
    if folder:
        folder.fill({str(name): [str(f.image) for f in own] for name, own in groups}, originals)
    if options.report:
        _report(options.report, summary, groups, left_out)
    return console.FAILED if errors else console.DONE if groups else console.NO


def _check(options: Namespace, photos: Sequence[object]) -> None:
    check_count("--min-faces", options.min_faces)
    if options.users is not None:
        writing.check_replaceable(options.users, is_userbase=True)
    elif (options.max_distance, options.false_accept_rate) != (None, None):
        raise InputError("--max-distance and --false-accept-rate need --users")
    outputs = [out for out in (options.users, options.sort, options.report) if out is not None]
    if "" in outputs or len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise InputError("--users, --sort and --report each need a path of their own")
    if options.report is not None:
        arguments.check_output(options, options.report, stamps.PAGE, *options.photos, *photos)


def _print(options: Namespace, person: Group) -> None:
    rows = [
        {
            "image": face.image,
            "x": x,
            "y": y,
            "width": width,
            "height": height,
            "number": face.number,
        }
        for face in person.faces
        for x, y, width, height in [face.found[:4]]
    ]
    shown = ", ".join(str(face.image) for face in person.faces[:_PHOTOS_IN_A_LINE])
    more = len(rows) - _PHOTOS_IN_A_LINE
    line = f"{shown_name(person.name)}: {counted(len(rows), 'face')}, in {shown}"
    line += f" and {more:,} more" if more > 0 else ""
    console.result(options, {"name": person.name, "faces": rows}, line)


def _report(path: str, summary: str, groups: Sequence[Group], left_out: list[Face]) -> None:
    from ..evaluation.page import Page

    sections = [(shown_name(name), faces) for name, faces in groups]
    sections += [("Left out", left_out)] if left_out else []
    shown = [faces[:: -(-len(faces) // _FACES_ON_THE_PAGE)] for _, faces in sections]
    thumbnails = _thumbnails([face for faces in shown for face in faces])
    paths = {face.photo: os.path.abspath(str(face.image)) for faces in shown for face in faces}
    captions = _without_shared_folders(paths)
    page = Page("Who is in these photos")
    page.paragraph(f"{summary}. Under each face are its photo and its number there.")
    for (heading, faces), some in zip(sections, shown, strict=True):
        text = counted(len(faces), "face")
        text += f", of which {len(some)} are shown" if len(some) < len(faces) else ""
        page.section(heading, text)
        page.figures(
            (thumbnail, f"{captions[face.photo]}, face {face.number}")
            for face in some
            if (thumbnail := thumbnails.get((face.photo, face.number))) is not None
        )
    page.save(path)


def _without_shared_folders(paths: dict[int, str]) -> dict[int, str]:
    try:
        shared = os.path.commonpath([os.path.dirname(path) for path in paths.values()])
    except ValueError:  # they are on different drives
        return paths
    return {photo: os.path.relpath(path, shared) for photo, path in paths.items()}


def _thumbnails(faces: Sequence[Face]) -> dict[tuple[int, int], Image.Image]:
    """By photo and number. Each photo is decoded once."""
    from ..draw.drawing import crop

    wanted = collections.defaultdict[Picture, list[Face]](list)
    for face in faces:
        wanted[face.image].append(face)

    def cut(photo: Picture) -> dict[tuple[int, int], Image.Image]:
        image = load_image(photo)
        return {
            (face.photo, face.number): crop(image, face.found, 0.2, True, _THUMBNAIL)
            for face in wanted[photo]
        }

    thumbnails: dict[tuple[int, int], Image.Image] = {}
    for _, own, error in track(map_photos(cut, list(wanted)), "contact sheet", len(wanted)):
        if error:
            console.complain(error)
        thumbnails.update(own or {})
    return thumbnails
