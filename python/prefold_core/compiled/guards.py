"""Checks for compiled code beyond single ops: uninitialised data, vector bounds, and the count of work."""

from collections.abc import Sequence
from functools import partial

from prefold_core.analysis.structured import partly_written_inits
from prefold_core.compiled.hardening import Hardener
from prefold_core.compiled.scalar_code import FUEL, Code, Term, scalar
from prefold_core.dialects import core
from prefold_core.dialects.rewriting import create
from prefold_core.errors import too_much_work, unsupported
from prefold_core.ir.bindings import Block, Operation, Use, bindings_of
from prefold_core.ir.steps import Step
from prefold_core.ir.walking import ops_inside, producer_of, terminator_of

OUT_OF_FUEL = "its loops take more steps than the limit"
_CALL_STEPS = 64


def seed_uninitialised(hardener: Hardener) -> bool:
    """Fill with a seed whatever may be read uninitialised, and say whether there is any such thing.

    The caller runs the code with several seeds. A result that changes with the seed is undefined.
    """
    seeded = False
    for op in hardener.user_ops():
        if op.name in (core.EMPTY, "ub.poison") and not all(_is_unread(hardener, use) for use in op.results[0].uses):
            type = hardener.types.read(op.results[0].type)
            if type is None or (op.name != core.EMPTY and type.kind == "tensor"):
                raise unsupported(f"it leaves a {op.results[0].type} uninitialised")
            helper = hardener.library.function(("seed", type.element), [], partial(_seed, type.element.name))
            value = hardener.call(op, helper, [])[0]
            if type.kind != "scalar":
                with bindings_of(op).ir.InsertionPoint(op):
                    name = "tensor.splat" if type.kind == "tensor" else "vector.broadcast"
                    (value,) = create(op, name, op.results.types, [value, *op.operands])
            op.results[0].replace_all_uses_with(value)
            op.erase()
            seeded = True
    hardener.link()
    return seeded


def _is_unread(hardener: Hardener, use: Use) -> bool:
    user = use.owner.operation
    known = user.name.startswith("linalg.") or user.name == "tensor.dim"
    return known and use.operand_number in core.unread_operands(hardener.step(user), len(user.operands))


def keep_partly_written_inits(hardener: Hardener) -> None:
    """Bufferization drops an init that a body never reads, even where the loops skip some of its elements."""
    for op in hardener.user_ops():
        if op.name == "linalg.generic" and len(op.results):
            body, first = op.regions[0].blocks[0], len(op.operands) - len(op.results)
            for position in partly_written_inits(op, hardener.types):
                end, old = terminator_of(body), body.arguments[position]
                with bindings_of(op).ir.InsertionPoint(end):
                    (always,) = create(op, core.CONSTANT, ["i1"], [], value="true")
                    (new,) = create(op, "arith.select", [old.type], [always, end.operands[position - first], old])
                end.operands[position - first] = new


def _seed(type: str, code: Code) -> list[Term]:
    element = scalar(type).element
    (seed,) = code.call("prefold_seed", [], ["i64"])
    part = code.resize(seed, "index" if type == "index" else f"i{element.bits}", signed=True)
    part = code.cast("bitcast", part, element.part.name)
    return [code.emit(f"complex.create {part}, {part} : {type}", type) if element.is_complex else part]


def check_vectors(hardener: Hardener) -> None:
    """After bufferization. MLIR's own run-time checks cover memref ops, but not these."""
    for op in hardener.user_ops():
        if op.name in ("vector.transfer_read", "vector.transfer_write"):
            first = int(op.name.endswith("write"))
            vector = hardener.types.read((op.operands if first else op.results)[0].type)
            step, rank = hardener.step(op), op.operands[first].type.rank
            if vector is None or not vector.element.fills_its_bytes or step.get("operandSegmentSizes")[-1]:
                raise unsupported(
                    f"'{op.name}' is masked, or has elements that LLVM would pack", "Fold before vectorising."
                )
            operands = list(op.operands)[first : first + 1 + rank]
            hardener.check(op, (step, vector), operands, partial(_transfer, step, vector.static_shape or ()))
        elif op.name in ("vector.extract", "vector.insert", "vector.shuffle"):
            step = hardener.step(op)
            if min(step.get("static_position") or step.get("mask") or [0]) < 0:
                raise unsupported(
                    f"'{op.name}' has a position that is not a constant in range", "Fold before vectorising."
                )
    hardener.link()


def _transfer(step: Step, shape: Sequence[int], code: Code, memory: Term, *indices: Term) -> list[Term]:
    promised = step.get("in_bounds") or ("false",) * len(shape)
    lengths = {
        axis: (n, ok) for axis, n, ok in zip(step.get("permutation_map").dimensions, shape, promised, strict=True)
    }
    for axis, index in enumerate(indices):
        length, in_bounds = lengths.get(axis, (1, "true"))
        code.trap_if(code.compare("slt", index, 0), "an index is out of range")
        if in_bounds == "true":
            size = code.emit(f"memref.dim {memory}, {code.constant(axis, 'index')} : {memory.type}", "index")
            code.trap_if(code.compare("sgt", index, code.raw("arith.subi", size, length)), "an index is out of range")
    return []


def count_work(hardener: Hardener, most_trips: int) -> int:
    """Once only loops are left. A loop of known length pays on entry, and any other on each trip.

    Returns how many steps a run is sure to take.
    """
    ops = hardener.user_ops()
    least_steps = _static_steps(ops[0])
    for op in ops:
        if op.name == "scf.for":
            unsigned = "unsignedCmp" in op.attributes
            hardener.check(op, ("for", unsigned), list(op.operands)[:3], partial(_pay_for_loop, unsigned))
        elif op.name == "memref.copy":
            hardener.check(op, "copy", [op.operands[0]], partial(_pay_for_copy, op.operands[0].type.rank))
        elif op.name == "scf.while":
            _count_trips(hardener, most_trips, op, [op.regions[0].blocks[0]])
        elif op.name in ("func.func", "scf.execute_region") and len(op.regions[0].blocks):
            entry, *others = op.regions[0].blocks
            if op != ops[0]:  # the entry has no fuel yet
                hardener.check(
                    ops_inside(op)[0], "call", [], lambda code: _pay(code, code.constant(_CALL_STEPS, "i64"))
                )
            if others:
                _count_trips(hardener, most_trips, entry.operations[0].operation, others)
    hardener.link()
    return least_steps


def _static_steps(op: Operation) -> int:
    inner = sum(_static_steps(nested) for nested in ops_inside(op) if nested.name == "scf.for")
    if op.name != "scf.for":
        return inner
    producers = map(producer_of, list(op.operands)[:3])
    constants = [producer for producer in producers if producer is not None and producer.name == core.CONSTANT]
    if len(constants) < 3:
        return 0
    start, stop, step = (constant.attributes["value"].value for constant in constants)
    return int(max(0, -((start - stop) // step)) * max(1, inner)) if step > 0 else 0


def _counter(code: Code, symbol: str) -> tuple[Term, Term]:
    cell = code.emit(f"memref.get_global @{symbol} : memref<i64>", "memref<i64>")
    return cell, code.emit(f"memref.load {cell}[] : memref<i64>", "i64")


def _pay(code: Code, steps: Term) -> list[Term]:
    cell, fuel = _counter(code, FUEL)
    code.trap_if(code.compare("ugt", steps, fuel), too_much_work(OUT_OF_FUEL))
    code.lines.append(f"memref.store {code.raw('arith.subi', fuel, steps)}, {cell}[] : memref<i64>")
    return []


def _pay_for_loop(unsigned: bool, code: Code, *bounds: Term) -> list[Term]:
    start, stop, step = (code.resize(bound, "i64", not unsigned) for bound in bounds)
    code.trap_if(code.compare("eq" if unsigned else "sle", step, 0), "a loop's step is not positive")
    trips = code.raw("arith.divui", code.raw("arith.subi", stop, start), step)
    return _pay(code, code.select(code.compare("uge" if unsigned else "sge", start, stop), 0, trips))


def _pay_for_copy(rank: int, code: Code, memory: Term) -> list[Term]:
    size = code.constant(1, "index")
    for axis in range(rank):
        length = code.emit(f"memref.dim {memory}, {code.constant(axis, 'index')} : {memory.type}", "index")
        size = code.raw("arith.muli", size, length)
    return _pay(code, code.resize(size, "i64", signed=False))


def _count_trips(hardener: Hardener, most_trips: int, start: Operation, blocks: Sequence[Block]) -> None:
    """The count starts again at `start`, and rises in each of the blocks."""
    symbol = f"prefold_trips_{len(hardener.library.traps)}"
    hardener.library.unparsed.append(f'memref.global "private" @{symbol} : memref<i64> = dense<0>')

    def reset(code: Code) -> list[Term]:
        code.lines.append(f"memref.store {code.constant(0, 'i64')}, {_counter(code, symbol)[0]}[] : memref<i64>")
        return []

    def advance(code: Code) -> list[Term]:
        cell, trips = _counter(code, symbol)
        code.trap_if(code.compare("ugt", trips, most_trips), too_much_work(f"a loop passes {most_trips:,} trips"))
        code.lines.append(f"memref.store {code.raw('arith.addi', trips, 1)}, {cell}[] : memref<i64>")
        return _pay(code, code.constant(1, "i64"))

    hardener.check(start, ("reset", symbol), [], reset)
    for block in blocks:
        hardener.check(block.operations[0].operation, ("advance", symbol), [], advance)
