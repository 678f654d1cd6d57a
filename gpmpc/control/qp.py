"""A predictor-corrector interior-point method for the QP of a device network, linear in the number of devices.

Every inequality bounds one *row*: a variable, a soft row of a device, or the summed power of a step. Written as
`sign · row − excess + slack = limit`, each has the complementary pair (slack, dual). Under a linear penalty the excess
forms a second pair; under a purely quadratic one it is proportional to the dual, and a hard inequality has none.
Eliminating the pairs leaves a weight on each row, and `gpmpc.control.blocks` solves for the variables.
"""

import math
from typing import NamedTuple

import numpy as np

from gpmpc.arrays import Array, Indices
from gpmpc.compiled import compiled, kernel, subroutine
from gpmpc.control.blocks import QP, Blocks, factorise, gather, new_blocks, row_values, solve_blocks

MAX_ITERATIONS = 80
INSIDE = 0.1  # how far within its bounds a row starts, as a share of its range
DAMPING = 1e-9  # keeps a block invertible where only the summed power gives the cost any curvature
YIELDING = 1e-9  # keeps a binding row from swamping its block
FIXED_WEIGHT = 1e100  # pins a variable whose bounds are equal


class Inequalities(NamedTuple):
    """Those with a linear penalty come first. `slack` and `dual` hold every first pair, then their second pairs."""

    row: Indices
    sign: Array
    limit: Array
    linear_penalty: Array
    quadratic_penalty: Array
    compliance: Array  # excess per unit of the dual, where the penalty is purely quadratic
    yielding: Array  # compliance in the Newton step: a little more, which caps the row's weight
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


@compiled
def solve_qp(qp: QP, tolerance: float) -> tuple[Array, int]:
    """The minimiser (devices, size) and the iterations taken, or −1 iterations if the method broke down.

    `tolerance` bounds the duality gap and the residuals, relative to how much the cost varies over the box.
    """
    devices, size = qp.gradient.shape
    n_variables, steps = devices * size, len(qp.sum_target)
    n_rows = n_variables + qp.row_lower.size + steps
    per_variable, per_row = np.empty((3, devices, size)), np.zeros((5, n_rows))
    x, dx, gradient = per_variable[0], per_variable[1], per_variable[2]
    values, reach, forces, weights, moves = per_row[0], per_row[1], per_row[2], per_row[3], per_row[4]
    _start_inside(qp, x, reach)
    row_values(qp, x, reach, values)
    smooth, penalties = _cost_ranges(qp, x, values, reach, forces, gradient)
    if not math.isfinite(smooth + penalties):
        return x, -1
    # Steep penalties set the start, but must not blunt the accuracy of the rest.
    scale = smooth + 1e-3 * penalties if smooth + penalties > 0 else 1.0
    bounds = _list_inequalities(qp, x, values, reach, 0.1 * (scale + penalties) / n_variables)
    count, pairs = len(bounds.row), len(bounds.slack)
    scratch = np.zeros((7, pairs))
    newton = Newton(scratch[0], scratch[1], scratch[2], scratch[3], scratch[4], scratch[5], scratch[6])
    blocks = new_blocks(qp)
    for iteration in range(MAX_ITERATIONS):
        gap = _dot(bounds.slack, bounds.dual)
        if not math.isfinite(gap):
            break
        # The residuals are linear, so an early step shrinks them by a known factor. Later, rounding matters.
        if iteration == 0 or iteration > 5 or gap <= max(tolerance, 1e-6) * scale:
            row_values(qp, x, reach, values)
            error = _residuals(qp, bounds, newton, x, values, reach, forces, gradient, scale)
            if count == 0 or max(error, gap / scale) <= tolerance:
                return x, iteration
        _weigh_rows(qp, bounds, newton, reach, DAMPING * scale / n_variables, weights)
        factorise(qp, weights, blocks)
        for i in range(pairs):
            newton.target[i] = -bounds.slack[i] * bounds.dual[i]
        length = shrink = 0.0
        for corrector in range(2):
            _direction(qp, blocks, bounds, newton, weights, gradient, forces, dx, moves)
            length = _longest_step(bounds, newton)
            if corrector:
                break
            shrink = _gap_after(bounds, newton, length) / gap
            if shrink * gap <= 0.5 * tolerance * scale and length > 0.99:
                break  # the predictor alone will do
            # The second-order term can make the method cycle, so a run that is taking long goes on without it.
            trust = 1.0 if iteration < 20 else 0.0
            centre = max(shrink**3 * gap, 0.01 * tolerance * scale, (1 - trust) * 0.1 * gap) / pairs
            for i in range(pairs):
                newton.target[i] += centre - trust * newton.slack_step[i] * newton.dual_step[i]
        length *= 1 - min(max(shrink, 1e-4), 0.02)
        _move(bounds.slack, newton.slack_step, length)
        _move(bounds.dual, newton.dual_step, length)
        _move(newton.residual, newton.residual, -length)
        for d in range(devices):
            _move(x[d], dx[d], length)
            _move(gradient[d], gradient[d], -length)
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
            x[d, i] = min(max(0.0, qp.lower[d, i] + INSIDE * width), qp.upper[d, i] - INSIDE * width)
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
def _cost_ranges(qp: QP, x: Array, values: Array, reach: Array, forces: Array, gradient: Array) -> tuple[float, float]:
    """Roughly how much the smooth cost and the penalties vary over the box, which frees start and stop of units."""
    devices, n_soft, size = qp.rows.shape
    _cost_gradient(qp, x, values, forces, gradient)
    smooth = penalties = 0.0
    for d in range(devices):
        for i in range(size):
            width = reach[d * size + i]
            smooth += width * (abs(gradient[d, i]) + 0.01 * qp.hessian[d, i, i] * width)
        for r in range(n_soft):
            row = devices * size + d * n_soft + r
            outside = max(values[row] - qp.row_upper[d, r], qp.row_lower[d, r] - values[row])
            if not outside <= 0:  # a NaN must reach the sum too
                penalties += reach[row] * (qp.linear_penalty[r] + 2 * qp.quadratic_penalty[r] * outside)
    return smooth, penalties


@subroutine
def _list_inequalities(qp: QP, x: Array, values: Array, reach: Array, barrier: float) -> Inequalities:
    """The inequalities that can matter, each started near the central path at `barrier`."""
    devices, n_soft, size = qp.rows.shape
    most = 2 * len(values)
    row = np.empty(most, np.int64)
    sign, limit, linear, quadratic = np.empty(most), np.empty(most), np.empty(most), np.empty(most)
    compliance, count, priced = np.zeros(most), 0, 0
    for with_price in (True, False):
        priced = count
        for r in range(n_soft):
            if (qp.linear_penalty[r] > 0) != with_price or qp.linear_penalty[r] + qp.quadratic_penalty[r] == 0:
                continue
            for d in range(devices):
                index = devices * size + d * n_soft + r
                for side, bound in ((-1.0, qp.row_lower[d, r]), (1.0, qp.row_upper[d, r])):
                    if reach[index] > 0 and side * (bound - values[index]) < _headroom(qp, x, d, r, side):
                        row[count], sign[count], limit[count] = index, side, side * bound
                        linear[count], quadratic[count] = qp.linear_penalty[r], qp.quadratic_penalty[r]
                        compliance[count] = 0.0 if with_price else 0.5 / qp.quadratic_penalty[r]
                        count += 1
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
    slack, dual = np.empty(count + priced), np.empty(count + priced)
    bounds = Inequalities(row[:count], sign, limit, linear, quadratic, compliance, np.empty(count), slack, dual)
    _start_pairs(bounds, devices * size, values, reach, barrier)
    return bounds


@kernel
def _headroom(qp: QP, x: Array, d: int, r: int, side: float) -> float:
    """How far the box lets a soft row move from `x` towards one side."""
    total = 0.0
    for i in range(x.shape[1]):
        gain = side * qp.rows[d, r, i]
        total += gain * ((qp.upper[d, i] if gain > 0 else qp.lower[d, i]) - x[d, i])
    return total


@kernel
def _least_sum(qp: QP, step: int, side: float) -> float:
    total = 0.0
    for d in range(len(qp.lower)):
        for i in range(len(qp.power)):
            column, power = step * len(qp.power) + i, side * qp.power[i]
            total += min(power * qp.lower[d, column], power * qp.upper[d, column])
    return total


@kernel
def _start_pairs(bounds: Inequalities, n_variables: int, values: Array, reach: Array, barrier: float) -> None:
    count, slack, dual = len(bounds.row), bounds.slack, bounds.dual
    for i in range(count):
        softened = bounds.row[i] >= n_variables
        bounds.yielding[i] = bounds.compliance[i] + softened * YIELDING * reach[bounds.row[i]] ** 2 / barrier
        room = bounds.limit[i] - bounds.sign[i] * values[bounds.row[i]]
        if bounds.compliance[i] > 0:
            larger = (abs(room) + math.sqrt(room * room + 4 * bounds.compliance[i] * barrier)) / 2
            slack[i] = larger if room > 0 else bounds.compliance[i] * barrier / larger
            dual[i] = barrier / slack[i]
            continue
        if i >= len(slack) - count:
            slack[i] = max(room, INSIDE * reach[bounds.row[i]])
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
        newton.residual[i] -= bounds.compliance[i] * bounds.dual[i]
    for i in range(len(bounds.slack) - count):
        excess = bounds.slack[count + i]
        newton.residual[i] -= excess
        penalty_slope = bounds.linear_penalty[i] + 2 * bounds.quadratic_penalty[i] * excess
        newton.residual[count + i] = penalty_slope - bounds.dual[i] - bounds.dual[count + i]
    # Only the limits on the sum, which are listed last, can start out broken. They are held more tightly.
    for i in range(max(count - 2 * len(qp.sum_target), 0), count):
        if bounds.row[i] >= len(values) - len(qp.sum_target):
            error = max(error, 100 * abs(newton.residual[i]) / reach[bounds.row[i]])
    _cost_gradient(qp, x, values, forces, gradient)
    size, unbalanced = x.shape[1], 0.0
    for i in range(count):
        unbalanced += abs(newton.residual[i]) * bounds.dual[i]
    for d in range(len(x)):
        for i in range(size):
            unbalanced += abs(gradient[d, i]) * reach[d * size + i]
    return error + unbalanced / scale


@kernel
def _weigh_rows(qp: QP, bounds: Inequalities, newton: Newton, reach: Array, damping: float, weights: Array) -> None:
    count, slack, dual = len(bounds.row), bounds.slack, bounds.dual
    for i in range(len(slack) - count):
        newton.softness[i] = slack[count + i] / (2 * bounds.quadratic_penalty[i] * slack[count + i] + dual[count + i])
    for i in range(count):
        newton.weight[i] = dual[i] / (slack[i] + (newton.softness[i] + bounds.yielding[i]) * dual[i])
    for row in range(len(weights)):
        weights[row] = 0.0
    for row in range(qp.gradient.size):
        weights[row] = damping / reach[row] ** 2 if reach[row] > 0 else FIXED_WEIGHT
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
    weights: Array,
    gradient: Array,
    forces: Array,
    dx: Array,
    moves: Array,
) -> None:
    """The Newton step that changes each product of a pair by its `target`."""
    count, slack, dual = len(bounds.row), bounds.slack, bounds.dual
    offset, slack_step, dual_step = newton.offset, newton.slack_step, newton.dual_step
    for i in range(count):
        offset[i] = newton.target[i] / dual[i] + newton.residual[i]
    for i in range(len(slack) - count):
        offset[count + i] = newton.target[count + i] / slack[count + i] - newton.residual[count + i]
        offset[i] -= newton.softness[i] * offset[count + i]
    for row in range(len(forces)):
        forces[row] = 0.0
    for i in range(count):
        forces[bounds.row[i]] += bounds.sign[i] * newton.weight[i] * offset[i]
    solve_blocks(qp, blocks, weights, gradient, forces, dx, moves)
    for i in range(count):
        move = bounds.sign[i] * moves[bounds.row[i]]
        dual_step[i] = newton.weight[i] * (move + offset[i])
        slack_step[i] = bounds.yielding[i] * dual_step[i] - newton.residual[i] - move
    for i in range(len(slack) - count):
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
