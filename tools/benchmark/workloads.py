"""Arithmetic on weights, as a module and as plain NumPy.

`workloads NAME write FOLDER` makes the inputs, and `workloads NAME numpy FOLDER OUTPUT` is the rival.
"""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Workload(NamedTuple):
    shapes: dict[str, tuple[int, ...]]  # of its f32 inputs
    result: str
    ops: str
    numpy: Callable[..., Any]


_WORKLOADS = {
    "quantise": Workload(
        {"w": (16384, 16384), "scale": (16384, 1)},
        "tensor<16384x16384xi8>",
        """%low = arith.constant -127.0 : f32
        %high = arith.constant 127.0 : f32
        %r = linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [
              affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, 0)>, affine_map<(i, j) -> (i, j)>]}
            ins(%w, %scale : tensor<16384x16384xf32>, tensor<16384x1xf32>) outs(%empty : tensor<16384x16384xi8>) {
          ^bb0(%x: f32, %s: f32, %unread: i8):
            %scaled = arith.divf %x, %s : f32
            %whole = math.roundeven %scaled : f32
            %above = arith.maximumf %whole, %low : f32
            %within = arith.minimumf %above, %high : f32
            %y = arith.fptosi %within : f32 to i8
            linalg.yield %y : i8
        } -> tensor<16384x16384xi8>""",
        lambda w, scale: np.clip(np.rint(w / scale), -127, 127).astype(np.int8),
    ),
    "merge": Workload(
        {"w": (4096, 4096), "b": (4096, 16), "a": (16, 4096)},
        "tensor<4096x4096xf32>",
        """%zero = arith.constant 0.0 : f32
        %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
        %delta = linalg.matmul ins(%b, %a : tensor<4096x16xf32>, tensor<16x4096xf32>)
            outs(%zeros : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
        %r = arith.addf %w, %delta : tensor<4096x4096xf32>""",
        lambda w, b, a: w + b @ a,
    ),
}


def write_module(path: Path, arrays: Mapping[str, Any], element: str, result: str, ops: str) -> None:
    """Bytecode in which each array is a resource with its key's name, and @main returns the `%r` of `ops`."""
    from torch_mlir import ir

    types = {key: f"tensor<{'x'.join(map(str, array.shape))}x{element}>" for key, array in arrays.items()}
    constants = "".join(f"%{key} = arith.constant dense_resource<__elided__> : {type}\n" for key, type in types.items())
    with ir.Context() as context, path.open("wb") as file:
        context.allow_unregistered_dialects = True
        module = ir.Module.parse(f"func.func @main() -> {result} {{ {constants}{ops}\nreturn %r : {result} }}")
        for op, (key, array) in zip(module.body.operations[0].regions[0].blocks[0], arrays.items(), strict=False):
            op.attributes["value"] = ir.DenseResourceElementsAttr.get_from_buffer(array, key, op.result.type)
        module.operation.write_bytecode(file)


def _write(name: str, folder: Path) -> None:
    workload, rng = _WORKLOADS[name], np.random.default_rng(0)
    arrays = {key: rng.standard_normal(shape, np.float32) for key, shape in workload.shapes.items()}
    ops = f"%empty = tensor.empty() : {workload.result}\n{workload.ops}"
    write_module(folder / f"{name}.mlirbc", arrays, "f32", workload.result, ops)
    for key, array in arrays.items():
        np.save(folder / key, array)


def _with_numpy(name: str, folder: Path, output: str) -> None:
    workload = _WORKLOADS[name]
    workload.numpy(*(np.load(folder / f"{key}.npy", mmap_mode="r") for key in workload.shapes)).tofile(output)


if __name__ == "__main__":
    if sys.argv[2] == "write":
        _write(sys.argv[1], Path(sys.argv[3]))
    else:
        _with_numpy(sys.argv[1], Path(sys.argv[3]), sys.argv[4])
