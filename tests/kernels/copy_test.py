import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import prefold_kernels as kernels


def random_array(rng, shape, item):
    count = int(np.prod(shape)) * item
    return np.frombuffer(bytearray(rng.bytes(count + 1)), f"V{item}", count // item, offset=1).reshape(shape)


def random_steps(rng, rank):
    return tuple(slice(None, None, int(rng.choice([1, 1, 1, 1, 1, 2, 3, 4, 5, -1, -2]))) for _ in range(rank))


def check(source, rng, jobs=1, steps=()):
    shape = [size * abs(step.step) for size, step in zip(source.shape, steps, strict=False)] or source.shape
    whole = random_array(rng, shape, source.itemsize)
    expected = whole.copy()
    expected[(*steps, ...)] = source
    kernels.copy(source, whole[(*steps, ...)], jobs)
    assert whole.tobytes() == expected.tobytes()


@pytest.mark.parametrize("item", [1, 2, 3, 4, 8, 10, 16])
def test_random_layouts_match_numpy(item):
    rng = np.random.default_rng(item)
    for _ in range(400):
        rank = int(rng.integers(0, 6))
        shape = [int(rng.choice([1, 2, 3, 4, 8, 16, rng.integers(1, 40_000 ** (1 / rank))])) for _ in range(rank)]
        source = random_array(rng, shape, item)[(*random_steps(rng, rank), ...)].transpose(rng.permutation(rank))
        if rng.random() < 0.2:
            source = np.moveaxis(np.broadcast_to(source, (3, *source.shape)), 0, rng.integers(0, rank + 1))
        check(source, rng, steps=random_steps(rng, source.ndim) if rng.random() < 0.2 and rank < 4 else ())


@pytest.mark.parametrize("item", [1, 2, 4, 8, 16])
@pytest.mark.parametrize("shape", [(1031, 797), (1024, 1024), (5, 9001), (9001, 5), (2, 70_001), (70_001, 3)])
def test_transposes_across_block_edges(item, shape):
    rng = np.random.default_rng(0)
    check(random_array(rng, shape, item).T, rng, jobs=3)


@pytest.mark.parametrize(
    ("shape", "order", "item"),
    [
        ((5003, 5101), (1, 0), 1),
        ((2560, 2560), (1, 0), 4),
        ((700, 1024, 9), (0, 2, 1), 4),
        ((90, 70, 4099), (1, 0, 2), 1),
    ],
)
def test_outputs_large_enough_to_bypass_the_cache(shape, order, item):
    rng = np.random.default_rng(0)
    check(random_array(rng, shape, item).transpose(order), rng, jobs=2)


def test_no_elements():
    target = np.empty((4, 0))
    kernels.copy(np.empty((0, 4)).T, target)
    assert target.size == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda a, b: (a, b[:-1]), "shapes differ"),
        (lambda a, b: (a, b.reshape(8, 8)), "shapes differ"),
        (lambda a, b: (a[:32], b.view("u8")), "element sizes differ"),
        (lambda a, b: (a[1:], a[:-1]), "source and the target overlap"),
        (lambda a, b: (as_strided(a, (64,), (8,)), b), "outside the buffer"),
        (lambda a, b: (as_strided(a, (64,), (-4,)), b), "outside the buffer"),
        (lambda a, b: (a, as_strided(b[1:], (64,), (4,))), "outside the buffer"),
        (lambda a, b: (as_strided(a, (64,), (1 << 62,)), b), "overflows"),
        (lambda a, b: (a, as_strided(b, (64,), (2,))), "overlap each other"),
        (lambda a, b: (a, np.broadcast_to(b, (64,))), "read-only"),
        (lambda a, b: (a, b, 0), "jobs"),
    ],
)
def test_unsafe_buffers_are_refused(make, message):
    target = np.zeros(64, "u4")
    with pytest.raises(ValueError, match=message):
        kernels.copy(*make(np.ones(64, "u4"), target))
    assert not target.any()
