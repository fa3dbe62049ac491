"""Any chain of layouts, cut into tiles of any size and written to a file, gives what NumPy gives."""

import os
from math import prod

import atheris
import numpy as np

from prefold_core.tensors import layout
from prefold_core.tensors.stream import Placed
from prefold_core.tensors.tiling import boxes
from prefold_core.tensors.workspace import Workspace

_FILE = os.memfd_create("output")
_MOST_ELEMENTS, _HIGHEST_RANK = 20_000, 7


def seeds():
    return [np.random.default_rng(seed).bytes(80) for seed in range(20)]


def _order(draw, rank):
    axes = list(range(rank))
    return [axes.pop(draw(0, len(axes) - 1)) for _ in range(rank)]


def _window(draw, shape):
    spans = [range(size)[draw(0, size - 1) :: (1, 1, 1, 2, 3, -1, -2)[draw(0, 6)]] for size in shape]
    spans = [span[: max(1, len(span) - draw(0, 2))] for span in spans]
    parts = [tuple(span.start for span in spans), tuple(map(len, spans)), tuple(span.step for span in spans)]
    return parts, (*np.ix_(*spans), ...)


def _step(draw, tensor, array):
    shape, rank, filler = array.shape, array.ndim, np.array(draw(0, 255), array.dtype)
    match draw(0, 6 if rank and array.size < _MOST_ELEMENTS else 2):
        case 0:
            order = _order(draw, rank)
            return layout.transpose(tensor, order), array.transpose(order)
        case 1:
            sizes, left = [], array.size
            for _ in range(draw(0, 4)):
                divisors = [n for n in range(1, 31) if left % n == 0]
                sizes.append(divisors[draw(0, len(divisors) - 1)])
                left //= sizes[-1]
            return layout.reshape(tensor, (*sizes, left)), array.reshape(*sizes, left)
        case 2:
            parts, index = _window(draw, shape)
            return layout.extract_slice(tensor, *parts), array[index]
        case 3:
            parts, index = _window(draw, shape)
            (result := array.copy())[index] = new = ~array[index]
            return layout.insert_slice(layout.from_array(new), tensor, *parts), result
        case 4:
            axis = draw(0, rank - 1)
            return layout.concat([tensor, tensor], axis), np.concatenate([array, array], axis)
        case 5:
            widths = [(draw(0, 2), draw(0, 1)) for _ in shape]
            padded = np.pad(array, widths, constant_values=filler)
            background = layout.broadcast(layout.from_array(filler), padded.shape)
            return layout.pad(tensor, background, tuple(low for low, _ in widths)), padded
        case 6 if rank < _HIGHEST_RANK:
            axis, size, outer = draw(0, rank - 1), draw(1, 5), _order(draw, rank)
            padded = np.pad(array, [(0, -n % size * (a == axis)) for a, n in enumerate(shape)], constant_values=filler)
            tiled = np.moveaxis(padded.reshape(*shape[:axis], -1, size, *shape[axis + 1 :]), axis + 1, -1)
            packed = layout.pack(tensor, {axis: size}, outer, layout.from_array(filler))
            if draw(0, 3):
                return packed, tiled.transpose(*outer, rank)
            return layout.unpack(packed, [axis], outer, shape), array
    return tensor, array


def check(data):
    draw, workspace = atheris.FuzzedDataProvider(data).ConsumeIntInRange, Workspace(1)
    shape = [draw(1, 12) for _ in range(draw(0, 4))]
    array = np.arange(prod(shape)).astype(f"u{1 << draw(0, 3)}").reshape(shape)
    tensor = layout.from_array(array)
    for _ in range(draw(1, 8)):
        tensor, array = _step(draw, tensor, array)
    workspace.prepare(tensor)
    for box in boxes(tuple(map(range, array.shape)), tuple(draw(-(-size // 2), size) for size in array.shape)):
        assert tensor.read(box).tobytes() == array[(*np.ix_(*box), ...)].tobytes()
    workspace.write(_FILE, [Placed(0, tensor)], "writing")
    assert os.pread(_FILE, array.nbytes, 0) == array.tobytes()
    workspace.close()
