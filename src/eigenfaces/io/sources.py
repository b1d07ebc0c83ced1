"""Turns files, folders, list files and arrays into a list of pictures with names."""

import collections
import csv
import numbers
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from .._utils.types import Array, Path, Picture
from ..errors import ImageError, InputError, MissingFileError
from .folders import is_system_folder, pictures_in
from .images import is_picture, snapshot

type Faces = Picture | Iterable[Picture | tuple[Picture, str | int | None]]

_LIST_SUFFIXES = {".txt", ".csv", ".tsv", ".lst", ".list"}
_PATH_HEADINGS = {"path", "file", "filename", "filepath", "image", "picture", "photo", "imagepath"}
_LABEL_HEADINGS = {"label", "name", "person", "subject", "identity"}


class Entry(NamedTuple):
    """A picture and whose it is. Pictures in memory have no name."""

    picture: Picture
    name: str | None = None


class Unlisted(NamedTuple):
    """A folder, list file or line of one that gave no picture, and why."""

    path: str
    error: InputError


class _Loose(Entry):
    """A file with no label and in no person's sub-folder, which is named by its stem."""


class _Labelled(Entry):
    """A picture whose name was given with it."""


def gather(faces: Faces, names: Iterable[str | int] | None = None) -> list[Entry]:
    """List the pictures in `faces`, without decoding them. `names` replaces the names found."""
    entries = []
    for entry in _entries(faces):
        if isinstance(entry, Unlisted):
            raise entry.error
        entries.append(entry)
    if names is None:
        return entries
    labels = [names] if isinstance(names, str) else [str(name) for name in names]
    if len(labels) != len(entries):
        raise InputError(f"there are {len(labels)} names for {len(entries)} pictures")
    return [Entry(entry.picture, label) for entry, label in zip(entries, labels, strict=True)]


def gather_people(faces: Faces, names_from: str | None = None) -> list[Entry]:
    """`gather`, where names matter. Those without a label come from the "folder" or the "file".

    With neither, pictures that could be named either way are refused.
    """
    if names_from not in (None, "folder", "file"):
        raise InputError(f"names come from the 'folder' or the 'file', not {names_from!r}")
    entries = gather(faces)
    if names_from is None:
        if isinstance(faces, list | tuple):
            _check_unambiguous(faces, entries)
        return entries
    for i, entry in enumerate(entries):
        if isinstance(entry.picture, str) and not isinstance(entry, _Labelled):
            if names_from == "file":
                entries[i] = Entry(entry.picture, _stem(entry.picture))
            elif isinstance(entry, _Loose):
                entries[i] = Entry(entry.picture, os.path.basename(_parent(entry.picture)))
    return entries


def list_photos(photos: Picture | Iterable[Picture]) -> Iterator[Picture | Unlisted]:
    """The pictures in `photos`, as they are needed. What cannot be listed stops nothing."""
    for entry in _entries(photos):
        yield entry if isinstance(entry, Unlisted) else entry.picture


def person_numbers(entries: Sequence[Entry]) -> Array:
    """A number for each picture's person, in order of appearance; the unnamed all differ."""
    seen: dict[object, int] = {}
    keys = (i if name is None else same_spelling(name) for i, (_, name) in enumerate(entries))
    return np.array([seen.setdefault(key, len(seen)) for key in keys], np.intp)


def is_list_file(path: Path) -> bool:
    return os.path.splitext(path)[1].lower() in _LIST_SUFFIXES


def read_rows(path: Path, delimiters: str = ";\t,") -> list[tuple[int, list[str]]]:
    """The line number and cells of each row that is not blank.

    The delimiter is the first of `delimiters` that splits the first row.
    """
    name = os.fsdecode(path)
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            lines = file.readlines()
        if lines and lines[0].startswith("sep="):  # Excel's note of the delimiter
            lines[0] = ""
        first = next((line for line in lines if line.strip()), "")
        delimiter = next(
            (d for d in delimiters if len(next(csv.reader([first], delimiter=d), [])) > 1),
            delimiters[0],
        )
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except FileNotFoundError:
        raise MissingFileError(f"{name}: no such file") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{name}: not UTF-8 text; save it as UTF-8 ({error})") from error
    for _, cells in rows:
        while cells and not cells[-1]:
            cells.pop()
    return [(line, cells) for line, cells in rows if cells]


def locate(written: str, listing: Path) -> str | None:
    """The file that a listing means: beside it, one folder up, or in the working directory."""
    folder, slashed = os.path.dirname(listing), written.replace("\\", "/")
    spellings = [written, slashed, *(unicodedata.normalize(f, slashed) for f in ("NFC", "NFD"))]
    for base in (folder, os.path.normpath(os.path.join(folder, os.pardir)), ""):
        for spelling in dict.fromkeys(spellings):
            if os.path.isfile(path := os.path.join(base, os.fsdecode(spelling.encode()))):
                return path
    return None


def is_stack(faces: object) -> TypeGuard[Array]:
    """Whether `faces` is a non-empty (n, h, w) array of grey pictures."""
    return (
        isinstance(faces, np.ndarray)
        and faces.ndim == 3
        and faces.size > 0
        and not is_picture(faces)
    )


def clean_name(name: object) -> str:
    """A person's name as it is stored: any text that is not blank, or a whole number's digits."""
    if isinstance(name, str) and name.strip():
        return str(name) if name.isascii() else _from_utf8(str(name))
    if isinstance(name, numbers.Integral):
        return str(name)
    raise InputError(f"a name must be text that is not blank, not {name!r}")


def same_spelling(name: str) -> str:
    """One form for names that look alike: macOS spells the ë of a folder's name in two parts."""
    return unicodedata.normalize("NFC", name)


def _from_utf8(text: str) -> str:
    # In an ASCII locale, arguments and file names arrive as escaped UTF-8 bytes.
    return re.sub(
        "[\udc80-\udcff]+",
        lambda run: run[0].encode(errors="surrogateescape").decode(errors="surrogateescape"),
        text,
    )


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _parent(path: str) -> str:
    return os.path.dirname(os.path.abspath(path))


def _check_unambiguous(given: Sequence[Any], entries: list[Entry]) -> None:
    """Refuse loose pictures in several folders, given as folders or as a shell expands them."""
    paths = {os.path.abspath(item) for item in given if isinstance(item, str | os.PathLike)}
    stems = collections.defaultdict(set)
    for entry in entries:
        if isinstance(entry, _Loose):
            path = os.path.abspath(str(entry.picture))
            if path in paths or _parent(path) in paths:
                stems[_parent(path)].add(entry.name)
    whole = [folder for folder in stems if folder in paths or len(stems[folder]) > 1]
    if len(whole) > 1 or sum(map(len, stems.values())) > len(set().union(*stems.values())):
        first, second = map(os.path.basename, (whole if len(whole) > 1 else list(stems))[:2])
        raise InputError(
            f"pictures lie loose in several folders, such as {first!r} and {second!r}: say "
            "--names-from folder if each folder is a person, or --names-from file if each file is "
            "(in Python, names_from=)"
        )


def _entries(faces: Any) -> Iterator[Entry | Unlisted]:
    if is_stack(faces):
        yield from map(Entry, faces)
        return
    if isinstance(faces, str | os.PathLike) or is_picture(faces):
        faces = [faces]
    elif isinstance(faces, np.ndarray):
        if faces.dtype.kind not in "OU" and faces.ndim not in (3, 4):
            raise ImageError(
                f"a stack of faces has the shape (n, height, width), not {faces.shape}"
            )
    elif not isinstance(faces, Iterable):
        raise ImageError(f"expected pictures, a folder or a list file, not {type(faces).__name__}")
    is_held = isinstance(faces, list | tuple | np.ndarray)
    visited: set[str] = set()
    if isinstance(faces, list | tuple) and len(faces) > 1:  # perhaps what a shell made of `*`
        faces = [item for item in faces if not (_is_folder(item) and is_system_folder(str(item)))]
        visited = {os.path.realpath(item) for item in faces if _is_folder(item)}
    for item in faces:
        for entry in _expand(item, visited):
            if is_held or isinstance(entry, Unlisted) or not is_picture(entry.picture):
                yield entry
            else:  # a video capture gives every frame in one buffer
                yield entry._replace(picture=snapshot(entry.picture))


def _is_folder(item: object) -> bool:
    return isinstance(item, str | os.PathLike) and os.path.isdir(item)


def _expand(item: Any, visited: set[str]) -> Iterator[Entry | Unlisted]:
    if isinstance(item, Entry):
        yield item
    elif (
        isinstance(item, tuple)
        and len(item) == 2
        and isinstance(item[1], str | numbers.Integral | None)
    ):
        yield _Labelled(item[0], None if item[1] is None else str(item[1]))
    elif not isinstance(item, str | os.PathLike):
        yield Entry(item)
    elif os.path.isdir(path := os.fsdecode(item)):
        yield from _folder(path, visited)
    elif is_list_file(path):
        try:
            yield from _listed(path)
        except InputError as error:
            yield Unlisted(path, error)
    else:
        yield _Loose(path, _stem(path))


def _folder(folder: str, visited: set[str]) -> Iterator[Entry | Unlisted]:
    is_empty = True
    for path, error in pictures_in(folder, visited):
        person, below, _ = path[len(os.path.join(folder, "")) :].partition(os.sep)
        if error:
            yield Unlisted(path, InputError(f"{path}: {error.strerror}"))
        else:
            yield Entry(path, person) if below else _Loose(path, _stem(path))
        is_empty = False
    if is_empty:
        cause = "no pictures in this folder; add some or name another"
        yield Unlisted(folder, InputError(f"{folder}: {cause}"))


def _below_header(rows: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """If the first row names the columns, the others' paths and labels; else all the rows."""
    headings = ["".join(filter(str.isalpha, cell.lower())).removesuffix("s") for cell in rows[0][1]]
    paths = [i for i, heading in enumerate(headings) if heading in _PATH_HEADINGS]
    if not paths:
        return rows
    others = [i for i in range(len(headings)) if i != paths[0]]
    labels = [i for i in others if headings[i] in _LABEL_HEADINGS][:1] or others
    return [
        (
            line,
            [cells[i] if i < len(cells) else "" for i in (paths[0], *labels)]
            + cells[len(headings) :],
        )
        for line, cells in rows[1:]
    ]


def _listed(listing: str) -> Iterator[Entry | Unlisted]:
    rows = read_rows(listing, ";\t")
    if rows and not locate(rows[0][1][0], listing):  # else any comma is part of a file's name
        rows = read_rows(listing)
    if rows and not locate(rows[0][1][0], listing):
        rows = _below_header(rows)
    if not rows:
        raise InputError(f"{listing}: lists no pictures; give a path a line, or path;label")
    for line, (written, *labels) in rows:
        path, place = locate(written, listing), f"{listing}, line {line}"
        if path is None:
            yield Unlisted(written, MissingFileError(f"{place}: no such file: {written}"))
        elif len(labels) > 1:
            cause = (
                f"expected path;label but found {len(labels) + 1} cells; "
                "put a label that holds the separator in quotes"
            )
            yield Unlisted(path, InputError(f"{place}: {cause}"))
        else:
            yield _Labelled(path, labels[0]) if any(labels) else _Loose(path, _stem(path))
