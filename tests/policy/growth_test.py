"""Stored bytes: what folds together, where the cut backs up, and the budget."""

import json

import numpy as np
import pytest

import prefold
from tests.support.builder import Builder, blob_text, random_bits, trailer
from tests.support.folding import fold

MIB = 1 << 20
ZERO = np.array(0, "f4")


def weight(builder, mebibytes, seed=0):
    return builder.resource(random_bits((int(256 * mebibytes), 1024), seed=seed))


def test_a_tied_weight_is_not_stored_twice(tmp_path):
    b = Builder()
    w = weight(b, 2)
    output = fold(tmp_path, b.text(w, b.transpose(w), b.slice(w, [0, 0], [2, 2], [1, 1])))
    assert (output.stored_bytes, output.reasons) == (2 * MIB, ["growth"])
    assert output.results[2] == w.array[:2, :2].tobytes()


def test_users_that_share_a_source_fold_together(tmp_path):
    b = Builder()
    w = weight(b, 6)
    parts = [b.transpose(b.slice(w, [512 * n, 0], [512, 1024], [1, 1])) for n in range(3)]
    output = fold(tmp_path, b.text(*parts))
    output.assert_returns(*(part.array for part in parts))
    assert output.stored_bytes == 6 * MIB


def test_two_layouts_of_one_weight_are_both_kept(tmp_path):
    b = Builder()
    w = weight(b, 2)
    output = fold(tmp_path, b.text(b.transpose(w), b.pack(w, [0], [8], [0, 1], ZERO)))
    assert (output.stored_bytes, output.reasons) == (2 * MIB, ["growth", "growth"])


def test_one_costly_user_does_not_hold_back_the_others(tmp_path):
    b = Builder()
    w = weight(b, 4)
    most, rest = b.slice(w, [0, 0], [900, 1024], [1, 1]), b.slice(w, [900, 0], [124, 1024], [1, 1])
    output = fold(tmp_path, b.text(b.transpose(most), b.pad(b.transpose(rest), [0, 0], [0, 2000], ZERO)))
    assert (output.ops["linalg.transpose"], output.ops["tensor.pad"], output.reasons) == (0, 1, ["growth"])
    assert output.stored_bytes == 4 * MIB


def test_equal_trees_are_stored_once(tmp_path):
    b = Builder()
    w = weight(b, 2)
    twin = b.emit(w.array, f"arith.constant dense_resource<w0> : {w.type}")
    output = fold(tmp_path, b.text(b.transpose(w), b.transpose(twin)))
    output.assert_returns(w.array.T, w.array.T)
    assert output.stored_bytes == 2 * MIB


@pytest.mark.parametrize(
    "holder",
    [
        "ml_program.global private @g(dense_resource<w0> : tensor<512x1024xf32>) : tensor<512x1024xf32>",
        '"npu.table"() <{data = [dense_resource<w0> : tensor<2097152xi8>]}> : () -> ()',
        '"npu.table"() {data = #npu.lut<w0>} : () -> ()',
        "%other = arith.constant dense_resource<w0> : tensor<2097152xi8>",
    ],
)
def test_a_blob_named_elsewhere_is_not_credited(tmp_path, holder):
    b = Builder()
    output = fold(tmp_path, holder + "\n" + b.text(b.transpose(weight(b, 2))))
    assert output.reasons == ["growth"]


def test_the_module_budget_is_spent_once(tmp_path):
    b = Builder()
    weights = [weight(b, 0.375, seed) for seed in range(5)]
    output = fold(tmp_path, b.text(*weights, *map(b.transpose, weights)))
    assert output.reasons == ["growth"] * 3
    assert f"prefold.growth = {3 * MIB // 4}" in output.text


def test_the_cut_backs_up_to_before_a_broadcast(tmp_path):
    b = Builder()
    t = b.transpose(b.resource(random_bits((48, 64))))
    output = fold(tmp_path, b.text(b.reshape(b.broadcast(t, 0, 8), [512, 48])))
    assert list(output.blobs.values()) == [t.array.tobytes()]
    assert [tree.ops for tree in output.report.kept] == [("linalg.broadcast", "tensor.reshape")]
    assert output.reasons == ["broadcast"]


def test_a_large_intermediate_is_fine(tmp_path):
    text = """func.func @main() -> tensor<4xf32> {
      %w = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
      %e = tensor.empty() : tensor<10000000000x4xf32>
      %b = linalg.broadcast ins(%w : tensor<4xf32>) outs(%e : tensor<10000000000x4xf32>) dimensions = [0]
      %r = tensor.extract_slice %b[9999999999, 0] [1, 4] [1, 1] : tensor<10000000000x4xf32> to tensor<4xf32>
      return %r : tensor<4xf32>
    }"""
    fold(tmp_path, text).assert_returns(np.array([1, 2, 3, 4], "f4"))


@pytest.mark.parametrize("size", [2, 200])
def test_a_fill_that_initialises_a_run_time_op_stays(tmp_path, size):
    type = f"tensor<{size}x{size}xf32>"
    text = f"""func.func @main(%x: {type}) -> {type} {{
      %zero = arith.constant 0.0 : f32
      %e = tensor.empty() : {type}
      %f = linalg.fill ins(%zero : f32) outs(%e : {type}) -> {type}
      %r = linalg.matmul ins(%x, %x : {type}, {type}) outs(%f : {type}) -> {type}
      return %r : {type}
    }}"""
    output = fold(tmp_path, text)
    assert (output.ops["linalg.fill"], output.report.trees) == (1, [])


@pytest.mark.parametrize("form", [".mlir", ".mlirbc"])
@pytest.mark.parametrize("name", ["__elided__", "absent"])
def test_missing_data_is_never_invented(tmp_path, form, name):
    b = Builder()
    w = b.emit(np.zeros((2, 3), "f4"), f"arith.constant dense_resource<{name}> : tensor<2x3xf32>")
    output = fold(tmp_path, b.text(b.transpose(b.transpose(w))), form, form)
    assert (output.ops["linalg.transpose"], output.reasons) == (2, ["no-data"])


def test_the_json_report(tmp_path):
    text = """func.func @main() -> tensor<30x20xf32> {
  %w = arith.constant dense_resource<w> : tensor<20x30xf32>
  %e = tensor.empty() : tensor<30x20xf32>
  %t = linalg.transpose ins(%w : tensor<20x30xf32>) outs(%e : tensor<30x20xf32>) permutation = [1, 0]
  %r = "npu.load"(%t) : (tensor<30x20xf32>) -> tensor<30x20xf32>
  return %r : tensor<30x20xf32>
}"""
    fold(tmp_path, text + trailer(w=blob_text(random_bits((20, 30)))))
    prefold.fold_file(tmp_path / "in.mlir", tmp_path / "out.mlir", report=tmp_path / "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    folded, kept = report["trees"]
    assert report["version"] == 1
    assert report["summary"] == {
        "folded": 1,
        "hoisted": 0,
        "kept": 1,
        "reasons": {"unsupported": 1},
        "bytes_folded": 2400,
        "steps_removed": 600,
        "bytes_before": 2400,
        "bytes_after": 2400,
        "rewrites": {},
    }
    assert folded == {
        "location": f"{tmp_path}/in.mlir:4:8",
        "ops": ["linalg.transpose"],
        "bytes_in": 2400,
        "bytes_out": 2400,
        "steps": 600,
        "engine": "layout",
        "status": "folded",
        "reason": None,
        "explanation": None,
        "verified": None,
    }
    assert (kept["status"], kept["reason"], kept["ops"]) == ("kept", "unsupported", ["npu.load"])
    assert "npu.load" in kept["explanation"]


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_stay_in_budget_and_settle_in_one_run(tmp_path, seed):
    rng, b = np.random.default_rng(seed), Builder()
    values = [weight(b, rng.choice([0.25, 0.5, 1.25]), n) for n in range(3)]
    before = sum(value.array.nbytes for value in values)
    for _ in range(12):
        x, y = (values[n] for n in rng.integers(len(values), size=2))
        rows, columns = x.array.shape
        match rng.integers(4):
            case 0 if y.array.shape[1] == columns and rows < 1000:
                values.append(b.concat([x, y], 0))
            case 1:
                values.append(b.slice(x, [int(rng.integers(rows // 2 + 1)), 0], [(rows + 1) // 2, columns], [1, 1]))
            case 2:
                values.append(b.pad(x, [int(rng.choice([1, 300])), 0], [0, 0], ZERO))
            case _:
                values.append(b.transpose(x))
    results = [value for value in values if rng.random() < 0.3] + values[-1:]
    output = fold(tmp_path, b.text(*results), ".mlirbc", ".mlirbc")
    assert output.report.bytes_after - 64 <= output.stored_bytes <= before + MIB
    assert all(found in (None, value.array.tobytes()) for found, value in zip(output.results, results, strict=True))
