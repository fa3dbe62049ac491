"""The operations that move elements without changing them. Each returns at once, having read nothing."""

from collections.abc import Sequence
from itertools import accumulate, chain
from math import prod

from prefold_core.errors import undefined
from prefold_core.tensors.modes import merged, regrouped
from prefold_core.tensors.mosaic import Mosaic, Part
from prefold_core.tensors.spill import Spill
from prefold_core.tensors.stored import Stored, in_memory
from prefold_core.tensors.tensor import Array, Index, Mode, Shape, Tensor, bounding_box, box_shape, raw_dtype, whole
from prefold_core.tensors.uninitialised import Uninitialised
from prefold_core.tensors.view import View, unit_step

# A heavier tensor is stored before anything builds on it, so no read recurses deeply or repeats much work.
_HEAVIEST = 48
_READS_IN_ONE_TILE = 1 << 17


def from_array(array: Array) -> Tensor:
    return reshape(in_memory(array.ravel(), raw_dtype(array.itemsize)), array.shape)


def spilled(tensor: Tensor) -> Tensor:
    """The same tensor, computed only once."""
    if tensor.is_splat and tensor.size > 1:
        return broadcast(spilled(element(tensor)), tensor.shape)
    return reshape(Spill(tensor), tensor.shape)


def lightened(tensor: Tensor) -> Tensor:
    return spilled(tensor) if tensor.weight > _HEAVIEST else tensor


def reusable(tensor: Tensor, reads: int) -> Tensor:
    """The tensor in a form whose elements can be read over and over, `reads` times in all."""
    return spilled(tensor) if tensor.weight and reads > _READS_IN_ONE_TILE else tensor


def addressable(tensor: Tensor) -> View:
    """The tensor in a form that can `take` any of its elements."""
    if tensor.size == 0:
        raise undefined("it reads from a tensor that has no elements")
    view = View.of(tensor)
    return view if isinstance(view.source, Stored | Spill) else View.of(spilled(tensor))


def window(tensor: Tensor, origin: Index, modes: Sequence[Mode]) -> Tensor:
    """The tensor whose element i is the one at `origin` plus the sum of i[k] * modes[k].step."""
    shape = tuple(mode.size for mode in modes)
    if min(shape, default=0) < 0:
        raise undefined("a size is negative")
    if 0 not in shape:
        _require_inside(bounding_box(origin, modes), tensor.shape)
    if 0 in shape or isinstance(tensor, Uninitialised):
        return Uninitialised(shape, tensor.dtype)
    if shape == tensor.shape and all(m.step == unit_step(len(shape), a) or m.size == 1 for a, m in enumerate(modes)):
        return tensor
    if prod(shape) > tensor.size:
        tensor = reusable(tensor, prod(shape))
    if tensor.is_splat:
        origin, modes = (0,) * len(origin), [Mode(size, (0,) * len(origin)) for size in shape]
    view = View.of(tensor).composed(origin, modes) or View.over(lightened(tensor)).composed(origin, modes)
    assert view is not None
    # A flat view is slow to read in any order but its own.
    steps = [mode.step for mode in chain(*view.axes)]
    flat = isinstance(view.source, View) and len(view.source.shape) == 1
    if flat and view.size > _READS_IN_ONE_TILE and steps != sorted(steps, reverse=True):
        return View(Spill(view.source), view.origin, view.axes)
    return view


def _require_inside(box: Sequence[range], shape: Shape) -> None:
    if any(span[0] < 0 or span[-1] >= size for span, size in zip(box, shape, strict=True)):
        raise undefined("an index is out of range")


def element(tensor: Tensor, index: Index | None = None) -> Tensor:
    return window(tensor, index or (0,) * len(tensor.shape), [])


def broadcast(scalar: Tensor, shape: Shape) -> Tensor:
    return window(scalar, (), [Mode(size, ()) for size in shape])


def transpose(tensor: Tensor, permutation: Sequence[int]) -> Tensor:
    rank = len(tensor.shape)
    if tensor.size and list(permutation) == list(range(rank)):
        return tensor
    return window(tensor, (0,) * rank, [Mode(tensor.shape[axis], unit_step(rank, axis)) for axis in permutation])


def extract_slice(tensor: Tensor, offsets: Index, sizes: Shape, strides: Index) -> Tensor:
    steps = [unit_step(len(sizes), axis, stride) for axis, stride in enumerate(strides)]
    return window(tensor, offsets, list(map(Mode, sizes, steps)))


def reshape(tensor: Tensor, shape: Shape) -> Tensor:
    if shape == tensor.shape:
        return tensor
    if prod(shape) != tensor.size or min(shape, default=0) < 0:
        raise undefined(f"{tensor.size} elements do not have the shape {list(shape)}")
    if tensor.size == 0 or isinstance(tensor, Uninitialised):
        return Uninitialised(shape, tensor.dtype)
    if tensor.is_splat:
        return broadcast(element(tensor), shape)
    view = View.of(tensor)
    axes = regrouped(chain(*view.axes), shape)
    if axes is None:
        # No strides describe this, so it is a layout over a flat view. As a tree's last step it is still free.
        return reshape(View.over(lightened(View(view.source, view.origin, [merged(chain(*view.axes))]))), shape)
    return View(view.source, view.origin, axes)


def is_uneven_rearrangement(tensor: Tensor) -> bool:
    """Whether it is a layout of all of some stored data, whose first two elements already differ. Most weights are."""
    source = tensor.source if isinstance(tensor, View) else tensor
    return isinstance(source, Stored) and not tensor.repeats and tensor.size == source.size and source.starts_unevenly()


def _splat_bits(tensor: Tensor) -> bytes | None:
    if isinstance(tensor, View) and tensor.is_splat and isinstance(tensor.source, Stored):
        return tensor.source.window(tensor.origin, []).tobytes()
    return None


def _assemble(shape: Shape, parts: list[Part], under: Mosaic | None = None) -> Tensor:
    filled = [Part(place, lightened(tensor)) for place, tensor in parts if tensor.size]
    if not filled:
        return Uninitialised(shape, parts[0].tensor.dtype)
    if filled[-1].tensor.shape == shape:
        return filled[-1].tensor
    if under is None and all(part.tensor.is_splat for part in filled):
        values = {_splat_bits(part.tensor) for part in filled}
        if len(values) == 1 and None not in values:
            return broadcast(element(filled[0].tensor), shape)
    return Mosaic(shape, filled, under)


def insert_slice(source: Tensor, target: Tensor, offsets: Index, sizes: Shape, strides: Index) -> Tensor:
    source = reshape(source, sizes)
    if source.size == 0:
        return target
    if any(stride == 0 and size > 1 for size, stride in zip(sizes, strides, strict=True)):
        raise undefined("a stride of zero writes one element several times")
    place = [range(at, at + size * (by or 1), by or 1) for at, size, by in zip(offsets, sizes, strides, strict=True)]
    if any(span.step < 0 for span in place):
        ends = tuple(len(span) - 1 if span.step < 0 else 0 for span in place)
        source = extract_slice(source, ends, sizes, tuple(-1 if span.step < 0 else 1 for span in place))
        place = [span[::-1] if span.step < 0 else span for span in place]
    _require_inside(place, target.shape)
    part = Part(tuple(range(span[0], span[-1] + 1, span.step) for span in place), source)
    if isinstance(target, Mosaic) and (
        target.weight <= _HEAVIEST or (target.has_holes and source.weight < _HEAVIEST // 2)
    ):
        return _assemble(target.shape, [part], under=target)
    return _assemble(target.shape, [Part(whole(target.shape), target), part])


def concat(tensors: Sequence[Tensor], axis: int) -> Tensor:
    first = whole(tensors[0].shape)
    ends = list(accumulate(tensor.shape[axis] for tensor in tensors))
    parts = [
        Part((*first[:axis], range(end - tensor.shape[axis], end), *first[axis + 1 :]), tensor)
        for end, tensor in zip(ends, tensors, strict=True)
    ]
    if any(box_shape(part.place) != part.tensor.shape for part in parts):
        raise undefined("the shapes that it joins differ")
    return _assemble(box_shape((*first[:axis], range(ends[-1]), *first[axis + 1 :])), parts)


def pad(tensor: Tensor, background: Tensor, low: Index) -> Tensor:
    """Lay the tensor over the background, starting at `low`. Negative padding crops."""
    skipped = tuple(max(0, -before) for before in low)
    starts = tuple(max(0, before) for before in low)
    sizes = tuple(
        max(0, min(size - skip, room - start))
        for size, skip, room, start in zip(tensor.shape, skipped, background.shape, starts, strict=True)
    )
    ones = (1,) * len(low)
    return insert_slice(extract_slice(tensor, skipped, sizes, ones), background, starts, sizes, ones)


def _split_axes(rank: int, tiled: Sequence[int], outer_order: Sequence[int]) -> list[int]:
    """Where each axis of a packed tensor lies when every tile's axis directly follows its outer axis."""
    outer = [axis + sum(other < axis for other in tiled) for axis in range(rank)]
    return [outer[axis] for axis in outer_order] + [outer[axis] + 1 for axis in tiled]


def pack(tensor: Tensor, tiles: dict[int, int], outer_order: Sequence[int], padding: Tensor | None) -> Tensor:
    """`tiles` maps axes to tile sizes, in the order that the result has them."""
    if min(tiles.values(), default=1) < 1:
        raise undefined("a tile size is not positive")
    counts = [-(-size // tiles.get(axis, 1)) for axis, size in enumerate(tensor.shape)]
    padded = tuple(count * tiles.get(axis, 1) for axis, count in enumerate(counts))
    if padded != tensor.shape:
        if padding is None:
            raise undefined("the tiles overhang, and there is no padding value")
        tensor = pad(tensor, broadcast(padding, padded), (0,) * len(padded))
    split = chain(*([count, tiles[axis]] if axis in tiles else [count] for axis, count in enumerate(counts)))
    return transpose(reshape(tensor, tuple(split)), _split_axes(len(counts), list(tiles), outer_order))


def unpack(tensor: Tensor, tiled: Sequence[int], outer_order: Sequence[int], shape: Shape) -> Tensor:
    rank = len(shape)
    places = _split_axes(rank, tiled, outer_order)
    tiles = dict(zip(tiled, tensor.shape[rank:], strict=True))
    padded = tuple(tensor.shape[outer_order.index(axis)] * tiles.get(axis, 1) for axis in range(rank))
    joined = reshape(transpose(tensor, sorted(range(len(places)), key=places.__getitem__)), padded)
    return extract_slice(joined, (0,) * rank, shape, (1,) * rank)
