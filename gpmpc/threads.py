"""Sharing a fleet's devices between the job's threads. Results do not depend on how many there are."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

_DEVICES_PER_THREAD = 100  # fewer do not repay the cost of waking a thread


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers)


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
