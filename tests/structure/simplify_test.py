"""Identities, branches on constants, and the fixed point with fold."""

import numpy as np
import pytest

import prefold
from prefold_passes import simplify
from prefold_passes.state import PassState
from tests.support.builder import Builder, blob_text, random_bits, trailer
from tests.support.folding import fold
from tests.support.running import assert_same_bits, execute


def binary(op, left, right, element, flags=""):
    type = f"tensor<4x{element}>"
    constants = [f"%c = arith.constant dense<{side}> : {type}" for side in (left, right) if side != "x"]
    operands = ", ".join("%x" if side == "x" else "%c" for side in (left, right))
    return f"""func.func @main(%x: {type}) -> {type} {{
      {constants[0]}
      %r = arith.{op} {operands} {flags} : {type}
      return %r : {type} }}"""


EXACT = [
    *[("divf", "x", 1.0), ("mulf", "x", 1.0), ("mulf", 1.0, "x"), ("subf", "x", 0.0), ("addf", -0.0, "x")],
    *[("addi", 0, "x"), ("subi", "x", 0), ("muli", "x", 1), ("muli", "x", 0), ("divsi", "x", 1), ("shli", "x", 0)],
    *[("andi", "x", -1), ("andi", 0, "x"), ("ori", "x", -1), ("xori", "x", 0), ("ceildivui", "x", 1)],
]
INEXACT = [
    *[("addf", "x", 0.0), ("subf", "x", -0.0), ("subf", 0.0, "x"), ("mulf", "x", 0.0), ("divf", 1.0, "x")],
    *[("mulf", "x", -1.0), ("subi", 0, "x"), ("divsi", 1, "x"), ("shli", 0, "x"), ("andi", "x", 1)],
]


@pytest.mark.parametrize(("op", "left", "right"), EXACT)
def test_an_exact_identity_goes(tmp_path, op, left, right):
    x = np.array([-0.0, np.nan, -np.inf, 1e-41], "f4") if op.endswith("f") else np.array([-(2**31), -1, 0, 7], "i4")
    text = binary(op, left, right, "f32" if op.endswith("f") else "i32")
    output = fold(tmp_path, text)
    assert f"arith.{op}" not in output.ops and output.report.rewrites == {"simplify": 1}
    assert_same_bits(execute(output.text, x), execute(text, x))


@pytest.mark.parametrize(("op", "left", "right"), INEXACT)
def test_an_inexact_one_stays(tmp_path, op, left, right):
    assert fold(tmp_path, binary(op, left, right, "f32" if op.endswith("f") else "i32")).ops[f"arith.{op}"] == 1


@pytest.mark.parametrize(
    ("op", "flags", "goes"),
    [("addf", "nsz", True), ("addf", "nnan", False), ("mulf", "nsz", False), ("mulf", "nnan,nsz", True)],
)
def test_fast_math_flags(tmp_path, op, flags, goes):
    assert fold(tmp_path, binary(op, "x", 0.0, "f32", f"fastmath<{flags}>")).ops[f"arith.{op}"] == (not goes)


@pytest.mark.parametrize("last", [1, 2])
def test_a_resource_counts_only_if_every_element_is_one(tmp_path, last):
    ones = np.ones(100_000, "f4")
    ones[-1] = last
    text = """func.func @main(%x: tensor<100000xf32>) -> tensor<100000xf32> {
      %c = arith.constant dense_resource<c> : tensor<100000xf32>
      %r = arith.divf %x, %c : tensor<100000xf32>
      return %r : tensor<100000xf32> }"""
    output = fold(tmp_path, text + trailer(c=blob_text(ones)))
    assert (output.ops["arith.divf"], len(output.blobs)) == (last - 1, last - 1)


@pytest.mark.parametrize("op", ["stablehlo.multiply %x, %c : T", "stablehlo.divide %x, %c : T"])
def test_another_dialect(tmp_path, op):
    text = f"func.func @main(%x: T) -> T {{ %c = stablehlo.constant dense<1.0> : T %r = {op} return %r : T }}"
    assert set(fold(tmp_path, text.replace("T", "tensor<4xf32>")).ops) == {"builtin.module", "func.func", "func.return"}


def test_a_mark_holds_an_identity(tmp_path):
    assert fold(tmp_path, binary("mulf", "x", 1.0, "f32", "{prefold.keep}")).ops["arith.mulf"] == 1


def test_nothing_else_is_canonicalised(tmp_path):
    text = """func.func @main(%x: i32) -> (i32, i32) {
      %one = arith.constant 1 : i32
      %dead = arith.muli %x, %x : i32
      %same = arith.subi %x, %x : i32
      %r = arith.muli %x, %one : i32
      return %r, %same : i32, i32 }"""
    ops = fold(tmp_path, text).ops
    assert (ops["arith.muli"], ops["arith.subi"], ops["arith.constant"]) == (1, 1, 0)


@pytest.mark.parametrize(("selector", "expected"), [(-1, 10), (3, 20), (4, 30)])
@pytest.mark.parametrize("type", ["i4", "i8", "i24", "i64"])
def test_a_switch_between_blocks(tmp_path, type, selector, expected):
    text = f"""func.func @main(%x: i32) -> i32 {{
      %s = arith.constant {selector} : {type}
      %a = arith.constant 5 : i32
      %b = arith.constant 10 : i32
      %c = arith.constant 15 : i32
      cf.switch %s : {type}, [default: ^other(%c : i32), -1: ^end(%a : i32), 3: ^end(%b : i32)]
    ^other(%o: i32):
      cf.br ^end(%o : i32)
    ^end(%v: i32):
      %r = arith.addi %v, %v : i32
      return %r : i32 }}"""
    fold(tmp_path, text).assert_returns(np.array(expected, "i4"))


@pytest.mark.parametrize("holds", [True, False])
def test_only_an_assert_that_holds_goes(tmp_path, holds):
    text = f'func.func @main() {{ %c = arith.constant {str(holds).lower()} cf.assert %c, "no" return }}'
    assert fold(tmp_path, text).ops["cf.assert"] == (not holds)


def test_effects_in_the_branch_that_is_taken_stay_in_order(tmp_path):
    text = """func.func @main() {
      %c = arith.constant false
      "a.first"() : () -> ()
      scf.if %c { "a.never"() : () -> () } else { "a.second"() : () -> () "a.third"() : () -> () }
      return }"""
    ops = [name for name in fold(tmp_path, text).ops if name.startswith(("a.", "scf."))]
    assert ops == ["a.first", "a.second", "a.third"]


def test_a_chain_of_branches_takes_no_round_for_each(tmp_path, monkeypatch):
    links = "".join(
        f"""%c{n} = arith.cmpi sgt, %v{n}, %zero : i32
        %s{n} = scf.if %c{n} -> i32 {{ scf.yield %v{n} : i32 }} else {{ scf.yield %x : i32 }}
        %v{n + 1} = arith.addi %s{n}, %v0 : i32\n"""
        for n in range(200)
    )
    text = f"""func.func @main(%x: i32) -> i32 {{ %zero = arith.constant 0 : i32 %v0 = arith.constant 3 : i32
      {links} return %v200 : i32 }}"""
    plans, plan = [], PassState.plan
    monkeypatch.setattr(PassState, "plan", lambda *given, **named: plans.append(None) or plan(*given, **named))
    fold(tmp_path, text).assert_returns(np.array(603, "i4"))
    assert len(plans) < 10


def test_a_large_intermediate_is_not_stored(tmp_path):
    builder = Builder()
    turned = builder.transpose(builder.resource(random_bits((40, 30))))
    yes, other = builder.emit(None, "arith.constant true"), builder.emit(turned.array, f'"a.b"() : () -> {turned.type}')
    chosen = builder.emit(turned.array, f"arith.select {yes.name}, {turned.name}, {other}")
    result = builder.slice(chosen, [0, 1], [30, 20], [1, 2])
    output = fold(tmp_path, builder.text(result))
    output.assert_returns(result.array)
    assert output.stored_bytes == result.array.nbytes


def test_fold_alone_leaves_identities(tmp_path):
    (tmp_path / "in.mlir").write_text(binary("mulf", "x", 1.0, "f32"))
    assert not prefold.fold_file(tmp_path / "in.mlir", tmp_path / "out.mlir", passes="fold").rewrites
    assert "arith.mulf" in (tmp_path / "out.mlir").read_text()


@pytest.mark.parametrize(
    "cycle", ["%y = arith.addi %y, %z : i32", "%y = arith.addi %w, %z : i32 %w = arith.addi %y, %z : i32"]
)
def test_a_value_that_depends_on_itself(tmp_path, cycle):
    text = f"""func.func @main(%x: i32) -> i32 {{ %z = arith.constant 0 : i32 return %x : i32
      ^dead: {cycle} return %y : i32 }}"""
    assert fold(tmp_path, text).ops["arith.addi"] == 1


def test_a_chain_of_blocks_takes_no_walk_for_each(tmp_path, monkeypatch):
    links = "".join(
        f"""^b{n}(%c{n}: i1): cf.cond_br %c{n}, ^yes{n}, ^no{n}
        ^yes{n}: cf.br ^b{n + 1}(%c{n} : i1)
        ^no{n}: cf.br ^b{n + 1}(%x : i1)\n"""
        for n in range(100)
    )
    text = f"""func.func @main(%x: i1) -> i1 {{ %t = arith.constant true
      cf.cond_br %t, ^b0(%t : i1), ^b0(%x : i1) {links} ^b100(%r: i1): return %r : i1 }}"""
    walks, walk = [], simplify.ops_where
    monkeypatch.setattr(simplify, "ops_where", lambda *arguments: walks.append(None) or walk(*arguments))
    fold(tmp_path, text).assert_returns(np.array(True))
    assert len(walks) < 10
