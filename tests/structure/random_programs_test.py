"""No pass changes a bit of what a program gives, as MLIR's own lowering runs it."""

import random
from collections import Counter
from functools import cache

import pytest

import prefold
from tests.support.folding import MLIR
from tests.support.programs import TRIPS, RandomProgram
from tests.support.running import assert_same_bits, execute

SEEDS = range(12)
PIPELINES = ["simplify", "resolve-dims", "cancel-pairs", "narrow", "resolve-dims,cancel-pairs,fold,simplify,narrow"]
STORE_ALL_OUTSIDE = prefold.Policy(small_bytes=8)


@cache
def program_and_results(seed, dynamic):
    program = RandomProgram(seed, dynamic)
    results = execute(program.text, *program.arguments)
    assert [result.shape for result in results[:-1]] == program.shapes
    return program, results


@pytest.mark.parametrize("passes", PIPELINES)
def test_results_keep_their_bits(tmp_path, passes):
    first, second, third = (tmp_path / name for name in "abc")
    rewrites = Counter()
    for seed in SEEDS:
        for dynamic in False, True:
            program, expected = program_and_results(seed, dynamic)
            first.write_text(program.text)
            report = prefold.fold_file(first, second, passes=passes, policy=STORE_ALL_OUTSIDE)
            rewrites.update(report.rewrites)
            if report.rewrites or report.folded:
                assert_same_bits(execute(second.read_text(), *program.arguments), expected)
            assert not prefold.fold_file(second, third, passes=passes, policy=STORE_ALL_OUTSIDE).rewrites, seed
    assert all(rewrites[name] >= len(SEEDS) // 2 for name in passes.split(",") if name != "fold"), rewrites


def main_of(module):
    block = module.body.operations[0].regions[0].blocks[0]
    return block, list(block.operations)[-1]


@pytest.mark.parametrize("seed", range(60))
def test_sizes_are_those_at_run_time(seed):
    program = RandomProgram(seed, dynamic=True)
    with MLIR.context(), prefold.Sizes() as sizes:
        block, end = main_of(module := MLIR.ir.Module.parse(program.text))
        before, returned = str(module), list(end.operands)[:-1]
        trips = next(op for op in block.operations if op.operation.name == "arith.index_cast").result
        shapes = {block.arguments[0]: program.arguments[0].shape, **dict(zip(returned, program.shapes, strict=True))}
        known = {(value, axis): shape[axis] for value, shape in shapes.items() for axis in (0, 1)}
        known[trips, None] = TRIPS
        for value in returned:
            for axis in 0, 1:
                try:
                    assert sizes.of(value, axis).evaluate(lambda *key: known[key]) == known[value, axis]
                except KeyError as unknown:  # only a region op or a select may hide a size
                    assert unknown.args[0][0].owner.operation.name.startswith(("scf.", "affine.for", "arith.select"))
        assert str(module) == before


@pytest.mark.parametrize("seed", range(30))
def test_an_edit_leaves_no_stale_size(seed):
    program, choose = RandomProgram(seed, dynamic=True), random.Random(seed).choice
    with MLIR.context(), prefold.Sizes() as sizes:
        block, _ = main_of(module := MLIR.ir.Module.parse(program.text))
        start = block.arguments[0]

        def tensors():
            ops = []
            module.operation.walk(lambda op: ops.append(op) or MLIR.ir.WalkResult.ADVANCE)
            arguments = [a for op in ops for region in op.regions for block in region for a in block.arguments]
            return [v for v in [*arguments, *(r for op in ops for r in op.results)] if v.type == start.type]

        for _ in range(8):
            cached = [sizes.of(value, axis) for value in tensors() for axis in (0, 1)]
            with prefold.Sizes() as fresh:
                assert cached == [fresh.of(value, axis) for value in tensors() for axis in (0, 1)]
            used = [value for value in tensors() if value != start and list(value.uses)]
            if not used:
                break
            value = choose(used)
            if choose([True, False]):
                use = choose(list(value.uses))
                sizes.set_operand(use.owner, use.operand_number, start)
                continue
            sizes.replace_uses(value, start)
            if isinstance(value, MLIR.ir.OpResult) and len(value.owner.results) == 1:
                sizes.erase(value.owner)
