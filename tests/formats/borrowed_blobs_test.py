"""Blobs that MLIR holds, read through the bridge."""

import numpy as np
import pytest

from prefold_core.ir.borrowed_blobs import borrowed_blob
from tests.support.folding import MLIR


@pytest.mark.parametrize("size", [1, 100, 1_000_000])
def test_a_large_blob_is_read_where_it_lies(size):
    array = np.random.default_rng(0).integers(0, 1 << 30, size, "i4")
    with MLIR.context():
        type = MLIR.ir.Type.parse(f"tensor<{size}xi32>")
        blob = borrowed_blob(MLIR, MLIR.ir.DenseResourceElementsAttr.get_from_buffer(array, "w", type))
        data = blob.data.read((range(array.nbytes),))
        assert (blob.alignment, data.tobytes()) == (4, array.tobytes())
        assert np.shares_memory(data, array) == (size > 100)


def test_a_resource_without_data():
    with MLIR.context():
        assert borrowed_blob(MLIR, MLIR.ir.Attribute.parse("dense_resource<absent> : tensor<2xi32>")) is None
