"""Conversions that cancel across a region's boundary."""

import numpy as np
import pytest

from tests.support.folding import fold
from tests.support.running import assert_same_bits, execute

REGIONS = {
    "for": "%r = scf.for %i = %zero to %n step %one iter_args(%acc = %in) -> CARRIED { BODY scf.yield %out : CARRIED }",
    "affine": "%r = affine.for %i = 0 to %n iter_args(%acc = %in) -> CARRIED { BODY affine.yield %out : CARRIED }",
    "while": """%r, %_ = scf.while (%t = %in, %i = %zero) : (CARRIED, index) -> (CARRIED, index) {
        %more = arith.cmpi slt, %i, %n : index
        scf.condition(%more) %t, %i : CARRIED, index
      } do { ^bb0(%acc: CARRIED, %j: index):
        BODY %k = arith.addi %j, %one : index
        scf.yield %out, %k : CARRIED, index }""",
    "nested": """%r = scf.for %i = %zero to %n step %one iter_args(%outer = %in) -> CARRIED {
        %odd = arith.index_cast %i : index to i1
        %chosen = scf.if %odd -> CARRIED { scf.yield %outer : CARRIED } else {
          %inner = scf.index_switch %i -> CARRIED case 2 { scf.yield %outer : CARRIED } default {
            %last = scf.for %j = %zero to %n step %one iter_args(%acc = %outer) -> CARRIED {
              BODY scf.yield %out : CARRIED }
            scf.yield %last : CARRIED }
          scf.yield %inner : CARRIED }
        scf.yield %chosen : CARRIED }""",
}


def module(region, own, carried, forth, back, work="arith.addf %a, %a : OWN", extra=""):
    body = f"%a = {back.format('%acc')} %b = {work} %out = {forth.format('%b')} {extra}"
    text = f"""func.func @main(%x: OWN, %trips: tensor<i64>) -> OWN {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %count = tensor.extract %trips[] : tensor<i64>
      %n = arith.index_cast %count : i64 to index
      %in = {forth.format("%x")}
      {REGIONS[region].replace("BODY", body)}
      %y = {back.format("%r")}
      return %y : OWN }}"""
    return text.replace("OWN", own).replace("CARRIED", carried)


FLATTEN = "tensor.collapse_shape {} [[0, 1]] : OWN into CARRIED"
RESTORE = "tensor.expand_shape {} [[0, 1]] output_shape [2, 3] : CARRIED into OWN"


@pytest.mark.parametrize("region", REGIONS)
def test_each_region_op_with_any_number_of_trips(tmp_path, region):
    text = module(region, "tensor<2x3xf32>", "tensor<6xf32>", FLATTEN, RESTORE)
    output, x = fold(tmp_path, text, passes="cancel-pairs"), np.arange(6, dtype="f4").reshape(2, 3)
    assert "_shape" not in output.text
    for trips in np.array(0), np.array(3):
        assert_same_bits(execute(output.text, x, trips), execute(text, x, trips))


@pytest.mark.parametrize(
    ("own", "carried", "op", "template"),
    [
        (
            "vector<2x3xf32>",
            "vector<3x2xf32>",
            "vector.transpose",
            ["{}, [1, 0] : OWN to CARRIED", "{}, [1, 0] : CARRIED to OWN"],
        ),
        ("vector<2x3xf32>", "vector<6xf32>", "vector.shape_cast", ["{} : OWN to CARRIED", "{} : CARRIED to OWN"]),
        ("tensor<4xf32>", "tensor<4xi32>", "arith.bitcast", ["{} : OWN to CARRIED", "{} : CARRIED to OWN"]),
    ],
)
def test_pairs_come_from_the_folders_of_mlir(tmp_path, own, carried, op, template):
    """prefold's source does not know `vector.transpose`."""
    text = module("for", own, carried, *(f"{op} {form}" for form in template))
    assert op not in fold(tmp_path, text, passes="cancel-pairs").ops


@pytest.mark.parametrize(
    ("own", "carried", "forth", "back", "work"),
    [
        (
            "f32",
            "f16",
            "arith.truncf {} fastmath<contract> : f32 to f16",
            "arith.extf {} fastmath<contract> : f16 to f32",
            "arith.addf",
        ),
        ("complex<f32>", "complex<f32>", "complex.exp {} : OWN", "complex.log {} : OWN", "complex.add"),
        ("complex<f32>", "complex<f32>", "complex.log {} : OWN", "complex.exp {} : OWN", "complex.add"),
        ("index", "i8", "arith.index_cast {} : index to i8", "arith.index_cast {} : i8 to index", "arith.addi"),
        ("i32", "i8", "arith.trunci {} : i32 to i8", "arith.extsi {} : i8 to i32", "arith.addi"),
        ("f32", "f32", '"a.there"({}) : (f32) -> f32', '"a.back"({}) : (f32) -> f32', "arith.addf"),
    ],
)
def test_a_lossy_or_unknown_pair_stays(tmp_path, own, carried, forth, back, work):
    text = module("for", own, carried, forth, back, f"{work} %a, %a : OWN")
    assert not fold(tmp_path, text, passes="cancel-pairs").report.rewrites


def test_another_user_gets_the_value_that_it_had(tmp_path):
    text = module("for", "tensor<2x3xf32>", "tensor<6xf32>", FLATTEN, RESTORE)
    text = text.replace("-> tensor<2x3xf32> {", "-> (tensor<2x3xf32>, tensor<6xf32>, tensor<6xf32>) {", 1)
    text = text.replace("return %y :", "return %y, %r, %in :").removesuffix("}") + ", tensor<6xf32>, tensor<6xf32> }"
    output, x = fold(tmp_path, text, passes="cancel-pairs"), np.arange(6, dtype="f4").reshape(2, 3)
    assert (output.ops["tensor.collapse_shape"], output.ops["tensor.expand_shape"]) == (2, 0)
    expected = [x * 4, x.ravel() * 4, x.ravel()]
    assert_same_bits(execute(output.text, x, np.array(2)), expected)


def test_a_pair_that_saturates_stays(tmp_path):
    negate = "tosa.negate {}, %zp, %zp : (OWN, tensor<1xi8>, tensor<1xi8>) -> OWN"
    text = module("for", "tensor<4xi8>", "tensor<4xi8>", negate, negate, "arith.addi %a, %a : OWN")
    zero_point = '%zp = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8> %zero ='
    assert not fold(tmp_path, text.replace("%zero =", zero_point), passes="cancel-pairs").report.rewrites


def test_an_unpack_whose_destination_may_be_smaller_stays(tmp_path):
    layout = "inner_dims_pos = [0] inner_tiles = [4]"
    forth, back = (
        f"linalg.pack {{}} {layout} into %p : OWN -> CARRIED",
        f"linalg.unpack {{}} {layout} into %u : CARRIED -> OWN",
    )
    text = module("for", "tensor<?xf32>", "tensor<?x4xf32>", forth, back)
    empties = "%p = tensor.empty(%n) : tensor<?x4xf32> %u = tensor.empty(%n) : tensor<?xf32> %in ="
    assert not fold(tmp_path, text.replace("%in =", empties), passes="cancel-pairs").report.rewrites
