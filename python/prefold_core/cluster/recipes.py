"""A lazy tensor as bytes that name its files, and the task that a worker runs on them."""

import io
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from prefold_core.errors import PrefoldError
from prefold_core.tensors.memory import MappedFile, Memory
from prefold_core.tensors.spill import Spill
from prefold_core.tensors.stored import Stored
from prefold_core.tensors.stream import TensorWriter
from prefold_core.tensors.tensor import Box, Tensor

_LARGEST_CARRIED_BYTES = 16 << 10
_SHARE = "workers need the same folders, at the same paths"


def _same(value: Any) -> Any:
    return value


def _unreachable(path: str, error: OSError) -> PrefoldError:
    return PrefoldError(path, f"a worker cannot use the file: {error.strerror}; {_SHARE}")


def _mapped(path: str, size: int, modified: int | None) -> MappedFile:
    try:
        with open(path, "rb") as file:
            memory = MappedFile(file.fileno())
    except OSError as error:
        raise _unreachable(path, error) from None
    if memory.status.st_size != size or modified not in (None, memory.status.st_mtime_ns):
        raise PrefoldError(path, f"a worker sees another file here, or the file has changed; {_SHARE}")
    return memory


class _Pickler(pickle.Pickler):
    share: Callable[[Memory], Stored]

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Spill):
            return _same, (value.stored,)
        if isinstance(value, MappedFile) and value.path:
            return _mapped, (value.path, value.status.st_size, None if value.is_writable else value.status.st_mtime_ns)
        if not isinstance(value, Stored) or getattr(value.memory, "path", None):
            return NotImplemented
        data = np.frombuffer(value.memory.buffer, np.uint8)
        if data.size <= _LARGEST_CARRIED_BYTES:
            return type(value), (Memory(data.tobytes()), value.offset, value.size, value.dtype)
        shared = self.share(value.memory)
        return type(value), (shared.memory, shared.offset + value.offset, value.size, value.dtype)


def recipe_of(tensor: Tensor, share: Callable[[Memory], Stored]) -> bytes:
    """`share` copies bytes that only this process has to a file that workers can open."""
    recipe = io.BytesIO()
    pickler = _Pickler(recipe, pickle.HIGHEST_PROTOCOL)
    pickler.share = share
    pickler.dump(tensor)
    return recipe.getvalue()


def write_tiles(recipe: bytes, boxes: Sequence[Box], path: str, offset: int, encode: bool) -> int:
    """Returns how many bytes it wrote. Running it twice does no harm, so a lost worker's tasks can run again."""
    tensor, written = pickle.loads(recipe), list[int]()
    try:
        with open(path, "r+b", 0) as file:
            writer = TensorWriter(file.fileno(), 1, written.append)
            for box in boxes:
                writer.write_tile(tensor, box, offset, encode)
    except OSError as error:
        raise _unreachable(path, error) from None
    return sum(written)
