"""IREE's globals, initializers and named parameters, compiled and run by IREE. `.ci/run` installs it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import prefold

TOOLS = Path(sys.executable).parent
W, OWN = np.random.default_rng(0).standard_normal((2, 20, 30), np.float32)
HOST = (
    "--iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu --iree-llvmcpu-target-cpu=generic"
)

TEXT = f"""util.global private @w = #flow.parameter.named<"net"::"layer.w"> : tensor<20x30xf32>
func.func @main() -> (tensor<30x20xf32>, tensor<20x30xf32>) {{
  %w = util.global.load @w : tensor<20x30xf32>
  %e = tensor.empty() : tensor<30x20xf32>
  %t = linalg.transpose ins(%w : tensor<20x30xf32>) outs(%e : tensor<30x20xf32>) permutation = [1, 0]
  %own = arith.constant dense_resource<own> : tensor<20x30xf32>
  return %t, %own : tensor<30x20xf32>, tensor<20x30xf32>
}}
{{-# dialect_resources: {{ builtin: {{ own: "0x04000000{OWN.tobytes().hex()}" }} }} #-}}"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_file({"layer.w": W}, "model.safetensors")


def fold(text, **options):
    Path("in.mlir").write_text(text)
    prefold.fold_file("in.mlir", "out.mlir", bindings="iree.compiler", **options)
    return Path("out.mlir").read_text()


def assert_runs(pack):
    subprocess.run([TOOLS / "iree-compile", "out.mlir", *HOST.split(), "-o", "m.vmfb"], check=True)
    flags = (
        f"--module=m.vmfb --device=local-sync --function=main --parameters=net={pack} --output=@t.npy --output=@o.npy"
    )
    subprocess.run([TOOLS / "iree-run-module", *flags.split()], check=True)
    assert (np.load("t.npy").tobytes(), np.load("o.npy").tobytes()) == (W.T.tobytes(), OWN.tobytes())


@pytest.mark.parametrize("passes", ["fold", "hoist,eval-globals"])
@pytest.mark.parametrize("pack", ["pack.safetensors", "pack.gguf"])
def test_a_new_pack(pack, passes):
    text = fold(TEXT, parameters="model.safetensors", export_parameters=pack, passes=passes)
    assert text.count('#flow.parameter.named<"net"::') == 2
    assert not any(word in text for word in ("linalg.transpose", "dense_resource", "util.initializer", '"layer.w"'))
    assert_runs(pack)


def test_hoisting_uses_its_initializer_op():
    initializer = fold(TEXT, passes="hoist").partition("util.initializer")[2].partition("util.return")[0]
    assert "linalg.transpose" in initializer
    assert_runs("model.safetensors")


def test_a_key_that_another_op_names_stays_in_the_pack():
    other = """util.func public @other() -> tensor<20x30xf32> {
      %w = flow.tensor.constant #flow.parameter.named<"net"::"layer.w"> : tensor<20x30xf32>
      util.return %w : tensor<20x30xf32> }\n"""
    fold(other + TEXT, parameters="model.safetensors", export_parameters="pack.safetensors")
    assert load_file("pack.safetensors")["layer.w"].tobytes() == W.tobytes()


@pytest.mark.parametrize("traits", ["private", "private mutable"])
def test_a_global_whose_address_is_taken_is_no_constant(traits):
    other = "util.initializer { %p = util.global.address @w : !util.ptr<tensor<20x30xf32>>\n util.return }\n"
    text = TEXT.replace("private @w", f"{traits} @w").replace("func.func", other + "func.func")
    assert "linalg.transpose" in fold(text, parameters="model.safetensors", export_parameters="pack.gguf")


def test_only_one_scope_is_bound():
    text = 'util.global @v = #flow.parameter.named<"adapter"::"layer.w"> : tensor<7xf32>\n' + TEXT
    with pytest.raises(prefold.PrefoldError, match="--parameter-scope: one of 'adapter', 'net'"):
        fold(text, parameters="model.safetensors")
    folded = fold(text, parameters="model.safetensors", export_parameters="pack.gguf", parameter_scope="net")
    assert "linalg.transpose" not in folded and '"adapter"::"layer.w"' in folded


def test_a_torch_program():
    text = """util.global private @w = #flow.parameter.named<"net"::"layer.w"> : tensor<20x30xf32>
    func.func @main() -> !torch.vtensor<[30,20],f32> {
      %w = util.global.load @w : tensor<20x30xf32>
      %v = torch_c.from_builtin_tensor %w : tensor<20x30xf32> -> !torch.vtensor<[20,30],f32>
      %t = torch.aten.t %v : !torch.vtensor<[20,30],f32> -> !torch.vtensor<[30,20],f32>
      return %t : !torch.vtensor<[30,20],f32> }"""
    assert "torch.aten.t" not in fold(text, parameters="model.safetensors", export_parameters="pack.safetensors")
    assert [array.tobytes() for array in load_file("pack.safetensors").values()] == [W.T.tobytes()]


def test_a_new_key_takes_the_scope_of_a_constant_op():
    text = TEXT.partition("\n")[2].replace(
        "util.global.load @w", 'flow.tensor.constant #flow.parameter.named<"net"::"layer.w">'
    )
    folded = fold(text, parameters="model.safetensors", export_parameters="new.safetensors")
    assert ('"net"::"own"' in folded, '"model"' in folded) == (True, False)
    assert set(load_file("new.safetensors")) == {"layer.w", "own"}


def test_a_dialect_is_lowered_and_verified_with_the_default_bindings():
    Path("in.mlir").write_text("""func.func @main() -> tensor<2xi1> {
      %w = stablehlo.constant dense<[true, false]> : tensor<2xi1>
      %r = stablehlo.add %w, %w : tensor<2xi1> return %r : tensor<2xi1> }""")
    (tree,) = prefold.fold_file("in.mlir", "out.mlir", bindings="iree.compiler", verify=True).trees
    assert (tree.verified, tree.caveat, "[true, false]" in Path("out.mlir").read_text()) == (True, None, True)
