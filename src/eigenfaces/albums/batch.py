"""Searches whole collections, on this machine's cores or on any executor."""

from __future__ import annotations

import collections
import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from .._utils.threads import core_count, thread_limit
from .._utils.types import Picture
from ..detection.result import Detection
from ..errors import EigenfacesError, check_count
from ..io.images import Decoded, is_stream, snapshot
from ..io.sources import Unlisted, list_photos
from ..search.find import Search

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

    from ..detection.cascade import Detector
    from ..recognition.userbase import Userbase
    from ..spaces.pixels import FaceSpace

_PHOTOS_PER_REMOTE_TASK = 8  # every task carries the models with it
_TASKS_PER_WORKER = 4


class PhotoResult(NamedTuple):
    """A photo as it was given, and its faces; or the error that it caused.

    Attributes
    ----------
    image : picture
        As it was given; or a copy, if an iterator gave it in memory, since that may reuse its
        buffer. For an error in listing, the path of the folder, list or missing file.
    faces : list of Detection
        Empty if there was an error.
    error : EigenfacesError or None
        What kept the photo from being searched.

    Examples
    --------
    >>> (result,) = ef.find_faces_batch([photo])
    >>> len(result.faces), result.error
    (1, None)
    """

    image: Picture
    faces: list[Detection]
    error: EigenfacesError | None = None


def find_faces_batch(
    photos: Picture | Iterable[Picture],
    space: FaceSpace | Detector | None = None,
    n: int | None = None,
    *,
    users: Userbase | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    **options: Any,
) -> Iterator[PhotoResult]:
    """`find_faces` for many photos. Results stream in input order; a bad photo stops nothing.

    Parameters
    ----------
    photos : folder, list file, or iterable of pictures and folders
        Folders are searched recursively. Pictures may be paths, bytes, binary files, Pillow images
        or arrays.
    space : FaceSpace or Detector, optional
        A `FaceSpace` gives the textbook search. By default the bundled detector is used.
    n : int, optional
        The most faces to return, as for `find_faces`.
    users : Userbase, optional
        Name the faces, as `Userbase.identify` does.
    executor : concurrent.futures.Executor, optional
        By default, a thread for each core. Workers elsewhere must see the files at the same paths.
    workers : int, optional
        How many tasks the executor runs at once. Four times as many are kept in flight.
    **options
        As for `find_faces`.

    Returns
    -------
    iterator of PhotoResult
        One for each photo. A photo's own error is in its result.

    Raises
    ------
    InputError
        If an argument is out of range.
    NotCalibratedError
        If a limit is needed, none is given, and the space had too few training faces to set
        one.

    Examples
    --------
    >>> [len(result.faces) for result in ef.find_faces_batch([photo, data.coffee()])]
    [1, 0]
    """
    finder = Finder(Search(space, n, **options), users)
    results = map_photos(finder, list_photos(photos), executor, workers)
    return (PhotoResult(photo, faces or [], error) for photo, faces, error in results)


class Finder:
    """A search, followed by naming if there is a userbase."""

    def __init__(
        self,
        search: Search,
        users: Userbase | None = None,
        max_distance: float | None = None,
        false_accept_rate: float | None = None,
    ) -> None:
        if users is not None:
            users._identify_strictness(max_distance, false_accept_rate)
        self.search, self.users = search, users
        self.max_distance, self.rate = max_distance, false_accept_rate

    def __call__(self, photo: Picture) -> list[Detection]:
        decoded: Any = Decoded(photo)
        return self.named(decoded, self.search(decoded))

    def named(self, photo: Picture, faces: list[Detection]) -> list[Detection]:
        if self.users is None:
            return faces
        return self.users.identify(photo, faces, self.max_distance, false_accept_rate=self.rate)


def map_photos(
    job: Callable[[Picture], Any],
    photos: Iterable[Picture | Unlisted],
    executor: Executor | None = None,
    workers: int | None = None,
) -> Iterator[tuple[Picture, Any, EigenfacesError | None]]:
    """(photo, what the job returned, its error) for each photo in order, with bounded memory."""
    workers = core_count() if workers is None else check_count("workers", workers)
    if executor is None and (workers == 1 or (isinstance(photos, Sequence) and len(photos) < 2)):
        for photo in photos:
            yield _as_given(photo), *_attempt(job, photo, photo)
        return
    from concurrent.futures import ThreadPoolExecutor

    size = 1 if executor is None else _PHOTOS_PER_REMOTE_TASK
    pending: collections.deque[tuple[tuple[Picture | Unlisted, ...], Future[Any]]]
    pending = collections.deque()
    with contextlib.ExitStack() as stack:
        pool = executor or stack.enter_context(ThreadPoolExecutor(workers))
        stack.callback(lambda: [future.cancel() for _, future in pending])
        chunks = itertools.batched(photos, size, strict=False)
        while True:
            for chunk in itertools.islice(chunks, _TASKS_PER_WORKER * workers - len(pending)):
                folder = None if executor is None else os.getcwd()
                sent = [snapshot(photo) if is_stream(photo) else photo for photo in chunk]
                pending.append((chunk, pool.submit(_run_task, job, sent, folder, os.urandom(16))))
            if not pending:
                return
            chunk, future = pending.popleft()
            for photo, (value, error) in zip(chunk, future.result(), strict=True):
                yield _as_given(photo), value, error


def _as_given(photo: Picture | Unlisted) -> Picture:
    return photo.path if isinstance(photo, Unlisted) else photo


def _run_task(
    job: Callable[[Picture], Any],
    photos: list[Picture | Unlisted],
    folder: str | None,
    nonce: bytes,
) -> list[tuple[Any, EigenfacesError | None]]:
    """Runs on a worker, whose working directory may not be the caller's `folder`.

    The nonce keeps Dask from answering with an earlier task's results, for files since changed.
    """
    outcomes = []
    with thread_limit(1):  # the other cores have photos of their own
        for photo in photos:
            is_path = folder and isinstance(photo, str | os.PathLike)
            located = os.path.join(str(folder), str(photo)) if is_path else photo
            outcomes.append(_attempt(job, located, photo))
    return outcomes


def _attempt(
    job: Callable[[Picture], Any], photo: Picture | Unlisted, as_given: Picture | Unlisted
) -> tuple[Any, EigenfacesError | None]:
    if isinstance(photo, Unlisted):
        return None, photo.error
    try:
        return job(photo), None
    except EigenfacesError as error:
        message = str(error)
        if isinstance(as_given, str | os.PathLike):
            message = f"{os.fsdecode(as_given)}: {message.removeprefix(f'{photo!s}: ')}"
        return None, type(error)(message)
