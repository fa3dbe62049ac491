"""tm_tensor, against NumPy."""

import numpy as np
import pytest

from tests.support.builder import blob_text, trailer
from tests.support.ops import fold_on_both_engines


@pytest.mark.parametrize("length", [1, 5, 700])
@pytest.mark.parametrize("result", [0, 1])
def test_a_scan_and_its_total(tmp_path, length, result):
    """The stock loops leave the total of one element unwritten. Only the longest needs them."""
    data, types = (
        np.arange(7, 7 + 3 * length, dtype="i4").reshape(3, length),
        [f"tensor<3x{length}xi32>", "tensor<3xi32>"],
    )
    text = f"""func.func @main() -> {types[result]} {{
      %w = arith.constant dense_resource<w> : {types[0]}
      %out = tensor.empty() : {types[0]}
      %sums = arith.constant dense<0> : {types[1]}
      %r:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%w : {types[0]}) outs(%out, %sums : {", ".join(types)}) {{
        ^bb0(%a: i32, %b: i32):
          %s = arith.addi %a, %b : i32
          tm_tensor.yield %s : i32
      }} -> {", ".join(types)}
      return %r#{result} : {types[result]}
    }}\n"""
    sums = data.cumsum(axis=1, dtype="i4")
    fold_on_both_engines(tmp_path, text + trailer(w=blob_text(data))).assert_returns([sums, sums[:, -1]][result])
