"""Tensors in the written code, and the ops of the tensor dialect on them."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import mul

from prefold_core.dialects.torch.code import emit, fresh_name
from prefold_core.dialects.torch.elements import signless
from prefold_core.dialects.torch.scalars import Scalar, Size, as_index, is_literally, require

Sizes = Sequence[Size]


class Tensor:
    """A builtin tensor, with the element type that torch gives it."""

    def __init__(self, name: str, shape: Sizes, element: str) -> None:
        self.name, self.shape, self.element = name, shape, element
        self.rank, self.type = len(shape), tensor_type(shape, element)

    def axis(self, dim: int) -> int:
        return wrapped_axis(dim, self.rank)

    def axes(self, dims: Iterable[int]) -> list[int]:
        """Eager lets most ops name the first axis of a tensor that has none. That one is left out."""
        axes = [wrapped_axis(dim, max(self.rank, 1)) for dim in dims]
        require(len(set(axes)) == len(axes), "with a repeated dimension")
        return axes if self.rank else []

    def resized(self, axis: int, *sizes: Size) -> Sizes:
        """The shape with these sizes in the place of one axis."""
        return (*self.shape[:axis], *sizes, *self.shape[axis + 1 :])


def wrapped_axis(dim: int, rank: int) -> int:
    require(-rank <= int(dim) < rank, "with a dimension out of range")
    return dim % rank


def tensor_type(shape: Sizes, element: str) -> str:
    return f"tensor<{''.join('?x' if isinstance(size, Scalar) else f'{size}x' for size in shape)}{signless(element)}>"


def count_of(shape: Iterable[Size]) -> Size:
    one: Size = 1
    return reduce(mul, shape, one)


def is_empty(shape: Sizes) -> bool:
    return any(is_literally(size, 0) for size in shape)


def require_shape(shape: Sizes, wanted: Sizes) -> None:
    require(len(shape) == len(wanted), "on operands whose ranks do not match")
    for size, other in zip(shape, wanted, strict=True):
        require(size is other or size == other, "on operands whose sizes do not match")


def _made(op: str, shape: Sizes, element: str) -> Tensor:
    """The op's text lacks only the result's type."""
    return Tensor(emit(f"{op} {tensor_type(shape, element)}"), tuple(shape), element)


def _mixed(sizes: Sizes) -> str:
    return f"[{', '.join(as_index(size) if isinstance(size, Scalar) else str(size) for size in sizes)}]"


def blank(shape: Sizes, element: str) -> Tensor:
    """A tensor to be overwritten."""
    for size in shape:
        require(size >= 0, "with a negative size")
    if is_empty(shape) and "?" not in tensor_type(shape, element):
        return _made("arith.constant dense<> :", shape, element)
    return _made(f"tensor.empty({', '.join(as_index(s) for s in shape if isinstance(s, Scalar))}) :", shape, element)


def filled(shape: Sizes, value: Scalar) -> Tensor:
    init = blank(shape, value.element)
    if is_empty(shape):
        return init
    return _made(
        f"linalg.fill ins({value.name} : {value.type}) outs({init.name} : {init.type}) ->", shape, init.element
    )


def retyped(x: Tensor, shape: Sizes) -> Tensor:
    """The same tensor, with other knowledge of its sizes."""
    if tensor_type(shape, x.element) == x.type:
        return Tensor(x.name, tuple(shape), x.element)
    return _made(f"tensor.cast {x.name} : {x.type} to", shape, x.element)


def reshaped(x: Tensor, shape: Sizes) -> Tensor:
    """The shape must have as many elements."""
    if is_empty(shape):
        return blank(shape, x.element)
    if tensor_type(shape, x.element) == x.type and "?" not in x.type:
        return x
    flat = retyped(_flattened(x), [count_of(shape)])
    if not shape:
        return _made(f"tensor.collapse_shape {flat.name} [] : {flat.type} into", (), x.element)
    if len(shape) == 1:
        return flat
    groups = [list(range(len(shape)))]
    op = f"tensor.expand_shape {flat.name} {groups} output_shape {_mixed(shape)} : {flat.type} into"
    return _made(op, shape, x.element)


def _flattened(x: Tensor) -> Tensor:
    if x.rank == 0:
        return _made(f"tensor.expand_shape {x.name} [] output_shape [1] : {x.type} into", [1], x.element)
    if x.rank == 1:
        return x
    op = f"tensor.collapse_shape {x.name} {[list(range(x.rank))]} : {x.type} into"
    return _made(op, [count_of(x.shape)], x.element)


def with_an_axis(x: Tensor) -> Tensor:
    return x if x.rank else reshaped(x, [1])


def _box(x: Tensor, axis: int, start: Size, length: Size, step: Size) -> str:
    starts, steps = ([own if a == axis else rest for a in range(x.rank)] for own, rest in ((start, 0), (step, 1)))
    return f"{_mixed(starts)} {_mixed(x.resized(axis, length))} {_mixed(steps)}"


def _is_at_end(x: Tensor, axis: int, start: Size) -> bool:
    """The verifier rejects such a start, even if the length turns out to be zero."""
    return isinstance(start, int) and is_literally(x.shape[axis], start)


def sliced(x: Tensor, axis: int, start: Size, length: Size, step: Size = 1) -> Tensor:
    shape = x.resized(axis, 0 if _is_at_end(x, axis, start) else length)
    if is_empty(shape):
        return blank(shape, x.element)
    return _made(f"tensor.extract_slice {x.name}{_box(x, axis, start, length, step)} : {x.type} to", shape, x.element)


def overwritten(x: Tensor, part: Tensor, axis: int, start: Size, step: Size = 1) -> Tensor:
    if is_empty(part.shape) or _is_at_end(x, axis, start):
        return x
    box = _box(x, axis, start, part.shape[axis], step)
    return _made(f"tensor.insert_slice {part.name} into {x.name}{box} : {part.type} into", x.shape, x.element)


def joined(parts: Sequence[Tensor], axis: int) -> Tensor:
    shape = parts[0].resized(axis, sum(part.shape[axis] for part in parts))
    if is_empty(shape):
        return blank(shape, parts[0].element)
    parts = [retyped(p, parts[0].resized(axis, p.shape[axis])) for p in parts if not is_literally(p.shape[axis], 0)]
    if len(parts) == 1:
        return parts[0]
    names, types = ", ".join(part.name for part in parts), ", ".join(part.type for part in parts)
    return _made(f"tensor.concat dim({axis}) {names} : ({types}) ->", shape, parts[0].element)


def padded(x: Tensor, before: Sequence[int], after: Sequence[int], value: Scalar) -> Tensor:
    shape = [size + low + high for size, low, high in zip(x.shape, before, after, strict=True)]
    if is_empty(x.shape):
        return filled(shape, value)
    if not any([*before, *after]):
        return x
    arguments = ", ".join(f"{fresh_name()}: index" for _ in shape)
    body = f"{{ ^bb0({arguments}): tensor.yield {value.name} : {value.type} }}"
    return _made(f"tensor.pad {x.name} low{_mixed(before)} high{_mixed(after)} {body} : {x.type} to", shape, x.element)


def _place(x: Tensor, indices: Sizes) -> str:
    return f"{x.name}[{', '.join(map(as_index, indices))}] : {x.type}"


def element_at(x: Tensor, indices: Sizes) -> Scalar:
    """An index out of range leaves the tree undefined."""
    return Scalar(emit(f"tensor.extract {_place(x, indices)}"), x.element)


def with_element(x: Tensor, indices: Sizes, value: Scalar) -> Tensor:
    return Tensor(emit(f"tensor.insert {value.name} into {_place(x, indices)}"), x.shape, x.element)
