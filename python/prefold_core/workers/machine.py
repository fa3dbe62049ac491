"""Tells a failure of the machine from a failure of a tree. Keeping a tree for it would make the output depend on it."""

from collections.abc import Iterator
from contextlib import contextmanager

from prefold_core.errors import PrefoldError

OUT_OF_MEMORY = "out of memory"
_OUT_OF_FILES = "out of file descriptors; raise the limit with ulimit -n"
# As Python, the C library, the loader and LLVM word them.
_SHORTAGES = {
    "MemoryError": OUT_OF_MEMORY,
    "out of memory": OUT_OF_MEMORY,
    "bad_alloc": OUT_OF_MEMORY,
    "annot allocate memory": OUT_OF_MEMORY,
    "failed to map segment": OUT_OF_MEMORY,
    "cannot map zero-fill pages": OUT_OF_MEMORY,
    "Too many open files": _OUT_OF_FILES,
    "Resource temporarily unavailable": "out of processes; raise the limit with ulimit -u",
    "No space left on device": "out of disk space",
}


def shortage_in(text: str) -> str | None:
    """What the machine ran out of, if this message says so."""
    return next((shortage for words, shortage in _SHORTAGES.items() if words in text), None)


def shortage_behind(error: BaseException) -> str | None:
    return OUT_OF_MEMORY if isinstance(error, MemoryError) else shortage_in(str(error))


@contextmanager
def shortages_as_errors(place: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, MemoryError, OSError) as error:
        if shortage := shortage_behind(error):
            raise PrefoldError(place, shortage) from None
        raise
