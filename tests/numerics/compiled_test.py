"""What only the JIT can take: loops, branches, calls and vectors."""

import numpy as np
import pytest

import prefold
from prefold_core.numerics import integers
from tests.support.builder import blob_text, trailer
from tests.support.folding import fold
from tests.support.ops import fold_on_both_engines

W = np.array([3, -1, 4, 1, -5, 9, 2, 0], "i4")
T = "tensor<8xi32>"


def module(body, functions="", **blobs):
    """`body` sees W as %w, and defines a %r of the same type."""
    constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in range(10))
    return f"""{functions}
    func.func @main() -> {T} {{
      {constants} %w = arith.constant dense_resource<w> : {T}
      %empty = tensor.empty() : {T}
      %one = arith.constant 1 : i32
      {body}
      return %r : {T}
    }}""" + trailer(w=blob_text(W), **blobs)


def each(body, start="%w", stop="%c8"):
    """`body` sees %i and the element %x there, and defines the new element %y."""
    return f"""%r = scf.for %i = %c0 to {stop} step %c1 iter_args(%t = {start}) -> {T} {{
      %x = tensor.extract %w[%i] : {T}
      {body}
      %u = tensor.insert %y into %t[%i] : {T}
      scf.yield %u : {T}
    }}"""


PREFIX_SUMS = f"""%r, %total = scf.for %i = %c0 to %c8 step %c1 iter_args(%t = %empty, %sum = %one) -> ({T}, i32) {{
      %x = tensor.extract %w[%i] : {T}
      %y = arith.addi %sum, %x : i32
      %u = tensor.insert %y into %t[%i] : {T}
      scf.yield %u, %y : {T}, i32
    }}"""
STRIDED_COPIES = f"""%r = scf.for %i = %c0 to %c2 step %c1 iter_args(%t = %empty) -> {T} {{
      %half = tensor.extract_slice %w[%i] [4] [2] : {T} to tensor<4xi32>
      %at = arith.muli %i, %c4 : index
      %u = tensor.insert_slice %half into %t[%at] [4] [1] : tensor<4xi32> into {T}
      scf.yield %u : {T}
    }}"""
PARALLEL = f"""%r = scf.forall (%i) in (2) shared_outs(%t = %empty) -> {T} {{
      %half = tensor.extract_slice %w[0] [4] [1] : {T} to tensor<4xi32>
      scf.forall.in_parallel {{ tensor.parallel_insert_slice %half into %t[%i] [4] [2] : tensor<4xi32> into {T} }}
    }}"""
VECTORS = f"""%v = vector.transfer_read %w[%c4], %one : {T}, vector<8xi32>
    %m = vector.shape_cast %v : vector<8xi32> to vector<2x4xi32>
    %f = arith.sitofp %m : vector<2x4xi32> to vector<2x4xf32>
    %zeros = arith.constant dense<0.0> : vector<4xf32>
    %s = vector.multi_reduction <add>, %f, %zeros [0] : vector<2x4xf32> to vector<4xf32>
    %n = arith.fptosi %s : vector<4xf32> to vector<4xi32>
    %r = vector.transfer_write %n, %w[%c1] {{in_bounds = [true]}} : vector<4xi32>, {T}"""
CONTRACTION = f"""%v = vector.transfer_read %w[%c0], %one : {T}, vector<8xi32>
    %m = vector.shape_cast %v : vector<8xi32> to vector<2x4xi32>
    %row = vector.extract %m[1] : vector<4xi32> from vector<2x4xi32>
    %zeros = arith.constant dense<0> : vector<2xi32>
    %n = vector.contract {{iterator_types = ["parallel", "reduction"],
        indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>]}}
        %m, %row, %zeros : vector<2x4xi32>, vector<4xi32> into vector<2xi32>
    %r = vector.transfer_write %n, %w[%c0] : vector<2xi32>, {T}"""
FACTORIAL = """func.func private @malloc(%n: i32) -> i32 {
      %one = arith.constant 1 : i32
      %done = arith.cmpi sle, %n, %one : i32
      cf.cond_br %done, ^last, ^more
    ^last:
      return %one : i32
    ^more:
      %m = arith.subi %n, %one : i32
      %f = func.call @malloc(%m) : (i32) -> i32
      %p = arith.muli %f, %n : i32
      return %p : i32
    }"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (module(PREFIX_SUMS), 1 + W.cumsum()),
        (module(STRIDED_COPIES), [*W[::2], *W[1::2]]),
        (module(PARALLEL), W[:4].repeat(2)),
        (module(VECTORS), [3, *(W[4:] + 1), 9, 2, 0]),
        (module(CONTRACTION), [*(W.reshape(2, 4) @ W[4:]), *W[2:]]),
        (module(each("%y = func.call @malloc(%x) : (i32) -> i32"), FACTORIAL), [6, 1, 24, 1, 1, 362880, 2, 1]),
        (
            module(
                each("""%far = arith.shli %one, %x : i32
                %fits = arith.cmpi sge, %x, %one : i32
                %y = arith.select %fits, %far, %x : i32""")
            ),
            [8, -1, 16, 2, -5, 512, 4, 0],
        ),
    ],
    ids=range(7),
)
def test_values(tmp_path, text, expected):
    output = fold_on_both_engines(tmp_path, text)
    output.assert_returns(np.array(expected, "i4"))
    assert output.report.folded[-1].engine == "jit"


def test_a_call_takes_its_callee_and_that_ones_weights_with_it(tmp_path):
    callee = f"""func.func private @add(%x: {T}) -> {T} {{
      %bias = arith.constant dense_resource<bias> : {T}
      %y = arith.addi %x, %bias : {T}
      return %y : {T}
    }}"""
    text = module(f"%r = func.call @add(%w) : ({T}) -> {T}", callee, bias=blob_text(W[::-1]))
    output = fold_on_both_engines(tmp_path, text)
    output.assert_returns(W + W[::-1])
    assert output.ops["func.func"] == 1
    assert "bias" not in fold(tmp_path, text).path.read_text()


ENDLESS = """%y = scf.while (%v = %x) : (i32) -> i32 {
      %go = arith.cmpi eq, %v, %v : i32
      scf.condition(%go) %v : i32
    } do { ^bb0(%v: i32): scf.yield %v : i32 }"""
BOTTOMLESS = """func.func private @down(%n: i32) -> i32 {
      %f = func.call @down(%n) : (i32) -> i32
      %p = arith.divui %n, %f : i32
      return %p : i32
    }"""
NEST = """%far = arith.constant 10000000 : index
    %y = scf.for %j = %c0 to %far step %c1 iter_args(%a = %x) -> i32 {
      %b = scf.for %k = %c0 to %far step %c1 iter_args(%c = %a) -> i32 {
        %d = arith.muli %c, %a : i32
        scf.yield %d : i32
      }
      scf.yield %b : i32
    }"""


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (module(each("%y = arith.divsi %one, %x : i32")), "undefined"),
        (module(each("%y = arith.shli %one, %x : i32")), "undefined"),
        (module(each("%y = arith.addi %x, %x : i32", stop="%c9")), "undefined"),
        (module(each("%y = arith.addi %x, %x : i32", start="%empty", stop="%c7")), "undefined"),
        (module(STRIDED_COPIES.replace("to %c2", "to %c3")), "undefined"),
        (module(VECTORS.replace("%w[%c1]", "%w[%c5]")), "undefined"),
        (
            module(each('%ok = arith.cmpi ne, %x, %one : i32\ncf.assert %ok, "one"\n%y = arith.ori %x, %x : i32')),
            "assert",
        ),
        (module(each(ENDLESS)), "work"),
        (module(each(NEST)), "work"),
        (module(each("%y = func.call @down(%x) : (i32) -> i32"), BOTTOMLESS), "unsupported"),
        (module(each("%y = func.call @abs(%x) : (i32) -> i32"), "func.func private @abs(i32) -> i32"), "unsupported"),
        (module(each("vector.print %x : i32\n%y = arith.ori %x, %x : i32")), "unsupported"),
    ],
    ids=range(12),
)
def test_what_has_no_value_is_kept_with_its_reason(tmp_path, text, reason):
    output = fold(tmp_path, text)
    assert (output.results, output.reasons) == ([None], [reason])


def test_one_failure_leaves_the_rest_of_a_batch_and_the_trees_inside_it(tmp_path):
    failing = each(f"""%twice = arith.addi %w, %w : {T}
        %d = tensor.extract %twice[%i] : {T}
        %y = arith.divsi %one, %d : i32""").replace("%r =", "%bad =")
    chained = each("%y = arith.muli %x, %x : i32", start="%sums", stop="%c2")
    body = "\n".join([failing, f'"npu.use"(%bad) : ({T}) -> ()', PREFIX_SUMS.replace("%r,", "%sums,"), chained])
    output = fold(tmp_path, module(body))
    output.assert_returns(np.array([9, 1, *(1 + W.cumsum())[2:]], "i4"))
    assert (output.reasons, output.ops["arith.addi"]) == (["undefined"], 0)


def test_verify_names_the_first_wrong_element(tmp_path, monkeypatch):
    from prefold_core.numerics.scalars import MEANINGS

    monkeypatch.setitem(MEANINGS, "arith.maxsi", integers.MEANINGS["arith.maxui"])
    text = module(f"%z = arith.constant dense<0> : {T}\n%r = arith.maxsi %w, %z : {T}")
    with pytest.raises(prefold.PrefoldError, match=r"in.mlir:\d+:\d+: .*\[1\] folded to 0xFFFFFFFF.* 0x00000000"):
        fold(tmp_path, text, verify=True)
    assert not (tmp_path / "out.mlir").exists()


def test_a_bf16_denormal_that_is_only_moved_keeps_its_bits(tmp_path):
    text = """func.func @main() -> tensor<4xbf16> {
      %w = arith.constant dense<[0x0001, 0x8003, 0x7FC1, 0x0040]> : tensor<4xbf16>
      %first = arith.constant 0x0005 : bf16
      %c0 = arith.constant 0 : index %c1 = arith.constant 1 : index %c4 = arith.constant 4 : index
      %r:2 = scf.for %i = %c0 to %c4 step %c1 iter_args(%all = %w, %last = %first) -> (tensor<4xbf16>, bf16) {
        %x = tensor.extract %all[%i] : tensor<4xbf16>
        %is_second = arith.cmpi eq, %i, %c1 : index
        %y = arith.select %is_second, %x, %last : bf16
        %next = tensor.insert %y into %all[%i] : tensor<4xbf16>
        scf.yield %next, %x : tensor<4xbf16>, bf16 }
      return %r#0 : tensor<4xbf16> }"""
    fold(tmp_path, text, verify=True).assert_returns(np.array([0x0005, 0x8003, 0x8003, 0x7FC1], "u2"))
