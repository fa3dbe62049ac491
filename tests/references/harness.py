"""Folds generated cases of one row, and compares them with the dialect's reference.

PREFOLD_SEED chooses the cases, and PREFOLD_CASES says how many each row gets for each of its types.
"""

import os
import zlib
from collections import Counter
from functools import partial
from math import prod

import numpy as np

import prefold
from prefold_core.dialects.registry import as_builtin_type, constant_attribute, dialect_of
from prefold_core.ir.inline_data import read_inline, write_inline
from prefold_core.ir.types import TypeReader
from prefold_core.lowering.lower import require_admitted
from prefold_core.lowering.scratch import entered
from prefold_core.numerics.arrays import from_numpy, to_numpy
from prefold_core.references.agreement import difference_from_reference, first_difference
from prefold_core.references.reference import NoAnswer, find_reference
from prefold_core.workers.worker import Crash, Task, Worker
from tests.support.folding import MLIR

SEED, CASES = int(os.environ.get("PREFOLD_SEED", 0)), int(os.environ.get("PREFOLD_CASES", 3))
# A type gets further cases until one has been compared.
_MOST_BATCHES = 12
_EVERYTHING_INLINE = prefold.Policy(small_bytes=1 << 30)
TALLY = Counter()


def check_row(row, generate):
    """`generate(rng, element)` gives a Case that has this element type, or None to be asked again."""
    rng = np.random.default_rng([SEED, zlib.crc32(row.name.encode())])
    untested, faults = set(row.types) or {None}, []
    for _ in range(_MOST_BATCHES):
        drawn = [(element, generate(rng, element)) for element in sorted(untested) for _ in range(CASES)]
        drawn = [(element, case) for element, case in drawn if case is not None]
        for (element, case), verdict in zip(drawn, _verdicts(row, [case for _, case in drawn]), strict=True):
            TALLY[verdict.partition(":")[0]] += 1
            if verdict == "agreed":
                untested.discard(element)
            elif verdict.startswith("fault"):
                faults.append(f"{verdict}\n{case.text}\n{[operand.tolist() for operand in case.operands]}"[:3000])
        if faults or not untested:
            break
    TALLY["rows"] += 1
    assert not faults, f"{len(faults)} faults with seed {SEED}:\n\n" + "\n\n".join(sorted(faults, key=len)[:3])
    assert not untested, f"the reference never agreed on {sorted(untested)}"


def _verdicts(row, cases):
    with MLIR.context():
        MLIR.load_rare_dialects(lambda dialect: row.name.startswith(dialect))
        types, dialect = TypeReader(MLIR, as_builtin_type), dialect_of(row.name)
        module = MLIR.ir.Module.create()
        functions = [_add_with_constants(module, n, case, dialect, types) for n, case in enumerate(cases)]
        assert module.operation.verify()
        kept = {tree.location.partition(":")[0]: tree for tree in prefold.fold(module, policy=_EVERYTHING_INLINE).kept}
        outcomes = [(_results(function, types), kept.get(f"case{n}")) for n, function in enumerate(functions)]
    worker = Worker()
    try:
        return [_judged_in(worker, row, case, *outcome) for case, outcome in zip(cases, outcomes, strict=True)]
    finally:
        worker.stop()


def _judged_in(worker, row, case, results, kept):
    try:
        return worker.run(partial(_verdict, row.name, case, results, kept), Task("the reference", 60))
    except Crash:  # a reference may abort on what it lacks
        return "unanswered"


def _add_with_constants(module, number, case, dialect, types):
    """The case's function, in which constant ops stand for the arguments."""
    ir, holder = MLIR.ir, MLIR.ir.Module.parse(case.text)
    MLIR.bridge.name_source(holder.operation, b"case%d" % number)
    function = holder.body.operations[0].operation
    assert len(holder.body.operations) == 1
    module.body.append(function)
    function.attributes["sym_name"] = ir.StringAttr.get(f"case{number}")
    block = function.regions[0].blocks[0]
    for argument, operand in zip(block.arguments, case.operands, strict=True):
        type = types.read(argument.type)._replace(sizes=operand.shape)
        constant = ir.Operation.create(dialect.constant, [argument.type], ip=ir.InsertionPoint.at_block_begin(block))
        bits = np.array(from_numpy(operand, type.element), order="C")
        write_inline(MLIR, constant.operation, dialect.attribute, ir.Type.parse(str(type)), type.element, bits)
        argument.replace_all_uses_with(constant.results[0])
    return function


def _results(function, types):
    """None unless all are constants."""
    arrays = []
    for value in list(function.regions[0].blocks[0].operations)[-1].operands:
        op, type = value.owner.operation, types.read(value.type)
        if not (attribute := constant_attribute(op.name)):
            return None
        count = prod(type.sizes)
        bits = np.frombuffer(bytes(read_inline(MLIR, op, attribute, type.element, count)), type.element.dtype)
        arrays.append(to_numpy(np.resize(bits, count).reshape(type.sizes), type.element))
    return arrays


def _verdict(name, case, results, kept, session):
    with entered(session, MLIR):
        MLIR.load_rare_dialects(name.startswith)
        return _verdict_on(dialect_of(name).table[name], case, results, kept)


def _verdict_on(row, case, results, kept):
    parse = partial(MLIR.ir.Module.parse, case.text)
    try:
        require_admitted(MLIR, parse())
    except prefold.Unfoldable:
        return "not admitted" if results is None else "fault: folded without being admitted"
    if not case.is_defined:
        return "undefined" if results is None else "fault: folded, but has no defined value"
    if results is None:
        return f"fault: admitted, but kept: {kept and kept.explanation}"
    if case.expected is not None:
        difference = first_difference(results, [case.expected], row.tolerance)
    else:
        reference = find_reference(dialect_of(row.name).name)
        try:
            difference = difference_from_reference(reference, parse, case.operands, results, row.tolerance)
        except NoAnswer:
            return "unanswered"
    return f"fault: in result {difference.result}, {difference}" if difference else "agreed"
