"""The example of a downstream dialect."""

import os
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

import prefold
from prefold_core.dialects.table import Row, Table
from tests.support.folding import fold, run

EXAMPLE = Path("examples/npu_dialect").absolute()
T = "tensor<2xi32>"
ADD = f"%r = arith.addi %0, %1 : {T} return %r : {T}"


def test_an_installed_entry_point(tmp_path):
    points = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]
    metadata = tmp_path / "npu_prefold-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: npu-prefold\n")
    (metadata / "entry_points.txt").write_text(f"[prefold.dialects]\nnpu = {points['prefold.dialects']['npu']}\n")
    path = os.pathsep.join([str(tmp_path), str(EXAMPLE), os.environ["PYTHONPATH"]])
    text = run(EXAMPLE / "model.mlir", "--verify", env=os.environ | {"PYTHONPATH": path}).stdout.decode()
    assert '"npu.weights"() {data = dense<[[1, 4], [2, 5], [3, 6]]> : tensor<3x2xi8>}' in text
    assert ("npu.swap_axes" in text, "npu.upload" in text) == (False, True)


@pytest.mark.parametrize(
    ("name", "stage", "expected"), [("a", lambda m: os.abort(), "crashed"), ("b", "no-such", "no-such")]
)
def test_a_lowering_that_fails_keeps_the_tree(tmp_path, name, stage, expected):
    prefold.register_dialect(prefold.Dialect(name, [stage], lambda op: op.endswith("axes"), f"{name}.weights", "data"))
    output = fold(tmp_path, (EXAMPLE / "model.mlir").read_text().replace("npu.", f"{name}."))
    assert expected in output.report.kept[0].explanation


def test_a_dialect_with_several_constant_ops(tmp_path):
    lowering = [prefold.rewriting({"several.add": lambda op: prefold.from_text(op, ADD)})]
    others = {"several.table": "entries", "several.bias": "data"}
    prefold.register_dialect(
        prefold.Dialect("several", lowering, "several.add".__eq__, "several.weights", "data", other_constants=others)
    )
    text = f"""func.func @main() -> {T} {{
      %w = "several.weights"() {{data = dense<[1, 2]> : {T}}} : () -> {T}
      %t = "several.table"() {{entries = dense<[10, 20]> : {T}}} : () -> {T}
      %b = "several.bias"() {{data = dense<[100, 200]> : {T}}} : () -> {T}
      %s = "several.add"(%t, %w) : ({T}, {T}) -> {T}
      %r = "several.add"(%b, %s) : ({T}, {T}) -> {T}
      return %r : {T} }}"""
    output = fold(tmp_path, text)
    assert f'"several.weights"() {{data = dense<[111, 222]> : {T}}}' in output.text
    assert output.text.count('"several.') == 1


def test_a_wrapper_has_the_row_of_what_it_wraps(tmp_path):
    rows = [Row("add", frozenset(["i32"]), correction=lambda op: prefold.from_text(op, ADD)), Row("sub", frozenset())]
    table = Table(rows, lambda op: op.attributes["wraps"].value if op.name == "wrapper.op" else op.name)
    prefold.register_dialect(prefold.Dialect("wrapper", [table.correct], bool, table=table))
    text = f"""func.func @main() -> ({T}, {T}) {{
      %w = arith.constant dense<[1, 2]> : {T}
      %a = "wrapper.op"(%w, %w) {{wraps = "add"}} : ({T}, {T}) -> {T}
      %b = "wrapper.op"(%w, %w) {{wraps = "sub"}} : ({T}, {T}) -> {T}
      return %a, %b : {T}, {T} }}"""
    output = fold(tmp_path, text)
    assert "dense<[2, 4]>" in output.text and "'sub' on i32" in output.report.kept[0].explanation


def test_a_name_cannot_be_taken_twice():
    with pytest.raises(ValueError, match="already registered"):
        prefold.register_dialect(prefold.Dialect("tosa", [], bool))


def test_ops_that_differ_only_in_their_properties(tmp_path):
    def scale(op):
        factor = re.search(r"by = (\d+)", str(op))[1]
        body = f"%c = arith.constant {factor} : i32 %r = arith.muli %0, %c : i32 return %r : i32"
        return prefold.from_text(op, body)

    prefold.register_dialect(prefold.Dialect("props", [prefold.rewriting({"props.scale": scale})], bool))
    text = """func.func @main() -> (i32, i32) {
      %w = arith.constant 2 : i32
      %a = "props.scale"(%w) <{a = "}> {", by = 10}> : (i32) -> i32
      %b = "props.scale"(%w) <{a = "}> {", by = 1000}> : (i32) -> i32
      return %a, %b : i32, i32 }"""
    fold(tmp_path, text).assert_returns(np.array(20, "i4"), np.array(2000, "i4"))
