"""The command: its streams, exit codes and files."""

import os
import resource
import stat
import subprocess
import sys
import threading

import numpy as np
import pytest

from tests.support.builder import Builder, random_bits
from tests.support.folding import COMMAND, MLIR, Output, run, to_bytecode

W = random_bits((200, 300))


@pytest.fixture
def module(tmp_path):
    builder, path = Builder(), tmp_path / "modèle 1.mlir"
    path.write_text(builder.text(builder.transpose(builder.resource(W))))
    return path


@pytest.mark.parametrize("bytecode_in", [False, True])
@pytest.mark.parametrize("bytecode_out", [False, True])
def test_pipes(tmp_path, module, bytecode_in, bytecode_out):
    source = to_bytecode(module.read_text(), tmp_path / "in") if bytecode_in else module
    done = run("-", *["--emit-bytecode"] * bytecode_out, input=source.read_bytes())
    assert (done.returncode, done.stdout.startswith(b"ML\xefR")) == (0, bytecode_out)
    assert done.stderr == "prefold: folded 1 tree (240.0 kB), kept 0; constants 240.0 kB -> 240.0 kB\n"
    (tmp_path / "out").write_bytes(done.stdout)
    Output(tmp_path / "out").assert_returns(W.T)


def test_in_place_through_a_link_keeps_the_link_and_the_mode(tmp_path, module):
    link = tmp_path / "link.mlir"
    link.symlink_to(module)
    module.chmod(0o600)
    assert run(link, "-o", link).returncode == 0
    assert link.is_symlink()
    assert stat.S_IMODE(module.stat().st_mode) == 0o600
    Output(module).assert_returns(W.T)


def test_a_fifo_is_written_not_replaced(tmp_path, module):
    fifo, received = tmp_path / "fifo", []
    os.mkfifo(fifo)
    reader = threading.Thread(target=lambda: received.append(fifo.read_bytes()))
    reader.start()
    run(module, "-o", fifo)
    reader.join()
    assert fifo.is_fifo()
    assert received == [run(module).stdout]


def test_an_empty_file_is_an_empty_module():
    assert run("-", input=b"").stdout.split() == [b"module", b"{", b"}"]


def test_bad_files_exit_1(tmp_path, module):
    for arguments, message in [
        ([tmp_path / "absent"], "absent:0:0: error: cannot read the file: No such file"),
        ([tmp_path], "error: cannot read the file: Is a directory"),
        ([module, "-o", tmp_path / "absent" / "out"], "out: error: cannot write the file: No such file"),
        ([module, "-o", tmp_path], "error: cannot write the file: Is a directory"),
        ([module, "--bindings", "no_such_bindings"], "error: cannot load the MLIR bindings"),
    ]:
        done = run(*arguments)
        assert (done.returncode, done.stdout) == (1, b"")
        assert message in done.stderr


@pytest.mark.parametrize("option", [["--jobs", "0"], ["--alignment", "24"], ["--report", "r.txt"], ["--what"]])
def test_bad_usage_exits_2(module, option):
    assert run(module, *option).returncode == 2


def test_a_write_that_fails_leaves_the_old_output(tmp_path, module):
    output = tmp_path / "out.mlir"
    output.write_text("earlier")
    done = run(module, "-o", output, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999)))
    assert (done.returncode, output.read_text()) == (1, "earlier")
    assert sorted(tmp_path.iterdir()) == [module, output]


def peak_mib(*arguments):
    """Measured from a small process, because a child starts with its parent's peak."""
    script = "import os, subprocess, sys; print(os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss)"
    done = subprocess.run([sys.executable, "-c", script, *COMMAND, *arguments], capture_output=True, text=True)
    assert "folded 1 tree" in done.stderr
    return int(done.stdout) / 1024


def test_memory_does_not_grow_with_the_tensor(tmp_path, module):
    builder, array = Builder(), np.arange(1 << 26, dtype="i4").reshape(8192, 8192)
    text = builder.text(builder.transpose(builder.emit(array, "arith.constant dense<0> : tensor<8192x8192xi32>")))
    with MLIR.context(), open(tmp_path / "big.mlirbc", "wb") as file:
        big = MLIR.ir.Module.parse(text)
        constant = big.body.operations[0].regions[0].blocks[0].operations[0]
        constant.attributes["value"] = MLIR.ir.DenseResourceElementsAttr.get_from_buffer(
            array, "w", constant.result.type
        )
        big.operation.write_bytecode(file)
    baseline = peak_mib(module, "-o", tmp_path / "small.mlirbc")
    assert peak_mib(tmp_path / "big.mlirbc", "-o", tmp_path / "out.mlirbc") < baseline + 110
    assert np.ascontiguousarray(array.T).tobytes() in (tmp_path / "out.mlirbc").read_bytes()
