"""Loops over vectors for compiled code, where NumPy's own would call BLAS or allocate."""

import math

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc._jit.compiled import kernel


@kernel
def span(first: int, last: int) -> range:
    """A range of indices that the compiler knows not to count from the end. It is cheaper than a slice."""
    return range(np.uint64(first), np.uint64(max(first, last)))


@kernel
def dot(a: Array, b: Array) -> float:
    """Over the length of `a`."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def add_scaled(target: Array, factor: float, values: Array) -> None:
    """Over the length of `target`."""
    for i in range(len(target)):
        target[i] += factor * values[i]


@kernel
def is_finite(value: float) -> bool:
    """For a computed value. `math.isfinite` tests `x − x`, which reordered sums can turn into zero."""
    return abs(value) < math.inf
