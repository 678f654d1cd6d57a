"""One SQP iteration: the QP around a plan, and the step that it gives."""

import math
from typing import Any

import numpy as np

from gpmpc.arrays import Array
from gpmpc.binding import Held
from gpmpc.compiled import compiled, kernel
from gpmpc.control.qp.blocks import QP
from gpmpc.control.qp.solver import solve_qp
from gpmpc.costs import Expansion, expand_cost, overshoot
from gpmpc.dynamics import Linearisation
from gpmpc.task import Task

CURVATURE_FLOOR = 1e-3  # of the largest curvature along the horizon, for stretches where a learned cost is concave


@compiled
def expand_plan(held: Held[Task, Any, float, Array, Array, Array, Array, Expansion], step: int) -> None:
    task, discomfort, terminal_weight, outputs, plan, disturbances, load, cost = held.values
    expand_cost(task, discomfort, step, terminal_weight, outputs, plan, disturbances, load, cost)


@compiled
def improve_plan(
    held: Held[Linearisation, Task, Expansion, QP, Array, Array, Array, Array],
    step: int,
    cost_to_beat: float,
    qp_tolerance: float,
) -> tuple[float, float]:
    """Move `plan` to the QP's minimiser, or halfway back to `last_plan` if it does not beat that one's cost.

    Gives the cost of the plan that came in, and its largest move as a share of that input's range. After a breakdown
    the move is NaN and the plan is as it was. `model.outputs` follows the plan. `margin` tightens the output bounds.
    """
    model, task, cost, qp, plan, bounds, margin, last_plan = held.values
    value = _horizon_cost(model, task, cost, step, margin)
    if not math.isfinite(value):
        return value, math.nan
    devices, steps, n_inputs = plan.shape
    if value > cost_to_beat + 1e-12 * abs(cost_to_beat):
        change = np.empty((devices, steps * n_inputs))
        for d in range(devices):
            for j in range(steps):
                for i in range(n_inputs):
                    change[d, j * n_inputs + i] = (last_plan[d, j, i] - plan[d, j, i]) / 2
        return value, _apply(model, bounds, change, plan)
    _fill_bounds(qp, model, task, cost, step, plan, bounds, margin)
    _fill_cost(qp, model, cost)
    change, iterations = solve_qp(qp, qp_tolerance)
    if iterations < 0:
        return value, math.nan
    for d in range(devices):
        for j in range(steps):
            for i in range(n_inputs):
                last_plan[d, j, i] = plan[d, j, i]
    return value, _apply(model, bounds, change, plan)


@kernel
def _tightened(task: Task, d: int, row: int, i: int, margin: float) -> tuple[float, float]:
    lower, upper = task.output_lower[d, row, i], task.output_upper[d, row, i]
    margin = min(margin, (upper - lower) / 2)
    return lower + margin, upper - margin


@kernel
def _horizon_cost(model: Linearisation, task: Task, cost: Expansion, step: int, margin: Array) -> float:
    """What the solver minimises: the task's cost, with the tightened bounds and the variance between modes."""
    value = 0.0
    for j in range(len(cost.parts)):
        for part in range(cost.parts.shape[1]):
            value += cost.parts[j, part]
    devices, steps, n_outputs = model.outputs.shape
    for d in range(devices):
        for j in range(steps):
            row = min(step + j, task.price.shape[1] - 1)
            for i in range(n_outputs):
                if model.spread.size:
                    value += cost.curvature[d, j, i] / 2 * model.spread[d, j * n_outputs + i, -1, -1]
                if margin[d, j, i] != 0:
                    for sign, tightening in ((1.0, margin[d, j, i]), (-1.0, 0.0)):
                        lower, upper = _tightened(task, d, row, i, tightening)
                        outside = abs(overshoot(model.outputs[d, j, i], lower, upper))
                        value += sign * outside * (task.violation_price[i] + task.violation_weight[i] * outside)
    return value


def empty_qp(model: Linearisation, task: Task) -> QP:
    (devices, n_rows, size), steps = model.sensitivity.shape, model.outputs.shape[1]
    variables, rows = np.zeros((3, devices, size)), np.empty((2, devices, n_rows))
    penalties, sums = np.empty((2, n_rows)), np.empty((3, steps))
    return QP(
        np.zeros((devices, size, size)),
        variables[0],
        variables[1],
        variables[2],
        model.sensitivity,
        rows[0],
        rows[1],
        penalties[0],
        penalties[1],
        task.power,
        float(task.power_weight),
        sums[0],
        sums[1],
        sums[2],
    )


@kernel
def _fill_bounds(
    qp: QP, model: Linearisation, task: Task, cost: Expansion, step: int, plan: Array, bounds: Array, margin: Array
) -> None:
    """The QP's variables are changes to the plan, so every bound is measured from where the plan is."""
    (devices, steps, n_inputs), n_outputs = plan.shape, model.outputs.shape[2]
    for j in range(steps):
        row = min(step + j, task.price.shape[1] - 1)
        qp.sum_target[j] = task.power_reference[row] - cost.net_power[j]
        qp.sum_lower[j] = task.power_lower[row] - cost.net_power[j]
        qp.sum_upper[j] = task.power_upper[row] - cost.net_power[j]
        for i in range(n_outputs):
            qp.linear_penalty[j * n_outputs + i] = task.violation_price[i]
            qp.quadratic_penalty[j * n_outputs + i] = task.violation_weight[i]
        for d in range(devices):
            for i in range(n_inputs):
                qp.lower[d, j * n_inputs + i] = bounds[0, d, j, i] - plan[d, j, i]
                qp.upper[d, j * n_inputs + i] = bounds[1, d, j, i] - plan[d, j, i]
            for i in range(n_outputs):
                lower, upper = _tightened(task, d, row, i, margin[d, j, i])
                qp.row_lower[d, j * n_outputs + i] = lower - model.outputs[d, j, i]
                qp.row_upper[d, j * n_outputs + i] = upper - model.outputs[d, j, i]


@kernel
def _fill_cost(qp: QP, model: Linearisation, cost: Expansion) -> None:
    """The Gauss-Newton Hessian, the variance between modes, and the convex part of the dynamics' own curvature."""
    devices, steps, n_outputs = model.outputs.shape
    size, n_inputs = qp.gradient.shape[1], len(qp.power)
    for d in range(devices):
        for a in range(size):
            for b in range(size):
                qp.hessian[d, a, b] = 0.0
        # Without the dynamics' curvature, an input that saturates would chatter between its bounds.
        for j in range(steps):
            for i in range(n_outputs):
                r, slope = j * n_outputs + i, cost.slope[d, j, i]
                outside = overshoot(0.0, qp.row_lower[d, r], qp.row_upper[d, r])
                if outside != 0:
                    slope += math.copysign(qp.linear_penalty[r], outside) + 2 * qp.quadratic_penalty[r] * outside
                for a in range((j + 1) * n_inputs):
                    qp.hessian[d, a, a] += slope * model.curvature[d, r, a]
        for j in range(steps):
            for i in range(n_inputs):
                a = j * n_inputs + i
                qp.gradient[d, a] = cost.slope[d, j, n_outputs + i]
                qp.hessian[d, a, a] = max(qp.hessian[d, a, a], 0.0) + max(cost.curvature[d, j, n_outputs + i], 0.0)
        for i in range(n_outputs):
            floor = 0.0
            for j in range(steps):
                floor = max(floor, CURVATURE_FLOOR * abs(cost.curvature[d, j, i]))
            for j in range(steps):
                r, causal = j * n_outputs + i, (j + 1) * n_inputs
                weight = (
                    max(cost.curvature[d, j, i], floor) if cost.curvature[d, j, i] <= 0 else cost.curvature[d, j, i]
                )
                for a in range(causal):
                    qp.gradient[d, a] += cost.slope[d, j, i] * qp.rows[d, r, a]
                    for b in range(causal):
                        qp.hessian[d, a, b] += weight * qp.rows[d, r, a] * qp.rows[d, r, b]
                if model.spread.size:
                    for a in range(causal):
                        qp.gradient[d, a] += weight * model.spread[d, r, a, size]
                        for b in range(causal):
                            qp.hessian[d, a, b] += weight * model.spread[d, r, a, b]


@kernel
def _apply(model: Linearisation, bounds: Array, change: Array, plan: Array) -> float:
    (devices, steps, n_inputs), n_outputs = plan.shape, model.outputs.shape[2]
    move = 0.0
    for d in range(devices):
        for j in range(steps):
            for i in range(n_inputs):
                lower, upper, a = bounds[0, d, j, i], bounds[1, d, j, i], j * n_inputs + i
                plan[d, j, i] = min(max(plan[d, j, i] + change[d, a], lower), upper)
                if upper > lower:
                    move = max(move, abs(change[d, a]) / (upper - lower))
            for i in range(n_outputs):
                for a in range((j + 1) * n_inputs):
                    model.outputs[d, j, i] += model.sensitivity[d, j * n_outputs + i, a] * change[d, a]
    return move
