"""python_runner FUNCTION INPUTS OUTPUTS: the runner of a Python routine. Each request is a pickled list of slots."""

import os
import pickle
import sys
import traceback
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import PathFinder
from typing import Any

import numpy as np

from prefold_core.numerics.arrays import from_numpy, to_numpy
from prefold_core.workers.serving import end_with_parent
from prefold_runners.protocol import REPLY, Role, Slot, slot_name


class _WrongResult(Exception):
    pass


def _mapped(path: str, slot: Slot, mode: Any) -> Any:
    room = np.memmap(path, np.uint8, mode, slot.bits, slot.end - slot.bits)
    return np.ndarray(slot.shape, slot.type.element.dtype, room)


def _argument(slot: Slot, inputs: str) -> Any:
    element = slot.type.element
    if slot.role == Role.SCALAR:
        return to_numpy(np.array(slot.bits, element.dtype), element).item()
    array = to_numpy(_mapped(inputs, slot, "r"), element)
    array.flags.writeable = False
    return array


def _call(function: Callable[..., Any], slots: Sequence[Slot], inputs: str, outputs: str) -> None:
    returned = function(*(_argument(slot, inputs) for slot in slots if slot.role != Role.OUTPUT))
    wanted = [n for n, slot in enumerate(slots) if slot.role == Role.OUTPUT]
    results = () if returned is None else returned if isinstance(returned, tuple) else (returned,)
    if len(results) != len(wanted):
        raise _WrongResult(f"it returned {len(results)} results, not {len(wanted)}")
    for n, result in zip(wanted, results, strict=True):
        try:
            bits = from_numpy(result, slots[n].type.element)
        except (TypeError, ValueError) as error:
            raise _WrongResult(f"{slot_name(slots, n)} is wrong: {error}") from None
        if bits.shape != slots[n].shape:
            raise _WrongResult(f"{slot_name(slots, n)} is wrong: its shape is {list(bits.shape)}")
        _mapped(outputs, slots[n], "r+")[...] = bits


def _imported(name: str) -> object:
    first = name.partition(".")[0]
    module, own = import_module(name), PathFinder.find_spec(first, [os.getcwd()])
    if own and own.origin and own.origin != getattr(sys.modules[first], "__file__", None):
        raise ImportError(f"Python already has a module '{first}'; rename {own.origin}")
    return module


def _describe(error: Exception) -> str:
    """The error and the user's own line."""
    if isinstance(error, _WrongResult):
        return str(error)
    frames = [f for f in traceback.extract_tb(error.__traceback__)[1:] if f.filename.startswith(os.getcwd())]
    return "".join(f"{f.filename}:{f.lineno}: " for f in frames[-1:]) + f"{type(error).__name__}: {error}"


def _serve(name: str, inputs: str, outputs: str) -> None:
    end_with_parent(os.getppid())
    requests, replies = os.fdopen(os.dup(0), "rb"), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.path.insert(0, os.getcwd())
    module, _, function = name.partition(":")
    while requests.peek():
        event = b"done"
        try:
            _call(getattr(_imported(module), function), pickle.load(requests), inputs, outputs)
        except Exception as error:
            print(_describe(error))
            event = b"raised"
        os.write(replies, REPLY + event + b" 0\n")


if __name__ == "__main__":
    _serve(*sys.argv[1:])
