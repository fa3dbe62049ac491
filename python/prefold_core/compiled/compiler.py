"""Compiles a function of the core language for the host. Runs in the worker."""

import ctypes
import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import prefold_kernels as kernels
from prefold_core.analysis.outlines import TREE
from prefold_core.compiled import guards
from prefold_core.compiled.hardening import ENTRY, Hardener
from prefold_core.compiled.scalar_code import DECLARATIONS, FUEL, FUEL_GLOBAL
from prefold_core.dialects import core
from prefold_core.dialects.rewriting import create
from prefold_core.errors import Unfoldable, too_much_work, undefined, unsupported
from prefold_core.ir.bindings import Bindings, Module, Type
from prefold_core.ir.types import TypeReader, ValueType, integer_element
from prefold_core.ir.walking import all_ops, ops_inside
from prefold_core.lowering import scratch
from prefold_core.lowering.inlining import inline_calls
from prefold_core.tensors.tensor import Shape, row_major_strides
from prefold_core.workers.serving import Session

_MATCH = '%ops = transform.structured.match ops{{["{0}"]}} in %root : (!transform.any_op) -> !transform.op<"{0}">'
_EACH = _MATCH + '\ntransform.foreach %ops : !transform.op<"{0}"> {{ ^bb0(%op: !transform.op<"{0}">): {1} }}'
_PATTERNS = """%functions = transform.structured.match ops{{["func.func"]}} in %root
        : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {{ {} }} : !transform.any_op"""


def _lower_packing(name: str, options: str, *results: str) -> tuple[list[str], str]:
    types = ", ".join(f'!transform.op<"{result}">' for result in results)
    lower = f"""%new:{len(results)} = transform.structured.lower_{name} %op {{{options} = false}}
        : (!transform.op<"linalg.{name}">) -> ({types})"""
    return [f"linalg.{name}"], _EACH.format(f"linalg.{name}", lower)


_DECOMPOSITIONS = [
    _lower_packing("pack", "lowerPadLikeWithInsertSlice", "tensor.pad", "tensor.expand_shape", "linalg.transpose"),
    _lower_packing(
        "unpack",
        "lowerUnpadLikeWithExtractSlice",
        "tensor.empty",
        "linalg.transpose",
        "tensor.collapse_shape",
        "tensor.extract_slice",
        "linalg.copy",
    ),
    (
        ["vector.contract"],
        _PATTERNS.format("transform.apply_patterns.vector.lower_contraction lowering_strategy = dot"),
    ),
    (["vector.outerproduct"], _PATTERNS.format("transform.apply_patterns.vector.lower_outerproduct")),
    (["vector.scan"], _PATTERNS.format("transform.apply_patterns.vector.lower_scan")),
]
_TO_GENERIC = "func.func(lower-vector-multi-reduction), convert-elementwise-to-linalg, linalg-generalize-named-ops"
_BUFFERIZE = """eliminate-empty-tensors,
    one-shot-bufferize{{bufferize-function-boundaries allow-return-allocs-from-loops
    function-boundary-type-conversion=identity-layout-map copy-before-write={}}}"""
_TO_LOOPS = """convert-bufferization-to-memref, convert-linalg-to-loops, scf-forall-to-for, affine-expand-index-ops,
    lower-affine"""
_TO_LLVM = """convert-vector-to-scf{full-unroll}, expand-strided-metadata, lower-affine, convert-scf-to-cf,
    arith-expand, convert-vector-to-llvm, convert-to-llvm, reconcile-unrealized-casts"""
# Zeros, NaN or -1, and a large number of each sign.
_SEEDS = [0, -1, 0x7B7B7B7B7B7B7B7B, -0x3C3C3C3C3C3C3C3D]


class Function(NamedTuple):
    """What to compile. Equal ones are compiled once."""

    source: scratch.Parcel  # in the core language
    arguments: tuple[Shape, ...]
    uninitialised: frozenset[int]  # arguments that get no buffer
    results: tuple[Shape, ...]
    most_trips: int  # of a loop of unknown length
    optimised: bool = True
    strict: bool = True  # fail on poison and on reads of uninitialised data


def _buffer_type(type: ValueType, shape: Shape) -> ValueType:
    """LLVM packs a vector's elements of less than a byte."""
    if type.element.dtype.itemsize not in (1, 2, 4, 8, 16):
        raise unsupported(f"compiled code would pad elements of {type.element.name}")
    narrow = type.kind == "vector" and not type.element.fills_its_bytes
    return ValueType(integer_element(8) if narrow else type.element, shape)


def _entry(function: Function, arguments: Sequence[ValueType], results: Sequence[ValueType]) -> str:
    """A function that takes the fuel, a buffer for each argument and one for each result."""
    declared, lines = ["%fuel: i64"], ["%zero = arith.constant 0 : index"]
    lines += [f"%cell = memref.get_global @{FUEL} : memref<i64>", "memref.store %fuel, %cell[] : memref<i64>"]

    def buffer(name: str, tensor: ValueType) -> str:
        declared.append(f"{name}: memref{str(tensor).removeprefix('tensor')}")
        return declared[-1].partition(": ")[2]

    for n, (type, shape) in enumerate(zip(arguments, function.arguments, strict=True)):
        tensor = _buffer_type(type, shape)
        if n in function.uninitialised:
            lines.append(f"%t{n} = tensor.empty() : {tensor}")
        else:
            types = f"({buffer(f'%in{n}', tensor)}) -> {tensor}"
            lines.append(f'%t{n} = "bufferization.to_tensor"(%in{n}) <{{restrict}}> : {types}')
        lines += _from_tensor(f"%t{n}", f"%a{n}", tensor, type)
    names = ", ".join(f"%a{n}" for n in range(len(arguments)))
    signature = f"({', '.join(map(str, arguments))}) -> ({', '.join(map(str, results))})"
    lines.append(f"%r:{len(results)} = func.call @user.{TREE}({names}) : {signature}")
    for n, (type, shape) in enumerate(zip(results, function.results, strict=True)):
        tensor = _buffer_type(type, shape)
        lines += _to_tensor(f"%r#{n}", f"%u{n}", type, tensor)
        types = f"({tensor}, {buffer(f'%out{n}', tensor)}) -> ()"
        lines.append(f"bufferization.materialize_in_destination %u{n} in restrict writable %out{n} : {types}")
    body = "\n".join(lines)
    return f"func.func @{ENTRY}({', '.join(declared)}) attributes {{llvm.emit_c_interface}} {{\n{body}\nreturn\n}}"


def _transfer(tensor: ValueType) -> tuple[str, str, ValueType]:
    rank = len(tensor.sizes or ())
    return (
        ", ".join(["%zero"] * rank),
        f"{{in_bounds = [{', '.join(['true'] * rank)}]}}",
        tensor._replace(kind="vector"),
    )


def _from_tensor(source: str, name: str, tensor: ValueType, type: ValueType) -> list[str]:
    if type.kind == "scalar":
        return [f"{name} = tensor.extract {source}[] : {tensor}"]
    if type.kind == "tensor":
        return [f"{name} = tensor.cast {source} : {tensor} to {type}"]
    zeros, in_bounds, whole = _transfer(tensor)
    return [
        f"{name}_pad = tensor.extract {source}[{zeros}] : {tensor}",
        f"{name}_all = vector.transfer_read {source}[{zeros}], {name}_pad {in_bounds} : {tensor}, {whole}",
        f"{name} = arith.{'bitcast' if whole == type else 'trunci'} {name}_all : {whole} to {type}",
    ]


def _to_tensor(source: str, name: str, type: ValueType, tensor: ValueType) -> list[str]:
    if type.kind == "scalar":
        return [f"{name} = tensor.from_elements {source} : {tensor}"]
    if type.kind == "tensor":
        return [f"{name} = tensor.cast {source} : {type} to {tensor}"]
    zeros, in_bounds, whole = _transfer(tensor)
    return [
        f"{name}_all = arith.{'bitcast' if whole == type else 'extui'} {source} : {type} to {whole}",
        f"{name}_room = bufferization.alloc_tensor() : {tensor}",
        f"{name} = vector.transfer_write {name}_all, {name}_room[{zeros}] {in_bounds} : {whole}, {tensor}",
    ]


def _with_entry(bindings: Bindings, function: Function) -> Module:
    module, ir = scratch.unpack(bindings, function.source), bindings.ir
    signature, types = scratch.tree_function(module).attributes["function_type"].value, TypeReader(bindings)
    arguments, results = ([t for t in map(types.read, side) if t] for side in (signature.inputs, signature.results))
    # A function of the user's must not stand in for one of ours or of the C library.
    for op in all_ops(module.operation):
        if op.name == "func.func":
            op.attributes["sym_name"] = ir.StringAttr.get("user." + op.attributes["sym_name"].value)
        elif op.name == core.CALL:
            op.attributes["callee"] = ir.FlatSymbolRefAttr.get("user." + op.attributes["callee"].value)
        elif op.name == "bufferization.to_tensor":
            op.attributes["restrict"] = ir.UnitAttr.get()
    functions = [
        op.get_asm(binary=True, print_generic_op_form=True, use_local_scope=True) for op in ops_inside(module.operation)
    ]
    text = b"\n".join(functions).decode(errors="surrogateescape")
    module = scratch.parse(bindings, "\n".join([_entry(function, arguments, results), text, FUEL_GLOBAL]))
    inline_calls(bindings, module)
    declarations = scratch.parse(bindings, DECLARATIONS)  # an op does not keep its module alive
    for declaration in ops_inside(declarations.operation):
        module.body.append(declaration)
    return module


def _hold_bf16_as_bits(bindings: Bindings, module: Module) -> None:
    """Once only LLVM ops are left. On x86, a bf16 that crosses blocks is narrowed again, which flushes denormals."""
    ir = bindings.ir

    def as_bits(type: Type) -> Type:
        return ir.Type.parse(re.sub(r"(?<![\w.])((?:\d+x)*)bf16", r"\1i16", str(type)))

    for op in all_ops(module.operation):
        arguments = (argument for region in op.regions for block in region.blocks for argument in block.arguments)
        for value in (*op.results, *arguments):
            if "bf16" not in str(value.type) or op.name == "llvm.mlir.global":
                continue
            if op.name == "llvm.mlir.constant":
                with ir.InsertionPoint(op):
                    (bits,) = create(op, "llvm.bitcast", [as_bits(value.type)], [op.clone().results[0]])
                value.replace_all_uses_with(bits)
            else:
                value.set_type(as_bits(value.type))
        if op.name == "llvm.func":
            op.attributes["function_type"] = ir.TypeAttr.get(as_bits(op.attributes["function_type"].value))


class Compiled:
    def __init__(self, bindings: Bindings, function: Function, session: Session) -> None:
        module = _with_entry(bindings, function)
        hardener = Hardener(bindings, module, function.strict)
        hardener.asserts()
        hardener.scalars()
        scratch.transform(bindings, module, _DECOMPOSITIONS)
        seeded = function.strict and guards.seed_uninitialised(hardener)
        scratch.run_stages(bindings, [_TO_GENERIC], module)
        guards.keep_partly_written_inits(hardener)
        hardener.scalars()
        # The analysis that saves copies cannot see what happens to a tensor that is already a buffer.
        partly_buffers = any(op.name == "bufferization.to_buffer" for op in hardener.user_ops())
        scratch.run_stages(bindings, [_BUFFERIZE.format(int(partly_buffers)), _TO_LOOPS], module)
        hardener.scalars()
        guards.check_vectors(hardener)
        self._least_steps = guards.count_work(hardener, function.most_trips)
        scratch.run_stages(bindings, ["generate-runtime-verification"], module)
        hardener.asserts(undefined("an index is out of range"))
        scratch.run_stages(
            bindings, ["buffer-deallocation-pipeline, convert-bufferization-to-memref", _TO_LLVM], module
        )
        if "bf16" in str(function.source):
            _hold_bf16_as_bits(bindings, module)

        self._function, self._seeds, self._seed = function, _SEEDS if seeded else _SEEDS[:1], 0
        self._engine = bindings.module("execution_engine").ExecutionEngine(
            module, opt_level=3 if function.optimised else 0
        )
        traps = hardener.library.traps
        self._callbacks = {
            "prefold_trap": ctypes.CFUNCTYPE(None, ctypes.c_int64)(lambda n: session.abandon(Unfoldable(*traps[n]))),
            "prefold_seed": ctypes.CFUNCTYPE(ctypes.c_int64)(lambda: self._seed),
        }
        for name, target in (kernels.scalar_symbols() | self._callbacks).items():
            self._engine.raw_register_runtime(name, ctypes.cast(target, ctypes.c_void_p))

    def run(self, inputs: Sequence[memoryview], outputs: Sequence[memoryview], most_steps: int) -> None:
        """`inputs` are the arguments that have data."""
        if self._least_steps > most_steps:
            raise too_much_work(guards.OUT_OF_FUEL)
        function = self._function
        shapes = [shape for n, shape in enumerate(function.arguments) if n not in function.uninitialised]
        addresses = [np.frombuffer(buffer, np.uint8).ctypes.data for buffer in (*inputs, *outputs)]
        descriptors = [
            np.array([address, address, 0, *shape, *row_major_strides(shape)], np.int64)
            for address, shape in zip(addresses, [*shapes, *function.results], strict=True)
        ]
        words = [min(most_steps, 1 << 62), *(descriptor.ctypes.data for descriptor in descriptors)]
        digests = set()
        for self._seed in self._seeds:  # noqa: B020 (the compiled code reads it)
            self._engine.invoke(ENTRY, *(ctypes.pointer(ctypes.c_int64(word)) for word in words))
            if len(self._seeds) > 1:
                digests.add(tuple(hashlib.sha256(output).digest() for output in outputs))
            if len(digests) > 1:
                raise undefined("it reads a tensor.empty")
