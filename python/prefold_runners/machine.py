"""Runs one call on one target, and checks what it wrote.

Compiled code runs twice at once, on outputs that start with different bytes. Only that shows every byte which it
never wrote, and it also shows a result that depends on uninitialised memory.
"""

import math
import pickle
import sys
from collections.abc import Hashable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from prefold_core.tensors.tensor import Array
from prefold_core.workers.launch import python_environment
from prefold_runners.build import Builder
from prefold_runners.faults import Fault
from prefold_runners.glue import glue, symbol_of
from prefold_runners.manifest import Code, Entry
from prefold_runners.process import Process
from prefold_runners.protocol import Role, Slot, file_bytes, request, slot_name
from prefold_runners.scratch import Scratch
from prefold_runners.targets import Target, located

_FILLS = 0xA5, 0x5A
_ZEROS_HINT = "; if it relies on its caller's zeros, set zeroed_outputs = true"
_POINTER_HINT = "; each result is written through a pointer that follows the operands"
_CHUNK_BYTES = 1 << 20
# Without a timeout in the manifest. An emulator may take a while over a large tensor.
_SECONDS, _SECONDS_PER_BYTE = 60, 1e-6


def first_difference(left: Array, right: Array) -> int | None:
    for start in range(0, left.size, _CHUNK_BYTES):
        differs = left[start : start + _CHUNK_BYTES] != right[start : start + _CHUNK_BYTES]
        if differs.any():
            return start + int(differs.argmax())
    return None


def element_at(slot: Slot, byte: int) -> str:
    index = np.unravel_index(byte // slot.type.element.dtype.itemsize, slot.shape)
    return f"element {list(map(int, index))}"


class Machine:
    def __init__(self, name: str, target: Target, folder: Path, inputs: Scratch, cleanup: ExitStack) -> None:
        self._name, self._target, self._folder, self._inputs, self._cleanup = name, target, folder, inputs, cleanup
        self._builder = Builder(name, target, folder)
        self._outputs = [cleanup.enter_context(closing(Scratch())) for _ in _FILLS]
        self._processes: dict[Hashable, list[Process]] = {}

    def run(self, entry: Entry, slots: Sequence[Slot]) -> Scratch:
        """The operands are in the inputs' file. The results are little-endian, and valid until the next call."""
        code = entry.code_for(self._name)
        processes = self._python(code.python) if code.python else self._compiled(entry, code, slots)
        seconds = entry.timeout or round(_SECONDS + _SECONDS_PER_BYTE * sum(slot.nbytes for slot in slots))
        message = pickle.dumps(slots) if code.python else request(slots, math.ceil(seconds) + 1)
        results = [slot for slot in slots if slot.role == Role.OUTPUT]
        self._swap(self._inputs, slots, Role.INPUT)
        for process, outputs, fill in zip(processes, self._outputs, _FILLS, strict=False):
            outputs.make_room(file_bytes(slots, Role.OUTPUT))
            for slot in results:
                outputs.data(slot).fill(0 if entry.zeroed_outputs else fill)
                outputs.bytes[slot.bits + slot.nbytes : slot.end] = fill
            process.send(message)
        for process in processes:
            process.wait(slots, seconds)
        for position, slot in enumerate(slots):
            if slot.role == Role.OUTPUT and not code.python:
                self._check(slot, slot_name(slots, position), entry.abi == "bare")
        self._swap(self._inputs, slots, Role.INPUT)
        self._swap(self._outputs[0], slots, Role.OUTPUT)
        return self._outputs[0]

    def _swap(self, scratch: Scratch, slots: Sequence[Slot], role: Role) -> None:
        for slot in slots:
            if self._target.big_endian and slot.role == role:
                scratch.swap_bytes(slot)

    def _check(self, slot: Slot, name: str, is_bare: bool) -> None:
        for outputs, fill in zip(self._outputs, _FILLS, strict=True):
            if (outputs.bytes[slot.bits + slot.nbytes : slot.end] != fill).any():
                raise Fault(f"went past the end of {name}")
        first, second = (outputs.data(slot) for outputs in self._outputs)
        if (byte := first_difference(first, second)) is not None:
            where = f"{element_at(slot, byte)} of {name}"
            if (first[byte], second[byte]) == _FILLS:
                wrote_some = bool((first != _FILLS[0]).any())
                hint = _ZEROS_HINT if wrote_some else _POINTER_HINT
                raise Fault(f"never wrote {where}{hint if is_bare else ''}")
            raise Fault(f"gave two values for {where}: it reads memory that it has not written, or is not repeatable")
        if slot.type.element.bits == 1 and first.max(initial=0) > 1:
            raise Fault(f"wrote neither 0 nor 1 to {element_at(slot, int(first.argmax()))} of {name}")

    def _started(self, command: Sequence[str], environment: dict[str, str] | None = None) -> Process:
        return self._cleanup.enter_context(closing(Process(command, self._folder, environment)))

    def _python(self, function: str) -> list[Process]:
        if function not in self._processes:
            command = [sys.executable, "-BPum", "prefold_runners.python_runner", function]
            paths = [self._inputs.path, self._outputs[0].path]
            self._processes[function] = [self._started([*command, *paths], python_environment())]
        return self._processes[function]

    def _compiled(self, entry: Entry, code: Code, slots: Sequence[Slot]) -> list[Process]:
        operands = [slot.type for slot in slots if slot.role != Role.OUTPUT]
        text = glue(entry, operands, [slot.type for slot in slots[len(operands) :]])
        if (entry.name, text) not in self._processes:
            emulator = located(self._target.run, self._folder)
            program = self._builder.runner(code, text, symbol_of(entry), entry.index_bits, entry.abi == "ciface")
            self._processes[entry.name, text] = [
                self._started([*emulator, str(program), self._inputs.path, outputs.path, str(fill)])
                for outputs, fill in zip(self._outputs, _FILLS, strict=True)
            ]
        return self._processes[entry.name, text]
