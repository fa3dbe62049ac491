"""Ops that stand for outside code. What runs that code is given from above."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from prefold_core.dialects.core import CALL
from prefold_core.errors import Reason, Unfoldable
from prefold_core.ir.bindings import Operation, bindings_of
from prefold_core.ir.properties import properties_of
from prefold_core.ir.types import TypeReader, ValueType
from prefold_core.ir.walking import attributes_of
from prefold_core.tensors.tensor import Tensor

CUSTOM_CALL = "stablehlo.custom_call"
_SYMBOL_ATTRIBUTES = {CALL: "callee", CUSTOM_CALL: "call_target_name"}
# With these values, or with any if there is none, an attribute of a custom call says nothing about its results.
_NEUTRAL = {
    "call_target_name": None,
    "api_version": None,
    "has_side_effect": ["false"],
    "backend_config": ['""', "{}"],
    "mhlo.backend_config": ["{}"],
    "called_computations": ["[]"],
    "output_operand_aliases": ["[]"],
}

# An op's name, and the symbol that it calls, if it is a kind of call.
Trigger = tuple[str, str]


class Routine(Protocol):
    @property
    def attributes(self) -> Sequence[str]:
        """Those that follow the operands, as scalars."""

    @property
    def ignored_attributes(self) -> Sequence[str]: ...

    @property
    def fingerprint(self) -> str:
        """A digest of its code, and of all that says how that is built and called."""

    def call(
        self, inputs: Sequence[Tensor], operands: Sequence[ValueType], results: Sequence[ValueType], place: str
    ) -> Sequence[Tensor]:
        """Flat, lazy results. All shapes are static. Raises Unfoldable for a type that it cannot pass."""


class Site(NamedTuple):
    """How an op calls a routine."""

    routine: Routine
    symbol: str
    scalars: tuple[tuple[bytes, ValueType], ...]  # from attributes


def trigger_of(op: Operation, name: str) -> Trigger:
    attribute = _SYMBOL_ATTRIBUTES.get(name)
    return name, op.attributes[attribute].value if attribute and attribute in op.attributes else ""


def _unclear(cause: str) -> Unfoldable:
    return Unfoldable(Reason.UNSUPPORTED, cause)


def scalars_of(op: Operation, routine: Routine, types: TypeReader) -> tuple[tuple[bytes, ValueType], ...]:
    """Raises Unfoldable if the op says anything that the routine would not hear."""
    if len(op.regions):
        raise _unclear("It has a region, which a routine cannot take. Pass what it needs as operands.")
    found = attributes_of(op) | _hidden_properties(op)
    for name in sorted(found.keys() - {*routine.attributes, *routine.ignored_attributes}):
        if not _is_neutral(op.name, name, found[name]):
            advice = "List it under attributes or ignore_attributes in the manifest."
            raise _unclear(f"Its routine would not see the attribute '{name}'. {advice}")
    return tuple(_scalar(name, found.get(name), types) for name in routine.attributes)


def _hidden_properties(op: Operation) -> dict[str, Any]:
    if op.context.is_registered_operation(op.name):
        return {}
    with suppress(bindings_of(op).ir.MLIRError):
        return properties_of(op)
    raise _unclear("Its properties have no names, so a routine cannot take them. Write them as a dictionary.")


def _is_neutral(op_name: str, name: str, attribute: Any) -> bool:
    if op_name == CUSTOM_CALL and name in _NEUTRAL:
        values = _NEUTRAL[name]
        return values is None or str(attribute) in values
    if op_name == CUSTOM_CALL and name in ("operand_layouts", "result_layouts"):
        orders = ([order[axis] for axis in range(len(order))] for order in attribute)
        return all(order == sorted(order, reverse=True) for order in orders)
    # A name with a dot belongs to the dialect before the dot.
    return op_name == CALL or ("." in name and name.partition(".")[0] != op_name.partition(".")[0])


def _scalar(name: str, attribute: Any, types: TypeReader) -> tuple[bytes, ValueType]:
    value = getattr(attribute, "value", None)
    type = types.read(attribute.type) if isinstance(value, int | float) else None
    if type is None or (type.element.is_float and type.element.name not in ("f32", "f64")):
        raise _unclear(f"Its routine takes the attribute '{name}', which it lacks as an integer, f32 or f64. Add it.")
    size = type.element.dtype.itemsize
    if isinstance(value, float):
        return struct.pack("<f" if size == 4 else "<d", value), type
    return (attribute.value % (1 << type.element.bits)).to_bytes(size, "little"), type
