"""Ops that make a tensor from numbers, and those that copy one or change its element type."""

import math

from prefold_core.dialects.table import Tolerance
from prefold_core.dialects.torch.definitions import defines
from prefold_core.dialects.torch.elements import (
    BOOL,
    LONG,
    NUMBERS,
    QUARTERS,
    STANDARD,
    STORED,
    bits_of,
    default_float,
    element_for,
    is_float,
    precise,
)
from prefold_core.dialects.torch.loops import converted, expanded, mapped, position, with_bits_as
from prefold_core.dialects.torch.promotion import type_of
from prefold_core.dialects.torch.scalars import (
    Number,
    Scalar,
    Size,
    apply,
    cast,
    element_of,
    fitted,
    magnitude,
    require,
)
from prefold_core.dialects.torch.tensors import Sizes, Tensor, element_at, filled

# The rank that each memory format needs. Formats change no value.
_FORMAT_RANKS = {2: 4, 3: 5}


def _require_plain(layout: int | None = None, device: str | None = None) -> None:
    require(layout is None or layout == 0, "with a sparse layout")
    require(device != "meta", "on the device 'meta'")


@defines("clone contiguous", STORED)
def _formatted(x: Tensor, format: int | None) -> Tensor:
    if format is not None:
        require(0 <= int(format) <= 3 and _FORMAT_RANKS.get(format, x.rank) == x.rank, "with this memory format")
    return x


defines("alias detach lift_fresh_copy", STORED)(lambda x: x)
defines("view_of", STORED, prefix="torch.prims.")(lambda x: x)
defines("tensor_static_info_cast", STORED, prefix="torch.")(lambda x: x)
# Its type is the one that the op declares.
defines("NumToTensor.Scalar", STANDARD, prefix="torch.prim.")(lambda number: number)


def _to(x: Tensor, element: str, format: int | None = None) -> Tensor:
    return converted(_formatted(x, format), element)


@defines("to.dtype", STORED)
def _to_dtype(x: Tensor, dtype: int, non_blocking: bool, copy: bool, format: int | None) -> Tensor:
    return _to(x, element_for(dtype, x.element), format)


@defines("_to_copy to.dtype_layout", STORED)
def _to_options(x: Tensor, dtype: int | None, layout: int | None, device: str | None, *others: int | None) -> Tensor:
    _require_plain(layout, device)
    return _to(x, element_for(dtype, x.element), others[-1])


@defines("to.device", STORED)
def _to_device(x: Tensor, device: str, dtype: int, non_blocking: bool, copy: bool, format: int | None) -> Tensor:
    return _to_options(x, dtype, None, device, format)


defines("to.prim_Device", STORED)(lambda x, device, dtype, *flags: _to_options(x, dtype, None, device, None))
defines("to.other", STORED)(lambda x, other, non_blocking, copy, format: _to(x, other.element, format))
defines("type_as", STORED)(lambda x, other: _to(x, other.element))
defines("convert_element_type", STORED, prefix="torch.prims.")(lambda x, dtype: _to(x, element_for(dtype, x.element)))
defines("copy", STORED)(lambda x, source, non_blocking: expanded(_to(source, x.element), x.shape))


@defines("view.dtype", NUMBERS | QUARTERS)
def _reinterpret(x: Tensor, dtype: int) -> Tensor:
    element = element_for(dtype, x.element)
    require(bits_of(element) == bits_of(x.element), "between types of different widths")
    return with_bits_as(x, element)


def _full(
    shape: Sizes, value: Number, default: str, dtype: int | None, layout: int | None, device: str | None, *others: bool
) -> Tensor:
    _require_plain(layout, device)
    return filled(shape, fitted(value, element_for(dtype, default)))


@defines("full_like", STORED)
def _full_like(x: Tensor, value: Number, *options: int | None) -> Tensor:
    return _formatted(_full(x.shape, value, x.element, *options[:-1]), options[-1])  # type: ignore[arg-type]


defines("full", STORED)(lambda shape, value, *options: _full(shape, value, type_of(value), *options))
defines("new_full", STORED)(lambda x, shape, value, *options: _full(shape, value, x.element, *options))
defines("scalar_tensor", STORED)(lambda value, *options: _full((), value, default_float(), *options))
defines("fill.Scalar", STORED)(lambda x, value: filled(x.shape, fitted(value, x.element)))


def _define_fills(name: str, value: int) -> None:
    defines(name, STORED)(lambda shape, *options: _full(shape, value, default_float(), *options))
    defines(f"new_{name}", STORED)(lambda x, shape, *options: _full(shape, value, x.element, *options))
    defines(f"{name}_like", STORED)(lambda x, *options: _full_like(x, value, *options))


_define_fills("zeros", 0)
_define_fills("ones", 1)


@defines("fill.Tensor", STANDARD)
def _fill(x: Tensor, value: Tensor) -> Tensor:
    require(value.rank == 0, "with a value that has dimensions")
    return filled(x.shape, cast(element_at(value, ()), x.element))


@defines("eye.m", STANDARD)
def _eye(rows: Size, columns: Size, dtype: int | None, layout: int | None, device: str | None, pin: bool) -> Tensor:
    _require_plain(layout, device)
    element = element_for(dtype, default_float())
    return mapped((rows, columns), [], lambda: cast(position(0) == position(1), element))


defines("eye", STANDARD)(lambda size, *options: _eye(size, size, *options))

# Eager's vector loop rounds the first value of each vector, so its last bits depend on the CPU.
_STEPS = Tolerance(ulps=1, signed_zeros=False)


@defines("arange.start_step", NUMBERS, _STEPS)
def _arange(
    start: Number, end: Number, step: Number, dtype: int | None, layout: int | None, device: str | None, pin: bool
) -> Tensor:
    _require_plain(layout, device)
    kinds = set(map(element_of, (start, end, step)))
    element = element_for(dtype, default_float() if "f64" in kinds else LONG)
    require(BOOL not in kinds and (is_float(element) or kinds == {LONG}), f"with such bounds on {element}")
    for number in start, end, step:
        require(magnitude(number) < 2**52, "with a number that is not finite, or is too large to count with")
    require(((step > 0) & (end >= start)) | ((step < 0) & (end <= start)), "with a step that never reaches the end")
    first, stride = cast(start, precise(element) if is_float(element) else LONG), step

    def value() -> Scalar:
        index = cast(position(0), first.element)
        return cast(apply("math.fma", index, stride, first) if is_float(element) else index * stride + first, element)

    return mapped([_steps(start, end, step)], [], value)


def _steps(start: Number, end: Number, step: Number) -> Size:
    if any(isinstance(number, Scalar) for number in (start, end, step)):
        return cast(apply("math.ceil", (cast(end, "f64") - start) / step), LONG)
    count = (float(end) - float(start)) / float(step)
    require(count < 2**52, "with too many steps")
    return math.ceil(count)


defines("arange.start", NUMBERS, _STEPS)(lambda start, end, *options: _arange(start, end, 1, *options))
defines("arange", NUMBERS, _STEPS)(lambda end, *options: _arange(0, end, 1, *options))
