"""The same cases in other surroundings, which take other paths through the lowering and the engines."""

import zlib
from functools import partial

import numpy as np

from prefold_core.dialects.registry import dialect_of
from prefold_core.dialects.rewriting import create
from prefold_core.dialects.stablehlo.elements import INDEX
from prefold_core.ir.inline_data import write_inline
from prefold_core.ir.types import TypeReader
from prefold_core.ir.walking import ops_inside
from prefold_core.lowering.scratch import entered
from prefold_core.numerics.arrays import from_numpy
from prefold_core.references.reference import NoAnswer, find_reference
from prefold_core.workers.worker import Crash, Task, Worker
from tests.references.cases import tensor_type
from tests.references.harness import SEED, check_row
from tests.support.folding import MLIR

_TYPES_OF_A_ROW = 2


def in_a_branch(function, operands, rng):
    """Where the op is compiled, as in the body of a loop. Some operands are constants there, which passes see."""
    ir, (*ops, terminator) = MLIR.ir, ops_inside(function)
    with ir.InsertionPoint(terminator):
        first = ir.Attribute.parse("dense<0> : tensor<i32>")
        index = ir.Operation.create("stablehlo.constant", [first.type], attributes={"value": first})
        types = [value.type for value in terminator.operands]
        branch = ir.Operation.create("stablehlo.case", types, list(index.results), regions=1)
    with ir.InsertionPoint(ir.Block.create_at_start(branch.regions[0])):
        for argument, operand in zip(function.regions[0].blocks[0].arguments, operands, strict=True):
            if rng.random() < 0.5:
                element = TypeReader(MLIR).read(argument.type).element
                constant = ir.Operation.create("stablehlo.constant", [argument.type]).operation
                bits = np.array(from_numpy(operand, element), order="C")
                write_inline(MLIR, constant, "value", argument.type, element, bits)
                argument.replace_all_uses_with(constant.results[0])
        end = ir.Operation.create("stablehlo.return", operands=list(terminator.operands))
    for op in ops:
        op.move_before(end)
    for position, result in enumerate(branch.results):
        terminator.operands[position] = result


def with_dynamic_shapes(function, operands, rng):
    """The op forgets some sizes of its operands and results, which casts around it know."""
    ir, (*_, op, terminator) = MLIR.ir, ops_inside(function)
    shares = rng.choice([0, 0.5, 1, 1], 2)

    def forgotten(type, share):
        shape = [ir.ShapedType.get_dynamic_size() if rng.random() < share else size for size in type.shape]
        return ir.RankedTensorType.get(shape, type.element_type)

    def cast(value, type, before):
        return ir.Operation.create("tensor.cast", [type], [value], ip=ir.InsertionPoint(before)).results[0]

    for position, value in enumerate(op.operands):
        if isinstance(value.type, ir.RankedTensorType):
            op.operands[position] = cast(value, forgotten(value.type, shares[0]), op)
        if not _is_valid(op):
            op.operands[position] = value
    for position, result in enumerate(op.results):
        type = result.type
        result.set_type(forgotten(type, shares[1]))
        if not _is_valid(op):
            result.set_type(type)
        terminator.operands[position] = cast(result, type, terminator)


def with_index_sizes(function, operands, rng):
    """The operands that hold sizes, which follow any data, have the type `index`."""
    ir, (op, _) = MLIR.ir, ops_inside(function)
    for position in range(op.name != "stablehlo.dynamic_iota", len(op.operands)):
        with ir.InsertionPoint(op):
            for name, element in ("stablehlo.convert", "i64"), ("arith.index_cast", "index"):
                type = tensor_type(op.operands[position].type.shape, element)
                (op.operands[position],) = create(op, name, [type], [op.operands[position]])


def _is_valid(op):
    try:
        return op.verify()
    except MLIR.ir.MLIRError:
        return False


def _parsed(name, case):
    MLIR.load_rare_dialects(name.startswith)
    return MLIR.ir.Module.parse(case.text)


def _answer(name, case, session):
    with entered(session, MLIR):
        try:
            return find_reference(dialect_of(name).name).evaluate(_parsed(name, case), case.operands)
        except NoAnswer:
            return None


def _varied(variant, generator, row, worker, rng, element):
    case = generator(row, rng, element)
    if case is None or not case.is_defined:
        return None
    try:
        expected = case.expected or worker.run(partial(_answer, row.name, case), Task("the reference", 60))
    except Crash:
        return None
    with MLIR.context():
        module = _parsed(row.name, case)
        variant(ops_inside(module.operation)[0], case.operands, rng)
        return expected and case._replace(text=module.operation.get_asm(print_generic_op_form=True), expected=expected)


def check_variant(variant, generator, row):
    """On a few of the row's types. The reference sees the plain case."""
    rng, worker = np.random.default_rng([SEED, zlib.crc32(row.name.encode())]), Worker()
    types = rng.choice(sorted(row.types - INDEX), _TYPES_OF_A_ROW).tolist()
    try:
        check_row(row._replace(types=types), partial(_varied, variant, generator, row, worker))
    finally:
        worker.stop()
