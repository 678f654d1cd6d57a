"""Newton's method on a guess of which bounds bind: a primal-dual active-set method.

The shifted last plan usually rests on the right bounds, and then one factorisation solves the QP. The method has no
guarantee, so it gives up early and checks its answer. A row is free, `HELD` at a bound by a stiff spring, or `BEYOND` a
soft bound; the sign of its state tells which bound.
"""

import math
from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, Indices
from gpmpc._jit.binding import Binding
from gpmpc._jit.compiled import compiled, kernel
from gpmpc.control.qp.blocks import (
    QP,
    Blocks,
    blocks_in_use,
    cost_gradient,
    count_rows,
    factorise,
    row_values,
    solve_blocks,
)
from gpmpc.control.qp.start import YIELDING, Start, base_weights, start_inside

MAX_ROUNDS, FEW_CHANGES = 8, 4
HELD, BEYOND = 1, 2
TOUCHING = 1e-5  # share of its range within which the last plan counts as resting on a bound


class Rows(NamedTuple):
    state: Indices
    lower: Array
    upper: Array
    linear_penalty: Array  # infinite for a hard bound
    quadratic_penalty: Array
    stiffness: Array
    values: Array


def empty_rows(qp: QP) -> Rows:
    return Rows(np.zeros(count_rows(qp), np.int64), *np.zeros((6, count_rows(qp))))


@compiled
def follow_active_set(binding: Binding[QP, Blocks, Start, Array, Rows, Array], tolerance: float) -> int:
    """Fill `x` with the minimiser and give the rounds taken, or give −1."""
    qp, room, start, x, rows, gradient = binding.values
    blocks, weights, forces, values = blocks_in_use(qp, room), start.weights, start.forces, rows.values
    scale, _ = start_inside(qp, start)
    _list_rows(qp, start.reach, scale, rows)
    changes = earlier_changes = len(values)
    for rounds in range(1, MAX_ROUNDS + 1):
        base_weights(qp, start, scale)
        _pull(rows, start.values, weights, forces)
        factorise(qp, weights, blocks)
        solve_blocks(qp, blocks, weights, start.gradient, forces, x, start.moves)
        for d in range(len(x)):
            for i in range(x.shape[1]):
                x[d, i] += start.x[d, i]
        row_values(qp, x, start.reach, values)
        mark, earlier_changes, changes = earlier_changes, changes, _reclassify(rows, values)
        if changes >= max(mark, FEW_CHANGES):
            break  # two rounds have brought no progress
        if changes == 0:
            _pull(rows, values, weights, forces)
            cost_gradient(qp, x, values, forces, gradient)
            return rounds if _error(start.reach, scale, rows, gradient) <= tolerance else -1
    return -1


@kernel
def _list_rows(qp: QP, reach: Array, scale: float, rows: Rows) -> None:
    """The first guess is what binds at zero, where the last plan is."""
    devices, n_soft, size = qp.rows.shape
    share, steps = scale / (devices * size), len(qp.sum_target)
    for d in range(devices):
        for i in range(size):
            _list_row(rows, d * size + i, qp.lower[d, i], qp.upper[d, i], math.inf, 0.0, reach, share)
        for r in range(n_soft):
            row, linear, quadratic = devices * size + d * n_soft + r, qp.linear_penalty[r], qp.quadratic_penalty[r]
            _list_row(rows, row, qp.row_lower[d, r], qp.row_upper[d, r], linear, quadratic, reach, share)
    for j in range(steps):
        row = len(rows.state) - steps + j
        _list_row(rows, row, qp.sum_lower[j], qp.sum_upper[j], math.inf, 0.0, reach, scale)


@kernel
def _list_row(
    rows: Rows, row: int, lower: float, upper: float, linear: float, quadratic: float, reach: Array, scale: float
) -> None:
    if reach[row] == 0 or linear + quadratic == 0:
        lower, upper = -math.inf, math.inf
    rows.lower[row], rows.upper[row] = lower, upper
    rows.linear_penalty[row], rows.quadratic_penalty[row] = linear, quadratic
    rows.stiffness[row] = scale / (YIELDING * reach[row] ** 2)
    side, outside, near = -1 if lower > -upper else 1, max(lower, -upper), TOUCHING * reach[row]
    if outside > -near and linear > 0:
        rows.state[row] = side * (BEYOND if outside > near and linear < math.inf else HELD)
    elif outside > 0:
        rows.state[row] = side * BEYOND
    else:
        rows.state[row] = 0


@kernel
def _pull(rows: Rows, values: Array, weights: Array, forces: Array) -> None:
    """The force on each row at `values`. Its slope is added to `weights`."""
    for row in range(len(values)):
        state, forces[row] = rows.state[row], 0.0
        if state:
            held = abs(state) == HELD
            slope = rows.stiffness[row] if held else 2 * rows.quadratic_penalty[row]
            weights[row] += slope
            forces[row] = slope * (values[row] - (rows.upper[row] if state > 0 else rows.lower[row]))
            if not held:
                forces[row] += math.copysign(rows.linear_penalty[row], state)


@kernel
def _reclassify(rows: Rows, values: Array) -> int:
    """Move each row to the neighbouring state that its value calls for, and count those that moved."""
    changes = 0
    for row in range(len(values)):
        state, above, below = rows.state[row], values[row] - rows.upper[row], rows.lower[row] - values[row]
        upward = state > 0 if state else above > below
        outside, priced, depth = above if upward else below, rows.linear_penalty[row] > 0, abs(state)
        if outside < 0:
            depth = HELD if depth == BEYOND and priced else 0
        elif not priced or (depth == HELD and rows.stiffness[row] * outside > rows.linear_penalty[row]):
            depth = BEYOND
        else:
            depth = max(depth, HELD)
        rows.state[row] = depth if upward else -depth
        changes += rows.state[row] != state
    return changes


@kernel
def _error(reach: Array, scale: float, rows: Rows, gradient: Array) -> float:
    """The relative size of the Lagrangian's `gradient`, and of how far any spring has given. NaN if they are."""
    values, size, unbalanced, given = rows.values, gradient.shape[1], 0.0, 0.0
    for d in range(len(gradient)):
        for i in range(size):
            unbalanced += abs(gradient[d, i]) * reach[d * size + i]
    for row in range(len(values)):
        if abs(rows.state[row]) == HELD:
            given = max(given, max(values[row] - rows.upper[row], rows.lower[row] - values[row]) / reach[row])
    return unbalanced / scale + 10 * given
