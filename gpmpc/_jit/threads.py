"""Threads: a fleet's devices share the job's, and BLAS gets one, so that results do not depend on the cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache, partial
from itertools import pairwise
from typing import Any

_DEVICES_PER_THREAD = 100  # fewer do not repay the cost of waking a thread


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()  # finding the libraries takes longer than a small fit


def one_blas_thread() -> AbstractContextManager[Any]:
    return _blas().limit(limits=1)


def over_devices(work: Callable[[int, int], Any], devices: int) -> Callable[[], None]:
    """A call of `work(first, last)` on ranges that cover the devices, in up to `GPMPC_THREADS` threads."""
    shares = min(devices // _DEVICES_PER_THREAD, int(os.environ.get("GPMPC_THREADS", "1")))
    if shares <= 1:
        return partial(work, 0, devices)
    return partial(_in_threads, work, [devices * share // shares for share in range(shares + 1)])


def _in_threads(work: Callable[[int, int], Any], edges: list[int]) -> None:
    others = [_pool(len(edges) - 2).submit(work, first, last) for first, last in pairwise(edges[1:])]
    work(*edges[:2])
    for other in others:
        other.result()
