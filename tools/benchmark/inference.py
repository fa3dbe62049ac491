"""What folding buys: the time of one inference, unfolded and under each preset, on two back ends."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from benchmark.peers import Peers

_PRESETS = ["default", "keep-layout"]
_IREE_HOST = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]


def _output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=True).stdout


def _plain(runs: int, module: Path) -> float:
    return float(_output(sys.executable, "-m", "benchmark.plain_lowering", module, str(runs)))


def _iree(tools: tuple[Path, Path], flags: list[str], runs: int, module: Path) -> float:
    from benchmark.signature import iree_call

    compiler, timer = tools
    with tempfile.TemporaryDirectory() as folder:
        compiled = Path(folder, "model.vmfb")
        _output(compiler, module, *_IREE_HOST, *flags, "-o", compiled)
        call = [f"--module={compiled}", *iree_call(module)]
        timing = [f"--benchmark_repetitions={runs}", "--benchmark_format=json", "--time_unit=ms"]
        results = json.loads(_output(timer, "--device=local-sync", *call, *timing))["benchmarks"]
    return float(median(result["real_time"] for result in results if result["run_type"] == "iteration")) / 1e3


def _row(time: Callable[[Path], float], modules: list[Path]) -> str:
    try:
        return "".join(f"{time(module) * 1e3:14.2f}" for module in modules)
    except subprocess.CalledProcessError as error:
        return f"  failed: {' '.join(error.stderr[-200:].split())}"


def compare(module: Path, peers: Peers, runs: int) -> None:
    back_ends: dict[str, Callable[[Path], float]] = {"plain loops": partial(_plain, runs)}
    if tools := peers.iree_tools():
        back_ends["IREE"] = partial(_iree, tools, [], runs)
        back_ends["IREE, data tiling"] = partial(_iree, tools, ["--iree-opt-data-tiling"], runs)
    with tempfile.TemporaryDirectory() as folder:
        folded = [Path(folder, f"{preset}.mlirbc") for preset in _PRESETS]
        for preset, path in zip(_PRESETS, folded, strict=True):
            if subprocess.run(
                [sys.executable, "-m", "prefold", f"--policy={preset}", "-o", path, "--", module]
            ).returncode:
                sys.exit(1)
        print(f"\n{module.name}, milliseconds for one inference on one thread, median of {runs}")
        print(f"{'':18}" + "".join(f"{name:>14}" for name in ["unfolded", *_PRESETS]))
        for name, time in back_ends.items():
            print(f"{name:18}{_row(time, [module.absolute(), *folded])}", flush=True)
    if not tools:
        print(f"{'IREE':18}  not installed; see --peers")
