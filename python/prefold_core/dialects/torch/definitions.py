"""Makes a row from an op's definition: a Python function that writes what eager computes, in the core language.

The function gets the op's operands as Tensors, lists, literals, or Scalars where a number is computed. It is both the
row's limit and its correction: a case is admitted exactly if it can be written without an Objection.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from prefold_core.dialects.rewriting import inlined
from prefold_core.dialects.table import ANY, EXACT, Row, Tolerance
from prefold_core.dialects.torch.code import Code, Objection, current, emit, fresh_name, write, writing
from prefold_core.dialects.torch.elements import BOOL, LONG, STORED, VALUE_TENSOR, category
from prefold_core.dialects.torch.scalars import Scalar, Size, as_index, cast, element_of, fitted, from_index, require
from prefold_core.dialects.torch.tensors import Tensor, filled, require_shape, retyped, tensor_type
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.walking import producer_of

Definition = TypeVar("Definition", bound=Callable[..., Any])

# Eager's bits, or the correctly rounded ones where eager's vector and scalar loops disagree.
ROUNDED_ONCE = Tolerance(ulps=0.25)
# Which of two zeros is the larger depends on the CPU.
EITHER_ZERO = Tolerance(signed_zeros=False)
LIBRARY = Tolerance(ulps=2)
# Narrower types are summed in f64, and so agree with the precise reference. The ULPs are for f64 itself.
SUMS = Tolerance(ulps=8, sums=True, signed_zeros=False)
PRODUCTS = SUMS._replace(ulps=16)

ROWS: list[Row] = []
_DEFINITIONS: dict[str, Callable[..., Any]] = {}
_NUMBER_TYPES = {"!torch.bool": BOOL, "!torch.int": LONG, "!torch.float": "f64"}
_CONSTANTS = [f"torch.constant.{kind}" for kind in ("bool", "device", "float", "int", "none", "number", "str")]
ROWS += [Row(name, frozenset(), {"value": ANY}) for name in _CONSTANTS]


def defines(
    names: str, types: frozenset[str], tolerance: Tolerance = EXACT, prefix: str = "torch.aten."
) -> Callable[[Definition], Definition]:
    """A decorator that adds a row for each of the names, which have their overloads."""

    def add(definition: Definition) -> Definition:
        for name in names.split():
            _DEFINITIONS[prefix + name] = definition
            ROWS.append(Row(prefix + name, types, limits=[_limit], correction=_correction, tolerance=tolerance))
        return definition

    return add


def _limit(op: Operation) -> str | None:
    try:
        _written(op)
    except Objection as objection:
        return str(objection)
    return None


def _correction(op: Operation) -> Sequence[Value] | None:
    """An op that makes a number or a list is written as part of its users."""
    if not _makes_tensors(op):
        return None
    code = _written(op)
    arguments = ", ".join(f"{name}: {value.type}" for value, name in code.inputs.items())
    header = f"func.func @definition({arguments}) -> ({', '.join(map(str, op.results.types))}) {{"
    holder = code.ir.Module.parse("\n".join([header, *code.lines, "}"]))
    return inlined(holder.body.operations[0].regions[0].blocks[0], list(code.inputs))


def _makes_tensors(op: Operation) -> bool:
    return str(op.results[0].type).startswith("!torch.vtensor")


def _written(op: Operation) -> Code:
    declared = VALUE_TENSOR.fullmatch(str(op.results[0].type))
    with op.context, op.location, writing(Code(op, declared[2] if declared else "")) as code:
        results = results_of(op)
        if _makes_tensors(op):
            names = [_returned(result, str(type)) for result, type in zip(results, op.results.types, strict=True)]
            write(f"func.return {', '.join(names)} : {', '.join(map(str, op.results.types))}")
    return code


def results_of(op: Operation) -> Sequence[Any]:
    """What the op's definition gives, written into the current code."""
    results = _DEFINITIONS[op.name](*map(_read, op.operands))
    return results if len(op.results) > 1 else [results]


def _read(value: Value) -> Any:
    type, producer = str(value.type), producer_of(value)
    if type.startswith("!torch.vtensor"):
        return _read_tensor(value, type)
    if producer is not None and producer.name in _CONSTANTS:
        return None if type == "!torch.none" else producer.attributes["value"].value
    if producer is None or producer.name not in _DEFINITIONS or _makes_tensors(producer):
        raise Objection(f"with an operand of type {type} that it cannot trace to constants")
    (result,) = results_of(producer)
    if type not in _NUMBER_TYPES:
        return result
    element = _NUMBER_TYPES[type]
    require(category(element_of(result)) <= category(element), f"with a number that is not a {type}")
    return cast(result, element) if isinstance(result, Scalar) else (bool, int, float)[category(element)](result)


def _declared(type: str) -> tuple[list[int | None], str]:
    found = VALUE_TENSOR.fullmatch(type)
    if not found or found[2] not in STORED:
        raise Objection(f"on {type}")
    return [None if size == "?" else int(size) for size in found[1].split(",") if size], found[2]


def _builtin_type(sizes: list[int | None], element: str) -> str:
    return tensor_type([Scalar("", LONG) if size is None else size for size in sizes], element)


def _read_tensor(value: Value, type: str) -> Tensor:
    sizes, element = _declared(type)
    builtin = _builtin_type(sizes, element)
    name = emit(f"torch_c.to_builtin_tensor {current().inputs.setdefault(value, fresh_name())} : {type} -> {builtin}")

    def measured(axis: int) -> Size:
        return from_index(emit(f"tensor.dim {name}, {as_index(axis)} : {builtin}"))

    return Tensor(name, tuple(measured(axis) if size is None else size for axis, size in enumerate(sizes)), element)


def _returned(result: Any, type: str) -> str:
    """A number becomes a tensor of the declared type. A tensor must have that type already."""
    sizes, element = _declared(type)
    if not isinstance(result, Tensor):
        result = filled((), fitted(result, element))
    require(result.element == element, f"with a result of {element} where eager gives {result.element}")
    require(None not in sizes or not current().needs_compiling, "with a result of dynamic shape")
    require(result.rank == len(sizes), "with a result of another rank than eager's")
    require_shape(result.shape, [own if size is None else size for own, size in zip(result.shape, sizes, strict=True)])
    result = retyped(result, [Scalar("", LONG) if size is None else size for size in sizes])
    return emit(f"torch_c.from_builtin_tensor {result.name} : {result.type} -> {type}")
