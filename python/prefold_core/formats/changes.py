"""Notices inputs that change while they are mapped."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from prefold_core.errors import PrefoldError
from prefold_core.tensors.memory import MappedFile
from prefold_kernels import MappingGuard


def _has_changed(file: MappedFile) -> bool:
    """A file that was renamed over has not: the mapping still holds the old one."""
    with suppress(OSError):
        if file.path and os.path.samestat(now := os.stat(file.path), file.status):
            return (now.st_size, now.st_mtime_ns) != (file.status.st_size, file.status.st_mtime_ns)
    return bool(file.buffer.size() != file.status.st_size)


@contextmanager
def unchanged(files: Mapping[MappedFile, str]) -> Iterator[None]:
    """Fails if one of the files, each given with its name, changed during the block. That explains any other error."""
    guards = {file: MappingGuard(file.buffer) for file in files if file.buffer}
    try:
        yield
    finally:
        changed = [files[file] for file, guard in guards.items() if guard.lost_pages() or _has_changed(file)]
        guards.clear()
        if changed:
            raise PrefoldError(f"{changed[0]}:0:0", "the file changed, or its disk failed, while it was being read")
