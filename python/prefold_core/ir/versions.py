"""What differs between the bindings of LLVM 19 and those of later versions.

How a version encodes elements in a file is a matter of format, which inline_encoding.py learns from a sample.
"""

import sys
from contextlib import suppress
from functools import cache
from typing import Any

from prefold_core.ir.bindings import Attribute, Bindings, Operation, Value, bindings_of

# Until LLVM 20 they were in the tensor dialect.
PACKS, UNPACKS = ("linalg.pack", "tensor.pack"), ("linalg.unpack", "tensor.unpack")

_MEMOIZED_MAPS = "linalg.memoized_indexing_maps"
_OPS_WITH_IMPLIED_MAPS = "linalg.transpose", "linalg.broadcast", "linalg.reduce", "linalg.map"
_AFFINE_CLASSES = [
    f"Affine{kind}Expr" for kind in ("Dim", "Constant", "Symbol", "Add", "Mul", "Mod", "FloorDiv", "CeilDiv")
]


@cache
def _linalg_function(bindings: Bindings, name: str) -> Any:
    """A function of the linalg extension, or None if these bindings lack it."""
    return getattr(bindings.optional_module("_mlir_libs._mlirDialectsLinalg"), name, None)


def is_linalg_contraction(op: Operation) -> bool:
    """Whether MLIR recognises the op as a contraction. Old bindings recognise none."""
    recognise = _linalg_function(bindings_of(op), "isa_contraction_op")
    return bool(recognise and recognise(op))


def indexing_maps(op: Operation) -> Attribute | None:
    """The array of a structured linalg op's maps, and None for any other op."""
    ask = _linalg_function(bindings_of(op), "get_indexing_maps")
    if ask is None:
        return _stated_maps(op)
    had_memo = _MEMOIZED_MAPS in op.attributes
    maps: Attribute | None = ask(op)
    if not had_memo and _MEMOIZED_MAPS in op.attributes:
        del op.attributes[_MEMOIZED_MAPS]
    return maps


def _stated_maps(op: Operation) -> Attribute | None:
    """The maps, where the bindings cannot be asked. Most ops carry theirs, and the rest have a rule."""
    attributes = op.attributes
    for name in "indexing_maps", _MEMOIZED_MAPS:
        if name in attributes:
            return attributes[name]
    if op.name not in _OPS_WITH_IMPLIED_MAPS or not len(op.results):
        return None
    first = op.operands[0 if op.name == "linalg.reduce" else len(op.operands) - 1]
    loops = list(range(first.type.rank))
    dropped = list(attributes["dimensions"]) if "dimensions" in attributes else []
    order = list(attributes["permutation"]) if "permutation" in attributes else loops
    fewer = [order.index(loop) for loop in loops if loop not in dropped]
    inputs, inits = (loops, fewer) if op.name == "linalg.reduce" else (fewer, loops)
    results = [inputs] * (len(op.operands) - len(op.results)) + [inits] * len(op.results)
    maps = (" -> ".join(f"({', '.join(f'd{n}' for n in side)})" for side in (loops, used)) for used in results)
    return bindings_of(op).ir.Attribute.parse(f"[{', '.join(f'affine_map<{map}>' for map in maps)}]")


def downcast_affine(expression: Any) -> Any:
    """An affine expression as its own class. Old bindings give the base class."""
    if type(expression).__name__ == "AffineExpr":
        ir = sys.modules[type(expression).__module__]
        for name in _AFFINE_CLASSES:
            with suppress(ValueError):
                return getattr(ir, name)(expression)
    return expression


def stated_position(value: Value) -> int | None:
    """The number of a result or of a block's argument. Old bindings give neither its own class, and so no number."""
    return getattr(value, "result_number", getattr(value, "arg_number", None))


def optional_attribute(op: Operation, name: str) -> Attribute | None:
    """The op's attribute of this name, if it has one. Old bindings lack `attributes.get`."""
    attributes = op.attributes
    return attributes[name] if name in attributes else None  # noqa: SIM401


@cache
def packs_booleans(bindings: Bindings) -> bool:
    """Whether MLIR holds inline `i1` elements eight to a byte, as it does up to LLVM 22. Needs a current context."""
    holder = bindings.ir.Module.parse("%0 = arith.constant dense<[false, true]> : tensor<2xi1>")
    return bytes(bindings.bridge.dense_data(holder.body.operations[0].operation, "value", 1, 1) or b"") != b"\0"
