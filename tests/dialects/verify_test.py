"""--verify asks a dialect's reference, so it catches what the lowering and both engines agree on."""

import numpy as np
import pytest

import prefold
from prefold_core.dialects.registry import find_dialect
from prefold_core.dialects.rewriting import renamed
from prefold_core.references import stablehlo
from tests.support.builder import blob_text, trailer
from tests.support.folding import fold

T = "tensor<3xf32>"


def module(op):
    return f"""func.func @main() -> {T} {{
      %w = stablehlo.constant dense<[0.25, -1.5, 3.0]> : {T}
      %a = arith.addf %w, %w : {T}
      %r = stablehlo.{op} %a : {T}
      return %r : {T} }}"""


@pytest.mark.parametrize(("op", "wrong"), [("floor", "ceil"), ("sine", "tanh")])
def test_a_planted_correction_is_caught(tmp_path, monkeypatch, op, wrong):
    rows, name = find_dialect("stablehlo").table._rows, f"stablehlo.{op}"
    monkeypatch.setitem(rows, name, rows[name]._replace(correction=renamed(f"stablehlo.{wrong}")))
    assert fold(tmp_path, module(op)).report.folded
    with pytest.raises(
        prefold.PrefoldError, match=rf"in.mlir:4:12: error: --verify failed: in '{name}', element \[0\]"
    ):
        fold(tmp_path, module(op), verify=True)


def test_the_report_says_what_checked_each_tree(tmp_path):
    report = fold(tmp_path, module("sine"), verify=True).report
    ((verified, checked_by, caveat),) = [(tree.verified, tree.checked_by, tree.caveat) for tree in report.folded]
    assert (verified, set(checked_by), caveat) == (True, {stablehlo.REFERENCE.name, "jit"}, None)
    assert f"1 by {stablehlo.REFERENCE.name}" in str(report)


@pytest.mark.parametrize(
    ("change", "caveat"), [({"is_installed": lambda: False}, "is not installed"), ({"most_steps": 2}, "too large for")]
)
def test_the_summary_says_why_no_reference_did(tmp_path, monkeypatch, change, caveat):
    monkeypatch.setattr(stablehlo, "REFERENCE", stablehlo.REFERENCE._replace(**change))
    report = fold(tmp_path, module("sine"), verify=True).report
    assert (report.folded[0].checked_by, caveat in str(report)) == (("jit",), True)


def test_the_summary_gives_the_reason_for_an_unverified_tree(tmp_path):
    text = """func.func @main() -> tensor<2xi8> {
      %w = arith.constant dense<[1, 2]> : tensor<2xi24>
      %r = arith.trunci %w : tensor<2xi24> to tensor<2xi8>
      return %r : tensor<2xi8> }"""
    report = fold(tmp_path, text, verify=True).report
    assert "verified 0 of 1; 1 unverified: the JIT cannot take it: compiled code would pad" in str(report)


def test_resources_with_like_names_in_several_callees(tmp_path):
    type, names = "tensor<2xi32>", ["w", "w_1", "w_2", "w_1_1"]
    data = {name: np.array([10**n, 2 * 10**n], "i4") for n, name in enumerate(names)}
    functions = [
        f"""func.func private @f{n}() -> {type} {{
          %a = arith.constant dense_resource<w> : {type} %b = arith.constant dense_resource<{name}> : {type}
          %r = arith.addi %a, %b : {type} return %r : {type} }}"""
        for n, name in enumerate(names)
    ]
    calls, types = " ".join(f"%r{n} = call @f{n}() : () -> {type}" for n in range(4)), ", ".join([type] * 4)
    main = f"func.func @main() -> ({types}) {{ {calls} return %r0, %r1, %r2, %r3 : {types} }}"
    text = "\n".join([*functions, main]) + trailer(**{name: blob_text(array) for name, array in data.items()})
    fold(tmp_path, text, verify=True).assert_returns(*(data["w"] + data[name] for name in names))
