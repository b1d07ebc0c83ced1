"""Chooses the build of the kernels that suits this processor."""

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..errors import InputError

# Enough to bridge the kernels of one search. libgomp would choose 300,000 spins, and libomp 200 ms.
_BRIEF_SPINNING = {"GOMP_SPINCOUNT": "2000", "KMP_BLOCKTIME": "1"}


@contextlib.contextmanager
def _openmp_settings() -> Iterator[None]:
    """Settings that OpenMP reads once, as the kernels load. Child processes do not inherit them."""
    # Binding would put every Python thread that calls a kernel on the first core, for good.
    settings = {"OMP_PROC_BIND": "false"}
    if not os.environ.keys() & {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME"}:
        settings |= _BRIEF_SPINNING  # on a busy machine, spinning starves the rest
    hidden = [*settings, "OMP_PLACES"]  # given places, libomp binds anyway
    before = {name: os.environ.pop(name) for name in hidden if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)


def _build(name: str) -> Any:
    return importlib.import_module(f"{__package__}._kernels_{name}")


def instruction_sets() -> list[str]:
    """The builds that this processor can run, slowest first."""
    return list(_build("baseline").instruction_sets())


def use(name: str) -> None:
    """Switch every later call to one build."""
    if name not in instruction_sets():
        raise InputError(
            f"EIGENFACES_ISA={name} cannot run here: choose from {', '.join(instruction_sets())}"
        )
    globals().update(kernels=_build(name), instruction_set=name)


if TYPE_CHECKING:
    from . import _kernels

    kernels = _kernels
    instruction_set: str

if sys.platform == "darwin":
    # Our wheel holds libomp, as scikit-learn's and PyTorch's do, and a second copy would abort.
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "True")

with _openmp_settings():
    use(os.environ.get("EIGENFACES_ISA") or instruction_sets()[-1])
