"""Routines on the host: the forms that they come in, and their place in trees."""

import ctypes
import os
import subprocess

import numpy as np
import pytest

import prefold
from tests.support.builder import Builder, random_bits
from tests.support.folding import COMMAND, MLIR, Output, fold
from tests.support.routines import CIFACE, TILE, call, declare, module, tile, tile_manifest

ADD = """#include <stdint.h>
void add(const int32_t *from, int32_t amount, int32_t *to) {
  for (int n = 0; n < 100; ++n) to[n] = from[n] + amount;
}"""
W = np.arange(100, dtype="i4")


def adding(amount=5, expected=5):
    b = Builder()
    return module(b, *call(b, "add", [b.resource(W), np.int32(amount)], W + expected))


def test_folds_feed_a_routine_and_its_results_feed_folds(tmp_path):
    b = Builder()
    weights = [b.resource(random_bits((40, 24), element)) for element in ("i8", "f16", "f32")]
    values = [b.reshape(b.transpose(tile(b, b.transpose(w)), [3, 1, 0, 2]), [960]) for w in weights]
    output = fold(tmp_path, module(b, *values), routines=declare(tmp_path, tile_manifest(), tile_c=TILE), verify=True)
    output.assert_returns(*(value.array for value in values))
    assert output.ops["func.func"] == 1
    assert {(tree.engine, tree.verified) for tree in output.report.folded} == {("routine", True)}


def test_routines_and_compiled_loops_take_turns(tmp_path):
    b = Builder()
    value = b.resource(W)
    for _ in range(3):
        (value,) = call(b, "add", [value, np.int32(5)], value.array + 5)
        one, three = (b.emit(W, f"arith.constant {n} : i32").name for n in (1, 3))
        value = b.emit(
            value.array * 4,
            f"""scf.for %i = {one} to {three} step {one} iter_args(%x = {value.name}) -> {value.type} : i32 {{
              %y = arith.addi %x, %x : {value.type}
              scf.yield %y : {value.type} }}""",
        )
    manifest = declare(tmp_path, '[routine.add]\nsources = ["add.c"]', add_c=ADD)
    fold(tmp_path, module(b, value), routines=manifest).assert_returns(value.array)


def test_scalars_by_value_and_several_results_from_cxx(tmp_path):
    code = """#include <cstdint>
    #include <vector>
    #include "factor.h"
    extern "C" void f(const float *x, int8_t a, float b, const int32_t *y, double c, int64_t d,
                      double *sum, int32_t *last) {
      std::vector<double> all(x, x + 100);
      for (int n = 0; n < 100; ++n) sum[n] = all[n] * FACTOR + a + b + c + d + y[n] + SHIFT;
      *last = y[99];
    }"""
    b = Builder()
    operands = [
        b.resource(W.astype("f4")),
        np.int8(-3),
        np.float32(0.5),
        b.inline(W),
        np.float64(0.25),
        np.int64(1 << 40),
    ]
    values = call(b, "f", operands, W * 4.0 - 2.25 + (1 << 40) + 7, np.int32(99))
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers/factor.h").write_text("#define FACTOR 3")
    manifest = '[routine.f]\nsources = ["f.cc"]\nincludes = ["my headers"]\nflags = ["-DSHIFT=7"]'
    output = fold(tmp_path, module(b, *values), routines=declare(tmp_path, manifest, f_cc=code))
    output.assert_returns(*(value.array for value in values))


@pytest.mark.parametrize("file", ["add.o", "libadd.a"])
def test_prebuilt_code(tmp_path, file):
    manifest = declare(tmp_path, f'[routine.add]\nobjects = ["{file}"]', add_c=ADD)
    subprocess.run("cc -fPIC -c add.c && ar rc libadd.a add.o && rm add.c", shell=True, cwd=tmp_path, check=True)
    fold(tmp_path, adding(), routines=manifest).assert_returns(W + 5)


def test_a_python_function(tmp_path):
    b = Builder()
    w = b.resource(random_bits((20, 30), "bf16"))
    values = call(b, "f", [w, np.int32(-1)], np.roll(w.array, -1, 0), np.int64(600))
    code = "import numpy\ndef roll(w, by):\n    print('@prefold is noisy')\n    return numpy.roll(w, by, 0), w.size"
    manifest = declare(tmp_path, '[routine.f]\npython = "vendor:roll"', vendor_py=code)
    fold(tmp_path, module(b, *values), routines=manifest).assert_returns(*(value.array for value in values))


def test_ciface_equals_the_module_run_with_the_routine_linked_in(tmp_path):
    b = Builder()
    w = b.resource(random_bits((9, 31), "i32") >> 8)
    scaled, total = call(b, "f", [w, np.int16(-3)], w.array.T, np.int64(0))
    text = module(b, scaled, total)
    manifest = declare(tmp_path, '[routine.f]\nsources = ["f.c"]\nabi = "ciface"', f_c=CIFACE)
    folded = fold(tmp_path, text, routines=manifest)

    subprocess.run(["cc", "-shared", "-fPIC", f"-I{prefold.include_folder()}", "f.c"], cwd=tmp_path, check=True)
    runtime = MLIR.module("runtime")
    kinds = runtime.make_nd_memref_descriptor(2, ctypes.c_int32), runtime.make_zero_d_memref_descriptor(ctypes.c_int64)
    results = type("Results", (ctypes.Structure,), {"_fields_": list(zip(["scaled", "total"], kinds, strict=True))})()
    with MLIR.context():
        program = MLIR.ir.Module.parse(text)
        MLIR.run_passes(
            """one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map},
            func.func(llvm-request-c-wrappers), convert-to-llvm, reconcile-unrealized-casts""",
            program,
        )
        engine = MLIR.module("execution_engine").ExecutionEngine(program, shared_libs=[str(tmp_path / "a.out")])
        engine.invoke("main", ctypes.pointer(ctypes.pointer(results)))
    folded.assert_returns(np.ctypeslib.as_array(results.scaled.aligned, (31, 9)), np.int64(results.total.aligned[0]))


def vendor(op):
    return f"""func.func @main() -> tensor<100xi32> {{
      %w = stablehlo.constant dense<{W.tolist()}> : tensor<100xi32>
      %r = {op} : (tensor<100xi32>) -> tensor<100xi32>
      return %r : tensor<100xi32>
    }}"""


ROW_MAJOR = "operand_layouts = [dense<0> : tensor<1xindex>], result_layouts = [dense<0> : tensor<1xindex>]"


@pytest.mark.parametrize(
    ("op", "settings", "complaint"),
    [
        ('"dsp.bias"(%w) {by = 5 : i32, other.note = 1}', 'op = "dsp.bias"', None),
        ('"dsp.bias"(%w) {by = 5 : i32, tag = "x"}', 'op = "dsp.bias"\nignore_attributes = ["tag"]', None),
        ('"dsp.bias"(%w) {by = 5 : i32, tag = "x"}', 'op = "dsp.bias"', "would not see the attribute 'tag'"),
        ('"dsp.bias"(%w) {by = "five"}', 'op = "dsp.bias"', "lacks as an integer"),
        ('"dsp.bias"(%w) {by = 5 : i32}', "", "which it does not know"),
        (f'stablehlo.custom_call @"a;b"(%w) {{by = 5 : i32, backend_config = "", {ROW_MAJOR}}}', "", None),
        ('stablehlo.custom_call @"a;b"(%w) {by = 5 : i32, has_side_effect = true}', "", "'has_side_effect'"),
        ('stablehlo.custom_call @"a;b"(%w) {by = 5 : i32, backend_config = "x"}', "", "'backend_config'"),
    ],
)
def test_custom_calls_and_vendor_ops(tmp_path, op, settings, complaint):
    manifest = f'[routine."a;b"]\nsymbol = "add"\nsources = ["add.c"]\nattributes = ["by"]\n{settings}'
    output = fold(tmp_path, vendor(op), routines=declare(tmp_path, manifest, add_c=ADD))
    if complaint:
        assert complaint in output.report.kept[0].explanation
    else:
        output.assert_returns(W + 5)


def test_code_runs_only_if_a_manifest_names_it_and_the_call_folds(tmp_path):
    manifest = declare(tmp_path, '[routine.add]\nsources = ["add.c"]', add_c="#error never built")
    assert fold(tmp_path, adding()).reasons == ["unsupported"]
    assert prefold.fold_file(tmp_path / "in.mlir", routines=manifest, dry_run=True).folded
    keep = prefold.Policy(keep=(prefold.Filter(op="func.call"),))
    assert fold(tmp_path, adding(), routines=manifest, policy=keep).reasons == ["marked"]
    declaration, _, rest = adding().partition("\n")
    body = "func.func private @add(%x: tensor<100xi32>, %y: i32) -> tensor<100xi32> { return %x : tensor<100xi32> }"
    assert declaration.startswith("func.func private @add")
    fold(tmp_path, body + rest, routines=manifest).assert_returns(W)


def test_an_operand_without_a_value_keeps_the_call(tmp_path):
    b = Builder()
    w = b.resource(W)
    values = call(b, "add", [b.emit(W, f"arith.divsi {w.name}, {w}"), np.int32(1)], W)
    manifest = declare(tmp_path, '[routine.add]\nsources = ["add.c"]', add_c=ADD)
    output = fold(tmp_path, module(b, *values), routines=manifest)
    assert (output.reasons, output.ops["func.call"]) == (["undefined"], 1)


def test_in_a_held_module(tmp_path):
    manifest = declare(tmp_path, '[routine.add]\nsources = ["add.c"]', add_c=ADD)
    with MLIR.context():
        program, manager = MLIR.ir.Module.parse(adding()), MLIR.module("passmanager").PassManager()
        manager.add(prefold.as_pass(routines=manifest))
        manager.run(program.operation)
        assert (W + 5).tobytes().hex().upper() in str(program)


def logging_target(folder):
    """Its compiler and its run command note each use."""
    for name, command in ("dsp-cc", 'echo "$@" >> built; exec cc'), ("run", "echo banner; echo >> ran; exec"):
        (folder / name).write_text(f'#!/bin/sh\n{command} "$@"\n')
        (folder / name).chmod(0o755)
    return '[target.dsp]\ncc = "./dsp-cc"\nrun = ["./run"]\n[routine.add]\nsources = ["add.c"]\ntarget = "dsp"\n'


def test_many_calls_share_the_runners_of_a_target_from_the_manifest(tmp_path):
    b = Builder()
    w = b.resource(W)
    values = [call(b, "add", [w, np.int32(n)], W + n)[0] for n in range(50)]
    output = fold(tmp_path, module(b, *values), routines=declare(tmp_path, logging_target(tmp_path), add_c=ADD))
    output.assert_returns(*(value.array for value in values))
    assert (tmp_path / "ran").read_text() == "\n\n"


def test_the_cache_follows_contents(tmp_path):
    code = '#include "extra.h"\n' + ADD.replace("+ amount", "+ amount + EXTRA")
    for name in "first", "second":
        (tmp_path / name).mkdir()
    manifest = declare(tmp_path, logging_target(tmp_path) + 'includes = ["first", "second"]\n', add_c=code)

    def rebuilds(file, text, extra):
        (tmp_path / file).write_text(text)
        os.utime(tmp_path / file, (0, 0))
        (tmp_path / "built").write_text("")
        fold(tmp_path, adding(), routines=manifest).assert_returns(W + 5 + extra)
        return " -o " in (tmp_path / "built").read_text()

    assert rebuilds("second/extra.h", "#define EXTRA 1", 1)
    assert rebuilds("second/extra.h", "#define EXTRA 2", 2)
    assert not rebuilds("second/extra.h", "#define EXTRA 1", 1)
    assert rebuilds("first/extra.h", "#define EXTRA (char)255 / 85", 0)
    assert rebuilds("routines.toml", manifest.read_text() + 'flags = ["-funsigned-char"]', 3)
    assert rebuilds("dsp-cc", (tmp_path / "dsp-cc").read_text().replace("exec cc", "exec cc -fwrapv"), 3)


def test_runs_can_share_a_cold_cache(tmp_path):
    manifest = declare(tmp_path, '[routine.add]\nsources = ["add.c"]', add_c=ADD, in_mlir=adding())
    environment = os.environ | {"PREFOLD_CACHE": str(tmp_path / "cache")}
    command = [*COMMAND, tmp_path / "in.mlir", "--routines", manifest, "-o"]
    runs = [subprocess.Popen([*command, tmp_path / f"{n}.mlir"], env=environment) for n in range(4)]
    assert [run.wait() for run in runs] == [0] * 4
    assert {Output(tmp_path / f"{n}.mlir").results[0] for n in range(4)} == {(W + 5).tobytes()}


def test_the_cache_follows_what_the_assembler_reads(tmp_path):
    table = '__asm__(".data; extra: .incbin \\"extra.bin\\"; .text"); extern char extra[];\n'
    manifest = '[routine.add]\nsources = ["add.c"]'
    manifest = declare(tmp_path, manifest, add_c=table + ADD.replace("+ amount", "+ amount + extra[0]"))
    for extra in 1, 100:
        (tmp_path / "extra.bin").write_bytes(bytes([extra]))
        fold(tmp_path, adding(), routines=manifest).assert_returns(W + 5 + extra)


@pytest.mark.parametrize("listed", [True, False])
def test_the_properties_of_an_unregistered_op_count_as_attributes(tmp_path, listed):
    (tmp_path / "mine.py").write_text("def scale(x, by=1): return x * by")
    manifest = '[routine.scale]\nop = "npu.scale"\npython = "mine:scale"\n' + 'attributes = ["by"]' * listed
    (tmp_path / "routines.toml").write_text(manifest)
    text = """func.func @main() -> (i32, i32) {
      %w = arith.constant 2 : i32
      %a = "npu.scale"(%w) <{by = 10 : i32}> : (i32) -> i32
      %b = "npu.scale"(%w) <{by = 1000 : i32}> : (i32) -> i32
      return %a, %b : i32, i32 }"""
    output = fold(tmp_path, text, routines=tmp_path / "routines.toml")
    assert output.results == ([np.int32(n).tobytes() for n in (20, 2000)] if listed else [None, None])
