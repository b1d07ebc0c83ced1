"""The one place that decides how many threads a kernel uses."""

import contextlib
import functools
import math
import os
import threading
from collections.abc import Iterator

from ..errors import InputError

_MOST_THREADS = 256
_local = threading.local()


def _inherited_openmp() -> bool:
    """Whether this process was forked, before importing us, from one that had loaded libgomp."""
    with contextlib.suppress(OSError), open("/proc/self/stat", "rb") as status:
        if int(status.read().rpartition(b")")[2].split()[6]) & 0x40:  # PF_FORKNOEXEC
            with open("/proc/self/maps", "rb") as libraries:
                return b"libgomp" in libraries.read()
    return False


def _note_fork() -> None:
    global _forked
    _forked = True


_forked = _inherited_openmp()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


@functools.cache
def _container_quota() -> float:
    """The cores that this control group (v2 or v1) may use. OpenMP does not look."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):
            words = []
            for name in names:
                with open(f"/sys/fs/cgroup/{name}") as file:
                    words += file.read().split()
            quota, period = map(int, words)
            if quota > 0:
                return math.ceil(quota / period)
    return math.inf


def core_count() -> int:
    """The cores to keep busy: EIGENFACES_THREADS, else OMP_NUM_THREADS, else all we may use."""
    for variable in ("EIGENFACES_THREADS", "OMP_NUM_THREADS"):
        setting = os.environ.get(variable, "").partition(",")[0].strip()
        if setting.isdecimal() and int(setting) > 0:
            return min(int(setting), _MOST_THREADS)
    return int(min(os.process_cpu_count() or 1, _container_quota(), _MOST_THREADS))


def thread_count() -> int:
    """The threads for a kernel called from this thread."""
    if _forked:  # libgomp would wait forever for the parent's threads
        return 1
    return getattr(_local, "limit", None) or core_count()


def threads_for(operations: float) -> int:
    """Like `thread_count`, but one if the job would be over before a second had woken."""
    return thread_count() if operations > 500_000 else 1


@contextlib.contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    """Within this block, searches started from this thread use that many threads.

    Parameters
    ----------
    threads : int
        From 1 to 256.

    Yields
    ------
    None
        The earlier limit returns after the block.

    Raises
    ------
    InputError
        If an argument is out of range.

    Examples
    --------
    >>> with ef.thread_limit(1):
    ...     found = ef.find_faces(photo)
    """
    if not 1 <= threads <= _MOST_THREADS:
        raise InputError(f"threads must be from 1 to {_MOST_THREADS}, not {threads}")
    before = getattr(_local, "limit", None)
    _local.limit = threads
    try:
        yield
    finally:
        _local.limit = before
