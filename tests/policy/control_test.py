"""Marks, policy files and the control function."""

import pytest

import prefold
from tests.support.builder import Builder, blob_text, random_bits, trailer
from tests.support.folding import fold, run


def function(name, constant="", transpose="", rest=""):
    return f"""func.func @{name}() -> tensor<30x20xf32> {{
      %w = arith.constant {constant} dense_resource<w> : tensor<20x30xf32>
      %e = tensor.empty() : tensor<30x20xf32>
      %t = linalg.transpose ins(%w : tensor<20x30xf32>) outs(%e : tensor<30x20xf32>) permutation = [1, 0] {transpose}
      %r = arith.negf %t {rest} : tensor<30x20xf32> loc("{name}/negate")
      return %r : tensor<30x20xf32>
    }}\n"""


BLOBS = trailer(w=blob_text(random_bits((20, 30))))
TWO = function("encoder") + function("decoder") + BLOBS


@pytest.mark.parametrize(("where", "left"), [("constant", (1, 1)), ("transpose", (1, 1)), ("rest", (0, 1))])
def test_keep_holds_back_all_that_follows_it(tmp_path, where, left):
    output = fold(tmp_path, function("main", **{where: "{prefold.keep}"}) + BLOBS, policy="all")
    assert (output.ops["linalg.transpose"], output.ops["arith.negf"], output.reasons) == (*left, ["marked"])


@pytest.mark.parametrize("on_source", [False, True])
def test_fold_forces_a_tree_past_the_rules(tmp_path, on_source):
    b = Builder()
    w = b.resource(random_bits((1024, 512)))
    value = b.broadcast(w, 0, 2)
    text = b.text(w, value)
    old, new = ("arith.constant", "arith.constant {prefold.fold}") if on_source else ("= [0]", "= [0] {prefold.fold}")
    fold(tmp_path, text.replace(old, new)).assert_returns(w.array, value.array)


@pytest.mark.parametrize(
    ("policy", "left"),
    [
        ('[[keep]]\nfunction = "dec*"', (1, 1)),
        ('[[keep]]\nop = "arith.negf"', (0, 2)),
        ('[[keep]]\nlocation = "encoder/*"', (0, 1)),
        ('[[keep]]\nlocation = "*in.mlir:4:*"\nop = "linalg.*"', (1, 1)),
        ('preset = "small"\n[[fold]]\nop = "linalg.transpose"', (0, 2)),
        ('\ufeffpreset = "small"\r\nsmall_bytes = 2_400\r\n', (0, 0)),
        ("work_steps = 10\nwork_steps_per_byte = 0", (2, 2)),
    ],
)
def test_policy_files(tmp_path, policy, left):
    (tmp_path / "policy.toml").write_bytes(policy.encode())
    (tmp_path / "in.mlir").write_text(TWO)
    text = run(tmp_path / "in.mlir", "--policy", tmp_path / "policy.toml").stdout.decode()
    assert (text.count("linalg.transpose"), text.count("arith.negf")) == left


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (b"view = true\nsmal_bytes = 1", "2:1: error: unknown key 'smal_bytes'; did you mean 'small_bytes'?"),
        (b"[[keep]]\n  functoin = 'f'", "2:3: error: unknown key 'functoin' in a filter; did you mean 'function'?"),
        (b"[[keep]]\nop = 'f'\nview = false", "3:1: error: 'view' is not part of a filter"),
        (b"[keep]\nop = 'f'", "1:2: error: write each filter under [[keep]]"),
        (b"preset = 'keep_layout'", "1:1: error: there is no preset 'keep_layout'; did you mean 'keep-layout'?"),
        (b"small_bytes = '1 kB'", "1:1: error: 'small_bytes' must be a whole number"),
        (b"loop_trips = true", "must be a whole number"),
        (b"module_growth_share = nan", "must be a number"),
        (b"view = 0", "must be true or false"),
        (b"view = yes", "1:8: error: invalid TOML"),
        ("view = true".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_policy_names_its_place_and_the_fix(tmp_path, policy, message):
    (tmp_path / "policy.toml").write_bytes(policy)
    with pytest.raises(prefold.PrefoldError) as raised:
        fold(tmp_path, TWO, policy=tmp_path / "policy.toml")
    assert message in str(raised.value)


def test_an_unknown_preset_is_bad_usage():
    done = run("-", "--policy", "keeplayout")
    assert (done.returncode, "did you mean 'keep-layout'?" in done.stderr) == (2, True)


def test_a_control_function_sees_each_tree_as_the_cut_backs_up(tmp_path):
    seen = []

    def control(tree):
        seen.append((tree.function, tree.ops, tree.bytes_in, tree.bytes_out))
        return False if tree.op.name == "arith.negf" else None

    output = fold(tmp_path, function("main") + BLOBS, policy=prefold.Policy(control=control))
    assert seen[:2] == [
        ("main", ("linalg.transpose", "arith.negf"), 2400, 2400),
        ("main", ("linalg.transpose",), 2400, 2400),
    ]
    assert (output.ops["linalg.transpose"], output.reasons) == (0, ["marked"])


def test_a_control_function_outranks_growth_even_where_that_backs_up(tmp_path):
    b = Builder()
    w = b.resource(random_bits((1024, 512)))
    t = b.transpose(w)
    text = b.text(w, b.concat([t, t], 0))
    output = fold(tmp_path, text, policy=prefold.Policy(control=lambda tree: tree.ops == ("linalg.transpose",) or None))
    assert (output.ops["linalg.transpose"], output.reasons) == (0, ["growth"])


BODY = """linalg.map ins(%w : tensor<2xf32>) outs(%w : tensor<2xf32>) (%x: f32, %init: f32) {
  %y = math.exp %x MARK : f32
  linalg.yield %y : f32 }"""
BRANCH = """scf.execute_region -> tensor<2xf32> {
  %y = math.exp %w MARK : tensor<2xf32>
  scf.yield %y : tensor<2xf32> }"""


@pytest.mark.parametrize("op", [BODY, BRANCH, "func.call @callee(%w) : (tensor<2xf32>) -> tensor<2xf32>"])
@pytest.mark.parametrize(("mark", "filters"), [("{prefold.keep}", ()), ("", (prefold.Filter(op="math.exp"),))])
def test_to_keep_an_op_keeps_what_holds_or_calls_it(tmp_path, op, mark, filters):
    text = f"""func.func @callee(%x: tensor<2xf32>) -> tensor<2xf32> {{
      %y = math.exp %x MARK : tensor<2xf32>
      return %y : tensor<2xf32> }}
    func.func @main() -> tensor<2xf32> {{
      %w = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
      %r = {op}
      return %r : tensor<2xf32> }}"""
    output = fold(tmp_path, text.replace("MARK", mark), policy=prefold.Policy(keep=filters))
    assert (output.results, set(output.reasons)) == ([None], {"marked"})


def test_a_mark_on_a_function_covers_its_ops(tmp_path):
    text = TWO.replace("xf32> {\n", "xf32> attributes {prefold.keep} {\n", 1)
    output = fold(tmp_path, text)
    assert (output.ops["arith.negf"], output.reasons, output.results != [None]) == (1, ["marked"], True)


def test_only_the_callees_of_folded_calls_go(tmp_path):
    callee = "func.func private @f() -> i32 { %x = arith.constant 1 : i32\n return %x : i32 }"
    caller = "func.func @main() -> i32 { %x = call @f() : () -> i32\n return %x : i32 }"
    assert fold(tmp_path, f"module @a {{ {callee} {caller} }} module @b {{ {callee} }}").text.count("@f") == 1
