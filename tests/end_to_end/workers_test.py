"""No hang, and no output that depends on the machine."""

import os
import resource
import signal
import subprocess
import threading

import numpy as np
import pytest

import prefold
from tests.support.folding import COMMAND, fold, run

LOOP = """func.func @main() -> i32 {
  %one = arith.constant 1 : i32
  %six = arith.constant 6 : i32
  %r = scf.for %i = %one to %six step %one iter_args(%p = %one) -> i32 : i32 {
    %q = arith.muli %p, %i : i32
    scf.yield %q : i32 }
  return %r : i32 }"""


def downstream(name, stage):
    prefold.register_dialect(prefold.Dialect(name, [stage], bool))
    return f"""func.func @main() -> i32 {{
      %w = arith.constant 2 : i32 %r = "{name}.twice"(%w) : (i32) -> i32 return %r : i32 }}"""


def spin(module):
    while True:
        pass


def test_a_lowering_that_spins_is_ended_and_named(tmp_path):
    (tmp_path / "in.mlir").write_text(downstream("spins", spin))
    (tree,) = prefold.fold_file(tmp_path / "in.mlir", tmp_path / "out.mlir").kept
    assert "'spins.twice' never ends" in tree.explanation


def raising(error):
    def stage(module):
        raise error

    return stage


@pytest.mark.parametrize(
    ("name", "stage", "message"),
    [
        ("hungry", raising(MemoryError()), "out of memory"),
        ("killed", lambda module: os.kill(os.getpid(), signal.SIGKILL), "out of memory"),
        ("llvm_like", lambda module: (os.write(2, b"LLVM ERROR: out of memory\n"), os.abort()), "out of memory"),
        ("opens", raising(OSError(24, os.strerror(24))), "out of file descriptors"),
    ],
)
def test_a_shortage_in_the_worker_is_an_error(tmp_path, name, stage, message):
    (tmp_path / "in.mlir").write_text(downstream(name, stage))
    with pytest.raises(prefold.PrefoldError, match=message):
        prefold.fold_file(tmp_path / "in.mlir", tmp_path / "out.mlir")
    assert not (tmp_path / "out.mlir").exists()


def limited(kind, limit):
    return lambda: resource.setrlimit(kind, (limit, limit))


def test_with_few_descriptors_a_run_folds_or_says_so(tmp_path):
    (tmp_path / "in.mlir").write_text(LOOP)
    outcomes = set()
    for limit in range(5, 14):
        done = run(tmp_path / "in.mlir", preexec_fn=limited(resource.RLIMIT_NOFILE, limit))
        outcomes.add(done.returncode)
        assert "open files" in done.stderr or "descriptors" in done.stderr if done.returncode else b"120" in done.stdout
    assert outcomes == {0, 1}


def test_compiled_code_that_runs_out_of_memory_is_an_error(tmp_path):
    type = "tensor<1000000000xi32>"
    (tmp_path / "in.mlir").write_text(
        f"""func.func @main() -> i32 {{
          %at = arith.constant 999 : index
          %r = scf.execute_region -> i32 {{
            %all = tensor.generate {{ ^bb0(%i: index):
              %n = arith.index_cast %i : index to i32 tensor.yield %n : i32 }} : {type}
            %some = tensor.extract %all[%at] : {type}
            %from = arith.index_cast %some : i32 to index
            %x = tensor.extract %all[%from] : {type}
            scf.yield %x : i32 }}
          return %r : i32 }}"""
    )
    done = run(tmp_path / "in.mlir", preexec_fn=limited(resource.RLIMIT_DATA, 2 << 30))
    assert (done.returncode, done.stdout, "out of memory" in done.stderr) == (1, b"", True)


def doubling(levels, type, first):
    functions = [f"func.func private @f0(%a: {type}) -> {type} {{ %r = {first} : {type} return %r : {type} }}"]
    for n in range(levels):
        calls = f"%b = call @f{n}(%a) : ({type}) -> {type} %c = call @f{n}(%b) : ({type}) -> {type}"
        functions.append(f"func.func private @f{n + 1}(%a: {type}) -> {type} {{ {calls} return %c : {type} }}")
    start = f"arith.constant {'dense<[1, 2]>' if 'tensor' in type else 1} : {type}"
    main = f"%a = {start} %r = call @f{levels}(%a) : ({type}) -> {type} return %r : {type}"
    return "\n".join([*functions, f"func.func @main() -> {type} {{ {main} }}"])


def test_calls_that_double_at_each_level(tmp_path):
    step = "arith.constant 3 : i32 %unused = arith.constant 0"
    text = doubling(20, "i32", step).replace("return %r : i32 }", "%s = arith.addi %a, %r : i32 return %s : i32 }", 1)
    fold(tmp_path, text).assert_returns(np.array(1 + 3 * 2**20, "i4"))
    fold(tmp_path, doubling(15, "tensor<2xi32>", "stablehlo.negate %a")).assert_returns(np.array([1, 2], "i4"))
    few_steps = prefold.Policy(work_steps=1 << 24)
    (tmp_path / "in.mlir").write_text(doubling(60, "i32", "arith.muli %a, %a"))
    assert [tree.reason for tree in prefold.fold_file(tmp_path / "in.mlir", os.devnull, policy=few_steps).kept] == [
        "work"
    ]


_BESIDE_MATMULS = """
import os, sys, threading
import numpy as np
import prefold

def multiply():
    a = np.ones((300, 300))
    while True:
        a @ a

os.register_at_fork(before=lambda: os._exit(3))
threading.Thread(target=multiply, daemon=True).start()
for _ in range(3):
    assert len(prefold.fold_file(sys.argv[1], os.devnull).folded) == 1
os._exit(0)
"""


def test_a_caller_with_a_thread_inside_numpy_never_forks(tmp_path):
    (tmp_path / "in.mlir").write_text(LOOP)
    subprocess.run([COMMAND[0], "-c", _BESIDE_MATMULS, tmp_path / "in.mlir"], check=True, timeout=120)


def test_a_caller_with_threads_keeps_its_own_dialects(tmp_path):
    factor = 2

    def twice(op):
        return prefold.from_text(op, f"%c = arith.constant {factor} : i32 %r = arith.muli %0, %c : i32 return %r : i32")

    text, done = downstream("threaded", prefold.rewriting({"threaded.twice": twice})), threading.Event()
    (other := threading.Thread(target=done.wait)).start()
    try:
        fold(tmp_path, text).assert_returns(np.array(4, "i4"))
    finally:
        done.set()
        other.join()
