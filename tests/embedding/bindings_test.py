"""Folding in the caller's own context. PREFOLD_BINDINGS names the namespace; this file needs nothing else."""

import gc
import os
import re
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest

import prefold

NAMESPACE = os.environ.get("PREFOLD_BINDINGS", "torch_mlir")
ir, PassManager = import_module(f"{NAMESPACE}.ir"), import_module(f"{NAMESPACE}.passmanager").PassManager
W = np.arange(200 * 300, dtype="f4").reshape(200, 300)

TEXT = f"""func.func @main(%x: tensor<4x300xf32>, %y: tensor<4x200xf32>) -> (tensor<4x200xf32>, tensor<3x4xi1>) {{
  %w = arith.constant dense_resource<w> : tensor<200x300xf32>
  %e = tensor.empty() : tensor<300x200xf32>
  %t = linalg.transpose ins(%w : tensor<200x300xf32>) outs(%e : tensor<300x200xf32>) permutation = [1, 0]
  %half = arith.constant 0.5 : f32
  %f = linalg.fill ins(%half : f32) outs(%e : tensor<300x200xf32>) -> tensor<300x200xf32>
  %s = arith.mulf %t, %f : tensor<300x200xf32>
  %r = linalg.matmul ins(%x, %s : tensor<4x300xf32>, tensor<300x200xf32>) outs(%y : tensor<4x200xf32>)
      -> tensor<4x200xf32>
  %m = arith.constant dense<[[1, 0, 0], [1, 1, 0], [0, 0, 0], [0, 0, 1]]> : tensor<4x3xi1>
  %b = tensor.empty() : tensor<3x4xi1>
  %mask = linalg.transpose ins(%m : tensor<4x3xi1>) outs(%b : tensor<3x4xi1>) permutation = [1, 0]
  return %r, %mask : tensor<4x200xf32>, tensor<3x4xi1>
}}
{{-# dialect_resources: {{ builtin: {{ w: "0x04000000{W.tobytes().hex()}" }} }} #-}}"""

LOOP = """func.func @main() -> i32 {
  %one = arith.constant 1 : i32
  %six = arith.constant 6 : i32
  %r = scf.for %i = %one to %six step %one iter_args(%p = %one) -> i32 : i32 {
    %q = arith.muli %p, %i : i32
    scf.yield %q : i32
  }
  return %r : i32
}"""


def assert_folded(text):
    assert not re.search("transpose|arith.mulf|fill", text)
    assert "[[true, true, false, false], [false, true, false, false], [false, false, false, true]]" in text
    assert re.findall(r'(\w+): "0x10000000(\w+)"', text) == [("w_mulf", (W.T / 2).tobytes().hex().upper())]


def test_in_place_with_results_that_outlive_the_call():
    module = ir.Module.parse(TEXT, ir.Context())
    assert len(prefold.fold(module).folded) == 2
    gc.collect()
    overwriting = [np.ones(W.shape, "f4") for _ in range(20)]
    assert module.operation.verify() and overwriting
    assert_folded(str(module))
    assert not prefold.fold(module).folded


def test_a_dry_run_changes_nothing():
    module = ir.Module.parse(TEXT, ir.Context())
    before = str(module)
    assert len(prefold.fold(module, dry_run=True).folded) == 2
    assert str(module) == before


def test_as_a_pass():
    with ir.Context():
        module, manager, folding = ir.Module.parse(TEXT), PassManager(), prefold.as_pass()
        manager.add("cse")
        if NAMESPACE == "mlir":  # LLVM 19 has no Python passes
            with pytest.raises(TypeError, match="no Python passes"):
                manager.add(folding)
            return
        manager.add(folding)
        manager.add("symbol-dce")
        manager.run(module.operation)
        assert len(folding.report.folded) == 2
        assert_folded(str(module))

        with pytest.raises(ir.MLIRError, match="resource 'w' has 239996 bytes"):
            short = ir.Module.parse(TEXT.replace('"0x0400000000000000', '"0x04000000'), ir.Context())
            manager = PassManager(context=short.context)
            manager.add(folding)
            manager.run(short.operation)


def test_two_steps():
    module = ir.Module.parse(TEXT, ir.Context())
    assert len(prefold.fold(module, passes="hoist").hoisted) == 2
    assert module.operation.verify() and "prefold.initializer" in str(module)
    assert len(prefold.fold(module, passes=["eval-globals"]).folded) == 2
    assert module.operation.verify() and "prefold.initializer" not in str(module)
    assert_folded(str(module).replace("@folded_transpose", "").replace("%folded_transpose", ""))


def test_the_jit_and_verify_work():
    for text in LOOP, TEXT:
        module = ir.Module.parse(text, ir.Context())
        report = prefold.fold(module, verify=True)
        assert {tree.verified for tree in report.trees} == {True}
        assert text is TEXT or "arith.constant 120 : i32" in str(module)


def test_evaluate():
    module = ir.Module.parse(LOOP, ir.Context())
    product = module.body.operations[0].regions[0].blocks[0].operations[2].regions[0].blocks[0].operations[0]
    assert prefold.evaluate(product, [6, 7]) == [42]


def test_the_command(tmp_path):
    def run(*arguments, **options):
        command = [sys.executable, "-m", "prefold", "--bindings", NAMESPACE, *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout

    run("-", "-o", tmp_path / "out.mlirbc", input=TEXT)
    assert_folded(run(tmp_path / "out.mlirbc"))


def test_the_structural_passes():
    module = ir.Module.parse(
        """func.func @f(%x: tensor<?xf32>, %v: vector<2x3xf32>, %n: index) -> (index, vector<2x3xf32>, tensor<4xi32>) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %zero = arith.constant 0.0 : f32
          %p = tensor.pad %x low[1] high[2] { ^bb0(%i: index): tensor.yield %zero : f32 }
            : tensor<?xf32> to tensor<?xf32>
          %size = tensor.dim %p, %c0 : tensor<?xf32>
          %flat = vector.shape_cast %v : vector<2x3xf32> to vector<6xf32>
          %r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %flat) -> vector<6xf32> {
            %b = vector.shape_cast %a : vector<6xf32> to vector<2x3xf32>
            %c = arith.addf %b, %b : vector<2x3xf32>
            %d = vector.shape_cast %c : vector<2x3xf32> to vector<6xf32>
            scf.yield %d : vector<6xf32>
          }
          %y = vector.shape_cast %r : vector<6xf32> to vector<2x3xf32>
          %w = arith.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
          %same = arith.muli %size, %c1 : index
          %true = arith.constant true
          cf.cond_br %true, ^end(%same : index), ^other
        ^other:
          cf.br ^end(%n : index)
        ^end(%s: index):
          return %s, %y, %w : index, vector<2x3xf32>, tensor<4xi32>
        }""",
        ir.Context(),
    )
    passes = ["simplify", "resolve-dims", "cancel-pairs", "narrow"]
    assert list(prefold.fold(module, passes=passes, policy=prefold.Policy(small_bytes=4)).rewrites) == passes
    assert module.operation.verify() and not re.search("pad|shape_cast|muli|cond_br", str(module))
