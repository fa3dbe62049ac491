"""Structured ops on both engines, against NumPy."""

import numpy as np
import pytest

from tests.support.builder import Builder, random_layout_op, tensor_type
from tests.support.folding import fold
from tests.support.ops import fold_on_both_engines
from tests.support.structured import generic, named, normal

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def check(folder, b, value, engine="numpy"):
    output = fold_on_both_engines(folder, b.text(value))
    output.assert_returns(value.array)
    assert output.report.folded[-1].engine == engine


@pytest.mark.parametrize("element", ["f32", "f64", "bf16", "i8", "i32"])
@pytest.mark.parametrize(("m", "k", "n"), [(7, 33, 150), (300, 5, 700), (3, 900, 1)])
def test_matmul_sums_in_loop_order(tmp_path, element, m, k, n):
    b = Builder()
    x, y, init = (normal(shape, element, seed) for seed, shape in enumerate([(m, k), (k, n), (m, n)]))
    expected = init
    for step in range(k):
        expected = expected + x[:, step, None] * y[step]
    check(tmp_path, b, named(b, "matmul", [b.resource(x), b.transpose(b.resource(y.T))], b.resource(init), expected))


@pytest.mark.parametrize("name", ["conv_2d_nchw_fchw", "pooling_nchw_max"])
def test_windows_with_strides_and_dilations(tmp_path, name):
    b, image, conv = Builder(), normal((2, 3, 13, 16)), name.startswith("conv")
    kernel, init = normal((4, 3, 3, 2) if conv else (3, 2), seed=1), normal((2, 4 if conv else 3, 6, 13), seed=2)
    expected = init
    for channel, row, column in np.ndindex(3 if conv else 1, 3, 2):
        window = image[:, :, row : row + 11 : 2, 3 * column : 3 * column + 13]
        product = conv and window[:, None, channel] * kernel[:, channel, row, column, None, None]
        expected = expected + product if conv else np.maximum(expected, window)
    inputs = [b.resource(image), b.resource(kernel) if conv else b.empty(kernel)]
    attributes = "{strides = dense<[2, 1]> : vector<2xi64>, dilations = dense<[1, 3]> : vector<2xi64>}"
    check(tmp_path, b, named(b, name, inputs, b.resource(init), expected, attributes))


@pytest.mark.parametrize(("element", "engine"), [("f32", "numpy"), ("bf16", "jit")])
def test_a_long_sum_is_sequential(tmp_path, element, engine):
    b, data = Builder(), normal((300, 1000), element)
    init = b.inline(np.zeros((), data.dtype))
    expected = np.asarray(np.add.accumulate(data.ravel())[-1])
    value = generic(
        b, "ij", "ij", [(b.resource(data), "i, j")], (init, ""), f"%r = arith.addf %x0, %acc : {element}", expected
    )
    check(tmp_path, b, value, engine)


@pytest.mark.parametrize("form", [".mlir", ".mlirbc"])
def test_a_gather_from_a_table_too_large_to_keep_resident(tmp_path, form):
    b, table, rows = Builder(), normal((40_000, 100)), np.random.default_rng(0).integers(0, 100, 50)
    source = b.transpose(b.resource(table))
    body = f"""%row = arith.index_cast %x0 : i64 to index
      %j = linalg.index 1 : index
      %column = affine.apply affine_map<(j) -> (j * 997 mod 40000)>(%j)
      %r = tensor.extract {source.name}[%row, %column] : {source.type}"""
    expected = table.T[rows][:, np.arange(300) * 997 % 40_000]
    value = generic(b, "ij", "", [(b.resource(rows), "i")], (b.empty(expected), "i, j"), body)
    fold(tmp_path, b.text(value), form, verify=True).assert_returns(expected)


def test_a_map_that_divides(tmp_path):
    b, scales = Builder(), normal((4, 3))
    expected = np.tile(scales.repeat(8, axis=0), 2)
    inputs = [(b.resource(scales), "i floordiv 8, j mod 3")]
    check(tmp_path, b, generic(b, "ij", "", inputs, (b.empty(expected), "i, j"), "%r = arith.maximumf %x0, %x0 : f32"))


def test_generate_and_a_pad_that_computes(tmp_path):
    b = Builder()
    cell = """^bb0(%i: index, %j: index):
      %p = arith.muli %i, %j : index
      %r = arith.index_cast %p : index to i32
      tensor.yield %r : i32"""
    table = np.outer(np.arange(6), np.arange(9)).astype("i4")
    inner = b.emit(table[:4, :5], f"tensor.generate {{ {cell} }} : tensor<4x5xi32>")
    expected = table.copy()
    expected[2:, 1:6] = inner.array
    padded = b.emit(
        expected, f"tensor.pad {inner.name} low[2, 1] high[0, 3] {{ {cell} }} : {inner.type} to {tensor_type(table)}"
    )
    check(tmp_path, b, padded)


def test_a_branch_fails_only_where_it_is_taken(tmp_path):
    b, x = Builder(), np.array([0, 5, -7, 0], "i4")
    body = """%zero = arith.constant 0 : i32
      %top = arith.constant 70 : i32
      %safe = arith.cmpi ne, %x0, %zero : i32
      %r = scf.if %safe -> i32 {
        %q = arith.divsi %top, %x0 : i32
        scf.yield %q : i32
      } else { scf.yield %top : i32 }"""
    expected = np.array([70, 14, -10, 70], "i4")
    check(tmp_path, b, generic(b, "i", "", [(b.resource(x), "i")], (b.empty(expected), "i"), body))


def test_poison_that_a_later_op_discards(tmp_path):
    b = Builder()
    x = b.inline(np.array([1.5, np.nan, 1e9], "f4"))
    limit, zero = b.inline(np.full(3, 100, "f4")), b.inline(np.zeros(3, "i1"))
    whole = b.emit(zero.array, f"arith.fptosi {x} to {zero.type}")
    fits = b.emit(zero.array, f"arith.cmpf olt, {x.name}, {limit}")
    chosen = f"arith.select {fits.name}, {whole.name}, {zero.name} : tensor<3xi1>, {zero.type}"
    check(tmp_path, b, b.emit(np.array([1, 0, 0], "i1"), chosen))


@pytest.mark.parametrize("last", [1, 0])
def test_an_assert_counts_even_where_no_user_reads(tmp_path, last):
    b, x = Builder(), np.ones(300_000, "i1")
    x[-1] = last
    body = '%ok = arith.trunci %x0 : i8 to i1\ncf.assert %ok, "needs a one"\n%r = arith.addi %x0, %x0 : i8'
    checked = generic(b, "i", "", [(b.resource(x), "i")], (b.empty(x), "i"), body, x + x)
    output = fold(tmp_path, b.text(b.slice(checked, [0], [2], [1])))
    assert (output.ops["cf.assert"], output.reasons) == ((0, []) if last else (1, ["assert"]))
    assert last or "needs a one" in output.report.kept[0].explanation


def test_work_is_counted_before_any_is_done(tmp_path):
    b = Builder()
    x, init = b.resource(normal(30_000)), b.inline(np.zeros((), "f4"))
    value = generic(b, "ijk", "ijk", [(x, loop) for loop in "ijk"], (init, ""), "%r = arith.addf %x2, %acc : f32")
    assert fold(tmp_path, b.text(value), policy="all").reasons == ["work"]


def test_counting_is_kept_unless_the_policy_is_all(tmp_path):
    b, expected = Builder(), np.arange(1000, dtype="i4")
    body = "%i = linalg.index 0 : index\n%r = arith.index_cast %i : index to i32"
    text = b.text(generic(b, "i", "", [], (b.empty(expected), "i"), body))
    assert fold(tmp_path, text).reasons == ["broadcast"]
    fold(tmp_path, text, policy="all").assert_returns(expected)


FLOAT_OPS = ["arith.addf", "arith.subf", "arith.mulf", "arith.divf", "arith.maximumf", "arith.minnumf", "math.atan2"]
INTEGER_OPS = ["arith.addi", "arith.subi", "arith.muli", "arith.xori", "arith.maxsi", "arith.minui"]


def random_body(rng, element, values):
    lines, values = [], list(values)
    for n in range(rng.integers(0, 4)):
        if element[0] != "i" and rng.random() < 0.3:
            lines.append(
                f"%t{n} = math.{rng.choice(['tanh', 'exp', 'sqrt', 'absf', 'sin'])} {rng.choice(values)} : {element}"
            )
        else:
            op = rng.choice(INTEGER_OPS if element[0] == "i" else FLOAT_OPS)
            lines.append(f"%t{n} = {op} {rng.choice(values)}, {rng.choice(values)} : {element}")
        values.append(f"%t{n}")
    op = rng.choice(INTEGER_OPS if element[0] == "i" else FLOAT_OPS[:1] * 4 + FLOAT_OPS)
    return "\n".join([*lines, f"%r = {op} {values[-1]}, %acc : {element}"])


@pytest.mark.parametrize("seed", range(60))
def test_the_engines_agree_on_random_trees(tmp_path, seed):
    rng, b = np.random.default_rng(seed), Builder()
    element = ["f32", "f64", "bf16", "f16", "i8", "i32", "i64"][seed % 7]
    value = b.resource(normal(rng.integers(1, 14, rng.integers(1, 4)), element, seed))
    for step in range(rng.integers(1, 4)):
        value = random_layout_op(b, value, rng) if rng.random() < 0.4 else value
        sizes = dict(zip("ijklmnop", [*value.array.shape, int(rng.integers(1, 20))], strict=False))

        def operand(loops, seed, sizes=sizes):
            return b.resource(normal([sizes[loop] for loop in loops], element, seed)), ", ".join(loops)

        loops = list(sizes)
        kept = [loop for loop in rng.permutation(loops) if rng.random() < 0.7] or loops[:1]
        other = [loop for loop in rng.permutation(loops) if rng.random() < 0.5 or loop == loops[-1]]
        inputs = [(value, ", ".join(loops[:-1])), operand(other, step)]
        reduced = set(loops) - set(kept)
        body = random_body(rng, element, ["%x0", "%x1"] + ["%acc"] * (rng.random() < 0.2))
        value = generic(b, list(rng.permutation(loops)), reduced, inputs, operand(kept, step + 9), body)
    fold_on_both_engines(tmp_path, b.text(value))
