"""Progress bars on standard error, for callers that ask for them."""

import contextlib
import contextvars
import sys
from collections.abc import Collection, Iterable, Iterator

_shown = contextvars.ContextVar("shown", default=False)


@contextlib.contextmanager
def show_progress(shown: bool = True) -> Iterator[None]:
    """Within this block, long loops in this thread draw a progress bar.

    Parameters
    ----------
    shown : bool
        False hides the bars again.

    Yields
    ------
    None
        The bars go to standard error.

    Examples
    --------
    >>> with ef.show_progress():
    ...     codes = space.project_batch(faces)
    """
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def track[Item](items: Iterable[Item], task: str, total: int | None = None) -> Iterable[Item]:
    """`items`, counted on a bar if bars are shown."""
    if isinstance(items, Collection):
        total = len(items)
    if not _shown.get() or total == 1:
        return items
    from tqdm import tqdm

    return tqdm(items, task, total, leave=False, unit="")


def paused() -> contextlib.AbstractContextManager[None]:
    """Clear the bars while something is printed."""
    if not _shown.get() or "tqdm" not in sys.modules:
        return contextlib.nullcontext()
    from tqdm import tqdm

    return tqdm.external_write_mode()
