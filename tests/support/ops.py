"""Modules that apply scalar ops to every element of some data."""

import re

import numpy as np

from tests.support.builder import blob_text, trailer
from tests.support.folding import fold


def bits_of(element):
    return 64 if element == "index" else int(re.search(r"\d+", element)[0])


def item_size(element):
    return -(-bits_of(element) // 8) * (2 if "complex" in element else 1)


def elementwise_module(inputs, ops):
    """`inputs` pairs element types with arrays, which the ops see as %a, %b and %c.

    Each op is a result type and text that defines %r. It gets a linalg.generic of its own.
    """
    size, names = len(inputs[0][1]), "abc"[: len(inputs)]
    types = [f"tensor<{size}x{element}>" for element, _ in inputs]
    lines = [f"%in_{n} = arith.constant dense_resource<{n}> : {type}" for n, type in zip(names, types, strict=True)]
    maps = ", ".join(["affine_map<(i) -> (i)>"] * (len(inputs) + 1))
    arguments = ", ".join(f"%{name}: {element}" for name, (element, _) in zip(names, inputs, strict=True))
    results = [f"tensor<{size}x{element}>" for element, _ in ops]
    for n, ((element, text), result) in enumerate(zip(ops, results, strict=True)):
        lines.append(
            f"""%empty{n} = tensor.empty() : {result}
            %out{n} = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel"]}}
                ins({", ".join(f"%in_{name}" for name in names)} : {", ".join(types)}) outs(%empty{n} : {result}) {{
              ^bb0({arguments}, %unread: {element}):
                {text}
                linalg.yield %r : {element}
            }} -> {result}"""
        )
    lines.append(f"return {', '.join(f'%out{n}' for n in range(len(ops)))} : {', '.join(results)}")
    blobs = {name: blob_text(array) for name, (_, array) in zip(names, inputs, strict=True)}
    return "func.func @main() -> ({}) {{\n{}\n}}\n".format(", ".join(results), "\n".join(lines)) + trailer(**blobs)


def fold_on_both_engines(folder, text):
    """The output of a module that folds whole, and whose every tree the JIT confirms."""
    output = fold(folder, text, target=".mlirbc", policy="all", verify=True)
    assert not output.report.kept
    assert [tree.verified for tree in output.report.folded] == [True] * len(output.report.folded) != []
    return output


def run_ops(folder, inputs, ops):
    """The bits of each op's results."""
    results = fold_on_both_engines(folder, elementwise_module(inputs, ops)).results
    sizes = (item_size(element) for element, _ in ops)
    return [
        np.frombuffer(data, f"{'u' if size <= 8 else 'V'}{size}") for data, size in zip(results, sizes, strict=True)
    ]
