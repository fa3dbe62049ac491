"""resolve-dims, and the query behind it."""

import re

import numpy as np
import pytest

import prefold
from prefold_core.transforms.dims.size_values import Planned
from tests.support.builder import blob_text, trailer
from tests.support.folding import MLIR, fold
from tests.support.running import assert_same_bits, execute

T = "tensor<?xf32>"
PAD = f"low[1] high[2] {{ ^bb0(%i: index): tensor.yield %zero : f32 }} : {T} to {T}"


def chain(length, link, end="return %n : index", results="index"):
    links = "\n".join(link.replace("IN", f"%v{n}").replace("OUT", f"%v{n + 1}") for n in range(length))
    return f"""func.func @main(%v0: {T}) -> ({results}) {{
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f32
      {links}
      %n = tensor.dim %v{length}, %c0 : {T}
      {end} }}"""


def returned(module):
    return list(module.body.operations[0].regions[0].blocks[0].operations)[-1].operands


def test_a_long_chain_becomes_one_expression(tmp_path):
    end = "%w = arith.index_cast %n : index to i64 %t = tensor.from_elements %w : tensor<i64> return %t : tensor<i64>"
    output = fold(tmp_path, chain(3000, f"OUT = tensor.pad IN {PAD}", end, "tensor<i64>"), passes="resolve-dims")
    assert (output.ops["tensor.pad"], output.ops["tensor.dim"], output.ops["arith.addi"]) == (0, 1, 1)
    assert_same_bits(execute(output.text, np.zeros(5, "f4")), [np.array(9005)])


def test_every_op_that_is_made_stays_and_none_repeats_another(monkeypatch):
    link = f"""OUT_n = tensor.dim IN, %c0 : {T}
      OUT_e = tensor.empty(OUT_n) : {T}
      OUT_x = linalg.exp ins(IN : {T}) outs(OUT_e : {T}) -> {T}
      OUT = tensor.pad OUT_x {PAD}"""
    text = re.sub(r"%v(\d+)_", r"%t\1_", chain(50, link, f"return %v50, %n : {T}, index", f"{T}, index"))
    with MLIR.context():
        module = MLIR.ir.Module.parse(text)
        made = set()

        def watch(plan, name, value):
            if name == "value" and value is not None:
                made.add(plan)
            object.__setattr__(plan, name, value)

        monkeypatch.setattr(Planned, "__setattr__", watch)
        before = len(module.body.operations[0].regions[0].blocks[0].operations)
        resolved = prefold.fold(module, passes="resolve-dims").rewrites["resolve-dims"]
        assert len(module.body.operations[0].regions[0].blocks[0].operations) == before - resolved + len(made)
        after = str(module)
        MLIR.run_passes("cse", module)
        assert str(module) == after and after.count("tensor.dim") == 1


def test_a_constant_size_lets_a_tree_fold(tmp_path):
    w = np.arange(100, dtype="f4")
    text = f"""func.func @main(%x: tensor<7xf32>) -> tensor<f32> {{
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f32
      %w = arith.constant dense_resource<w> : tensor<100xf32>
      %d = tensor.cast %x : tensor<7xf32> to {T}
      %p = tensor.pad %d {PAD}
      %n = tensor.dim %p, %c0 : {T}
      %e = tensor.extract %w[%n] : tensor<100xf32>
      %r = tensor.from_elements %e : tensor<f32>
      return %r : tensor<f32> }}"""
    fold(tmp_path, text + trailer(w=blob_text(w)), passes="resolve-dims,fold").assert_returns(w[10])


def test_a_value_in_another_branch_is_not_reused(tmp_path):
    inside = f"%p = tensor.pad %x {PAD} %n = tensor.dim %p, %c0 : {T} scf.yield %n : index"
    text = f"""func.func @main(%x: {T}, %c: i1) -> (index, index) {{
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f32
      %r = scf.if %c -> index {{ {inside} }} else {{ {inside} }}
      %q = tensor.pad %x {PAD}
      %m = tensor.dim %q, %c0 : {T}
      return %r, %m : index, index }}"""
    ops = fold(tmp_path, text, passes="resolve-dims").ops  # reading the output verifies dominance
    assert (ops["tensor.pad"], ops["tensor.dim"], ops["arith.addi"]) == (0, 1, 1)


def test_a_rule_for_an_op_that_mlir_cannot_be_asked_about(tmp_path):
    text = chain(3, f'OUT = "sizes_test.repeat"(IN) : ({T}) -> {T}', f"return %v3, %n : {T}, index", f"{T}, index")
    assert not fold(tmp_path, text, passes="resolve-dims").report.rewrites
    prefold.register_size_rule("sizes_test.repeat", lambda op, operands: [[operands[0][0] * 2 + 1]])
    with MLIR.context():
        module = MLIR.ir.Module.parse(text)
        assert prefold.Sizes().of(returned(module)[0], 0).evaluate(lambda value, axis: 5) == 47
    assert fold(tmp_path, text, passes="resolve-dims").report.rewrites == {"resolve-dims": 1}
    with pytest.raises(ValueError, match="already has"):
        prefold.register_size_rule("sizes_test.repeat", lambda op, operands: None)


def test_nothing_is_cached_outside_a_block():
    with MLIR.context():
        module = MLIR.ir.Module.parse(chain(2, f"OUT = tensor.pad IN {PAD}", f"return %v2 : {T}", T))
        sizes, last = prefold.Sizes(), returned(module)[0]
        start = module.body.operations[0].regions[0].blocks[0].arguments[0]
        assert sizes.of(last, 0) - sizes.of(start, 0) == 6
        last.owner.operands[0] = start
        assert sizes.of(last, 0) - sizes.of(start, 0) == 3
        with pytest.raises(ValueError, match="has no axis 1"):
            sizes.of(last, 1)


def test_a_region_is_no_part_of_a_lesson():
    def region(size):
        cast = f"tensor.cast %e : tensor<{size}xf32> to {T}"
        return (
            f"scf.execute_region -> {T} {{ %e = tensor.empty() : tensor<{size}xf32> %c = {cast} scf.yield %c : {T} }}"
        )

    with MLIR.context(), prefold.Sizes() as sizes:
        body = f"%a = {region(3)} %b = {region(7)} return %a, %b : {T}, {T}"
        module = MLIR.ir.Module.parse(f"func.func @f() -> ({T}, {T}) {{ {body} }}")
        first, second = (sizes.of(value, 0).constant for value in returned(module))
        assert first in (3, None) and second in (7, None)


@pytest.mark.parametrize(("condition", "agree"), [("i1", False), ("tensor<?xi1>", True)])
def test_the_sides_of_a_select_agree_only_element_by_element(condition, agree):
    types = f"{condition}, {T}" if agree else T
    text = f"""func.func @f(%c: {condition}, %a: {T}, %b: {T}) -> {T} {{
      %r = arith.select %c, %a, %b : {types} return %r : {T} }}"""
    with MLIR.context(), prefold.Sizes() as sizes:
        (result,) = returned(module := MLIR.ir.Module.parse(text))
        operands = [sizes.of(value, 0) for value in result.owner.operands if str(value.type) != "i1"]
        assert (sizes.of(result, 0) in operands) == agree and module


def test_arithmetic_at_the_extremes():
    text = """func.func @f() -> index { %low = arith.constant -9223372036854775808 : index %c = arith.constant 3 : index
      %r = arith.maxsi %low, %c : index return %r : index }"""
    with MLIR.context():
        module = MLIR.ir.Module.parse(text)
        size = prefold.Sizes().of(returned(module)[0])
        assert (size, -size, 8 // size) == (3, -3, 2)
