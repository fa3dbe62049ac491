"""Tells whoever is watching how far long work has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Gets what is being done, the share of it that is done, and whether it has ended. It may be called on any thread.
Watcher = Callable[[str, float, bool], None]
watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_advance: ContextVar[Callable[[int], None]] = ContextVar("advance", default=lambda amount: None)


@contextmanager
def stage(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each amount that is done."""
    watching, done = watcher.get(), 0

    def advance(amount: int) -> None:
        nonlocal done
        done += amount
        if watching:
            watching(label, done / max(total, 1), False)

    outer = _advance.set(advance)
    try:
        yield advance
    finally:
        _advance.reset(outer)
        if watching:
            watching(label, 1, True)


def pulse() -> None:
    """Show that the innermost stage is still at work."""
    _advance.get()(0)
