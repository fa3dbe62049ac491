"""Random programs whose structured ops write only a part of their init, against plain loops over NumPy arrays."""

import itertools
import random

import numpy as np
import pytest

from tests.support.folding import fold

T = "tensor<5x6xi32>"
# The loops of each, their sizes, and where a trip writes.
WRITES = [
    ("i", (5,), "i, i + 1"),
    ("i", (5,), "i, 2"),
    ("i", (3,), "i * 2, i + 1"),
    ("i", (5,), "i, 5 - i"),
    ("ij", (2, 3), "i + 1, j * 2"),
    ("ij", (5, 3), "i, j + 2"),
    ("ij", (4, 6), "i + 1, j"),
    ("ij", (2, 2), "i * 2 + j, 0"),
    ("ijk", (5, 6, 0), "i, j"),
]


def literal(array):
    values = array.tolist() if array.size else ""
    return f"arith.constant dense<{values}> : tensor<{'x'.join(map(str, array.shape))}xi32>"


def write(n, rng, init, array):
    """The lines that make %v{n} from `init`, and the array that it then holds."""
    loops, sizes, target = rng.choice(WRITES)
    source, adds = np.array(rng.choices(range(1, 99), k=int(np.prod(sizes))), "i4").reshape(sizes), rng.random() < 0.3
    array = array.copy()
    for trip in itertools.product(*map(range, sizes)):
        at = eval(target, {}, dict(zip(loops, trip, strict=True)))
        array[at] = source[trip] + array[at] * adds
    names, kinds = ", ".join(loops), ", ".join('"reduction"' if loop == "k" else '"parallel"' for loop in loops)
    body = "%r = arith.addi %x, %old : i32 linalg.yield %r : i32" if adds else "linalg.yield %x : i32"
    text = f"""%s{n} = {literal(source)}
      %v{n} = linalg.generic {{iterator_types = [{kinds}],
          indexing_maps = [affine_map<({names}) -> ({names})>, affine_map<({names}) -> ({target})>]}}
          ins(%s{n} : {literal(source).rpartition(": ")[2]}) outs({init} : {T}) {{
        ^bb0(%x: i32, %old: i32): {body} }} -> {T}"""
    return text, array


def start(rng):
    data = np.array(rng.choices(range(100, 999), k=30), "i4").reshape(5, 6)
    fill = f"%c = arith.constant 7 : i32 %e = tensor.empty() : {T} %v = linalg.fill ins(%c : i32) outs(%e : {T}) -> {T}"
    doubled = f"%w = {literal(data)} %v = arith.addi %w, %w : {T}"
    return rng.choice([(f"%v = {literal(data)}", data), (fill, np.full((5, 6), 7, "i4")), (doubled, 2 * data)])


@pytest.mark.parametrize("seed", range(24))
def test_what_is_not_written_keeps_the_inits_value(tmp_path, seed):
    rng = random.Random(seed)
    (first, array), lines, value = start(rng), [], "%v"
    original = array
    for n in range(rng.randint(1, 3)):
        text, array = write(n, rng, value, array)
        lines, value = [*lines, text], f"%v{n}"
    body = "\n".join(lines)
    if seed % 3 == 1:
        body, value = f"%in = scf.execute_region -> {T} {{ {body} scf.yield {value} : {T} }}", "%in"
    callee = f"func.func private @f(%v: {T}) -> {T} {{ {body} return {value} : {T} }}"
    if seed % 3 == 2:
        body, value = f"%called = func.call @f(%v) : ({T}) -> {T}", "%called"
    main = f"func.func @main() -> ({T}, {T}) {{ {first}\n{body}\nreturn {value}, %v : {T}, {T} }}"
    output = fold(tmp_path, f"{callee * (seed % 3 == 2)}\n{main}", verify=True)
    output.assert_returns(array, original)


@pytest.mark.parametrize("seed", range(6))
def test_what_is_never_written_is_undefined(tmp_path, seed):
    text, _ = write(0, random.Random(seed), "%e", np.zeros((5, 6), "i4"))
    output = fold(tmp_path, f"func.func @main() -> {T} {{ %e = tensor.empty() : {T}\n{text}\nreturn %v0 : {T} }}")
    assert (output.results, output.reasons) == ([None], ["undefined"])


DIAGONAL = f"""linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i + 1)>],
    iterator_types = ["parallel"]}} ins(%x : tensor<5xi32>) outs(%d : {T}) {{
  ^bb0(%a: i32, %b: i32): linalg.yield %a : i32 }} -> {T}"""
W = f"%w = {literal(np.arange(30, dtype='i4').reshape(5, 6))}"
FILL = f"%c = arith.constant 7 : i32 %e = tensor.empty() : {T} %f = linalg.fill ins(%c : i32) outs(%e : {T}) -> {T}"
CAST = f"%d = tensor.cast %f : {T} to {T}"
MATERIALIZE = f"bufferization.materialize_in_destination %y in %d : ({T}, {T}) -> {T}"


@pytest.mark.parametrize(
    ("destination", "writer", "stays"),
    [
        (f"{W} %n = arith.subi %w, %w : {T} %d = arith.addi %n, %w : {T}", DIAGONAL, "arith.subi"),
        (f"{W} {FILL} %d = arith.addi %f, %w : {T}", DIAGONAL, "linalg.fill"),
        (f"{W} %one = arith.constant dense<1> : {T} %d = arith.muli %w, %one : {T}", DIAGONAL, "arith.muli"),
        (f"{W} %f = arith.addi %w, %w : {T} {CAST}", MATERIALIZE, "arith.addi"),
        (f"{FILL} {CAST}", MATERIALIZE, "linalg.fill"),
        (FILL, f'"npu.accumulate"(%y, %f) : ({T}, {T}) -> {T}', "linalg.fill"),
        (FILL, f"tensor.insert_slice %x into %f[0, 0][5, 1][1, 1] : tensor<5xi32> into {T}", "linalg.fill"),
    ],
    ids=range(7),
)
def test_what_a_run_time_op_writes_into_stays_writable(tmp_path, destination, writer, stays):
    text = f"func.func @main(%x: tensor<5xi32>, %y: {T}) -> {T} {{ {destination}\n%r = {writer}\nreturn %r : {T} }}"
    output = fold(tmp_path, text)
    assert (output.ops[stays], len(output.report.kept)) == (1, 1)


_SQUARE = "tensor<2x2xf32>"
_WRITES_DIAGONAL = f"""linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>],
    iterator_types = ["parallel"]}} ins(%x : tensor<2xf32>) outs(%s : {_SQUARE}) {{
    ^bb0(%a: f32, %b: f32): linalg.yield %a : f32 }} -> {_SQUARE}"""
_TURNED = f"""%w = arith.constant dense<[[1., 2.], [3., 4.]]> : {_SQUARE}
    %e = tensor.empty() : {_SQUARE}
    %t = linalg.transpose ins(%w : {_SQUARE}) outs(%e : {_SQUARE}) permutation = [1, 0]"""
_WAYS = {
    "branch": f"""{_TURNED}
        %s = scf.if %c -> {_SQUARE} {{ scf.yield %t : {_SQUARE} }} else {{ scf.yield %y : {_SQUARE} }}
        %r = {_WRITES_DIAGONAL}""",
    "loop": f"""{_TURNED}
        %r = scf.for %i = %n to %n step %n iter_args(%s = %t) -> {_SQUARE} {{
          %next = {_WRITES_DIAGONAL}
          scf.yield %next : {_SQUARE} }}""",
    "block": f"{_TURNED}\ncf.br ^next(%t : {_SQUARE})\n^next(%s: {_SQUARE}):\n%r = {_WRITES_DIAGONAL}",
    "argument": f"{_TURNED}\n%r = func.call @write(%x, %t) : (tensor<2xf32>, {_SQUARE}) -> {_SQUARE}",
    "result": f"%s = func.call @make(%x) : (tensor<2xf32>) -> {_SQUARE}\n%r = {_WRITES_DIAGONAL}",
}
_CALLEES = {
    "argument": f"@write(%x: tensor<2xf32>, %s: {_SQUARE}) -> {_SQUARE} {{ %t = {_WRITES_DIAGONAL}",
    "result": f"@make(%x: tensor<2xf32>) -> {_SQUARE} {{ {_TURNED}",
}


@pytest.mark.parametrize("way", _WAYS)
def test_a_partly_overwritten_value_stays_writable_however_it_arrives(tmp_path, way):
    callee = f"func.func {_CALLEES[way]}\nreturn %t : {_SQUARE} }}\n" if way in _CALLEES else ""
    head = f"func.func @main(%x: tensor<2xf32>, %y: {_SQUARE}, %c: i1, %n: index) -> {_SQUARE}"
    output = fold(tmp_path, f"{callee}{head} {{ {_WAYS[way]}\nreturn %r : {_SQUARE} }}")
    assert (output.ops["linalg.transpose"], len(output.report.kept)) == (1, 1)
