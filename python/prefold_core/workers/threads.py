"""Runs small tasks on several threads. The kernels release the GIL, so they really overlap."""

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain, islice

Task = Callable[[], object]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_tasks(tasks: Iterable[Task], jobs: int) -> None:
    """Stops at the first failure, and raises the one that a single thread would have met."""
    source = iter(tasks)
    first = list(islice(source, jobs))
    pending = enumerate(chain(first, source))
    lock = threading.Lock()
    failures: dict[int, BaseException] = {}

    def work() -> None:
        position = -1
        try:
            while not failures:
                with lock:
                    position, task = next(pending, (position, None))
                if task is None:
                    return
                task()
        except BaseException as failure:
            failures[position] = failure

    others = []
    with suppress(RuntimeError):  # the machine has no room for another thread, and fewer give the same result
        for _ in first[1:]:
            (thread := threading.Thread(target=work)).start()
            others.append(thread)
    work()
    for thread in others:
        thread.join()
    if failures:
        raise failures[min(failures)]
