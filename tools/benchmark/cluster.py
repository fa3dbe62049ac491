"""Times a compute-heavy fold on one and on two single-thread Dask workers."""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmark.modules import time_in_turns
from benchmark.workloads import write_module

_SIZE, _FUNCTIONS = 4096, ["math.sin", "math.erf", "math.tanh", "math.atan"] * 6


def compare(runs: int) -> None:
    from distributed import LocalCluster

    type, names = f"tensor<{_SIZE}x{_SIZE}xf32>", ["w", *(f"v{n}" for n in range(1, len(_FUNCTIONS))), "r"]
    ops = "\n".join(f"%{y} = {f} %{x} : {type}" for f, x, y in zip(_FUNCTIONS, names, names[1:], strict=False))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        module, output = Path(folder, "in.mlirbc"), Path(folder, "out.mlirbc")
        write_module(
            module, {"w": np.random.default_rng(0).standard_normal((_SIZE, _SIZE), np.float32)}, "f32", type, ops
        )
        command = [sys.executable, "-m", "prefold", str(module), "-o", str(output)]
        commands: dict[str, list[str] | str] = {}
        for name, count in ("two workers", 2), ("one worker", 1):
            cluster = LocalCluster(
                n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
            )
            commands[name] = [*command, "--scheduler", stack.enter_context(cluster).scheduler_address]
        commands |= {"two threads": [*command, "--jobs=2"], "one thread": [*command, "--jobs=1"]}
        time_in_turns(f"{len(_FUNCTIONS)} library functions on {_SIZE}x{_SIZE} f32", commands, output, runs)
