"""A fitted model of the ARX family: its predictions, their slopes, and the offset that it learns in closed loop."""

from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, Mask
from gpmpc._jit.compiled import compiled, kernel
from gpmpc._jit.vectors import dot
from gpmpc.logs.log import Past
from gpmpc.models.arx.outlook import Outlook, expect, first_variance
from gpmpc.models.arx.regressors import Regressors, count_conditions, fill_row, step_width
from gpmpc.problem.dynamics import Linearisation

OUTLIER = 3.0  # standard deviations


class Equations(NamedTuple):
    regressors: Regressors
    outlook: Outlook
    weights: Array  # (devices, steps · outputs, 1 + regressors), for the change from y(k)
    offset: Array  # (devices, 1, outputs), learned in closed loop
    errors: Array  # (devices, steps, outputs): standard deviation on held-out data


@kernel
def _evaluate(model: Equations, device: int, now: Array, row: Array, outputs: Array) -> None:
    """Fill `outputs` (steps, ·). `row` needs to hold only the regressors of those steps."""
    (_, horizon, n_outputs), width = model.errors.shape, step_width(model.regressors)
    for j in range(len(outputs)):
        seen = row[: len(row) - (horizon - 1 - j) * width]
        for i in range(n_outputs):
            weights = model.weights[device, j * n_outputs + i]
            outputs[j, i] = now[i] + model.offset[device, 0, i] + weights[0] + dot(seen, weights[1:])


@compiled
def predict(model: Equations, device: int, past: Past, inputs: Array, disturbances: Array) -> Array:
    """One device's outputs (batch, steps, outputs), for at most a horizon."""
    outputs = np.empty((len(inputs), inputs.shape[1], past.outputs.shape[2]))
    row, expected = np.empty(model.weights.shape[2] - 1), np.empty(disturbances.shape[1:])
    for b in range(len(inputs)):
        expect(model.outlook, device, past, b, disturbances[b], expected)
        fill_row(model.regressors, device, past, b, 0, past.time[b], inputs[b], expected, row)
        _evaluate(model, device, past.outputs[b, -1], row, outputs[b])
    return outputs


@compiled
def linearise(model: Equations, past: Past, plan: Array, disturbances: Array, result: Linearisation) -> None:
    """Fill `result` for all devices, over a whole horizon."""
    row, expected = np.empty(model.weights.shape[2] - 1), np.empty(disturbances.shape[1:])
    for d in range(len(plan)):
        expect(model.outlook, d, past, d, disturbances[d], expected)
        fill_row(model.regressors, d, past, d, 0, past.time[d], plan[d], expected, row)
        _evaluate(model, d, past.outputs[d, -1], row, result.outputs[d])
        _fill_sensitivity(model, d, row, result.sensitivity[d])
        for i in range(result.outputs.shape[2] if result.covariance.size else 0):
            _fill_covariance(model, d, i, past.time[d], plan[d, 0], expected[0], result.covariance[d, i])


@kernel
def _fill_sensitivity(model: Equations, device: int, row: Array, sensitivity: Array) -> None:
    (_, horizon, n_outputs), n_inputs = model.errors.shape, model.regressors.input_centre.shape[2]
    width, n_conditions = step_width(model.regressors), count_conditions(model.regressors)
    for j in range(horizon):
        first = len(row) - (horizon - j) * width
        conditions = row[first + n_inputs :][: n_conditions * model.regressors.products]
        for r in range(j * n_outputs, len(sensitivity)):
            weights = model.weights[device, r, 1 + first :]
            for i in range(n_inputs):
                crossed = weights[n_inputs + (1 + i) * n_conditions :]
                sensitivity[r, j * n_inputs + i] = weights[i] + dot(conditions, crossed)


@kernel
def _fill_covariance(
    model: Equations, device: int, output: int, time: float, inputs: Array, expected: Array, covariance: Array
) -> None:
    """A later surprise can still be answered, but one in this step cannot, so the first input hedges against it."""
    n_inputs, n_conditions = len(inputs), count_conditions(model.regressors)
    weights = model.weights[device, output, n_inputs - model.errors.shape[1] * step_width(model.regressors) :]
    for a in range(-1, n_inputs):
        for b in range(-1, n_inputs):
            covariance[a, b] = 0.0
    for c in range(len(model.outlook.channels)):
        variance, response = first_variance(model.outlook, device, c, time, expected), weights[c]
        for i in range(n_inputs):
            response += weights[(1 + i) * n_conditions + c] * (inputs[i] - model.regressors.input_centre[device, 0, i])
        for a in range(-1, n_inputs):
            along = variance * (response if a < 0 else weights[(1 + a) * n_conditions + c])
            for b in range(-1, n_inputs):
                covariance[a, b] += along * (response if b < 0 else weights[(1 + b) * n_conditions + c])


@compiled
def adapt(model: Equations, past: Past, usable: Mask, step_seconds: float, rate: float) -> None:
    """Add the share `rate` of the newest one-step error to the offsets of the `usable` devices."""
    row, expected = np.empty(model.weights.shape[2] - 1), np.empty((1, past.outputs.shape[2]))
    for d in range(len(usable)):
        if usable[d]:
            time, inputs, met = past.time[d] - step_seconds, past.inputs[d, -1:], past.disturbances[d, -1:]
            fill_row(model.regressors, d, past, d, 1, time, inputs, met, row)
            _evaluate(model, d, past.outputs[d, -2], row, expected)
            for i in range(expected.shape[1]):
                # One knock that no sensor saw must not be taken for a lasting bias.
                reach = OUTLIER * model.errors[d, 0, i]
                model.offset[d, 0, i] += rate * min(max(past.outputs[d, -1, i] - expected[0, i], -reach), reach)
