"""What the policy needs to know of an op's structure: how it moves data, and the narrowest type on its data path."""

from collections.abc import Iterable, Mapping, Sequence

from prefold_core.analysis.measures import DataPath, Motion
from prefold_core.dialects.core import CONSTANT, REGROUP_BITS, words
from prefold_core.evaluate.call import Call, Ledger
from prefold_core.evaluate.engines import JIT, ROUTINE
from prefold_core.ir.steps import INDEXING_MAPS, Instruction
from prefold_core.ir.types import Element
from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.uninitialised import Uninitialised

_VIEWS = words("extract_slice expand_shape collapse_shape reshape cast", "tensor.") | {
    "builtin.unrealized_conversion_cast"
}
_ASSEMBLING = words("concat insert_slice insert from_elements", "tensor.")
_MASKING, _DIVIDING = words("andi shli shrsi shrui", "arith."), words("divsi divui floordivsi remsi remui", "arith.")
_NO_DATA = DataPath()


def traits(
    ledger: Ledger, operands: Mapping[Tensor, DataPath], results: Sequence[Tensor], elements: Sequence[Element]
) -> tuple[Motion, list[DataPath]]:
    """How an op that has been applied moves its data, and the path of each result."""
    pairs = list(zip(results, elements, strict=True))
    if ROUTINE in ledger.engines:  # packed words are new data, however narrow what went into them
        return Motion.OTHER, [_stored(tensor, element) for tensor, element in pairs]
    if JIT in ledger.engines:  # compiled code is opaque, so an operand of the result's size is taken to flow into it
        flows = (([p for each, p in operands.items() if each.size == t.size], element) for t, element in pairs)
        return Motion.OTHER, [_widest_flow(paths, element) for paths, element in flows]
    paths, motions = dict(operands), set()
    for call, tensors in ledger.calls:
        for position, tensor in enumerate(tensors):
            motions.add(motion := _motion(call, tensor))
            path = _path(call, position, tensor, paths)
            is_permuted = motion is Motion.PERMUTE or (motion is Motion.VIEW and paths[call.tensor(0)].is_permuted)
            paths[tensor] = path._replace(extent=min(path.extent, tensor.size), is_permuted=is_permuted)
    return _overall_motion(motions), [paths[tensor] for tensor in results]


def stored_path(distinct_elements: int, element: Element) -> DataPath:
    """Predicates and splats are not data."""
    return DataPath(element.bits, distinct_elements) if distinct_elements and element.bits > 1 else _NO_DATA


def _stored(tensor: Tensor, element: Element) -> DataPath:
    return stored_path(0 if tensor.is_splat else tensor.size, element)


def _widest_flow(paths: Iterable[DataPath], element: Element) -> DataPath:
    """The path of a value made from these. Only the fullest count: the others are scales."""
    paths = list(paths)
    extent = max((path.extent for path in paths), default=0)
    if not extent or element.bits == 1:
        return _NO_DATA
    fullest = [path for path in paths if path.extent == extent]
    return DataPath(min(element.bits, *(path.bits for path in fullest)), extent, any(path.is_field for path in fullest))


def _scalar_flow(name: str, paths: Sequence[DataPath], element: Element) -> DataPath:
    """A mask or a shift picks a field out of data, unless its other operand is as full."""
    path = _widest_flow(paths, element)
    masks = name in _MASKING or (name in _DIVIDING and path.bits <= 8)
    picks = masks and sum(each.extent == path.extent for each in paths) == 1
    truncates = name == "arith.trunci" and element.bits < 8
    return path._replace(is_field=True) if path.extent and (picks or truncates) else path


def _through(instructions: Sequence[Instruction], paths: dict[int, DataPath]) -> None:
    for step, operands, results in instructions:
        for region in step.regions:
            _through(region.instructions, paths)
        data = {"tensor.extract": operands[:1], "tensor.dim": (), "arith.select": operands[1:]}.get(step.name, operands)
        flowing = [*data, *(value for region in step.regions for value in region.yields)]
        for value, type in zip(results, step.results, strict=True):
            paths[value] = _scalar_flow(step.name, [paths.get(source, _NO_DATA) for source in flowing], type.element)


def _path(call: Call, position: int, result: Tensor, known: Mapping[Tensor, DataPath]) -> DataPath:
    step, element = call.step, call.step.results[position].element
    inputs = [known[operand.tensor] if operand else _NO_DATA for operand in call.inputs]
    operands = inputs[: call.operand_count]
    if step.name == CONSTANT:
        return _stored(result, element)
    if _reduces(call):  # a sum is new data, whatever it adds up, but what it is added to flows on
        return _widest_flow([_stored(result, element), operands[position - len(step.results)]], element)
    if step.regions and step.name != "tensor.pad":
        body = step.regions[0]
        paths = {-1 - n: path for n, path in enumerate(inputs[call.operand_count :])}
        paths |= zip(body.arguments, operands, strict=False) if step.get(INDEXING_MAPS) else ()
        _through(body.instructions, paths)
        return _widest_flow([paths.get(body.yields[position], _NO_DATA)], element)
    if step.name in _ASSEMBLING or not step.name.startswith(("tensor.", "linalg.")):
        path = _scalar_flow(step.name, operands[1:] if step.name == "arith.select" else operands, element)
        return path._replace(is_field=True) if step.name == REGROUP_BITS and result.size > call.tensor(0).size else path
    return _widest_flow(operands[:1], element)


def _reduces(call: Call) -> bool:
    maps = call.step.get(INDEXING_MAPS)
    return bool(maps) and maps[-1].inputs > sum(loop is not None for loop in maps[-1].dimensions)


def _motion(call: Call, result: Tensor) -> Motion:
    if result.size <= 1 or isinstance(result, Uninitialised):
        return Motion.NONE
    if call.step.name in _VIEWS:
        return Motion.VIEW
    if not (call.step.get(INDEXING_MAPS) and not call.step.regions[0].instructions and call.inputs[0]):
        return Motion.OTHER
    source = call.tensor(0)
    return (
        Motion.REPEAT if result.size > source.size else Motion.PERMUTE if result.size == source.size else Motion.OTHER
    )


def _overall_motion(motions: set[Motion]) -> Motion:
    """That of an op which lowers to several steps."""
    moving = motions - {Motion.NONE}
    if len(moving) > 1:
        moving = moving - {Motion.VIEW}
    return moving.pop() if len(moving) == 1 else Motion.OTHER
