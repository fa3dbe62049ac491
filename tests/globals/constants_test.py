"""Which globals are leaves of trees."""

import numpy as np
import pytest

from tests.support.builder import blob_text, trailer
from tests.support.folding import fold
from tests.support.running import assert_same_bits, execute
from tests.support.structured import normal
from tests.support.weights import GlobalsBuilder

W = normal((20, 30))


@pytest.mark.parametrize("form", [".mlir", ".mlirbc"])
@pytest.mark.parametrize("traits", ["private", "private mutable"])
def test_a_private_global_dies_with_its_last_load_in_any_function(tmp_path, traits, form):
    b = GlobalsBuilder()
    b.function("@other() -> tensor<30x20xf32>", b.transpose(b.own("w", W, traits)))
    output = fold(tmp_path, b.text(t := b.transpose(b.load("w", W, "global_load"))), form, form, verify=True)
    output.assert_returns(t.array)
    assert not output.ops["ml_program.global"] and not output.ops["linalg.transpose"]
    assert output.stored_bytes == W.nbytes


def test_a_public_global_stays_and_counts_against_growth(tmp_path):
    b = GlobalsBuilder()
    small, large = b.transpose(b.own("small", W, "public")), b.transpose(b.own("large", normal((600, 600)), "public"))
    output = fold(tmp_path, b.text(small, large))
    assert output.results == [W.T.tobytes(), None] and output.reasons == ["growth"]
    assert output.ops["ml_program.global"] == 2 and output.blobs["small"] == W.tobytes()


@pytest.mark.parametrize(
    ("traits", "other"),
    [
        ("public mutable", ""),
        ("private mutable", "ml_program.global_store @w = %x : tensor<20x30xf32>"),
        ("private mutable", '"vendor.update"(%x) {into = @w} : (tensor<20x30xf32>) -> ()'),
        ("private mutable", '"vendor.update"() {what = #vendor.all<@w>} : () -> ()'),
    ],
)
def test_a_global_that_may_change_is_no_constant(tmp_path, traits, other):
    b = GlobalsBuilder()
    b.globals.append(f"func.func @other(%x: tensor<20x30xf32>) {{ {other}\n return }}")
    output = fold(tmp_path, b.text(b.transpose(b.own("w", W, traits))), passes="fold,hoist,eval-globals")
    assert output.ops["linalg.transpose"] == 1 and not output.report.trees


def test_an_immutable_global_that_something_else_names_folds_and_stays(tmp_path):
    b = GlobalsBuilder()
    b.globals.append('"vendor.table"() {entry = #vendor.weight<@w>} : () -> ()')
    output = fold(tmp_path, b.text(t := b.transpose(b.own("w", W))))
    output.assert_returns(t.array)
    assert output.blobs["w"] == W.tobytes()


def test_globals_of_one_name_in_two_modules_stay_apart(tmp_path):
    def module(value):
        return f"""module {{ ml_program.global private @g({value} : i32) : i32
          func.func @f() -> i32 {{ %g = ml_program.global_load_const @g : i32
            %r = arith.muli %g, %g : i32
            return %r : i32 }} }}"""

    text = fold(tmp_path, module(3) + module(5)).text
    assert text.index("constant 9 :") < text.index("constant 25 :") and "ml_program" not in text


def test_loads_inside_bodies_loops_and_callees(tmp_path):
    text = """ml_program.global private @w(dense_resource<w> : tensor<600xf32>) : tensor<600xf32>
    ml_program.global private @k(2.0 : f32) : f32
    func.func private @add(%x: tensor<600xf32>) -> tensor<600xf32> {
      %w = ml_program.global_load_const @w : tensor<600xf32>
      %r = arith.addf %x, %w : tensor<600xf32>
      return %r : tensor<600xf32>
    }
    func.func @main() -> tensor<600xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %start = tensor.generate { ^bb0(%i: index):
        %k = ml_program.global_load_const @k : f32
        tensor.yield %k : f32 } : tensor<600xf32>
      %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%x = %start) -> tensor<600xf32> {
        %w = ml_program.global_load_const @w : tensor<600xf32>
        %y = arith.mulf %x, %w : tensor<600xf32>
        %z = func.call @add(%y) : (tensor<600xf32>) -> tensor<600xf32>
        scf.yield %z : tensor<600xf32>
      }
      return %r : tensor<600xf32>
    }""" + trailer(w=blob_text(w := W.ravel()))
    output = fold(tmp_path, text)
    output.assert_returns(((2 * w + w) * w + w) * w + w)
    assert not output.ops["ml_program.global"] and output.stored_bytes == w.nbytes


def test_a_value_of_another_type_than_its_global_is_not_read(tmp_path):
    text = """ml_program.global private @w(dense<[1, 2]> : tensor<2xi8>) : tensor<200xf32>
    func.func @main() -> tensor<200xf32> {
      %w = ml_program.global_load_const @w : tensor<200xf32>
      %r = arith.negf %w : tensor<200xf32>
      return %r : tensor<200xf32> }"""
    assert fold(tmp_path, text).ops["arith.negf"] == 1


def test_a_dynamic_global_has_the_shape_of_its_value(tmp_path):
    text = """ml_program.global private @w(dense<[1, 2, 3]> : tensor<3xi32>) : tensor<?xi32>
    func.func @main() -> tensor<?xi32> {
      %w = ml_program.global_load_const @w : tensor<?xi32>
      %r = arith.muli %w, %w : tensor<?xi32>
      return %r : tensor<?xi32> }"""
    output = fold(tmp_path, text)
    assert not output.ops["arith.muli"]
    assert_same_bits(execute(output.text), [np.array([1, 4, 9], np.int32)])


def test_an_unsigned_result_becomes_a_global(tmp_path):
    text = """ml_program.global private @w(dense<[1, 2, 255, 4]> : tensor<4xui8>) : tensor<4xui8>
    func.func @main() -> tensor<2xui8> {
      %w = ml_program.global_load_const @w : tensor<4xui8>
      %r = tensor.extract_slice %w[0] [2] [2] : tensor<4xui8> to tensor<2xui8>
      return %r : tensor<2xui8> }"""
    output = fold(tmp_path, text)
    assert "dense<[1, 255]> : tensor<2xui8>" in output.text and output.ops["ml_program.global"] == 1


def test_a_mark_on_the_global_keeps_its_trees(tmp_path):
    b = GlobalsBuilder()
    t = b.transpose(b.own("w", W))
    b.globals[0] += " {prefold.keep}"
    assert fold(tmp_path, b.text(t)).reasons == ["marked"]


def test_torch_reads_its_globals_through_a_cast(tmp_path):
    text = """ml_program.global private @w(dense_resource<w> : tensor<20x30xf32>) : tensor<20x30xf32>
    func.func @main() -> !torch.vtensor<[30,20],f32> {
      %w = ml_program.global_load_const @w : tensor<20x30xf32>
      %v = torch_c.from_builtin_tensor %w : tensor<20x30xf32> -> !torch.vtensor<[20,30],f32>
      %t = torch.aten.t %v : !torch.vtensor<[20,30],f32> -> !torch.vtensor<[30,20],f32>
      return %t : !torch.vtensor<[30,20],f32> }""" + trailer(w=blob_text(W))
    fold(tmp_path, text).assert_returns(W.T)
    hoisted = fold(tmp_path, text, passes="hoist")
    assert hoisted.ops["torch_c.to_builtin_tensor"] == 1
    evaluated = fold(tmp_path, hoisted.text, passes="eval-globals")
    assert list(evaluated.blobs.values()) == [W.T.tobytes()] and evaluated.ops["func.func"] == 1


@pytest.mark.parametrize("passes", ["fold", "hoist,eval-globals"])
def test_inline_complex_elements(tmp_path, passes):
    """The bindings have no class for them."""
    type = "tensor<2xcomplex<f32>>"
    text = f"""ml_program.global private @g(dense<[(1.0, 2.0), (3.0, 4.0)]> : {type}) : {type}
    func.func @main() -> tensor<4xcomplex<f32>> {{
      %a = ml_program.global_load_const @g : {type}
      %b = arith.constant dense<(5.0, 6.0)> : {type}
      %r = tensor.concat dim(0) %a, %b {{npu.note = [dense<(0.0, 1.0)> : {type}]}}
        : ({type}, {type}) -> tensor<4xcomplex<f32>>
      return %r : tensor<4xcomplex<f32>> }}"""
    printed = fold(tmp_path, text, passes=passes).text.replace(".000000e+00", "")
    assert "[(1,2), (3,4), (5,6), (5,6)]" in printed and "tensor.concat" not in printed
