"""Structured ops for a Builder."""

import numpy as np

from tests.support.builder import DTYPES, NAMES


def normal(shape, element="f32", seed=0):
    return (np.random.default_rng(seed).normal(size=shape) * 10).astype(DTYPES[element])


def generic(b, loops, reduced, inputs, init, body, result=None):
    """Operands are paired with the results of their maps. The body sees %x0, %x1... and %acc, and defines %r."""
    operands = [*inputs, init]
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({map})>" for _, map in operands)
    kinds = ", ".join('"reduction"' if loop in reduced else '"parallel"' for loop in loops)
    names = [*(f"%x{n}" for n in range(len(inputs))), "%acc"]
    arguments = ", ".join(f"{name}: {NAMES[v.array.dtype]}" for name, (v, _) in zip(names, operands, strict=True))
    ins = f"ins({', '.join(v.name for v, _ in inputs)} : {', '.join(v.type for v, _ in inputs)})" * bool(inputs)
    return b.emit(
        init[0].array if result is None else result,
        f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} {ins} outs({init[0]}) {{
          ^bb0({arguments}): {body}
          linalg.yield %r : {NAMES[init[0].array.dtype]} }} -> {init[0].type}""",
    )


def named(b, name, inputs, init, expected, attributes=""):
    ins = f"{', '.join(v.name for v in inputs)} : {', '.join(v.type for v in inputs)}"
    return b.emit(expected, f"linalg.{name} {attributes} ins({ins}) outs({init}) -> {init.type}")
