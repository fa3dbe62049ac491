"""Folding in two steps, and trees that stay at load time."""

import numpy as np
import pytest

import prefold
from tests.support.builder import Builder, random_bits, random_layout_op
from tests.support.folding import fold
from tests.support.running import assert_same_bits, execute
from tests.support.structured import normal
from tests.support.weights import GlobalsBuilder

W = normal((20, 30))
ZEROS = "dense<0.0> : tensor<30x20xf32>"
INITIALIZER = "@{}() attributes {{prefold.initializer}}"


def statuses(output):
    return sorted(tree.status for tree in output.report.trees)


@pytest.mark.parametrize("seed", range(12))
def test_two_steps_give_the_values_of_one(tmp_path, seed):
    b, rng = Builder(), np.random.default_rng(seed)
    values = [b.resource(random_bits((6, 10, 4), "i32", seed))]
    for _ in range(6):
        values.append(random_layout_op(b, values[rng.integers(len(values))], rng))
    text, expected = b.text(*values[1:]), [value.array for value in values[1:]]
    hoisted = fold(tmp_path, text, passes="hoist", policy="all")
    assert set(statuses(hoisted)) == {"hoisted"} and hoisted.blobs.keys() <= b.blobs.keys()
    if "pack" not in text:
        assert_same_bits(execute(hoisted.text), expected)
    for source, passes in (hoisted.text, "eval-globals"), (text, "hoist,eval-globals"):
        evaluated = fold(tmp_path, source, passes=passes, policy="all")
        assert set(statuses(evaluated)) == {"folded"} and evaluated.ops["func.func"] == 1
        assert "mutable" not in evaluated.text
        assert_same_bits(execute(evaluated.text), expected)


def test_hoisting_needs_no_data(tmp_path):
    b = GlobalsBuilder()
    t = b.transpose(b.extern("w", W))
    output = fold(tmp_path, b.text(t), passes="hoist,eval-globals")
    (tree,) = output.report.trees
    assert tree.status == "hoisted" and tree.reason is None and "--parameters" in tree.explanation
    assert_same_bits(execute(output.text, parameters=b.parameters), [W.T])


def test_hoisting_stops_where_folding_would(tmp_path):
    b = Builder()
    wide = b.broadcast(b.transpose(b.resource(W)), 0, 4)
    output = fold(tmp_path, b.text(wide), passes="hoist")
    assert [(tree.status, tree.ops) for tree in output.report.trees] == [
        ("hoisted", ("linalg.transpose",)),
        ("kept", ("linalg.broadcast",)),
    ]
    assert output.reasons == ["broadcast"]
    assert_same_bits(execute(output.text), [wide.array])


def test_initializers_are_evaluated_in_dependency_order(tmp_path):
    b = GlobalsBuilder()
    b.globals += [
        f"ml_program.global private mutable @{n} : tensor<{t}xf32>" for n, t in [("a", "30x20"), ("b", "600")]
    ]
    b.store("b", flat := b.reshape(b.load("a", W.T, "global_load"), [600]))
    b.function(INITIALIZER.format("second"))
    b.store("a", b.transpose(b.own("w", W)))
    b.function(INITIALIZER.format("first"))
    output = fold(tmp_path, b.text(b.load("b", flat.array, "global_load")), passes="eval-globals")
    assert list(output.blobs.values()) == [flat.array.tobytes()]
    assert (output.ops["func.func"], output.ops["ml_program.global"]) == (1, 1)


@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_long_chain_of_initializers_gives_its_last_value(tmp_path, is_reversed):
    b, links = GlobalsBuilder(), 60
    b.globals += [f"ml_program.global private mutable @g{n} : tensor<20x30xf32>" for n in range(links + 1)]
    for n in reversed(range(links)) if is_reversed else range(links):
        before = b.load(f"g{n}", np.roll(W, n, 0), "global_load")
        b.store(
            f"g{n + 1}",
            b.concat([b.slice(before, [19, 0], [1, 30], [1, 1]), b.slice(before, [0, 0], [19, 30], [1, 1])], 0),
        )
        b.function(INITIALIZER.format(f"link{n}"))
    b.store("g0", b.own("w", W))
    b.function(INITIALIZER.format("first"))
    last = np.roll(W, links, 0)
    output = fold(tmp_path, b.text(b.load(f"g{links}", last, "global_load")), passes="eval-globals")
    assert list(output.blobs.values()) == [last.tobytes()] and output.ops["func.func"] == 1


def test_an_initializer_keeps_what_it_cannot_settle(tmp_path):
    b = GlobalsBuilder()
    b.globals += [f"ml_program.global private mutable @{name}({ZEROS}) : tensor<30x20xf32>" for name in "ab"]
    b.store("a", b.transpose(b.own("w", W)))
    b.store("b", b.transpose(b.own("state", W + 1, "public mutable")))
    b.function(INITIALIZER.format("init"))
    text = b.text(b.load("a", W.T, "global_load"), b.load("b", W.T, "global_load"))
    output = fold(tmp_path, text, passes="eval-globals")
    assert output.ops["ml_program.global_store"] == output.ops["linalg.transpose"] == 1
    assert_same_bits(execute(output.text), [W.T, W.T + 1])


def test_a_first_value_that_an_initializer_reads_is_not_replaced(tmp_path):
    b = GlobalsBuilder()
    b.globals.append("ml_program.global private mutable @old(dense<0.0> : tensor<20x30xf32>) : tensor<20x30xf32>")
    b.store("old", b.own("w", W, "private mutable"))
    b.store("w", b.inline(W + 1))
    b.function(INITIALIZER.format("init"))
    text = b.text(b.load("old", W, "global_load"), b.load("w", W, "global_load"))
    assert_same_bits(execute(fold(tmp_path, text, passes="fold,eval-globals").text), execute(text))


def test_nothing_is_hoisted_out_of_a_function_that_an_initializer_calls(tmp_path):
    b = GlobalsBuilder()
    b.globals.append(f"ml_program.global private mutable @a({ZEROS}) : tensor<30x20xf32>")
    b.function("private @make() -> tensor<30x20xf32>", b.transpose(b.extern("w", W)))
    b.store("a", b.emit(W.T, "func.call @make() : () -> tensor<30x20xf32>"))
    b.function(INITIALIZER.format("init"))
    output = fold(tmp_path, b.text(b.load("a", W.T, "global_load")), passes="hoist")
    assert not output.report.hoisted
    assert_same_bits(execute(output.text, parameters=b.parameters), [W.T])


@pytest.mark.parametrize(
    "naming", ["{callees = [@make]}", "<{plan = {first = @make}}>", "{plan = #npu.plan<@make>}", "{through = @table}"]
)
def test_nothing_is_hoisted_out_of_a_function_that_an_initializer_names(tmp_path, naming):
    b = GlobalsBuilder()
    b.globals.append(f"ml_program.global private mutable @a({ZEROS}) : tensor<30x20xf32>")
    b.function("private @make() -> tensor<30x20xf32>", b.transpose(b.extern("w", W)))
    b.globals.append('"npu.table"() {sym_name = "table", entry = @make} : () -> ()')
    b.store("a", b.emit(W.T, f'"npu.launch"() {naming} : () -> tensor<30x20xf32>'))
    b.function(INITIALIZER.format("init"))
    assert not fold(tmp_path, b.text(b.load("a", W.T, "global_load")), passes="hoist").report.hoisted


def test_a_tree_that_can_fail_is_not_hoisted_out_of_a_branch(tmp_path):
    text = """func.func @main(%c: i1, %x: tensor<2xi32>) -> tensor<2xi32> {
      %r = scf.if %c -> tensor<2xi32> {
        %a = arith.constant dense<[1, 0]> : tensor<2xi32>
        %q = arith.divsi %a, %a : tensor<2xi32>
        scf.yield %q : tensor<2xi32>
      } else { scf.yield %x : tensor<2xi32> }
      return %r : tensor<2xi32> }"""
    assert fold(tmp_path, text, passes="hoist").reasons == ["undefined"]
    assert statuses(fold(tmp_path, text.replace("divsi", "muli"), passes="hoist")) == ["hoisted"]


def three_trees(mark=""):
    b, narrow = Builder(), random_bits((20, 30), "i8")
    early, late = b.transpose(b.resource(W)), b.emit(-W, f"arith.negf {b.inline(W).name} {mark} : tensor<20x30xf32>")
    wide = b.emit(narrow.astype("f4"), f"arith.sitofp {b.resource(narrow)} to tensor<20x30xf32>")
    return b.text(early, late, wide), [early.array, late.array, wide.array]


@pytest.mark.parametrize("passes", ["fold", "hoist,eval-globals", "fold,hoist,eval-globals"])
@pytest.mark.parametrize(
    ("mark", "policy"),
    [
        ("{prefold.hoist}", prefold.Policy()),
        ("", prefold.Policy(hoist=(prefold.Filter(op="arith.negf", function="main"),))),
        (
            "",
            prefold.Policy(
                control=lambda tree: "hoist" if (tree.function, *tree.ops) == ("main", "arith.negf") else None
            ),
        ),
    ],
)
def test_the_policy_chooses_among_three_times(tmp_path, passes, mark, policy):
    text, expected = three_trees(mark)
    output = fold(tmp_path, text, passes=passes, policy=policy)
    times = {"linalg.transpose": "folded", "arith.negf": "hoisted", "arith.sitofp": "kept"}
    assert {tree.ops[-1]: tree.status for tree in output.report.trees} == times
    assert "hoisted 1, kept 1" in str(output.report)
    assert_same_bits(execute(output.text), expected)


def test_a_rule_can_send_its_trees_to_load_time(tmp_path):
    (policy := tmp_path / "policy.toml").write_text('load_time = ["widening"]')
    text, expected = three_trees()
    output = fold(tmp_path, text, policy=policy)
    assert [tree.ops for tree in output.report.hoisted] == [("arith.sitofp",)] and not output.report.kept
    assert_same_bits(execute(output.text), expected)
    planned = prefold.fold_file(tmp_path / "in.mlir", policy=policy, dry_run=True)
    assert [tree.status for tree in planned.trees] == ["folded", "folded", "hoisted"]

    policy.write_text('load_time = ["assert"]')
    with pytest.raises(prefold.PrefoldError, match=r"policy.toml:1:1: .*some of broadcast"):
        fold(tmp_path, text, policy=policy)


def test_an_unknown_pass_is_bad_usage(tmp_path):
    with pytest.raises(ValueError, match="did you mean 'eval-globals'"):
        fold(tmp_path, "", passes="hoist, eval_globals")


@pytest.mark.parametrize("passes", ["hoist", "hoist,eval-globals"])
def test_scalars_and_dynamic_shapes_get_static_tensors(tmp_path, passes):
    text = """func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %nine = arith.constant 9.0 : f32
      %three = math.sqrt %nine : f32
      %w = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
      %d = tensor.cast %w : tensor<2xf32> to tensor<?xf32>
      %n = arith.negf %d : tensor<?xf32>
      %c0 = arith.constant 0 : index
      %y = tensor.insert %three into %x[%c0] : tensor<?xf32>
      %r = arith.addf %y, %n : tensor<?xf32>
      return %r : tensor<?xf32> }"""
    output = fold(tmp_path, text, passes=passes)
    assert output.ops["ml_program.global"] == 2 and not output.report.kept
    assert_same_bits(execute(output.text, np.zeros(2, "f4")), [np.array([2, -2], "f4")])
