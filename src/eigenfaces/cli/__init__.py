"""The `findface` and `eigenfaces` commands."""

import gc
import importlib
import os
import signal
import sys


def findface() -> None:
    # Searching uses no BLAS, whose threads are slow to start and then spin on our cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _main(".find")


def eigenfaces() -> None:
    # Training needs BLAS's threads, but they should sleep at once when they have no work.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    _main(".commands")


def _main(module: str) -> None:
    _stop_at_once_on_ctrl_c()
    # Imports leave no garbage, and looking for it would be a tenth of a short run.
    gc.disable()
    from . import console

    parser = importlib.import_module(module, __name__).parser()
    gc.freeze()
    gc.enable()
    status = console.run(parser)
    gc.freeze()
    sys.exit(status)


def _stop_at_once_on_ctrl_c() -> None:
    # Python's handler would wait for LAPACK to return. Files are replaced atomically, so there
    # is nothing to finish; `io.writing` clears away one that is half written.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
