"""Linear algebra on blocks that are mostly too small to repay a call into LAPACK. Only upper triangles count.

`ends` gives for each row of a matrix where its trailing zeros begin.
"""

import math
from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, Indices
from gpmpc._jit.compiled import kernel
from gpmpc._jit.vectors import span


class Squares(NamedTuple):
    """The workspace of `add_squares`."""

    rows: Array
    ends: Indices

    @classmethod
    def empty(cls, rows: int, size: int) -> "Squares":
        return cls(np.zeros((rows, size)), np.zeros(rows, np.int64))


@kernel
def add_products(
    rows: Array, ends: Indices, first: int, last: int, column: int, sign: float, target: Array, offset: int
) -> None:
    """Add `sign · row[column] · row[column:]`, for the rows from `first` up to `last`, to a row of `target`.

    That is the one whose diagonal lies at `column − offset`. Four rows a pass spare most of its loads and stores.
    """
    at, shift, final = np.uint64(column), np.uint64(offset), last - 1
    for start in range(first, last, 4):
        a, b = np.uint64(start), np.uint64(min(start + 1, final))
        c, d = np.uint64(min(start + 2, final)), np.uint64(min(start + 3, final))
        by_a, by_b = sign * rows[a, at], sign * rows[b, at] if b > a else 0.0
        by_c, by_d = sign * rows[c, at] if c > b else 0.0, sign * rows[d, at] if d > c else 0.0
        for i in span(column, max(max(ends[a], ends[b]), max(ends[c], ends[d]))):
            target[at - shift, i - shift] += (
                by_a * rows[a, i] + by_b * rows[b, i] + by_c * rows[c, i] + by_d * rows[d, i]
            )


@kernel
def add_squares(rows: Array, weights: Array, workspace: Squares, matrix: Array) -> None:
    """Add `rowsᵀ diag(weights) rows` to `matrix`. No weight is negative."""
    count, size = 0, rows.shape[1]
    for r in range(len(rows)):
        if weights[r] != 0:
            root, workspace.ends[count] = math.sqrt(weights[r]), size
            for i in range(size):
                workspace.rows[count, i] = root * rows[r, i]
            while workspace.ends[count] > 0 and workspace.rows[count, workspace.ends[count] - 1] == 0:
                workspace.ends[count] -= 1
            count += 1
    first = 0
    for i in range(size):
        while first < count and workspace.ends[first] <= i:
            first += 1
        add_products(workspace.rows, workspace.ends, first, count, i, 1.0, matrix, 0)


@kernel
def cholesky(matrix: Array, ends: Indices) -> None:
    """In place, `[K B]` becomes `[U U⁻ᵀB]` with `K = UᵀU` and reciprocals on the diagonal.

    A pivot that rounding has eaten is raised, which only damps its direction.
    """
    for k in range(len(matrix)):
        least = 1e-14 * matrix[k, k]
        add_products(matrix, ends, 0, k, k, -1.0, matrix, 0)
        matrix[k, k] = inverse = 1 / math.sqrt(max(matrix[k, k], least))
        for i in span(k + 1, ends[k]):
            matrix[k, i] *= inverse


@kernel
def forward(factor: Array, vector: Array) -> None:
    """Solve `Uᵀ y = vector` in place."""
    for k in range(len(vector)):
        vector[k] = value = vector[k] * factor[k, k]
        for i in span(k + 1, len(vector)):
            vector[i] -= value * factor[k, i]


@kernel
def backward(factor: Array, vector: Array) -> None:
    """Solve `U x = vector` in place."""
    for k in range(len(vector) - 1, -1, -1):
        total = vector[k]
        for i in span(k + 1, len(vector)):
            total -= factor[k, i] * vector[i]
        vector[k] = total * factor[k, k]
