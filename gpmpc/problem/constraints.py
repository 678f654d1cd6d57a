"""Terms that tie a device's inputs to each other or to those of the step before, as linear rows.

A term that is listed in `input_rows` reaches the score and both QP back ends with no code of its own.
"""

import math
from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc._jit.compiled import compiled, kernel
from gpmpc.problem.costs import ENERGY
from gpmpc.problem.task import Task


class InputRows(NamedTuple):
    """In every step, a row's value `before · u[k − 1] + now · u[k]` keeps its bounds and costs `weight · value²`.

    A row that reads an input which is not known, as before the first step, is left out of that step.
    """

    before: Array  # (rows, inputs)
    now: Array
    lower: Array  # (rows,), hard
    upper: Array
    weight: Array


def input_rows(task: Task) -> InputRows:
    """The task's rows that have a bound or a weight."""
    each = np.eye(len(task.rate))
    rows = InputRows(before=-each, now=each, lower=-task.rate, upper=task.rate, weight=task.rate_weight)
    used = np.isfinite(rows.lower) | np.isfinite(rows.upper) | (rows.weight > 0)
    return InputRows._make(part[used] for part in rows)


@kernel
def row_value(rows: InputRows, r: int, previous: Array, inputs: Array, d: int, j: int) -> float:
    """At step `j` of `inputs` (devices, steps, ·), which follow `previous` (devices, ·). NaN if it is left out."""
    value = 0.0
    for i in range(inputs.shape[2]):
        value += rows.now[r, i] * inputs[d, j, i]
        if rows.before[r, i] != 0:
            value += rows.before[r, i] * (inputs[d, j - 1, i] if j else previous[d, i])
    return value


@compiled
def add_row_costs(rows: InputRows, previous: Array, inputs: Array, parts: Array) -> None:
    """Add what the rows cost to `parts` (steps, PARTS)."""
    for r in range(len(rows.weight)):
        for d in range(len(inputs)):
            for j in range(inputs.shape[1]):
                value = row_value(rows, r, previous, inputs, d, j)
                if not math.isnan(value):
                    parts[j, ENERGY] += rows.weight[r] * value * value


@kernel
def clip(value: float, lower: float, upper: float) -> float:
    return min(max(value, lower), upper)


@kernel
def reachable(least: float, most: float, rate: float, lower: float, upper: float) -> tuple[float, float]:
    """Where an input from between `least` and `most` (NaN if unknown) can be a step away. Its bounds come first."""
    if math.isnan(least):
        return lower, upper
    return clip(least - rate, lower, upper), clip(most + rate, lower, upper)
