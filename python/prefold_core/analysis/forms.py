"""What the finder needs to know about ops of one form. It is read from the first of them, once for a whole run."""

from collections.abc import Sequence
from typing import NamedTuple

from prefold_bridge import address_of
from prefold_core.analysis.inspector import Inspector
from prefold_core.analysis.marks import Mark, Marks
from prefold_core.analysis.nodes import NodeTable
from prefold_core.analysis.signatures import CoreSignature, Signature
from prefold_core.dialects import core
from prefold_core.dialects.globals import LOADS
from prefold_core.dialects.registry import constant_attribute, dialect_of, needs_constant
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.steps import INDEXING_MAPS, Rejected, Step, text_of
from prefold_core.ir.types import ValueType
from prefold_core.ir.walking import all_ops, producer_of


class ConstantForm(NamedTuple):
    """A constant op whose type prefold can hold."""

    signature: Signature
    type: ValueType
    mark: Mark | None


class CoreForm(NamedTuple):
    """An op that the engines read as it stands."""

    signature: CoreSignature
    mark: Mark | None
    # Where each operand of its node comes from: a position among the scanned inputs, or `~n` for the op that is the
    # n-th inside it, which is a constant. None if they are just the scanned inputs.
    sources: tuple[int, ...] | None
    has_dynamic_sizes: bool  # which an operand that it does not read may give


class OtherForm(NamedTuple):
    """An op that needs a closer look: a load, a routine, a modifier, or one to outline."""

    step: Step  # only its name and types
    mark: Mark | None
    read_operands: int
    is_self_contained: bool  # it has no regions and calls nothing
    may_bake: tuple[int, ...]  # the positions of the operands that an outline may hold as constants


Form = ConstantForm | CoreForm | OtherForm


class _Unreadable(Exception):
    """The op has to be outlined."""


def read_form(inspector: Inspector, table: NodeTable, op: Operation, inputs: Sequence[int], is_routine: bool) -> Form:
    """Raises Rejected if an attribute or a type cannot be read."""
    name, types = op.name, inspector.types
    step = Step(name, (), tuple(types.read(type) or text_of(type) for type in op.results.types))
    mark, type = Marks().on(op, all_ops(op)[1:]), step.results[0]
    if constant_attribute(name) and isinstance(type, ValueType) and type.static_shape is not None:
        return ConstantForm(table.signature(Signature, step), type, mark)
    holds_data = not any(isinstance(type, str) for type in step.results)
    if core.is_readable(name) and holds_data and not (is_routine or constant_attribute(name)):
        try:
            return _core_form(inspector, table, op, inputs)
        except _Unreadable:
            pass
    read_operands = core.first_init(name, len(op.operands), len(op.results))
    may_bake = tuple(n for n, value in enumerate(op.operands) if may_stay_constant(name, n, types.read(value.type)))
    return OtherForm(step, mark, read_operands, not len(op.regions) and name != core.CALL, may_bake)


def may_stay_constant(user: str, position: int, type: ValueType | None) -> bool:
    """Whether an outline takes this operand better, or only, as a constant."""
    if dialect_of(user):
        return needs_constant(user, position)
    return type is not None and type.element.kind == "index" and type.kind == "scalar"


def _core_form(inspector: Inspector, table: NodeTable, op: Operation, inputs: Sequence[int]) -> CoreForm:
    computing: list[Operation] = []

    def admit(nested: Operation) -> bool:
        if nested.name == core.CONSTANT or nested.name in LOADS:
            return False
        if not core.is_readable(nested.name, nested=True):
            raise _Unreadable
        computing.append(nested)
        return True

    step, captures = inspector.steps.read(op, admit)
    operands, inside = len(op.operands), all_ops(op) if captures else []

    def source(value: Value) -> int:
        if address_of(value) in inputs[operands:]:
            return inputs.index(address_of(value), operands)
        producer = producer_of(value)
        if producer is None or producer not in inside:
            raise Rejected  # its region uses it before defining it
        return ~inside.index(producer)

    sources = (*range(operands), *map(source, captures))
    signature = table.signature(CoreSignature, step, frozenset(core.unread_operands(step, operands)), len(captures))
    is_static = step.name != "tensor.dim" and all(type.static_shape is not None for type in step.results)
    return CoreForm(
        signature,
        Marks().on(op, computing),
        None if sources == tuple(range(len(inputs))) else sources,
        not (is_static or step.name in core.PACKS),
    )


def knows_its_sizes(step: Step, operands: Sequence[object]) -> bool:
    """Whether an op with a dynamic result takes no size from an operand that is not constant, and so is None."""
    maps = step.get(INDEXING_MAPS)
    if not maps:
        return False
    known = {loop for map, value in zip(maps, operands, strict=False) if value for loop in map.dimensions}
    for map, type in zip(maps[len(maps) - len(step.results) :], step.results, strict=True):
        known.update(loop for loop, size in zip(map.dimensions, type.sizes, strict=True) if size is not None)
    return known.issuperset(range(maps[0].inputs))
