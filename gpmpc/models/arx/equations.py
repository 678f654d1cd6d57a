"""A fitted model of the ARX family: its predictions and their slopes."""

from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc._jit.compiled import compiled, kernel
from gpmpc._jit.vectors import dot
from gpmpc.logs.log import Past
from gpmpc.models.arx.regressors import Regressors, count_conditions, fill_row, step_width
from gpmpc.models.forecaster import Forecaster, first_variance
from gpmpc.problem.dynamics import Linearisation


class Equations(NamedTuple):
    regressors: Regressors
    weights: Array  # (devices, steps · outputs, 1 + regressors), for the change from y(k)
    errors: Array  # (devices, steps, outputs): standard deviation on held-out data


@kernel
def _evaluate(model: Equations, device: int, now: Array, row: Array, outputs: Array) -> None:
    """Fill `outputs` (steps, ·). `row` needs to hold only the regressors of those steps."""
    (_, horizon, n_outputs), width = model.errors.shape, step_width(model.regressors)
    for j in range(len(outputs)):
        seen = row[: len(row) - (horizon - 1 - j) * width]
        for i in range(n_outputs):
            weights = model.weights[device, j * n_outputs + i]
            outputs[j, i] = now[i] + weights[0] + dot(seen, weights[1:])


@compiled
def predict(model: Equations, device: int, past: Past, inputs: Array, disturbances: Array) -> Array:
    """One device's outputs (batch, steps, outputs), for at most a horizon."""
    outputs = np.empty((len(inputs), inputs.shape[1], past.outputs.shape[2]))
    row = np.empty(model.weights.shape[2] - 1)
    for b in range(len(inputs)):
        fill_row(model.regressors, device, past, b, inputs[b], disturbances[b], row)
        _evaluate(model, device, past.outputs[b, -1], row, outputs[b])
    return outputs


@compiled
def linearise(model: Equations, past: Past, plan: Array, disturbances: Array, result: Linearisation) -> None:
    """Fill `result` for all devices, over a whole horizon."""
    row = np.empty(model.weights.shape[2] - 1)
    for d in range(len(plan)):
        fill_row(model.regressors, d, past, d, plan[d], disturbances[d], row)
        _evaluate(model, d, past.outputs[d, -1], row, result.outputs[d])
        _fill_sensitivity(model, d, row, result.sensitivity[d])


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


@compiled
def hedge(model: Equations, forecaster: Forecaster, time: Array, plan: Array, expected: Array, result: Array) -> None:
    """Fill the first step's covariance, which the errors of the `forecaster` cause.

    A later surprise can still be answered, but one in this step cannot, so the first input hedges against it.
    """
    regressors, (devices, horizon, n_outputs), n_inputs = model.regressors, model.errors.shape, plan.shape[2]
    n_conditions = count_conditions(regressors)
    for index in range(devices * n_outputs):
        d, output = divmod(index, n_outputs)
        weights, covariance = model.weights[d, output, n_inputs - horizon * step_width(regressors) :], result[d, output]
        for a in range(-1, n_inputs):
            for b in range(-1, n_inputs):
                covariance[a, b] = 0.0
        for c, channel in enumerate(regressors.channels):
            variance, response = first_variance(forecaster, d, channel, time[d], expected[d, 0, channel]), weights[c]
            for i in range(n_inputs):
                response += weights[(1 + i) * n_conditions + c] * (plan[d, 0, i] - regressors.input_centre[d, 0, i])
            for a in range(-1, n_inputs):
                along = variance * (response if a < 0 else weights[(1 + a) * n_conditions + c])
                for b in range(-1, n_inputs):
                    covariance[a, b] += along * (response if b < 0 else weights[(1 + b) * n_conditions + c])
