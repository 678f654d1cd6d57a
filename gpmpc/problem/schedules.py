"""A schedule has a row for each step, and its last row holds ever after."""

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc._jit.compiled import kernel


@kernel
def row_at(step: int, schedule: Array) -> int:
    """The row of `schedule` (devices, rows, ·) that holds at this step."""
    return min(step, schedule.shape[1] - 1)


def rows_from(schedule: Array, first: int, steps: int, axis: int = 1) -> Array:
    """The rows that hold during these steps."""
    return schedule.take(np.arange(first, first + steps), axis, mode="clip")
