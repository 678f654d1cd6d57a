"""Threads: a fleet's devices share the job's, and BLAS gets one, so that results do not depend on the cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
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


def over_devices(work: Callable[..., Any], devices: int, *arguments: Any) -> None:
    """Call `work(*arguments, first, last)` on ranges that cover the devices, in up to `GPMPC_THREADS` threads."""
    shares = devices // _DEVICES_PER_THREAD
    if shares > 1:
        shares = min(shares, int(os.environ.get("GPMPC_THREADS", "1")))
    if shares <= 1:
        work(*arguments, 0, devices)
        return
    edges = [devices * share // shares for share in range(shares + 1)]
    others = [_pool(shares - 1).submit(work, *arguments, *edges[share : share + 2]) for share in range(1, shares)]
    work(*arguments, 0, edges[1])
    for other in others:
        other.result()
