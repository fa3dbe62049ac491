"""Lazy layouts against NumPy, read in arbitrary boxes."""

import numpy as np
import pytest

from prefold_core.tensors import layout
from prefold_core.tensors.memory import Memory
from prefold_core.tensors.stored import Hex, Stored
from prefold_core.tensors.stream import simplest
from prefold_core.tensors.workspace import Workspace


def as_hex(array):
    digits = Memory(array.tobytes().hex().encode())
    return layout.reshape(Hex(digits, 0, array.size, array.dtype), array.shape)


def random_step(tensor, array, rng):
    match rng.integers(4):
        case 0:
            order = rng.permutation(array.ndim).tolist()
            return layout.transpose(tensor, order), array.transpose(order)
        case 1:
            shape, left = [], array.size
            while left > 1:
                shape.append(int(rng.choice([n for n in range(2, left + 1) if left % n == 0][:6])))
                left //= shape[-1]
            return layout.reshape(tensor, tuple(shape)), array.reshape(shape)
        case 2 if array.ndim > 1:
            at = int(rng.integers(array.ndim - 1))
            shape = (*array.shape[:at], array.shape[at] * array.shape[at + 1], *array.shape[at + 2 :])
            return layout.reshape(tensor, shape), array.reshape(shape)
    cuts = [
        slice(int(rng.integers(min(size, 7))), None, int(rng.choice([1, 2, 3, 4, 6, -1, -2])))
        if rng.random() < 0.3
        else slice(None)
        for size in array.shape
    ]
    spans = [range(size)[cut] for size, cut in zip(array.shape, cuts, strict=True)]
    starts, sizes, steps = (tuple(map(part, spans)) for part in (lambda s: s.start, len, lambda s: s.step))
    return layout.extract_slice(tensor, starts, sizes, steps), array[(*cuts, ...)]


@pytest.mark.parametrize("source", [layout.from_array, as_hex])
def test_any_box_of_a_random_chain(source):
    for seed in range(1500):
        rng = np.random.default_rng(seed)
        array = np.arange(2880, dtype="u2").reshape(12, 8, 30)
        tensor = source(array)
        for _ in range(rng.integers(1, 9)):
            tensor, array = random_step(tensor, array, rng)
        np.testing.assert_array_equal(Workspace(1).array(tensor), array, strict=True)
        box = tuple(range(start := int(rng.integers(size)), int(rng.integers(start, size)) + 1) for size in array.shape)
        np.testing.assert_array_equal(tensor.read(box), array[tuple(slice(s.start, s.stop) for s in box)])


def test_a_chain_composes_into_one_view_of_the_stored_bytes():
    tensor = layout.from_array(np.zeros((96, 64), "u4"))
    tensor = layout.pack(layout.extract_slice(tensor, (32, 0), (64, 32), (1, 2)), {1: 8, 0: 4}, [1, 0], None)
    tensor = layout.transpose(layout.reshape(tensor, (64, 32)), [1, 0])
    assert [type(source) for source in simplest(tensor).sources] == [Stored]


def test_unpacking_a_pack_is_the_source_itself():
    source = layout.from_array(np.zeros((96, 64), "u4"))
    packed = layout.pack(source, {0: 8, 1: 4}, [1, 0], None)
    assert simplest(layout.unpack(packed, [0, 1], [1, 0], (96, 64))) is simplest(source)
