"""A manifest's routines as the fold pass sees them: each call waits until its results are needed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from math import prod

from prefold_core.analysis.routines import CUSTOM_CALL, Routine, Trigger
from prefold_core.dialects.core import CALL
from prefold_core.errors import PrefoldError, unsupported
from prefold_core.ir.types import ValueType
from prefold_core.tensors.spill import Awaited
from prefold_core.tensors.stored import Stored
from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.workspace import Workspace
from prefold_runners.faults import Fault
from prefold_runners.glue import C_TYPES
from prefold_runners.machine import Machine, element_at, first_difference
from prefold_runners.manifest import Entry, Manifest
from prefold_runners.protocol import MOST_SLOTS, Role, Slot, file_bytes, slot_name
from prefold_runners.scratch import Scratch
from prefold_runners.targets import HOST


@contextmanager
def open_routines(manifest: Manifest, run_on: str | None) -> Iterator[Mapping[Trigger, Routine]]:
    """Nothing is built or started before a call needs it, and no process outlives the block."""
    with ExitStack() as cleanup:
        machines, routines = _Machines(manifest, run_on, cleanup), dict[Trigger, Routine]()
        for entry in manifest.entries:
            triggers = [(entry.op, "")] if entry.op else [(CALL, entry.name), (CUSTOM_CALL, entry.name)]
            routines |= dict.fromkeys(triggers, _Routine(entry, machines))
        yield routines


class _Machines:
    def __init__(self, manifest: Manifest, run_on: str | None, cleanup: ExitStack) -> None:
        self.manifest, self.run_on, self._cleanup = manifest, run_on, cleanup
        self._started: dict[str, Machine] = {}

    @cached_property
    def inputs(self) -> Scratch:
        return self._cleanup.enter_context(closing(Scratch()))

    def named(self, name: str) -> Machine:
        if name not in self._started:
            target, folder = self.manifest.targets[name], self.manifest.folder
            self._started[name] = Machine(name, target, folder, self.inputs, self._cleanup)
        return self._started[name]


class _Routine:
    def __init__(self, entry: Entry, machines: _Machines) -> None:
        self.entry, self.machines = entry, machines
        self.attributes, self.ignored_attributes = entry.attributes, entry.ignore_attributes

    @cached_property
    def fingerprint(self) -> str:
        from prefold_runners.dependencies import fingerprint

        return fingerprint(self.machines.manifest, self.entry, self.machines.run_on)

    def call(
        self, inputs: Sequence[Tensor], operands: Sequence[ValueType], results: Sequence[ValueType], place: str
    ) -> Sequence[Tensor]:
        if len(operands) + len(results) > MOST_SLOTS:
            raise unsupported(f"a routine can have at most {MOST_SLOTS} operands and results", "Split it into several.")
        for position, type in enumerate([*operands, *results]):
            by_value = type.kind == "scalar" and (position < len(operands) or self.entry.abi == "ciface")
            in_memory = not by_value or position >= len(operands)
            if not self._can_pass(type, by_value, in_memory):
                raise unsupported(
                    f"C has no agreed way to pass a {type} to or from the routine '{self.entry.name}'",
                    "Pass it as a tensor of bytes.",
                )
        return _Call(self, inputs, operands, results, place).outputs

    def _can_pass(self, type: ValueType, by_value: bool, in_memory: bool) -> bool:
        element, is_python = type.element, self.entry.code.python and self.entry.host_code.python
        if type.kind == "vector" or (by_value and not is_python and element.name not in C_TYPES):
            return False
        narrowed = element.kind == "index" and self.entry.index_bits == 32 and in_memory
        return element.bits in (1, 8, 16, 32, 64) and not narrowed and not (element.is_complex and by_value)


class _Call:
    is_external = True

    def __init__(
        self,
        routine: _Routine,
        inputs: Sequence[Tensor],
        operands: Sequence[ValueType],
        results: Sequence[ValueType],
        place: str,
    ) -> None:
        self._entry, self._machines, self._place = routine.entry, routine.machines, place
        self.inputs, self._operands, self._results = inputs, operands, results
        self.outputs = [Awaited(self, prod(type.static_shape or ()), type.element.dtype) for type in results]

    def run(self, workspace: Workspace) -> list[Stored]:
        entry, machines, where = self._entry, self._machines, ""
        try:
            targets, slots, runs = entry.targets(machines.run_on), self._stage_operands(workspace), []
            for target in targets:
                where = f" on {'the host' if target == HOST else target}"
                runs.append(machines.named(target).run(entry, slots))
            if len(runs) > 1:
                _compare(slots, runs[0], runs[1])
        except Fault as fault:
            raise PrefoldError(self._place, f"the routine '{entry.name}'{where} {fault}") from None
        outputs = slots[len(self._operands) :]
        return [workspace.copy_of(runs[-1].data(slot), slot.type.element.dtype) for slot in outputs]

    def _stage_operands(self, workspace: Workspace) -> list[Slot]:
        slots: list[Slot] = []
        for tensor, type in zip(self.inputs, self._operands, strict=True):
            if type.kind != "scalar":
                slots.append(Slot(Role.INPUT, type, file_bytes(slots, Role.INPUT)))
                continue
            bits = int(workspace.array(tensor)) & (1 << type.element.bits) - 1
            if (
                type.element.kind == "index"
                and self._entry.index_bits == 32
                and 1 << 31 <= bits < (1 << 64) - (1 << 31)
            ):
                raise Fault(f"gets an index of more than 32 bits as operand {len(slots)}")
            slots.append(Slot(Role.SCALAR, type, bits))
        for type in self._results:
            slots.append(Slot(Role.OUTPUT, type, file_bytes(slots, Role.OUTPUT)))
        inputs = self._machines.inputs
        inputs.make_room(file_bytes(slots, Role.INPUT))
        for tensor, slot in zip(self.inputs, slots, strict=False):
            if slot.role == Role.INPUT and tensor.size:
                data = workspace.array(tensor, inputs.data(slot).view(tensor.dtype).reshape(tensor.shape))
                if slot.type.element.bits == 1:
                    data &= 1
        return slots


def _compare(slots: Sequence[Slot], host: Scratch, target: Scratch) -> None:
    for position, slot in enumerate(slots):
        if slot.role == Role.OUTPUT and (byte := first_difference(host.data(slot), target.data(slot))) is not None:
            size = slot.type.element.dtype.itemsize
            theirs, ours = (run.data(slot)[byte - byte % size :][:size][::-1].tobytes().hex() for run in (target, host))
            where = f"{element_at(slot, byte)} of {slot_name(slots, position)}"
            raise Fault(f"gives 0x{theirs.upper()} for {where}, but on the host it gives 0x{ours.upper()}")
