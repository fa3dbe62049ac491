"""Times the kernels on one thread, beside memcpy and torch. Runs in the peers' Python: `kernels RUNS`."""

import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from math import prod
from statistics import median
from typing import Any, NamedTuple

import numpy as np

import prefold_kernels as kernels


class Case(NamedTuple):
    shape: tuple[int, ...]
    order: tuple[int, ...]
    cut: tuple[slice, ...] = ()


_EVERY = slice(None)
_CASES = {
    "transpose 8000x8000": Case((8000, 8000), (1, 0)),
    "transpose 8192x8192": Case((8192, 8192), (1, 0)),
    "transpose 7919x8111": Case((7919, 8111), (1, 0)),
    "filter OIHW to HWIO": Case((2560, 2560, 3, 3), (2, 3, 1, 0)),
    "filter OIHW to OHWI": Case((2560, 2560, 3, 3), (0, 2, 3, 1)),
    "filter OHWI to OIHW": Case((2560, 3, 3, 2560), (0, 3, 1, 2)),
    "pack 32x32": Case((256, 32, 256, 32), (0, 2, 1, 3)),
    "pack 32x32, transposed": Case((256, 32, 256, 32), (2, 0, 3, 1)),
    "pack 8x1": Case((1024, 8, 8192), (0, 2, 1)),
    "pack 16x4, transposed": Case((2048, 4, 512, 16), (2, 0, 3, 1)),
    "slice, stride 2": Case((8192, 8192), (0, 1), (_EVERY, slice(0, None, 2))),
    "slice, stride 5": Case((8192, 8192), (0, 1), (_EVERY, slice(0, None, 5))),
    "slice 2, transposed": Case((8192, 8192), (1, 0), (_EVERY, slice(0, None, 2))),
}


def _rates(size: int, runs: int, *rivals: Callable[[], object]) -> list[float]:
    """Gigabytes written each second. The rivals take turns, after a round to warm up."""
    times: list[list[float]] = [[] for _ in rivals]
    for _ in range(runs + 1):
        for taken, rival in zip(times, rivals, strict=True):
            start = time.perf_counter()
            rival()
            taken.append(time.perf_counter() - start)
    return [size / median(taken[1:]) / 1e9 for taken in times]


def _row(name: str, ours: float, memcpy: float, torch: float | None = None) -> None:
    beside_torch = f"{torch:8.1f}{ours / torch:9.1f}x" if torch else ""
    print(f"{name:32}{ours:8.1f}{memcpy:8.1f}{ours / memcpy:9.2f}x{beside_torch}", flush=True)


def _torch_copy(source: Any, target: Any) -> list[Callable[[], object]]:
    if not find_spec("torch"):
        return []
    import torch

    torch.set_num_threads(1)
    return [partial(torch.from_numpy(target).copy_, torch.from_numpy(source))]


def main(runs: int) -> None:
    room = 4 * max(prod(case.shape) for case in _CASES.values())
    source, target = np.random.default_rng(0).integers(0, 256, room, np.uint8), np.ones(room, np.uint8)

    def memcpy(size: int) -> Callable[[], object]:
        return partial(np.copyto, target[:size], source[:size])

    print(f"\nGB/s written, one thread, {kernels.instruction_sets()[-1]}, median of {runs}")
    print(f"{'':32}{'prefold':>8}{'memcpy':>8}{'ratio':>10}{'torch':>8}{'ratio':>10}")
    for name, case in _CASES.items():
        for item in 1, 2, 4:
            view = source.view(f"i{item}")[: prod(case.shape)].reshape(case.shape)[case.cut].transpose(case.order)
            out = target[: view.nbytes].view(view.dtype).reshape(view.shape)
            ours = partial(kernels.copy, view, out)
            _row(f"{name}, {item} B", *_rates(view.nbytes, runs, ours, memcpy(view.nbytes), *_torch_copy(view, out)))

    floats = np.random.default_rng(0).standard_normal(room // 4, np.float32)
    print("conversions count the bytes of the f32 side")
    for format, item in ("bf16", 2), ("f16", 2), ("f8E4M3FN", 1):
        narrow = target.view(f"u{item}")[: floats.size]
        narrowing = partial(kernels.narrow_floats, format, floats, narrow)
        _row(f"f32 to {format}", *_rates(room, runs, memcpy(room), narrowing)[::-1])
        widening = partial(kernels.widen_floats, format, narrow.copy(), target.view("f4"))
        _row(f"{format} to f32", *_rates(room, runs, widening, memcpy(room)))
    truncation = partial(kernels.truncate_floats, 8, True, floats, target[: floats.size])
    _row("f32 to i8", *_rates(room, runs, truncation, memcpy(room)))

    data, digits = source[: room // 2], np.ones(room, np.uint8)
    _row("hex encode", *_rates(room, runs, partial(kernels.encode_hex, data, digits), memcpy(room)))
    _row("hex decode", *_rates(data.size, runs, partial(kernels.decode_hex, digits, data), memcpy(data.size)))


if __name__ == "__main__":
    main(int(sys.argv[1]))
