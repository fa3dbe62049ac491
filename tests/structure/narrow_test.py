"""Constants stored in a narrower type that holds them exactly."""

import re

import numpy as np
import pytest

from tests.support.builder import NAMES, Builder
from tests.support.folding import fold
from tests.support.running import assert_same_bits, execute

PAYLOAD = np.array(0x7FC00001, "u4").view("f4")


@pytest.mark.parametrize(
    ("dtype", "values", "stored"),
    [
        ("f4", [-128, 0, 127], "i8"),
        ("f4", [0, 255], "i8"),
        ("f4", [-0.0, 1], "bf16"),
        ("f4", [np.nan, np.inf, 1], "bf16"),
        ("f4", [PAYLOAD, np.float32(1)], "f32"),
        ("f4", [0.5, 1025], "f16"),
        ("f4", [-2049, 3], "i16"),
        ("f4", [0.1, 1], "f32"),
        ("f8", [np.float32(0.1), 1], "f32"),
        ("i8", [-1, 128], "i16"),
        ("i4", [0, 40000], "i16"),
        ("i4", [-1, 65535], "i32"),
    ],
)
def test_the_narrowest_exact_type(tmp_path, dtype, values, stored):
    array = np.full(5000, values[-1], dtype)
    array[-len(values) :] = values
    builder = Builder()
    output = fold(tmp_path, builder.text(builder.resource(array)), passes="fold,narrow")
    assert re.findall(r"dense_resource<\w+> : tensor<5000x(\w+)>", output.text) == [stored]
    assert output.stored_bytes == 5000 * int(re.search(r"\d+", stored)[0]) // 8
    assert output.report.rewrites == ({} if stored == NAMES[array.dtype] else {"narrow": 1})
    assert_same_bits(execute(output.text), [array])


@pytest.mark.parametrize("policy", ["default", "all"])
def test_it_is_opt_in_and_fold_does_not_undo_it(tmp_path, policy):
    builder = Builder()
    text = builder.text(builder.transpose(builder.resource(np.arange(1200, dtype="f4").reshape(30, 40) % 100)))
    assert fold(tmp_path, text, policy=policy).stored_bytes == 4800
    assert fold(tmp_path, text, policy=policy, passes="fold,narrow").stored_bytes == 1200
