"""Reads StableHLO ops, and makes the ones that corrections are written in."""

from collections.abc import Iterable, Sequence
from typing import Any

from prefold_core.dialects.rewriting import create
from prefold_core.dialects.stablehlo.elements import COMPLEX, FLOATS
from prefold_core.ir.bindings import Operation, Value, bindings_of
from prefold_core.ir.walking import attributes_of


def element_of(value: Value) -> str:
    return str(value.type.element_type)


def bits_of(value: Value) -> int:
    element = value.type.element_type
    return int(2 * element.element_type.width if element_of(value) in COMPLEX else element.width)


def tensor_of(shape: Iterable[int], element: str) -> str:
    return f"tensor<{''.join('?x' if size < 0 else f'{size}x' for size in shape)}{element}>"


def retyped(value: Value, element: str) -> str:
    return tensor_of(value.type.shape, element)


def array_of(numbers: Iterable[int]) -> str:
    listed = ", ".join(map(str, numbers))
    return f"array<i64: {listed}>" if listed else "array<i64>"


def listed(op: Operation, name: str, default: Sequence[int] = ()) -> list[int]:
    """The numbers of an array attribute."""
    if name not in op.attributes:
        return list(default)
    return [int(op.attributes[name][position]) for position in range(len(op.attributes[name]))]


def structure_of(op: Operation, name: str, kind: str) -> Any:
    """An attribute as the bindings' class of that name, which has its fields."""
    return getattr(bindings_of(op).module("_mlir_libs._stablehlo"), kind)(op.attributes[name])


class Builder:
    """Makes ops at the insertion point, with the bindings of the op that they replace."""

    def __init__(self, op: Operation) -> None:
        self._op = op

    def make(self, name: str, type: Any, *operands: Value, **attributes: Any) -> Value:
        """A name without a dialect is StableHLO's."""
        return create(self._op, name if "." in name else f"stablehlo.{name}", [type], operands, **attributes)[0]

    def apply(self, name: str, *operands: Value) -> Value:
        """An elementwise op whose result has the type of its last operand."""
        return self.make(name, operands[-1].type, *operands)

    def compare(self, direction: str, left: Value, right: Value) -> Value:
        attribute = f"#stablehlo<comparison_direction {direction}>"
        return self.make("compare", retyped(left, "i1"), left, right, comparison_direction=attribute)

    def convert(self, value: Value, element: str) -> Value:
        return value if element_of(value) == element else self.make("convert", retyped(value, element), value)

    def cast(self, value: Value, shape: Sequence[int]) -> Value:
        """The value, with a type that knows more or less of its shape."""
        type = tensor_of(shape, element_of(value))
        return value if str(value.type) == type else self.make("tensor.cast", type, value)

    def constant(self, shape: Sequence[int], element: str, number: int) -> Value:
        if 0 in shape:
            return self.make("tensor.empty", tensor_of(shape, element))
        if element in COMPLEX:  # Python cannot hold a complex attribute
            return self.convert(self.constant(shape, "f32", number), element)
        type, literal = tensor_of(shape, element), f"{number}.0" if element in FLOATS else number
        return self.make("constant", type, value=f"dense<{literal}> : {type}")

    def size(self, value: Value, axis: int) -> Value:
        return self.make("tensor.dim", "index", value, self.make("arith.constant", "index", value=f"{axis} : index"))

    def spread(self, scalar: Value, like: Value) -> Value:
        """A tensor of rank zero, repeated to the type of another, whose shape may be dynamic."""
        if not like.type.rank:
            return scalar
        sizes = [self.size(like, axis) for axis, size in enumerate(like.type.shape) if size < 0]
        return self.make("tensor.splat", like.type, self.make("tensor.extract", element_of(like), scalar), *sizes)

    def filled(self, like: Value, number: int) -> Value:
        return self.spread(self.constant([], element_of(like), number), like)

    def part(self, name: str, value: Value) -> Value:
        """The `real`, `imag` or `abs` of complex numbers."""
        return self.make(name, retyped(value, str(value.type.element_type.element_type)), value)

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        return self.make("reshape", tensor_of(shape, element_of(value)), value)

    def entry(self, value: Value, position: int) -> Value:
        """What lies at one position along the first axis."""
        rest = value.type.shape[1:]
        bounds = {"start_indices": [position, *[0] * len(rest)], "limit_indices": [position + 1, *rest]}
        attributes = {name: array_of(numbers) for name, numbers in bounds.items()}
        type, strides = tensor_of([1, *rest], element_of(value)), array_of([1] * value.type.rank)
        return self.reshape(self.make("slice", type, value, strides=strides, **attributes), rest)

    def transpose(self, value: Value, order: Sequence[int]) -> Value:
        type = tensor_of([value.type.shape[axis] for axis in order], element_of(value))
        return self.make("transpose", type, value, permutation=array_of(order))

    def with_region(self, name: str, types: Sequence[Any], operands: Sequence[Value], **attributes: Any) -> Operation:
        """An op whose one region is still empty."""
        ir = bindings_of(self._op).ir
        results = [ir.Type.parse(str(type)) for type in types]
        parsed = {key: ir.Attribute.parse(str(value)) for key, value in attributes.items()}
        return ir.Operation.create(f"stablehlo.{name}", results, list(operands), parsed, regions=1).operation


def as_result(op: Operation, value: Value) -> Value:
    """An op's result type may know more or less of the shape than its operands' types do."""
    return Builder(op).cast(value, op.results[0].type.shape)


def without_sizes(op: Operation) -> Sequence[Value] | None:
    """A rule for lowerings that fail where one type knows a size and another does not: then none does."""
    sizes = [size for value in (*op.operands, *op.results) for size in value.type.shape]
    if len({size < 0 for size in sizes}) < 2:
        return None
    build, result = Builder(op), op.results[0]
    operands = [build.cast(operand, [-1] * operand.type.rank) for operand in op.operands]
    type = tensor_of([-1] * result.type.rank, element_of(result))
    return [as_result(op, build.make(op.name, type, *operands, **attributes_of(op)))]
