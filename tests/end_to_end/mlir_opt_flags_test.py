"""The flags that test suites rely on. The expected behaviour is that of mlir-opt 22."""

import json
import re

import pytest

import prefold
from tests.support.folding import MLIR, run

PART = """func.func @f() -> i32 {{
  %a = arith.constant {} : i32
  %b = arith.muli %a, %a : i32
  return %b : i32
}}
"""
RESOURCES = """module attributes {a.w = dense_resource<w> : tensor<2xi16>} {}
{-# dialect_resources: { builtin: { w: "0x0200000001000200" } }, external_resources: { e: { b: true } } #-}"""


@pytest.mark.parametrize("flag", ["--split-input-file", "-split-input-file"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_part_is_folded_alone(tmp_path, flag, newline):
    text = "// -----\n".join(
        [PART.format(3), RESOURCES + "\n", PART.format(4), RESOURCES.replace("0100", "0900") + "\n"]
    )
    done = run("-", flag, "--report", tmp_path / "r.json", input=text.replace("\n", newline).encode())
    parts = done.stdout.decode().split("// -----\n")
    assert [re.search(r'constant (\d+)|"0x02000000(..)', part)[0] for part in parts] == [
        *["constant 9", '"0x0200000001', "constant 16", '"0x0200000009']
    ]
    trees = json.loads((tmp_path / "r.json").read_text())["trees"]
    assert [tree["location"] for tree in trees] == ["<stdin>:3:8", "<stdin>:12:8"]


def test_a_bad_part_does_not_stop_the_others(tmp_path):
    text = "// -----\n".join([PART.format("x"), PART.format(5), '{-# dialect_resources: { builtin: { w: "0xZ']).encode()
    done = run("-", "--split-input-file", input=text)
    assert done.returncode == 1
    assert re.findall(r"^<stdin>:(\d+):\d+: error", done.stderr, re.MULTILINE) == ["2", "13"]
    assert [b"constant 25" in part for part in done.stdout.split(b"// -----\n")] == [False, True, False]
    assert run("-", "--split-input-file", "-o", tmp_path / "out", input=text).returncode == 1
    assert not list(tmp_path.iterdir())


def test_generic_form_and_unregistered_dialects():
    text = PART.format(3).replace("return", '"npu.use"(%b) : (i32) -> () return')
    done = run("-", "-allow-unregistered-dialect", "--mlir-print-op-generic", input=text.encode())
    with MLIR.context():
        expected = MLIR.ir.Module.parse(run("-", input=text.encode()).stdout).operation.get_asm(
            print_generic_op_form=True
        )
    assert done.stdout.decode().strip() == expected.strip()


@pytest.mark.parametrize(("length", "kept"), [(0, []), (3, []), (4, ["b"]), (19, ["b"]), (20, ["w", "b"])])
def test_eliding_counts_characters(length, kept):
    done = run("-", f"--mlir-elide-resource-strings-if-larger={length}", input=RESOURCES.encode())
    assert re.findall(r"^ {6}(\w): ", done.stdout.decode(), re.MULTILINE) == kept
    assert b"dense_resource<w>" in done.stdout


def test_options_that_would_lose_data_are_refused(tmp_path):
    (module := tmp_path / "in.mlir").write_text(RESOURCES)
    for options in (
        ["-o", module, "--mlir-elide-resource-strings-if-larger=0"],
        ["--split-input-file", "--emit-bytecode"],
        ["-o", tmp_path / "out", "--depfile", module],
    ):
        assert run(module, *options).returncode == 2
    assert module.read_text() == RESOURCES


def test_version_and_help():
    assert run("--version").stdout.decode() == f"prefold {prefold.__version__}\n"
    assert b"examples:\n  prefold model.mlirbc" in run("--help").stdout
