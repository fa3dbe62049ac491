"""Casts that regroup a tensor's bits into elements of another width, lowest bits first."""

from collections.abc import Sequence

import numpy as np

import prefold_kernels as kernels
from prefold_core.evaluate.call import Operand
from prefold_core.ir.types import Element
from prefold_core.tensors import layout
from prefold_core.tensors.tensor import Array, Box, Shape, Tensor, contiguous


def _width(element: Element) -> int:
    return element.bits * (2 if element.is_complex else 1)


class _Regrouped(Tensor):
    """Each row of the source becomes a row of other elements. Rows are whole bytes."""

    def __init__(self, rows: Tensor, source: Element, result: Element) -> None:
        self._rows, self._source, self._result = rows, source, result
        self.shape, self.dtype = (rows.shape[0], rows.shape[1] * _width(source) // _width(result)), result.dtype
        self.weight = rows.weight + 1

    @property
    def sources(self) -> Sequence[Tensor]:
        return (self._rows,)

    def read(self, box: Box) -> Array:
        data = contiguous(self._rows.read((box[0], range(self._rows.shape[1])))).reshape(-1).view(np.uint8)
        if not self._source.fills_its_bytes:
            elements, data = data, np.empty(data.size * self._source.bits // 8, np.uint8)
            kernels.pack_bits(self._source.bits, elements, data)
        if not self._result.fills_its_bytes:
            packed, data = data, np.empty(data.size * 8 // self._result.bits, np.uint8)
            kernels.unpack_bits(self._result.bits, packed, data)
        return data.view(self.dtype).reshape(len(box[0]), -1)[:, box[1].start : box[1].stop]


def regrouped_bits(source: Operand, result: Element, shape: Shape) -> Tensor | None:
    """None for widths that do not divide into bytes and each other."""
    narrow, wide = sorted(map(_width, (source.element, result)))
    per_row = max(8, wide) // _width(source.element)
    if narrow & (narrow - 1) or wide & (wide - 1) or source.tensor.size % per_row or not source.tensor.size:
        return None
    rows = layout.lightened(layout.reshape(source.tensor, (source.tensor.size // per_row, per_row)))
    return layout.reshape(_Regrouped(rows, source.element, result), shape)
