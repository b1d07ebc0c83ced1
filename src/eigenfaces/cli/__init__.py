"""The `findface` and `eigenfaces` commands."""

import os
import signal
import sys


def findface() -> None:
    # Searching uses no BLAS, whose threads are slow to start and then spin on our cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _stop_at_once_on_ctrl_c()
    from . import console, find

    sys.exit(console.run(find.parser()))


def eigenfaces() -> None:
    _stop_at_once_on_ctrl_c()
    from . import commands, console

    sys.exit(console.run(commands.parser()))


def _stop_at_once_on_ctrl_c() -> None:
    # Python's handler would wait for LAPACK to return. Files are replaced atomically, so there
    # is nothing to finish.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
