"""What a linalg op's body and maps say about one of its results."""

from prefold_core.dialects import core
from prefold_core.ir.affine import AffineMap, read_map
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.types import TypeReader
from prefold_core.ir.versions import indexing_maps
from prefold_core.ir.walking import position_of, producer_of, terminator_of


def maps_of(op: Operation) -> list[AffineMap]:
    """The op's indexing maps. Empty if the bindings cannot tell."""
    maps = indexing_maps(op)
    return [] if maps is None else [read_map(map.value) for map in maps]


def _argument_number(op: Operation, value: Value) -> int | None:
    return position_of(value) if producer_of(value) is None and value.owner == op.regions[0].blocks[0] else None


def yielded_input(op: Operation, result: int, types: TypeReader) -> Value | None:
    """The input or captured value of which a result is only made of copies."""
    body, first_init = op.regions[0].blocks[0], len(op.operands) - len(op.results)
    first = body.operations[0].operation
    if first.name != "linalg.yield":
        return None
    value, type, maps = first.operands[result], types.read(op.results[result].type), maps_of(op)
    if type is None or not core.writes_each_once(maps[first_init + result], type):
        return None
    number = _argument_number(op, value)
    return value if number is None else op.operands[number] if number < first_init else None


def unchanged_operand(op: Operation, result: int, yielded: Value, types: TypeReader) -> Value | None:
    """The operand that equals a result, if the body gives `yielded` for it."""
    number, init = _argument_number(op, yielded), len(op.operands) - len(op.results) + result
    if number is None or op.operands[number].type != op.results[result].type:
        return None
    if number == init:
        return op.operands[init]
    type, maps = types.read(op.results[result].type), maps_of(op)
    if number > init - result - 1 or type is None or not maps or not core.writes_each_once(maps[init], type):
        return None
    axes = zip(maps[number].results, maps[init].results, type.sizes or (), strict=True)
    return op.operands[number] if all(read == written or size == 1 for read, written, size in axes) else None


def skipping_inits(op: Operation, types: TypeReader) -> list[int]:
    """The positions of the inits of which a `linalg.generic` may leave some elements as they are."""
    first = len(op.operands) - len(op.results)
    inits = enumerate(zip(maps_of(op)[first:], map(types.read, op.results.types), strict=False), first)
    return [position for position, (map, type) in inits if type and not core.writes_each_once(map, type)]


def partly_written_inits(op: Operation, types: TypeReader) -> list[int]:
    """Those of them that its body never reads."""
    arguments = op.regions[0].blocks[0].arguments
    return [position for position in skipping_inits(op, types) if next(iter(arguments[position].uses), None) is None]


def yields(op: Operation) -> list[Value]:
    return list(terminator_of(op.regions[0].blocks[0]).operands)
