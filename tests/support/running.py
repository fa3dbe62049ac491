"""Runs a module with MLIR's own lowering, which shares nothing with prefold's engines."""

import ctypes

import numpy as np
from torch_mlir.execution_engine import ExecutionEngine
from torch_mlir.runtime import get_ranked_memref_descriptor, make_nd_memref_descriptor, make_zero_d_memref_descriptor

import prefold_kernels
from tests.support.builder import DTYPES
from tests.support.folding import MLIR

_TO_LLVM = """lower-affine, convert-elementwise-to-linalg,
    one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map
        unknown-type-conversion=identity-layout-map copy-before-write allow-return-allocs-from-loops},
    convert-bufferization-to-memref, convert-linalg-to-loops, convert-vector-to-scf, memref-expand,
    expand-strided-metadata, lower-affine, convert-scf-to-cf, arith-expand, convert-vector-to-llvm,
    finalize-memref-to-llvm, convert-to-llvm,
    reconcile-unrealized-casts"""
_DTYPES = DTYPES | {"i1": np.bool_, "index": np.int64}


def execute(text, *arguments, parameters=None):
    """The bits of @main's results, which are tensors, after the initializers have run in order."""
    ir = MLIR.ir
    with MLIR.context():
        # Upstream bufferizes only plain loads.
        module = ir.Module.parse(text.replace("global_load_const", "global_load"))
        ops = [view.operation for view in module.body.operations]
        for op in ops:
            if op.name == "ml_program.global" and "value" in op.attributes and "extern" in str(op.attributes["value"]):
                data = parameters[op.attributes["sym_name"].value].tobytes().hex()
                op.attributes["value"] = ir.Attribute.parse(f'dense<"0x{data}"> : {op.attributes["type"].value}')
        functions = {op.attributes["sym_name"].value: op for op in ops if op.name == "func.func"}
        initializers = [name for name, op in functions.items() if "prefold.initializer" in op.attributes]
        for name in *initializers, "main":
            functions[name].attributes["llvm.emit_c_interface"] = ir.UnitAttr.get()
        types = [(t.rank, np.dtype(_DTYPES[str(t.element_type)])) for t in functions["main"].opview.type.results]
        MLIR.run_passes(_TO_LLVM, module)
        engine = ExecutionEngine(module, opt_level=0)
        engine.raw_register_runtime("memrefCopy", ctypes.c_void_p(prefold_kernels.scalar_symbols()["memrefCopy"]))
        fields = [(f"r{n}", _descriptor(rank)) for n, (rank, _) in enumerate(types)]
        results = type("Results", (ctypes.Structure,), {"_fields_": fields})()
        copies = [np.array(array) for array in arguments]
        for name in initializers:
            engine.invoke(name)
        descriptors = [results, *map(get_ranked_memref_descriptor, copies)]
        engine.invoke("main", *(ctypes.pointer(ctypes.pointer(descriptor)) for descriptor in descriptors))
        return [_array(getattr(results, f"r{n}"), dtype) for n, (_, dtype) in enumerate(types)]


def _descriptor(rank):
    return make_nd_memref_descriptor(rank, ctypes.c_byte) if rank else make_zero_d_memref_descriptor(ctypes.c_byte)


def _array(memref, dtype):
    shape, strides = tuple(getattr(memref, "shape", ())), [n * dtype.itemsize for n in getattr(memref, "strides", ())]
    if 0 in shape:
        return np.empty(shape, dtype)
    start = ctypes.addressof(memref.aligned.contents) + memref.offset * dtype.itemsize
    span = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True)) + dtype.itemsize
    return np.ndarray(shape, dtype, ctypes.string_at(start, span), 0, strides).copy()


def assert_same_bits(got, expected):
    assert [(a.shape, a.dtype) for a in got] == [(a.shape, a.dtype) for a in expected]
    assert [a.tobytes() for a in got] == [np.ascontiguousarray(a).tobytes() for a in expected]
