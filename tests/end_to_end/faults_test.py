"""Whatever goes wrong around a run, the output is the old one or the whole new one, and nothing is left behind."""

import os
import random
import select
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import prefold
from tests.support.builder import Builder, random_bits
from tests.support.folding import COMMAND, run, to_bytecode

W = random_bits((1500, 1000))
ENDLESS = """func.func @main() -> i64 {
  %one = arith.constant 1 : i64
  %r = scf.while (%i = %one) : (i64) -> i64 {
    %more = arith.cmpi ne, %i, %one : i64
    %always = arith.constant true
    scf.condition(%always) %i : i64
  } do { ^bb0(%j: i64):
    %k = arith.addi %j, %one : i64
    scf.yield %k : i64 }
  return %r : i64 }"""


@pytest.fixture
def files(tmp_path):
    builder, module, output = Builder(), tmp_path / "in.mlir", tmp_path / "out.mlir"
    module.write_text(builder.text(builder.transpose(builder.resource(W))))
    output.write_bytes(b"old")
    yield module, output
    assert not list(tmp_path.glob(".*"))


def start(*arguments, **options):
    return subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_signal_at_any_moment(files, number):
    module, output = files
    began, new = time.monotonic(), run(module).stdout
    seconds, moments = time.monotonic() - began, random.Random(number)
    for _ in range(8):
        output.write_bytes(b"old")
        process = start(module, "-o", output, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        time.sleep(moments.uniform(0.6, 1.1) * seconds)
        process.send_signal(number)
        process.communicate()
        assert output.read_bytes() in (b"old", new)


def children_of(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


def test_a_kill_leaves_no_worker(tmp_path):
    (tmp_path / "in.mlir").write_text(ENDLESS)
    (tmp_path / "policy.toml").write_text(f"loop_trips = {1 << 60}\nwork_steps = {1 << 60}")
    process = start(tmp_path / "in.mlir", "--policy", tmp_path / "policy.toml")
    while not children_of(process):
        assert process.poll() is None
        time.sleep(0.001)
    worker = os.pidfd_open(int(children_of(process)[0]))
    process.kill()
    process.communicate()
    assert select.select([worker], [], [], 30)[0]


def test_two_runs_on_one_output(files, tmp_path):
    module, output = files
    commands = [[module], [module, "--mlir-print-op-generic"]]
    expected = [run(*command).stdout for command in commands]
    for _ in range(3):
        processes = [start(*command, "-o", output) for command in commands]
        assert [(process.communicate(), process.returncode)[1] for process in processes] == [0, 0]
        assert output.read_bytes() in expected


def test_devices(files):
    module, _ = files
    assert run(module, "-o", os.devnull).returncode == 0
    assert Path(os.devnull).is_char_device()
    full = run(module, "-o", "/dev/full")
    assert (full.returncode, full.stderr) == (1, "/dev/full: error: cannot write the file: No space left on device\n")


def test_a_reader_that_leaves(files):
    process = start(files[0], stdout=subprocess.PIPE)
    process.stdout.read(10)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("<stdout>: error: cannot write the file: Broken pipe\n", 1)


@pytest.mark.parametrize(
    ("stream", "arguments", "status"),
    [(0, ["-"], 1), (1, ["IN"], 1), (2, ["IN", "-o", "OUT"], 0), (1, ["IN", "-o", "OUT"], 0)],
)
def test_a_closed_stream(files, stream, arguments, status):
    module, output = files
    words = [{"IN": module, "OUT": output}.get(word, word) for word in arguments]
    done = run(*words, preexec_fn=lambda: os.close(stream))
    assert done.returncode == status
    assert output.read_bytes() == (b"old" if status else run(module).stdout)


def test_a_folder_that_cannot_be_written(files):
    done = run(files[0], "-o", "/proc/sys/out.mlir")
    assert done.returncode == 1 and "/proc/sys/out.mlir: error: cannot write the file" in done.stderr


@pytest.mark.parametrize("suffix", [".mlir", ".mlirbc"])
@pytest.mark.parametrize("transposed", [True, False])
@pytest.mark.parametrize("change", ["shrinks", "empties", "is rewritten"])
def test_an_input_that_changes_while_it_is_mapped(tmp_path, suffix, transposed, change):
    builder, module, output = Builder(), tmp_path / f"in{suffix}", tmp_path / "out.mlirbc"
    weight, small = builder.resource(W), builder.transpose(builder.inline(np.eye(2, 3, dtype="f4")))
    text = builder.text(builder.transpose(weight) if transposed else weight, small)
    module.write_text(text) if suffix == ".mlir" else to_bytecode(text, module)
    os.utime(module, (0, 0))
    size = module.stat().st_size

    def control(tree):
        with module.open("r+b") as file:
            file.seek(size // 2)
            file.write(b"00") if change == "is rewritten" else file.truncate(0 if change == "empties" else None)

    with pytest.raises(prefold.PrefoldError, match=f"in{suffix}:0:0: error: the file changed"):
        prefold.fold_file(module, output, policy=prefold.Policy(control=control))
    assert list(tmp_path.iterdir()) == [module]


def test_an_input_that_is_replaced_by_renaming_is_still_read_whole(files, tmp_path):
    module, output = files
    expected = run(module).stdout

    def control(tree):
        (tmp_path / "new").write_text("")
        (tmp_path / "new").replace(module)

    prefold.fold_file(module, output, policy=prefold.Policy(control=control))
    assert output.read_bytes() == expected


def test_no_output_overwrites_the_settings(files, tmp_path):
    (policy := tmp_path / "policy.toml").write_text("")
    assert run(files[0], "-o", policy, "--policy", policy).returncode == 1
    assert policy.read_text() == ""


def test_a_crash_is_an_error(files):
    _, output = files
    fifo = output.with_name("fifo")
    os.mkfifo(fifo)
    process = start(fifo, "-o", output)
    with fifo.open("wb"):  # returns once prefold has started to read
        process.send_signal(signal.SIGSEGV)
        assert "fifo:0:0: error: MLIR or prefold crashed" in process.communicate()[1]
    assert (process.returncode, output.read_bytes()) == (1, b"old")


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_a_redirected_stream_is_added_to(files, name):
    module, output = files
    with output.open("ab") as file:
        subprocess.run([*COMMAND, module, "-o", name], stdout=file, check=True)
    assert output.read_bytes() == b"old" + run(module).stdout


def test_eliding_does_not_overwrite_an_input_that_is_redirected(files):
    module, size = files[0], files[0].stat().st_size
    with module.open("rb") as file:
        assert run("-", "-o", module, "--mlir-elide-resource-strings-if-larger=0", stdin=file).returncode == 2
    assert module.stat().st_size == size


def test_a_caller_that_ignores_its_children(files):
    earlier = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        assert prefold.fold_file(*files).folded
    finally:
        signal.signal(signal.SIGCHLD, earlier)


def test_a_caller_that_cannot_fork(files, monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    assert prefold.fold_file(*files).folded
