"""Times whole processes on one module, in turns, so that every tool meets the same machine."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmark.peers import Peers

_MOST_SECONDS = 120
_START = "from torch_mlir import ir; ir.Context()"
# The goal: prefold takes at most this many times as long as these two together.
_FLOOR, _GOAL = ("cp", "start the bindings"), 1.3
_API = "import sys, prefold; prefold.fold_file(*sys.argv[1:])"


class Sample(NamedTuple):
    seconds: float
    peak_mib: float


def measure(command: list[str]) -> Sample | str:
    """A failure gives the end of what the command printed."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log)
        (limit := threading.Timer(_MOST_SECONDS, os.kill, [process.pid, signal.SIGKILL])).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        limit.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        if not process.returncode:
            return Sample(seconds, usage.ru_maxrss / 1024)
        if seconds >= _MOST_SECONDS:
            return f"was stopped after {_MOST_SECONDS} seconds"
        log.seek(0)
        return f"failed: {' '.join(log.read(200).decode(errors='replace').split())}"


def _commands(module: Path, output: Path, peers: Peers) -> dict[str, list[str] | str]:
    """A string says why a tool is left out."""
    onnx = module.with_name(module.name.partition(".")[0] + ".onnx")
    absent = "not installed; see --peers"
    return {
        "prefold": [sys.executable, "-m", "prefold", str(module), "-o", str(output)],
        "prefold.fold_file": [sys.executable, "-c", _API, str(module), str(output)],
        "cp": ["cp", "--reflink=never", "--", str(module), str(output)],
        "start the bindings": [sys.executable, "-c", _START],
        "IREE": peers.iree(module, output) or absent,
        "ONNX Runtime": (peers.onnx_runtime(onnx, output) or absent) if onnx.exists() else f"no {onnx.name} beside it",
    }


def compare(module: Path, peers: Peers, runs: int, rivals: Mapping[str, list[str]] | None = None) -> None:
    """`rivals` take the place of IREE and ONNX Runtime. Each gets the output's path as a last argument."""
    with module.open("rb") as file:
        suffix = ".mlirbc" if file.read(4) == b"ML\xefR" else ".mlir"
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "output" + suffix)
        commands = _commands(module.absolute(), output, peers)
        if rivals:
            del commands["IREE"], commands["ONNX Runtime"]
            commands |= {name: [*command, str(output)] for name, command in rivals.items()}
        seconds = time_in_turns(f"{module.name}, {module.stat().st_size / 1e6:.1f} MB", commands, output, runs)
    if seconds.keys() >= set(_FLOOR):
        floor = sum(seconds[name] for name in _FLOOR)
        print(
            f"{'limit':18}{_GOAL * floor:9.3f}  {_GOAL}x cp and start; prefold takes {seconds['prefold'] / floor:.2f}x"
        )


def time_in_turns(title: str, commands: dict[str, list[str] | str], output: Path, runs: int) -> dict[str, float]:
    """Prints a table, and returns the median seconds. The other commands are measured against the first, prefold's."""
    samples: dict[str, list[Sample]] = {name: [] for name in commands}
    for _ in range(runs + 1):
        for name, command in commands.items():
            result = command if isinstance(command, str) else measure(command)
            output.unlink(missing_ok=True)
            if isinstance(result, str):
                commands[name] = result
            else:
                samples[name].append(result)
    first = next(iter(commands))
    if isinstance(commands[first], str):
        sys.exit(f"bench: error: prefold {commands[first]}")

    print(f"\n{title}, median of {runs}")
    print(f"{'':18}{'seconds':>9}{'range':>14}{'peak MiB':>10}{'time / first':>16}{'memory / first':>18}")
    ours = Sample(*map(median, zip(*samples[first][1:], strict=True)))
    medians = {}
    for name, command in commands.items():
        if isinstance(command, str):
            print(f"{name:18}  {command}")
            continue
        times, peaks = zip(*samples[name][1:], strict=True)
        seconds, peak, spread = median(times), median(peaks), f"{min(times):.2f}-{max(times):.2f}"
        ratios = f"{seconds / ours.seconds:15.1f}x{peak / ours.peak_mib:17.1f}x"
        print(f"{name:18}{seconds:9.3f}{spread:>14}{peak:10.0f}{ratios}", flush=True)
        medians[name] = seconds
    return medians
