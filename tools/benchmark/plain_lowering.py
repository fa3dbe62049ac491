"""`plain_lowering MODULE RUNS` prints the median seconds of one call, compiled as plain loops, on ones."""

import ctypes
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
from torch_mlir import ir
from torch_mlir.execution_engine import ExecutionEngine
from torch_mlir.passmanager import PassManager
from torch_mlir.runtime import get_ranked_memref_descriptor

import prefold_kernels
from benchmark.signature import main_function

_PIPELINE = """builtin.module(convert-elementwise-to-linalg,
    one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map},
    buffer-deallocation-pipeline, convert-bufferization-to-memref, convert-linalg-to-loops,
    func.func(math-expand-ops{ops=fpowi}), expand-strided-metadata, lower-affine, convert-scf-to-cf, arith-expand,
    convert-math-to-llvm, convert-math-to-libm, convert-to-llvm, reconcile-unrealized-casts)"""
_DTYPES = {"i1": "?", "i8": "i1", "i32": "i4", "i64": "i8", "f32": "f4", "f64": "f8"}
_RESULT_BYTES = 1 << 16  # room for the descriptors that it returns


def _seconds(path: Path, runs: int) -> float:
    module = ir.Module.parse(path.read_bytes())
    main = main_function(module)
    main.attributes["llvm.emit_c_interface"] = ir.UnitAttr.get()
    name = main.name.value
    inputs = [np.ones(type.shape, _DTYPES[str(type.element_type)]) for type in main.type.inputs]
    PassManager.parse(_PIPELINE).run(module.operation)
    engine = ExecutionEngine(module, opt_level=3)
    engine.raw_register_runtime("memrefCopy", ctypes.c_void_p(prefold_kernels.scalar_symbols()["memrefCopy"]))
    buffers = [ctypes.create_string_buffer(_RESULT_BYTES), *map(get_ranked_memref_descriptor, inputs)]
    arguments = [ctypes.pointer(ctypes.pointer(buffer)) for buffer in buffers]
    times = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        engine.invoke(name, *arguments)
        times.append(time.perf_counter() - start)
    return median(times[1:])


if __name__ == "__main__":
    with ir.Context(), ir.Location.unknown():
        print(_seconds(Path(sys.argv[1]), int(sys.argv[2])))
