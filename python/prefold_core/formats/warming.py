"""Has the kernel allocate an output's pages while the module is analysed and the other cores are idle."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_LEAST_BYTES, _MOST_BYTES, _STEP_BYTES = 16 << 20, 1 << 30, 2 << 20


@contextmanager
def warming(descriptor: int, size: int) -> Iterator[None]:
    """Writes to one file take turns, so what they would spend on this cannot be shared out later.

    The file is left with up to `size` zeros. Reading a hole makes its pages without dirtying them or using the disk.
    """
    size, is_over = min(size, _MOST_BYTES), threading.Event()

    def read_holes() -> None:
        with suppress(OSError), open(os.devnull, "wb", 0) as nowhere:
            os.ftruncate(descriptor, size)
            for offset in range(0, size, _STEP_BYTES):
                if is_over.is_set():
                    return
                os.sendfile(nowhere.fileno(), descriptor, offset, _STEP_BYTES)

    thread = threading.Thread(target=read_holes)
    if size >= _LEAST_BYTES:
        thread.start()
    try:
        yield
    finally:
        is_over.set()
        if size >= _LEAST_BYTES:
            thread.join()
