"""Modules that call routines, and the files that declare them."""

import re

import numpy as np

from tests.support.builder import NAMES, tensor_type

TILE = """#include <stdint.h>
#define TILE(name, T) void name(const T *from, int32_t rows, int64_t columns, T *to) { \\
  for (int r = 0; r < rows; r += 4) for (int c = 0; c < columns; c += 8) \\
    for (int i = 0; i < 4; ++i) for (int j = 0; j < 8; ++j) *to++ = from[(r + i) * columns + c + j]; }
TILE(tile1, uint8_t) TILE(tile2, uint16_t) TILE(tile4, uint32_t)
"""

# Returns the transpose times `scale`, and the sum of the first row.
CIFACE = """#include <stdlib.h>
#include "prefold_memref.h"
typedef PREFOLD_MEMREF(int32_t, 2) matrix;
typedef struct { matrix scaled; int64_t sum; } results;
void _mlir_ciface_f(results *out, matrix *in, int16_t scale) {
  prefold_index rows = in->sizes[0], columns = in->sizes[1];
  int32_t *data = malloc(rows * columns * sizeof *data);
  out->scaled = (matrix){data, data, 0, {columns, rows}, {rows, 1}};
  out->sum = 0;
  for (int r = 0; r < rows; ++r) for (int c = 0; c < columns; ++c) {
    int32_t x = in->aligned[in->offset + r * in->strides[0] + c * in->strides[1]];
    data[c * rows + r] = x * scale;
    out->sum += r ? 0 : x;
  }
}
"""


def tiled(array):
    rows, columns = array.shape
    return array.reshape(rows // 4, 4, columns // 8, 8).transpose(0, 2, 1, 3)


def declare(folder, manifest, **files):
    """`pack_c="..."` writes pack.c."""
    for name, text in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_text(text)
    (folder / "routines.toml").write_text(manifest)
    return folder / "routines.toml"


def _type(array):
    return NAMES[array.dtype] if isinstance(array, np.generic) else tensor_type(array)


def call(b, symbol, operands, *expected):
    """NumPy scalars are passed, and expected, as scalars. Each result comes back as a tensor."""
    values = [b.emit(x, f"arith.constant {x} : {_type(x)}") if isinstance(x, np.generic) else x for x in operands]
    signature = f"({', '.join(_type(x.array) for x in values)}) -> ({', '.join(map(_type, expected))})"
    name = f"%call{len(b.lines)}"
    b.lines.append(f"{name}:{len(expected)} = func.call @{symbol}({', '.join(x.name for x in values)}) : {signature}")
    return [
        b.emit(np.array(y), f"tensor.from_elements {name}#{n} : {tensor_type(y)}")
        if isinstance(y, np.generic)
        else b.emit(y, f"tensor.cast {name}#{n} : {_type(y)} to {_type(y)}")
        for n, y in enumerate(expected)
    ]


def module(b, *results):
    """With a declaration for each function that is called."""
    text = b.text(*results)
    signatures = dict(re.findall(r"func.call (@.*?)\(%.*\) : (.*)", text))
    return "".join(f"func.func private {name}{signature}\n" for name, signature in signatures.items()) + text


def tile(b, x):
    rows, columns = x.array.shape
    return call(b, f"tile{x.array.itemsize}", [x, np.int32(rows), np.int64(columns)], tiled(x.array))[0]


def tile_manifest(settings=""):
    return "".join(f'[routine.tile{size}]\nsources = ["tile.c"]\n{settings}\n' for size in (1, 2, 4))
