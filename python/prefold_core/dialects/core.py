"""The core language: which of its ops are pure, and which of their operands they never read."""

from collections.abc import Sequence

from prefold_core.ir import versions
from prefold_core.ir.affine import AffineMap, Linear
from prefold_core.ir.steps import INDEXING_MAPS, Step
from prefold_core.ir.types import ValueType


def words(text: str, prefix: str = "") -> frozenset[str]:
    """A set of names, written without quotes."""
    return frozenset(prefix + word for word in text.split())


CONSTANT, CONSTANT_ATTRIBUTE = "arith.constant", "value"
EMPTY, FILL, CAST, EXTRACT = "tensor.empty", "linalg.fill", "tensor.cast", "tensor.extract"
PACKS, UNPACKS = versions.PACKS, versions.UNPACKS
CONSTANT_DATA = "data"  # in a lowered function, a constant's step has its bytes under this name
CALL, COMPLEX_CONSTANT, SOFTMAX = "func.call", "complex.constant", "linalg.softmax"
# No dialect has this op. A lowering writes it for a cast that regroups bits, lowest first, into other elements.
REGROUP_BITS = "prefold.regroup_bits"
BIT_CASTS = (REGROUP_BITS, "builtin.unrealized_conversion_cast")

DIALECTS = frozenset(["affine", "arith", "cf", "complex", "func", "linalg", "math", "scf", "tensor", "ub", "vector"])

# Ops of these dialects are read as they stand. All others are outlined, and then lowered or compiled.
_READABLE_DIALECTS = frozenset(["arith", "complex", "linalg", "math", "tensor"])
_READABLE_OPS = frozenset(["affine.apply", "affine.min", "affine.max"])
_READABLE_INSIDE = frozenset(["linalg.index", "cf.assert", "scf.if", "scf.yield"])
# The vector ops are those that stay inside their operands, or whose indices the compiled code checks.
_COMPILED_OPS = words(
    """affine.for affine.if affine.delinearize_index affine.linearize_index
    scf.for scf.forall scf.if scf.index_switch scf.while scf.execute_region
    vector.bitcast vector.broadcast vector.constant_mask vector.contract vector.create_mask vector.deinterleave
    vector.extract vector.extract_strided_slice vector.fma vector.from_elements vector.insert
    vector.insert_strided_slice vector.interleave vector.multi_reduction vector.outerproduct vector.reduction
    vector.scan vector.shape_cast vector.shuffle vector.step vector.to_elements vector.transfer_read
    vector.transfer_write vector.transpose ub.poison"""
)
_COMPILED_INSIDE = words("affine.yield cf.br cf.cond_br cf.switch func.return scf.condition scf.forall.in_parallel")
_SHAPE_ONLY_OPERAND = {**dict.fromkeys(PACKS + UNPACKS, 1), "tensor.dim": 0}


def is_readable(name: str, nested: bool = False) -> bool:
    if name in _READABLE_INSIDE:
        return nested
    return (name.partition(".")[0] in _READABLE_DIALECTS or name in _READABLE_OPS) and name != SOFTMAX


def is_pure(name: str) -> bool:
    """Whether the op, given tensors and scalars, only computes its results from its operands and regions."""
    return is_readable(name) or name in _COMPILED_OPS or name == SOFTMAX


def belongs_inside(name: str) -> bool:
    """Whether the op has no effect beyond the op that holds it."""
    return name in _READABLE_INSIDE or name in _COMPILED_INSIDE


def first_init(name: str, operands: int, results: int) -> int:
    """The position of the first operand that may only give the op a place to write."""
    return _SHAPE_ONLY_OPERAND.get(name, operands - results if name.startswith("linalg.") else operands)


def unread_operands(step: Step, operands: int) -> Sequence[int]:
    if step.name in _SHAPE_ONLY_OPERAND:
        return [_SHAPE_ONLY_OPERAND[step.name]]
    maps = step.get(INDEXING_MAPS)
    if maps is None or not step.regions:
        return []
    body = step.regions[0]
    return [
        position
        for position, result in enumerate(step.results, operands - len(step.results))
        if writes_each_once(maps[position], result)
        and not (position < len(body.arguments) and body.uses(body.arguments[position]))
    ]


def writes_each_once(map: AffineMap, result: ValueType) -> bool:
    """Whether a structured op's loops visit every element of this result exactly once."""
    loops = [
        dimension
        for dimension, expression, size in zip(map.dimensions, map.results, result.sizes or (), strict=True)
        if not (size == 1 and expression == Linear(0, (0,) * map.inputs))
    ]
    return len(loops) == map.inputs and set(loops) == set(range(map.inputs))
