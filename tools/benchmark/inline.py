"""Times StableHLO text whose weights are inline, as JAX writes them, with each weight transposed."""

import random
import sys
import tempfile
from pathlib import Path

from benchmark.modules import time_in_turns
from benchmark.peers import Peers

_WEIGHT, _TURNED, _WEIGHT_BYTES = "tensor<1024x2048xf32>", "tensor<2048x1024xf32>", 8 << 20
_USUAL_WEIGHTS = 12


def _write(module: Path, weights: int) -> None:
    generator = random.Random(0)
    with module.open("w") as file:
        file.write(f"func.func @main(%v0: {_TURNED}) -> {_TURNED} {{\n")
        for n in range(weights):
            file.write(f'%w{n} = stablehlo.constant dense<"0x')
            # In pieces, because a child's peak memory starts from its parent's.
            file.writelines(generator.randbytes(1 << 16).hex().upper() for _ in range(_WEIGHT_BYTES >> 16))
            file.write(f'"> : {_WEIGHT}\n')
            file.write(f"%t{n} = stablehlo.transpose %w{n}, dims = [1, 0] : ({_WEIGHT}) -> {_TURNED}\n")
            file.write(f"%v{n + 1} = stablehlo.add %v{n}, %t{n} : {_TURNED}\n")
        file.write(f"return %v{weights} : {_TURNED}\n}}\n")


def compare(peers: Peers, runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        module, output = Path(folder, "in.mlir"), Path(folder, "out.mlir")
        for weights in _USUAL_WEIGHTS, 10 * _USUAL_WEIGHTS:
            _write(module, weights)
            commands: dict[str, list[str] | str] = {
                "prefold": [sys.executable, "-m", "prefold", str(module), "-o", str(output)],
                "cp": ["cp", "--reflink=never", "--", str(module), str(output)],
            }
            if weights == _USUAL_WEIGHTS:
                iree = peers.iree(module, output, ["--iree-stablehlo-input-transformation-pipeline"])
                commands["IREE"] = iree or "not installed; see --peers"
            time_in_turns(f"inline weights, {module.stat().st_size / 1e6:.0f} MB", commands, output, runs)
