"""A real scheduler and workers on loopback give the bytes of a local run."""

import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from distributed import Client

import prefold
from tests.support.archives import save
from tests.support.builder import Builder, random_bits
from tests.support.folding import COMMAND, run
from tests.support.structured import named, normal
from tests.support.weights import GlobalsBuilder


def start(*arguments):
    options = "--host", "127.0.0.1", "--no-dashboard"
    return subprocess.Popen([sys.executable, "-m", "dask", *arguments, *options], stderr=subprocess.DEVNULL)


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Cluster:
    def __init__(self):
        self.address = f"tcp://127.0.0.1:{(port := unused_port())}"
        self.scheduler = start("scheduler", "--port", str(port), "--dashboard-address", "127.0.0.1:0")
        self.client, self.workers = Client(self.address, timeout=60), []

    def fill(self):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < 2:
            self.workers.append(start("worker", self.address, "--nthreads", "1", "--no-nanny"))
        self.client.wait_for_workers(2, timeout=60)

    def tasks_done(self):
        return list(self.client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    def wait_until_busy(self):
        deadline = time.monotonic() + 60
        while sum(bool(tasks) for tasks in self.client.processing().values()) < 2:
            assert time.monotonic() < deadline


@pytest.fixture(scope="module")
def started():
    cluster = Cluster()
    yield cluster
    cluster.client.close()
    for process in *cluster.workers, cluster.scheduler:
        process.kill()
        process.wait()


@pytest.fixture
def cluster(started):
    started.fill()
    return started


def product(b, size):
    x, zeros = b.resource(normal((size, size))), np.zeros((size, size), "f4")
    squares = b.emit(zeros, f"math.sin {x}")
    for _ in range(6):
        squares = b.emit(zeros, f"math.tan {squares}")
    return named(b, "matmul", [x, x], squares, zeros)


@pytest.mark.parametrize("output", ["out.mlir", "out.mlirbc"])
def test_the_same_bytes(tmp_path, cluster, output):
    b, large = Builder(), normal((900, 700))
    quantised = b.emit(large.astype("i1"), f"arith.fptosi {b.resource(large)} to tensor<900x700xi8>")
    divisors = b.resource(np.arange(large.size, dtype="i4")[::-1] % 500_000)
    undefined = b.emit(divisors.array, f"arith.divsi {divisors.name}, {divisors}")
    padded = b.pad(b.transpose(b.inline(large)), [1, 2], [3, 4], np.float32(1))
    (source := tmp_path / "in.mlir").write_text(b.text(b.transpose(quantised), padded, undefined, product(b, 300)))
    local = prefold.fold_file(source, tmp_path / output)
    expected, before = (tmp_path / output).read_bytes(), sum(cluster.tasks_done())
    assert prefold.fold_file(source, tmp_path / output, scheduler=cluster.address) == local
    assert (tmp_path / output).read_bytes() == expected and sum(cluster.tasks_done()) > before
    assert [tree.reason for tree in local.kept] == ["undefined"] and len(os.listdir(tmp_path)) == 2


def test_a_pack_from_standard_input(tmp_path, cluster):
    b = GlobalsBuilder()
    text = b.text(b.transpose(b.extern("w", random_bits((2000, 1000)))), b.resource(random_bits((900, 900))))
    options = "-", "--parameters", save(tmp_path / "model.safetensors", b.parameters), "--export-parameters"
    local = run(*options, tmp_path / "local.gguf", input=text.encode())
    remote = run(*options, tmp_path / "remote.gguf", "--scheduler", cluster.address, input=text.encode())
    assert (remote.returncode, remote.stdout, remote.stderr) == (0, local.stdout, local.stderr)
    assert (tmp_path / "remote.gguf").read_bytes() == (tmp_path / "local.gguf").read_bytes()


@pytest.fixture
def slow_run(tmp_path, cluster):
    b = Builder()
    (source := tmp_path / "in.mlir").write_text(b.text(product(b, 2000)))
    command = [*COMMAND, source, "-o", tmp_path / "remote.mlirbc", "--scheduler", cluster.address]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        cluster.wait_until_busy()
        yield process


def test_a_worker_is_killed_part_way(tmp_path, cluster, slow_run):
    cluster.workers[0].kill()
    cluster.workers[0].wait()
    assert slow_run.poll() is None and slow_run.wait(120) == 0
    prefold.fold_file(tmp_path / "in.mlir", tmp_path / "local.mlirbc")
    assert (tmp_path / "remote.mlirbc").read_bytes() == (tmp_path / "local.mlirbc").read_bytes()


def test_an_interrupt_leaves_no_file(tmp_path, slow_run):
    slow_run.send_signal(signal.SIGINT)
    assert slow_run.wait(60) == 130 and b"Traceback" not in slow_run.stderr.read()
    assert os.listdir(tmp_path) == ["in.mlir"]


def test_bad_use(tmp_path):
    (source := tmp_path / "in.mlir").write_text("")
    assert run(source, "--scheduler", "tcp://127.0.0.1:1").returncode == 2
    for address in f"tcp://127.0.0.1:{unused_port()}", "pigeon://":
        done = run(source, "-o", tmp_path / "out.mlir", "--scheduler", address)
        assert done.returncode == 1 and f"{address}: error: cannot reach the scheduler" in done.stderr
