"""--dry-run and the progress bar."""

import io
import os
import pty
import subprocess
import time

import numpy as np

from prefold.progress import ProgressBar
from tests.support.builder import Builder, random_bits
from tests.support.folding import COMMAND, run
from tests.support.structured import generic


def test_a_dry_run_explains_and_writes_nothing(tmp_path):
    b = Builder()
    w, zero = b.resource(random_bits((20, 30))), b.inline(np.zeros(2, "i4"))
    quotient = b.emit(zero.array, f'arith.divsi {zero.name}, {zero} loc("\\1B[2J":3:4)')
    (tmp_path / "in.mlir").write_text(b.text(b.broadcast(b.transpose(w), 0, 9), quotient))
    done = run(tmp_path / "in.mlir", "--dry-run", "-o", tmp_path / "out.mlir")
    _, folded, undefined, _, broadcast, advice = done.stdout.decode().splitlines()
    assert folded.split() == ["folded", "-", "2.4", "kB", "2.4", "kB", f"{tmp_path}/in.mlir:6:9", "linalg.transpose"]
    assert broadcast.split()[:2] == ["kept", "broadcast"]
    assert "prefold.fold" in advice
    assert undefined.endswith("\\x1b[2J:3:4  arith.divsi")
    assert not (tmp_path / "out.mlir").exists()


def test_a_dry_run_counts_the_results_that_it_would_store():
    b = Builder()
    done = run("-", "--dry-run", input=b.text(b.transpose(b.resource(random_bits((20, 30))))).encode())
    assert "constants 2.4 kB -> 2.4 kB" in done.stderr


def test_a_dry_run_evaluates_nothing_large(tmp_path):
    b, huge = Builder(), np.broadcast_to(np.zeros((), "i4"), (80_000, 80_000))
    x = b.resource(random_bits((80_000,), "i32"))
    table = generic(b, "ij", "", [(x, "i"), (x, "j")], (b.empty(huge), "i, j"), "%r = arith.divui %x0, %x1 : i32")
    done = run("-", "--dry-run", "--policy=all", input=b.text(table).encode())
    assert "folded 1 tree (25.6 GB)" in done.stderr


def test_the_bar_waits_then_draws_then_clears(monkeypatch):
    now, screen = [0.0], io.StringIO()
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    bar = ProgressBar(screen)
    bar("writing", 0.1, False)
    assert screen.getvalue() == ""
    now[0] = 3.0
    bar("writing", 0.5, False)
    bar("writing", 1, True)
    assert screen.getvalue() == f"\rwriting [{'#' * 15}{'.' * 15}]  50% 3 s\x1b[K\r\x1b[K"


def test_the_bar_shows_only_on_a_terminal():
    b = Builder()
    text = b.text(b.transpose(b.resource(random_bits((20, 30))))).encode()
    at_once = "import prefold.cli, prefold.progress; prefold.progress._QUIET_SECONDS = 0; prefold.cli.main()"
    command, (screen, terminal) = [COMMAND[0], "-c", at_once, "-"], pty.openpty()
    subprocess.run(command, input=text, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    assert b"writing [" in os.read(screen, 4096)
    assert b"writing [" not in subprocess.run(command, input=text, capture_output=True, check=True).stderr
