"""A predictor-corrector interior-point method for the QP of a device network, linear in the number of devices.

Every inequality bounds one *row*: a variable, a soft row of a device, or the summed power of a step. Written as
`sign · row − excess + slack = limit`, each has the complementary pair (slack, dual); a soft one has a second pair for
its excess. Eliminating the pairs leaves a weight on each row, and `gpmpc.control.blocks` solves for the variables.
"""

import math
from typing import NamedTuple

import numpy as np

from gpmpc.arrays import Array, Indices
from gpmpc.compiled import kernel, subroutine
from gpmpc.control.blocks import QP, Blocks, factorise, gather, new_blocks, row_values, solve_blocks

MAX_ITERATIONS = 80
FIXED_WEIGHT = 1e100  # pins a variable whose bounds are equal


class Inequalities(NamedTuple):
    """Soft ones first. `slack` and `dual` hold every first pair, then the second pairs of the soft ones."""

    row: Indices
    sign: Array
    limit: Array
    linear_penalty: Array
    quadratic_penalty: Array
    slack: Array
    dual: Array


class Newton(NamedTuple):
    """What the predictor and the corrector share, per inequality or per pair."""

    residual: Array
    weight: Array
    softness: Array
    offset: Array
    target: Array  # wanted change of slack · dual
    slack_step: Array
    dual_step: Array


@subroutine
def solve_qp(qp: QP, tolerance: float) -> tuple[Array, int]:
    """The minimiser (devices, size) and the iterations taken, or −1 iterations if the method broke down.

    `tolerance` bounds the duality gap and the residuals, relative to how much the cost varies over the box.
    """
    devices, size = qp.gradient.shape
    n_variables, steps = devices * size, len(qp.sum_target)
    n_rows = n_variables + qp.row_lower.size + steps
    per_variable, per_row = np.empty((4, devices, size)), np.zeros((5, n_rows))
    x, dx, gradient, right = per_variable[0], per_variable[1], per_variable[2], per_variable[3]
    values, reach, forces, weights, moves = per_row[0], per_row[1], per_row[2], per_row[3], per_row[4]
    _start_inside(qp, x, reach)
    row_values(qp, x, values)
    scale = _cost_scale(qp, x, values, reach, forces, gradient)
    if not math.isfinite(scale):
        return x, -1
    bounds, soft = _list_inequalities(qp, x, values, reach, 0.1 * scale / n_variables)
    count, pairs = len(bounds.row), len(bounds.slack)
    scratch = np.zeros((7, pairs))
    newton = Newton(scratch[0], scratch[1], scratch[2], scratch[3], scratch[4], scratch[5], scratch[6])
    blocks = new_blocks(qp)
    for iteration in range(MAX_ITERATIONS):
        error = _residuals(qp, bounds, newton, x, values, reach, forces, gradient, scale)
        gap = _dot(bounds.slack, bounds.dual)
        if not math.isfinite(error + gap):
            break
        if count == 0 or max(error, gap / scale) <= tolerance:
            return x, iteration
        _weigh_rows(qp, bounds, newton, soft, reach, weights)
        factorise(qp, weights, blocks)
        for i in range(pairs):
            newton.target[i] = -bounds.slack[i] * bounds.dual[i]
        _direction(qp, blocks, bounds, newton, soft, gradient, forces, right, dx, moves)
        shrink = _gap_after(bounds, newton, _longest_step(bounds, newton)) / gap
        centre = max(shrink**3 * gap, 0.01 * tolerance * scale) / pairs
        # The second-order term can make the method cycle, so a run that is taking long goes on without it.
        trust = 1.0 if iteration < 20 else 0.0
        centre = max(centre, (1 - trust) * 0.1 * gap / pairs)
        for i in range(pairs):
            newton.target[i] += centre - trust * newton.slack_step[i] * newton.dual_step[i]
        _direction(qp, blocks, bounds, newton, soft, gradient, forces, right, dx, moves)
        length = _longest_step(bounds, newton) * (1 - min(max(shrink, 1e-4), 0.02))
        _move(x.reshape(n_variables), dx.reshape(n_variables), length)
        _move(values, moves, length)
        _move(bounds.slack, newton.slack_step, length)
        _move(bounds.dual, newton.dual_step, length)
    return x, -1


@kernel
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def _move(values: Array, direction: Array, length: float) -> None:
    for i in range(len(values)):
        values[i] += length * direction[i]


@kernel
def _start_inside(qp: QP, x: Array, reach: Array) -> None:
    """Start near zero, well inside the box, and find how far each row can vary over the box."""
    devices, n_soft, size = qp.rows.shape
    n_inputs, first_sum = len(qp.power), len(reach) - len(qp.sum_target)
    for d in range(devices):
        for i in range(size):
            width = reach[d * size + i] = qp.upper[d, i] - qp.lower[d, i]
            x[d, i] = min(max(0.0, qp.lower[d, i] + 0.1 * width), qp.upper[d, i] - 0.1 * width)
            reach[first_sum + i // n_inputs] += abs(qp.power[i % n_inputs]) * width
        for r in range(n_soft):
            for i in range(size):
                reach[devices * size + d * n_soft + r] += abs(qp.rows[d, r, i]) * reach[d * size + i]


@kernel
def _cost_gradient(qp: QP, x: Array, values: Array, forces: Array, gradient: Array) -> None:
    """The gradient of the smooth cost, plus that of `forces` on the rows."""
    first_sum = len(values) - len(qp.sum_target)
    for j in range(len(qp.sum_target)):
        forces[first_sum + j] += qp.sum_weight * (values[first_sum + j] - qp.sum_target[j])
    gather(qp, forces, gradient)
    for d in range(len(x)):
        for i in range(x.shape[1]):
            total = qp.gradient[d, i]
            for k in range(x.shape[1]):
                total += qp.hessian[d, i, k] * x[d, k]
            gradient[d, i] += total


@kernel
def _cost_scale(qp: QP, x: Array, values: Array, reach: Array, forces: Array, gradient: Array) -> float:
    """Roughly how much the cost varies over the box, which makes the start and the stop independent of units."""
    devices, n_soft, size = qp.rows.shape
    _cost_gradient(qp, x, values, forces, gradient)
    scale = 0.0
    for d in range(devices):
        for i in range(size):
            width = reach[d * size + i]
            scale += width * (abs(gradient[d, i]) + 0.01 * qp.hessian[d, i, i] * width)
        for r in range(n_soft):
            row = devices * size + d * n_soft + r
            outside = max(values[row] - qp.row_upper[d, r], qp.row_lower[d, r] - values[row])
            if not outside <= 0:  # a NaN must reach the scale too
                scale += reach[row] * (qp.linear_penalty[r] + 2 * qp.quadratic_penalty[r] * outside)
    return 1.0 if scale == 0 else scale


@subroutine
def _list_inequalities(qp: QP, x: Array, values: Array, reach: Array, barrier: float) -> tuple[Inequalities, int]:
    """The inequalities that can matter, each started near the central path at `barrier`, and how many are soft."""
    devices, n_soft, size = qp.rows.shape
    most = 2 * len(values)
    row = np.empty(most, np.int64)
    sign, limit, linear, quadratic = np.empty(most), np.empty(most), np.empty(most), np.empty(most)
    count = 0
    for d in range(devices):
        for r in range(n_soft):
            index = devices * size + d * n_soft + r
            for side, bound in ((-1.0, qp.row_lower[d, r]), (1.0, qp.row_upper[d, r])):
                if side * (bound - values[index]) < reach[index] and qp.linear_penalty[r] + qp.quadratic_penalty[r] > 0:
                    row[count], sign[count], limit[count] = index, side, side * bound
                    linear[count], quadratic[count] = qp.linear_penalty[r], qp.quadratic_penalty[r]
                    count += reach[index] > 0
    soft = count
    for d in range(devices):
        for i in range(size):
            for side, bound in ((-1.0, qp.lower[d, i]), (1.0, qp.upper[d, i])):
                row[count], sign[count], limit[count] = d * size + i, side, side * bound
                count += reach[d * size + i] > 0
    for j in range(len(qp.sum_target)):
        index = len(values) - len(qp.sum_target) + j
        for side, bound in ((-1.0, qp.sum_lower[j]), (1.0, qp.sum_upper[j])):
            if math.isfinite(bound) and reach[index] > 0:
                # A limit that cannot be met gives way to the nearest one that leaves the method an interior.
                nearest = _least_sum(qp, j, side) + 1e-8 * reach[index]
                row[count], sign[count], limit[count] = index, side, max(side * bound, nearest)
                count += 1
    slack, dual = np.empty(count + soft), np.empty(count + soft)
    bounds = Inequalities(row[:count], sign, limit, linear, quadratic, slack, dual)
    _start_pairs(bounds, soft, values, reach, barrier)
    return bounds, soft


@kernel
def _least_sum(qp: QP, step: int, side: float) -> float:
    total = 0.0
    for d in range(len(qp.lower)):
        for i in range(len(qp.power)):
            column, power = step * len(qp.power) + i, side * qp.power[i]
            total += min(power * qp.lower[d, column], power * qp.upper[d, column])
    return total


@kernel
def _start_pairs(bounds: Inequalities, soft: int, values: Array, reach: Array, barrier: float) -> None:
    count, slack, dual = len(bounds.row), bounds.slack, bounds.dual
    for i in range(count):
        room = bounds.limit[i] - bounds.sign[i] * values[bounds.row[i]]
        if i >= soft:
            slack[i] = max(room, 0.1 * reach[bounds.row[i]])
            dual[i] = barrier / slack[i]
            continue
        # The two duals must add up to the penalty's slope, and the one that is not binding gets the barrier's share.
        linear, quadratic = (
            bounds.linear_penalty[i] + 2 * bounds.quadratic_penalty[i] * max(-room, 0.0),
            bounds.quadratic_penalty[i],
        )
        margin = 4 * barrier / (linear + math.sqrt(linear * linear + 16 * quadratic * barrier))
        free, binding = (i, count + i) if room > 0 else (count + i, i)
        slack[free], slack[binding] = abs(room) + margin, margin
        dual[free] = barrier / slack[free]
        dual[binding] = linear + 2 * quadratic * margin - dual[free]


@kernel
def _residuals(
    qp: QP,
    bounds: Inequalities,
    newton: Newton,
    x: Array,
    values: Array,
    reach: Array,
    forces: Array,
    gradient: Array,
    scale: float,
) -> float:
    """Fill the Lagrangian's `gradient` and the inequalities' residuals, and give their relative size."""
    count, error = len(bounds.row), 0.0
    for row in range(len(forces)):
        forces[row] = 0.0
    for i in range(count):
        forces[bounds.row[i]] += bounds.sign[i] * bounds.dual[i]
        newton.residual[i] = bounds.sign[i] * values[bounds.row[i]] + bounds.slack[i] - bounds.limit[i]
    for i in range(len(bounds.slack) - count):
        excess = bounds.slack[count + i]
        newton.residual[i] -= excess
        penalty_slope = bounds.linear_penalty[i] + 2 * bounds.quadratic_penalty[i] * excess
        newton.residual[count + i] = penalty_slope - bounds.dual[i] - bounds.dual[count + i]
    # Only the limits on the sum, which are listed last, can start out broken.
    for i in range(max(count - 2 * len(qp.sum_target), 0), count):
        if bounds.row[i] >= len(values) - len(qp.sum_target):
            error = max(error, abs(newton.residual[i]) / reach[bounds.row[i]])
    _cost_gradient(qp, x, values, forces, gradient)
    size, unbalanced = x.shape[1], 0.0
    for d in range(len(x)):
        for i in range(size):
            unbalanced += abs(gradient[d, i]) * reach[d * size + i]
    return error + unbalanced / scale


@kernel
def _weigh_rows(qp: QP, bounds: Inequalities, newton: Newton, soft: int, reach: Array, weights: Array) -> None:
    count, slack, dual = len(bounds.row), bounds.slack, bounds.dual
    for i in range(soft):
        newton.softness[i] = slack[count + i] / (2 * bounds.quadratic_penalty[i] * slack[count + i] + dual[count + i])
    for i in range(count):
        newton.weight[i] = dual[i] / (slack[i] + newton.softness[i] * dual[i])
    for row in range(len(weights)):
        weights[row] = FIXED_WEIGHT if row < qp.gradient.size and reach[row] <= 0 else 0.0
    for j in range(len(qp.sum_target)):
        weights[len(weights) - 1 - j] = qp.sum_weight
    for i in range(count):
        weights[bounds.row[i]] += newton.weight[i]


@kernel
def _direction(
    qp: QP,
    blocks: Blocks,
    bounds: Inequalities,
    newton: Newton,
    soft: int,
    gradient: Array,
    forces: Array,
    right: Array,
    dx: Array,
    moves: Array,
) -> None:
    """The Newton step that changes each product of a pair by its `target`."""
    count, slack, dual = len(bounds.row), bounds.slack, bounds.dual
    offset, slack_step, dual_step = newton.offset, newton.slack_step, newton.dual_step
    for i in range(count):
        offset[i] = newton.target[i] / dual[i] + newton.residual[i]
    for i in range(soft):
        offset[count + i] = newton.target[count + i] / slack[count + i] - newton.residual[count + i]
        offset[i] -= newton.softness[i] * offset[count + i]
    for row in range(len(forces)):
        forces[row] = 0.0
    for i in range(count):
        forces[bounds.row[i]] += bounds.sign[i] * newton.weight[i] * offset[i]
    gather(qp, forces, right)
    for d in range(len(dx)):
        for i in range(dx.shape[1]):
            dx[d, i] = -gradient[d, i] - right[d, i]
    solve_blocks(blocks, dx)
    row_values(qp, dx, moves)
    for i in range(count):
        move = bounds.sign[i] * moves[bounds.row[i]]
        dual_step[i] = newton.weight[i] * (move + offset[i])
        slack_step[i] = -newton.residual[i] - move
    for i in range(soft):
        excess_step = slack_step[count + i] = newton.softness[i] * (dual_step[i] + offset[count + i])
        slack_step[i] += excess_step
        dual_step[count + i] = newton.residual[count + i] + 2 * bounds.quadratic_penalty[i] * excess_step - dual_step[i]


@kernel
def _longest_step(bounds: Inequalities, newton: Newton) -> float:
    length = 1.0
    for i in range(len(bounds.slack)):
        if bounds.slack[i] + length * newton.slack_step[i] < 0:
            length = -bounds.slack[i] / newton.slack_step[i]
        if bounds.dual[i] + length * newton.dual_step[i] < 0:
            length = -bounds.dual[i] / newton.dual_step[i]
    return length


@kernel
def _gap_after(bounds: Inequalities, newton: Newton, length: float) -> float:
    gap = 0.0
    for i in range(len(bounds.slack)):
        gap += (bounds.slack[i] + length * newton.slack_step[i]) * (bounds.dual[i] + length * newton.dual_step[i])
    return gap
