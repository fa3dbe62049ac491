"""Times the repacking of archives in which every matrix is transposed, beside `cp`."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmark.modules import time_in_turns

# A decoder's attention and feed-forward weights: 0.8 GB for each layer.
_LAYER = [(4096, 4096)] * 4 + [(11008, 4096)] * 2 + [(4096, 11008)]
_ARCHIVES = {"One layer": _LAYER, "Ten layers": _LAYER * 10, "One tensor": [(32000, 16384)]}


def _write_archive(path: Path, shapes: list[tuple[int, int]]) -> None:
    header, end = {}, 0
    for number, (rows, columns) in enumerate(shapes):
        header[f"w{number}"] = {
            "dtype": "F32",
            "shape": [rows, columns],
            "data_offsets": [end, end + 4 * rows * columns],
        }
        end += 4 * rows * columns
    text, noise = json.dumps(header).encode(), np.random.default_rng(0).bytes((1 << 24) + 4)
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for at in range(0, end, len(noise)):
            file.write(noise[: end - at])


def _module(shapes: list[tuple[int, int]]) -> str:
    text = ""
    for number, (rows, columns) in enumerate(shapes):
        source, result = f"tensor<{rows}x{columns}xf32>", f"tensor<{columns}x{rows}xf32>"
        text += f"""ml_program.global private @w{number}(#ml_program.extern : {source}) : {source}
        func.func @f{number}() -> {result} {{
          %w = ml_program.global_load_const @w{number} : {source}
          %e = tensor.empty() : {result}
          %t = linalg.transpose ins(%w : {source}) outs(%e : {result}) permutation = [1, 0]
          return %t : {result}
        }}\n"""
    return text


def compare(runs: int) -> None:
    for title, shapes in _ARCHIVES.items():
        with tempfile.TemporaryDirectory() as folder:
            module, archive, pack = (Path(folder, name) for name in ("in.mlir", "in.safetensors", "out.safetensors"))
            module.write_text(_module(shapes))
            _write_archive(archive, shapes)
            options = "--parameters", str(archive), "--export-parameters", str(pack)
            commands: dict[str, list[str] | str] = {
                "prefold": [sys.executable, "-m", "prefold", str(module), "-o", f"{folder}/out.mlir", *options],
                "cp": ["cp", "--reflink=never", "--", str(archive), str(pack)],
            }
            time_in_turns(f"{title}, {archive.stat().st_size / 1e9:.1f} GB", commands, pack, runs)
