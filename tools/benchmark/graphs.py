"""Times modules with many ops, each at two lengths, beside mlir-opt where that does the same job."""

import shutil
import sys
import tempfile
from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from benchmark.modules import time_in_turns

_DYNAMIC, _WEIGHT, _TURNED = "tensor<?x?xf32>", "tensor<32x64xf32>", "tensor<64x32xf32>"
_BLOB = "0x04000000" + bytes(range(1, 65)).hex() * 128


def _function(type: str, start: str, links: list[str], weights: int) -> str:
    blobs = ",\n".join(f'w{n}: "{_BLOB}"' for n in range(weights))
    ops = "\n".join([start, *links, f"return %v{len(links)} : {type}"])
    return (
        f"func.func @main(%v0: {type}) -> {type} {{\n{ops}\n}}\n{{-# dialect_resources: {{ builtin: {{{blobs}}} }} #-}}"
    )


def _dynamic_chain(ops: int) -> str:
    link = """%r{0} = tensor.dim %v{0}, %c0 : {T}
        %k{0} = tensor.dim %v{0}, %c1 : {T}
        %e{0} = tensor.empty(%k{0}, %r{0}) : {T}
        %v{1} = linalg.transpose ins(%v{0} : {T}) outs(%e{0} : {T}) permutation = [1, 0]"""
    start = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index"
    return _function(_DYNAMIC, start, [link.format(n, n + 1, T=_DYNAMIC) for n in range(ops)], 0)


def _weights(period: int) -> Callable[[int], str]:
    def link(n: int) -> str:
        if n % (period - 3):
            return f"%v{n + 1} = math.tanh %v{n} : {_TURNED}"
        return f"""%w{n} = arith.constant dense_resource<w{n // (period - 3)}> : {_WEIGHT}
            %e{n} = tensor.empty() : {_TURNED}
            %t{n} = linalg.transpose ins(%w{n} : {_WEIGHT}) outs(%e{n} : {_TURNED}) permutation = [1, 0]
            %v{n + 1} = arith.addf %v{n}, %t{n} : {_TURNED}"""

    return lambda ops: _function(_TURNED, "", [link(n) for n in range(ops // period * (period - 3))], ops // period)


def _constant_chain(ops: int) -> str:
    links = [
        f"%v{n + 1} = arith.{'subf' if n % 2 else 'addf'} %{f'v{n}' if n else 'w'}, %w : {_WEIGHT}" for n in range(ops)
    ]
    return _function(_WEIGHT, f"%w = arith.constant dense_resource<w0> : {_WEIGHT}", links, 1)


def _small_chain(ops: int) -> str:
    small = "tensor<4xf32>"
    start = f"%w = arith.constant dense<[1.0, 2.0, 3.0, 4.5]> : {small}"
    links = [
        f"%v{n + 1} = arith.{'subf' if n % 2 else 'addf'} %{f'v{n}' if n else 'w'}, %w : {small}" for n in range(ops)
    ]
    return _function(small, start, links, 0)


def _compiled_trees(trees: int) -> str:
    """No two loops are alike, so that each is compiled on its own."""
    link = """%l{0} = scf.for %i = %c0 to %c3 step %c1 iter_args(%x = %one) -> f32 {{
          %by = arith.constant {0}.5 : f32
          %y = arith.{2} %x, %by : f32
          %z = math.{3} %y : f32
          scf.yield %z : f32
        }}
        %v{1} = arith.addf %v{0}, %l{0} : f32"""
    start = [f"%c{n} = arith.constant {n} : index" for n in (0, 1, 3)] + ["%one = arith.constant 1.0 : f32"]
    links = [link.format(n, n + 1, ("addf", "mulf")[n % 2], ("absf", "sqrt", "ceil")[n % 3]) for n in range(trees)]
    return _function("f32", "\n".join(start), links, 0)


def _initializers(count: int) -> str:
    """Each reads the global that the one before it wrote."""
    small = "tensor<4xi32>"
    link = """ml_program.global private mutable @g{1} : {T}
        func.func @init{1}() attributes {{prefold.initializer}} {{
          %x = ml_program.global_load @g{0} : {T}
          %y = arith.addi %x, %x : {T}
          ml_program.global_store @g{1} = %y : {T}
          return
        }}"""
    first = f"ml_program.global private @g0(dense<[1, 2, 3, 4]> : {small}) : {small}"
    main = f"func.func @main() -> {small} {{\n%x = ml_program.global_load @g{count} : {small}\nreturn %x : {small}\n}}"
    return "\n".join([first, *(link.format(n, n + 1, T=small) for n in range(count)), main])


class Graph(NamedTuple):
    text: Callable[[int], str]
    lengths: tuple[int, ...] = 10_000, 100_000
    passes: str = "fold,simplify"
    upstream: tuple[str, ...] = ()


_GRAPHS = {
    "ten lines": Graph(_weights(4), (8,)),
    "dynamic transposes": Graph(
        _dynamic_chain, (1_000, 2_500, 10_000), "resolve-dims", ("--resolve-shaped-type-result-dims", "--cse")
    ),
    "a weight in every 20 ops": Graph(_weights(20)),
    "a weight in every 4 ops": Graph(_weights(4)),
    "one constant chain": Graph(_constant_chain),
    "one chain of small constants": Graph(_small_chain, upstream=("--canonicalize",)),
    "distinct compiled trees": Graph(_compiled_trees, (100, 1_000)),
    "a chain of initializers": Graph(_initializers, (1_000, 10_000), "eval-globals"),
}


def _write(module: Path, graph: Graph, length: int) -> None:
    module.write_text(graph.text(length))


def compare(runs: int) -> None:
    mlir_opt = shutil.which("mlir-opt-22") or shutil.which("mlir-opt")
    with tempfile.TemporaryDirectory() as folder:
        module, output = Path(folder, "in.mlir"), Path(folder, "out.mlir")
        files = [str(module), "-o", str(output)]
        for name, graph in _GRAPHS.items():
            for length in graph.lengths:
                # In another process, because a child's peak memory starts from its parent's.
                (writer := get_context("fork").Process(target=_write, args=(module, graph, length))).start()
                writer.join()
                commands: dict[str, list[str] | str] = {
                    "prefold": [sys.executable, "-m", "prefold", *files, "--passes", graph.passes]
                }
                if graph.upstream:
                    commands["mlir-opt"] = [mlir_opt, *files, *graph.upstream] if mlir_opt else "not on the path"
                time_in_turns(f"{name}, length {length:,}", commands, output, runs)
