"""Measures time and memory, and prints rows."""

import os
import platform
import shutil
import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from eigenfaces._ext import dispatch
from eigenfaces._utils.threads import core_count

Work = Callable[[], object]

# A child starts out with its parent's peak memory, so a small process must launch it.
_LAUNCHER = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
start = time.perf_counter()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
unit = 1 if sys.platform == "darwin" else 1024
print(time.perf_counter() - start, usage.ru_maxrss * unit, os.waitstatus_to_exitcode(status))
"""


def describe_machine() -> str:
    return (
        f"{platform.system()} {platform.machine()}, {core_count()} cores, "
        f"{dispatch.instruction_set}, Python {platform.python_version()}"
    )


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    row(*cells)
    row(*["---"] * len(cells))


def speed_heading() -> None:
    heading("Job", "Time", "Memory", "Fastest peer", "Its time", "Speed-up")


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def race(*sides: Work, rounds: int = 3) -> list[float]:
    """The median time of each side, taking turns so that a noisy spell hits them alike."""
    times: list[list[float]] = [[] for _ in sides]
    for _ in range(rounds):
        for work, own in zip(sides, times, strict=True):
            if own and own[0] > 3:
                continue
            time.sleep(0.1)  # lets the other side's idle threads stop spinning
            spent, runs = 0.0, []
            while spent < 0.2:
                start = time.perf_counter()
                work()
                runs.append(time.perf_counter() - start)
                spent += runs[-1]
            own.append(statistics.median(runs))
    return [statistics.median(own) for own in times]


def compare(job: str, ours: Work, peers: Mapping[str, Work], per: int = 1) -> None:
    """A row for a Python call. Memory is the peak that the call allocates."""
    ours()
    tracemalloc.start()
    ours()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    own, *theirs = (seconds / per for seconds in race(ours, *peers.values()))
    _result(job, own, peak, dict(zip(peers, theirs, strict=True)))


def process(arguments: Sequence[object], folder: Path, one_core: bool = False) -> tuple[float, int]:
    """The time and peak resident memory of a whole process."""
    program = shutil.which(str(arguments[0]), path=Path(sys.executable).parent)
    line = [sys.executable, "-IS", "-c", _LAUNCHER, program, *map(str, arguments[1:])]
    pin = (lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])) if one_core else None
    done = subprocess.run(line, cwd=folder, preexec_fn=pin, text=True, capture_output=True)
    seconds, peak, status = done.stdout.split()
    if status not in ("0", "1"):
        raise RuntimeError(f"{arguments} failed: {done.stderr}")
    return float(seconds), int(peak)


def compare_processes(
    job: str, folder: Path, ours: Sequence[object], peers: Mapping[str, Callable[[], float]]
) -> None:
    """A row for a command. Each peer returns its own time."""
    runs, theirs = [], {name: [] for name in peers}
    while len(runs) < 15 and sum(map(sum, theirs.values())) + sum(t for t, _ in runs) < 2.5:
        runs.append(process(ours, folder))
        for name, peer in peers.items():
            theirs[name].append(peer())
    medians = {name: statistics.median(times) for name, times in theirs.items()}
    _result(job, statistics.median(t for t, _ in runs), max(peak for _, peak in runs), medians)


def _result(job: str, seconds: float, peak: int, peers: Mapping[str, float]) -> None:
    name = min(peers, key=peers.__getitem__)
    ratio = f"{peers[name] / seconds:.{2 if peers[name] < 10 * seconds else 0}f}x"
    row(job, duration(seconds), f"{peak / 1e6:.0f} MB", name, duration(peers[name]), ratio)
