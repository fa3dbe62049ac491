"""prefold.evaluate."""

import numpy as np
import pytest

import prefold
from tests.support.builder import blob_text, trailer
from tests.support.floats import NARROW
from tests.support.folding import MLIR


def evaluate(arguments, body, operands, blobs=""):
    """Evaluates the last op of `body`, and checks that the module is as it was."""
    with MLIR.context():
        module = MLIR.ir.Module.parse(f"func.func @f({arguments}) {{ {body}\nreturn }}" + blobs)
    before = module.operation.get_asm(print_generic_op_form=True)
    results = prefold.evaluate(list(module.body.operations[0].regions[0].blocks[0].operations)[-2], operands)
    assert module.operation.get_asm(print_generic_op_form=True) == before
    return results


def test_dynamic_shapes_and_an_unread_init():
    x = np.arange(6, dtype="f4").reshape(2, 3)
    body = "linalg.transpose ins(%x : tensor<?x?xf32>) outs(%y : tensor<?x?xf32>) permutation = [1, 0]"
    (result,) = evaluate("%x: tensor<?x?xf32>, %y: tensor<?x?xf32>", body, [x[:, ::-1]])
    np.testing.assert_array_equal(result, x[:, ::-1].T, strict=True)


def test_numbers_and_several_results():
    total, carry = evaluate("%a: i8, %b: i8", "arith.addui_extended %a, %b : i8, i1", [200, -100])
    assert (total, total.dtype, carry, carry.dtype) == (100, "i1", True, bool)


def test_narrow_types():
    (result,) = evaluate("%x: tensor<2xf32>", "arith.truncf %x : tensor<2xf32> to tensor<2xbf16>", [[1.5, 257]])
    np.testing.assert_array_equal(result, np.array([1.5, 256], NARROW["bf16"]), strict=True)
    (result,) = evaluate("%x: tensor<2xi8>", "arith.trunci %x : tensor<2xi8> to tensor<2xi4>", [[7, 9]])
    assert result.tolist() == [7, -7]


def test_other_operands_come_from_the_module():
    table = np.arange(50_000, dtype="i4") * 3
    body = "%t = arith.constant dense_resource<t> : tensor<50000xi32>\ntensor.extract %t[%i] : tensor<50000xi32>"
    assert evaluate("%i: index", body, [None, 41_000], trailer(t=blob_text(table))) == [123_000]


@pytest.mark.parametrize("length", [2, 1000], ids=["interpreted", "compiled"])
def test_a_dialect_without_folders(length):
    x = np.arange(1, 1 + 2 * length, dtype="i8").reshape(2, length)
    type = f"!torch.vtensor<[2,{length}],si64>"
    body = f"""%d = torch.constant.int 1
      %n = torch.constant.none
      torch.aten.cumsum %x, %d, %n : {type}, !torch.int, !torch.none -> {type}"""
    np.testing.assert_array_equal(evaluate(f"%x: {type}", body, [x])[0], x.cumsum(1), strict=True)


@pytest.mark.parametrize(
    ("operands", "error", "message"),
    [
        ([[1, 2], [1, 0]], prefold.Unfoldable, "undefined: .*divided by zero"),
        ([[1, 2]], prefold.Unfoldable, "neither given nor constant"),
        ([[1, 2], [1, 2, 3]], ValueError, r"operand 1 .* shape is \[3\]"),
        ([[1, 2], [1.5, 2]], ValueError, "operand 1 .*float64"),
        ([[1, 256], [1, 2]], ValueError, "operand 0 .*8 bits"),
        ([[1, 2]] * 3, ValueError, "has 2 operands"),
    ],
)
def test_errors(operands, error, message):
    with pytest.raises(error, match=message):
        evaluate("%a: tensor<2xi8>, %b: tensor<2xi8>", "arith.divsi %a, %b : tensor<2xi8>", operands)
