"""What the policy needs to know of a step's structure: how it moves data, and the narrowest type on its data path."""

from collections.abc import Iterable, Mapping, Sequence

from prefold_core.dialects.core import CONSTANT, REGROUP_BITS, words
from prefold_core.evaluate.call import Call, Operand, Path
from prefold_core.ir.steps import INDEXING_MAPS, Instruction, Region
from prefold_core.ir.types import Element
from prefold_core.policy.measures import Motion
from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.uninitialised import Uninitialised

_VIEWS = words("extract_slice expand_shape collapse_shape reshape cast", "tensor.") | {
    "builtin.unrealized_conversion_cast"
}
_ASSEMBLING = words("concat insert_slice insert from_elements", "tensor.")
_MASKING, _DIVIDING = words("andi shrsi shrui", "arith."), words("divsi divui floordivsi remsi remui", "arith.")
NO_DATA = Path(0, 0)


def stored_path(tensor: Tensor, element: Element) -> Path:
    """Predicates and splats are not data."""
    return NO_DATA if element.bits == 1 or tensor.is_splat else Path(element.bits, tensor.size)


def widest_flow(paths: Iterable[Path], element: Element) -> Path:
    """The path of a value made from these. Only the fullest count: the others are scales."""
    paths = list(paths)
    extent = max((path.extent for path in paths), default=0)
    if not extent or element.bits == 1:
        return NO_DATA
    fullest = [path for path in paths if path.extent == extent]
    return Path(min(element.bits, *(path.bits for path in fullest)), extent, any(path.is_field for path in fullest))


def _scalar_flow(name: str, paths: Sequence[Path], element: Element) -> Path:
    """A mask or a shift picks a field out of data, unless its other operand is as full."""
    path = widest_flow(paths, element)
    masks = name in _MASKING or (name in _DIVIDING and path.bits <= 8)
    picks = masks and sum(each.extent == path.extent for each in paths) == 1
    return (
        path._replace(is_field=True)
        if path.extent and (picks or (name == "arith.trunci" and element.bits < 8))
        else path
    )


def _through(instructions: Sequence[Instruction], paths: dict[int, Path]) -> None:
    for step, operands, results in instructions:
        for region in step.regions:
            _through(region.instructions, paths)
        data = {"tensor.extract": operands[:1], "tensor.dim": (), "arith.select": operands[1:]}.get(step.name, operands)
        flowing = [*data, *(value for region in step.regions for value in region.yields)]
        for value, type in zip(results, step.results, strict=True):
            paths[value] = _scalar_flow(step.name, [paths.get(source, NO_DATA) for source in flowing], type.element)


def _body_paths(call: Call, body: Region) -> Mapping[int, Path]:
    paths = {-n: call.operand(-n).path for n in range(1, call.captures + 1)}
    if call.step.get(INDEXING_MAPS):
        paths |= {value: operand.path for value, operand in zip(body.arguments, call.inputs, strict=False) if operand}
    _through(body.instructions, paths)
    return paths


def _motion(call: Call, result: Tensor) -> Motion:
    if result.size <= 1 or isinstance(result, Uninitialised):
        return Motion.NONE
    if call.step.name in _VIEWS:
        return Motion.VIEW
    if call.step.get(INDEXING_MAPS) and not call.step.regions[0].instructions and call.inputs[0]:
        source = call.tensor(0)
        return (
            Motion.REPEAT
            if result.size > source.size
            else Motion.PERMUTE
            if result.size == source.size
            else Motion.OTHER
        )
    return Motion.OTHER


def described(call: Call, tensors: Sequence[Tensor]) -> list[Operand]:
    """A step's results as operands for the next."""
    step, operands = call.step, [operand for operand in call.inputs[: call.operand_count] if operand]
    body = step.regions[0] if step.regions else None
    inner = _body_paths(call, body) if body else {}
    results = []
    for position, (tensor, type) in enumerate(zip(tensors, step.results, strict=True)):
        motion = _motion(call, tensor)
        if step.name == CONSTANT:
            path = stored_path(tensor, type.element)
        elif _reduces(call):  # a sum is new data, whatever it adds up, but what it is added to flows on
            init = call.inputs[call.operand_count - len(tensors) + position]
            path = widest_flow([stored_path(tensor, type.element), init.path if init else NO_DATA], type.element)
        elif body and step.name != "tensor.pad":
            path = widest_flow([inner.get(body.yields[position], NO_DATA)], type.element)
        elif step.name in _ASSEMBLING or not step.name.startswith(("tensor.", "linalg.")):
            data = operands[1:] if step.name == "arith.select" else operands
            path = _scalar_flow(step.name, [operand.path for operand in data], type.element)
            if step.name == REGROUP_BITS and tensor.size > operands[0].tensor.size:
                path = path._replace(is_field=True)
        else:
            path = widest_flow((operand.path for operand in operands[:1]), type.element)
        permuted = motion is Motion.PERMUTE or (motion is Motion.VIEW and operands[0].permuted)
        results.append(Operand(tensor, type.element, path._replace(extent=min(path.extent, tensor.size)), permuted))
        call.ledger.motions.add(motion)
    return results


def _reduces(call: Call) -> bool:
    maps = call.step.get(INDEXING_MAPS)
    return bool(maps) and maps[-1].inputs > sum(loop is not None for loop in maps[-1].dimensions)


def overall_motion(motions: set[Motion]) -> Motion:
    """Of an op that lowers to several steps."""
    moving = motions - {Motion.NONE}
    if len(moving) > 1:
        moving = moving - {Motion.VIEW}
    return moving.pop() if len(moving) == 1 else Motion.OTHER
