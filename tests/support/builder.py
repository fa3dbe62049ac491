"""Writes test modules, tracking beside each value the array that NumPy says it holds."""

from typing import NamedTuple

import numpy as np

from tests.support.floats import NARROW

DTYPES = {
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "f16": np.float16,
    "bf16": NARROW["bf16"],
    "f32": np.float32,
    "f64": np.float64,
    "f8E4M3FN": NARROW["f8E4M3FN"],
    "complex<f32>": np.complex64,
    "complex<f64>": np.complex128,
}
NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}


def random_bits(shape, element="f32", seed=0):
    """Any bits at all, so NaNs with payloads too."""
    dtype = np.dtype(DTYPES[element])
    return np.frombuffer(np.random.default_rng(seed).bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)


def tensor_type(array):
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{NAMES[array.dtype]}>"


def blob_text(array, alignment=4):
    return f'"0x{(alignment.to_bytes(4, "little") + array.tobytes()).hex().upper()}"'


def trailer(**blobs):
    entries = ",\n".join(f"      {name}: {text}" for name, text in blobs.items())
    return f"{{-#\n  dialect_resources: {{\n    builtin: {{\n{entries}\n    }}\n  }}\n#-}}\n"


class Value(NamedTuple):
    name: str
    array: np.ndarray

    @property
    def type(self):
        return tensor_type(self.array)

    def __str__(self):
        return f"{self.name} : {self.type}"


def _slices(offsets, sizes, strides):
    return tuple(slice(at, at + size * by, by) for at, size, by in zip(offsets, sizes, strides, strict=True))


class Builder:
    def __init__(self):
        self.lines, self.blobs = [], {}

    def emit(self, array, text):
        value = Value(f"%v{len(self.lines)}", array)
        self.lines.append(f"  {value.name} = {text}")
        return value

    def text(self, *results):
        types = ", ".join(value.type for value in results)
        returned = f"  return {', '.join(value.name for value in results)} : {types}"
        ops = "\n".join([f"func.func @main() -> ({types}) {{", *self.lines, returned, "}\n"])
        return ops + (trailer(**self.blobs) if self.blobs else "")

    def resource(self, array, alignment=4):
        name = f"w{len(self.blobs)}"
        self.blobs[name] = blob_text(array, alignment)
        return self.emit(array, f"arith.constant dense_resource<{name}> : {tensor_type(array)}")

    def inline(self, array):
        return self.emit(array, f'arith.constant dense<"0x{array.tobytes().hex()}"> : {tensor_type(array)}')

    def _scalar(self, array):
        return self.emit(array, f"tensor.extract {self.inline(array).name}[] : {tensor_type(array)}").name

    def empty(self, like):
        return self.emit(like, f"tensor.empty() : {tensor_type(like)}")

    def transpose(self, x, order=(1, 0)):
        y = x.array.transpose(order)
        return self.emit(y, f"linalg.transpose ins({x}) outs({self.empty(y)}) permutation = {list(order)}")

    def broadcast(self, x, axis, size):
        y = np.repeat(np.expand_dims(x.array, axis), size, axis)
        return self.emit(y, f"linalg.broadcast ins({x}) outs({self.empty(y)}) dimensions = [{axis}]")

    def reshape(self, x, shape):
        y, sizes = x.array.reshape(shape), self.inline(np.array(shape, np.int64))
        return self.emit(y, f"tensor.reshape {x.name}({sizes.name}) : ({x.type}, {sizes.type}) -> {tensor_type(y)}")

    def slice(self, x, offsets, sizes, strides):
        y = x.array[_slices(offsets, sizes, strides)]
        return self.emit(y, f"tensor.extract_slice {x.name}{offsets}{sizes}{strides} : {x.type} to {tensor_type(y)}")

    def insert(self, x, target, offsets, strides):
        y, sizes = target.array.copy(), list(x.array.shape)
        y[_slices(offsets, sizes, strides)] = x.array
        where = f"{target.name}{offsets}{sizes}{strides}"
        return self.emit(y, f"tensor.insert_slice {x.name} into {where} : {x.type} into {target.type}")

    def concat(self, xs, axis):
        y = np.concatenate([x.array for x in xs], axis)
        names, types = ", ".join(x.name for x in xs), ", ".join(x.type for x in xs)
        return self.emit(y, f"tensor.concat dim({axis}) {names} : ({types}) -> {tensor_type(y)}")

    def pad(self, x, low, high, value):
        y = np.full([sum(sizes) for sizes in zip(low, x.array.shape, high, strict=True)], value)
        y[_slices(low, x.array.shape, [1] * len(low))] = x.array
        indices = ", ".join(f"%i{axis}: index" for axis in range(len(low)))
        body = f"{{ ^bb0({indices}): tensor.yield {self._scalar(value)} : {NAMES[y.dtype]} }}"
        return self.emit(y, f"tensor.pad {x.name} low{low} high{high} {body} : {x.type} to {tensor_type(y)}")

    def pack(self, x, axes, tiles, outer, value):
        """By the op's definition: each element of the result says where in the source it comes from."""
        tile_of = dict(zip(axes, tiles, strict=True))
        shape = [-(-x.array.shape[axis] // tile_of.get(axis, 1)) for axis in outer] + tiles
        index = _packed_coordinates(shape, axes, tiles, outer)
        inside = np.all([at < size for at, size in zip(index, x.array.shape, strict=True)], axis=0)
        y = np.full(shape, value)
        y[inside] = x.array[tuple(at[inside] for at in index)]
        padding = f"padding_value({self._scalar(value)} : {NAMES[y.dtype]})"
        layout = f"outer_dims_perm = {outer} inner_dims_pos = {axes} inner_tiles = {tiles}"
        return self.emit(
            y, f"linalg.pack {x.name} {padding} {layout} into {self.empty(y).name} : {x.type} -> {tensor_type(y)}"
        )

    def unpack(self, x, axes, outer, shape):
        tiles = list(x.array.shape[len(shape) :])
        index = _packed_coordinates(x.array.shape, axes, tiles, outer)
        inside = np.all([at < size for at, size in zip(index, shape, strict=True)], axis=0)
        y = np.empty(shape, x.array.dtype)
        y[tuple(at[inside] for at in index)] = x.array[inside]
        layout = f"outer_dims_perm = {outer} inner_dims_pos = {axes} inner_tiles = {tiles}"
        return self.emit(y, f"linalg.unpack {x.name} {layout} into {self.empty(y).name} : {x.type} -> {tensor_type(y)}")


def _packed_coordinates(shape, axes, tiles, outer):
    grid = np.indices(shape)
    index = [grid[outer.index(axis)] for axis in range(len(outer))]
    for position, (axis, tile) in enumerate(zip(axes, tiles, strict=True), len(outer)):
        index[axis] = index[axis] * tile + grid[position]
    return index


def random_layout_op(builder, x, rng):
    """Apply one op that moves the elements of `x`."""
    shape, rank = x.array.shape, x.array.ndim
    element = NAMES[x.array.dtype]

    def draw(low, high):
        return int(rng.integers(low, high + 1))

    def fresh(shape):
        return random_bits(shape, element, draw(0, 1 << 30))

    def window():
        strides = [draw(1, 3) if draw(0, 2) == 0 else 1 for _ in shape]
        offsets = [draw(0, size // 3) * draw(0, 1) for size in shape]
        rooms = [len(range(at, size, by)) for at, size, by in zip(offsets, shape, strides, strict=True)]
        return offsets, [draw((room + 1) // 2, room) if draw(0, 1) else room for room in rooms], strides

    growing = ["broadcast", "concat", "pad", "pack"] if x.array.size < 20_000 and rank < 5 else []
    match rng.choice(["transpose", "transpose", "reshape", "reshape", "slice", "insert", "unpack", *growing]):
        case "reshape":
            sizes, left = [], x.array.size
            for _ in range(draw(0, 3)):
                sizes.append(int(rng.choice(np.flatnonzero(left % np.arange(1, left + 1) == 0) + 1)))
                left //= sizes[-1]
            return builder.reshape(x, [*sizes, left])
        case "slice":
            return builder.slice(x, *window())
        case "insert":
            offsets, sizes, strides = window()
            return builder.insert(builder.resource(fresh(sizes)), x, offsets, strides)
        case "broadcast":
            return builder.broadcast(x, draw(0, rank), draw(1, 3))
        case "concat":
            return builder.concat([x, builder.inline(fresh(shape)), x][: draw(2, 3)], draw(0, rank - 1))
        case "pad":
            return builder.pad(x, [draw(0, 2) for _ in shape], [draw(0, 2) for _ in shape], fresh(()))
        case "pack":
            axes = rng.permutation(rank)[: draw(1, min(rank, 2))].tolist()
            return builder.pack(x, axes, [draw(1, 4) for _ in axes], rng.permutation(rank).tolist(), fresh(()))
        case "unpack" if rank > 1:
            axis, outer = draw(0, rank - 2), rng.permutation(rank - 1).tolist()
            sizes = [shape[outer.index(a)] for a in range(rank - 1)]
            sizes[axis] = sizes[axis] * shape[-1] - draw(0, shape[-1] - 1)
            return builder.unpack(x, [axis], outer, sizes)
    return builder.transpose(x, rng.permutation(rank).tolist())
