"""A depfile names all that was read, as Make reads it."""

import os
import shlex
import subprocess
from pathlib import Path

import prefold

MODULE = """func.func private @f(i32) -> i32
func.func private @g(i32) -> i32
func.func @main() -> i32 { %a = arith.constant 1 : i32
  %b = call @f(%a) : (i32) -> i32 %c = call @g(%b) : (i32) -> i32 return %c : i32 }"""


def test_sources_headers_and_python_modules(tmp_path):
    files = {
        "my $model #1.mlir": MODULE,
        "policy.toml": "",
        "routines.toml": '[routine.f]\nsources = ["f.c"]\nincludes = ["é d"]\n[routine.g]\npython = "mine:g"',
        "f.c": '#include "step.h"\nvoid f(int a, int *b) { *b = a + STEP; }',
        "é d/step.h": "#define STEP 1",
        "mine.py": "import numpy\nfrom other import g",
        "other.py": "def g(a): return a",
    }
    (tmp_path / "é d").mkdir()
    for name, text in {**files, "unused.py": ""}.items():
        (tmp_path / name).write_text(text)
    module, policy, routines = (tmp_path / name for name in list(files)[:3])
    report = prefold.fold_file(module, tmp_path / "out", policy=policy, routines=routines, depfile=tmp_path / "out.d")
    target, *inputs = shlex.split(
        (tmp_path / "out.d").read_text().replace("\\\n", "").replace("$$", "$").split("\n")[0]
    )
    assert (len(report.folded), target) == (1, f"{tmp_path}/out:")
    assert {path for path in inputs if path.startswith(str(tmp_path))} == {str(tmp_path / name) for name in files}


def test_make_reads_names_with_a_percent_sign(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("50%.mlir").write_text("")
    prefold.fold_file("50%.mlir", "100%.mlir", depfile="out.d")
    Path("Makefile").write_text("include out.d\n100\\%.mlir:\n\ttouch $@\n")

    def is_current():
        return {0: True, 1: False}[subprocess.run(["make", "--question", "100%.mlir"]).returncode]

    assert is_current()
    os.utime("100%.mlir", (0, 0))
    assert not is_current()
    os.remove("50%.mlir")
    assert not is_current()
