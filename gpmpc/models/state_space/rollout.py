"""An ensemble's outputs under planned inputs, and their derivatives."""

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc._jit.binding import compiled_method
from gpmpc._jit.compiled import compiled, kernel, subroutine
from gpmpc._jit.vectors import add_scaled, dot
from gpmpc.models.state_space.curves import are_bent, planning_slopes
from gpmpc.models.state_space.equations import (
    Ensemble,
    fill_exogenous,
    layer,
    layer_slopes,
    member_of,
    multiply,
    scale_exogenous,
)
from gpmpc.models.stateful import Estimate
from gpmpc.problem.dynamics import AnyLinearisation, Stages


class Rollout:
    """Fills `result` around `plan`, with the devices as the batch. The loads hold throughout."""

    def __init__(
        self,
        model: Ensemble,
        seconds: float,
        past: Estimate,
        plan: Array,
        disturbances: Array,
        result: AnyLinearisation,
    ) -> None:
        self.model, self.seconds, self.past, self.plan = model, seconds, past, plan
        self.disturbances, self.outputs, self.sensitivity = disturbances, result.outputs, result.sensitivity
        self.jacobians, self.curvature = np.empty((len(plan), 0, 0, 0)), result.curvature
        self.curved, self.bends = bool(are_bent(model.curves).any()), self.jacobians
        if isinstance(result, Stages):
            self.sensitivity, self.jacobians = np.empty((len(plan), 0, 0)), result.jacobians
            self.curvature, self.bends = self.sensitivity, result.curvature

    @compiled_method
    def linearise(self, first: int, last: int) -> None:
        model, past, plan = self.model, self.past, self.plan
        means = model.start_covariance.shape[1] * model.start_covariance.shape[3]
        for d in range(first, last):
            v = _ahead(model, d, past.inputs[d], plan[d], self.disturbances[d], past.time[d], self.seconds)
            state = past.state[d, :means].copy()
            _roll(model, d, state, v, len(v), self.outputs[d], self.sensitivity[d], self.jacobians[d])
            if self.curved:
                _through_curves(
                    model.curves[d], plan[d], self.sensitivity[d], self.curvature[d], self.jacobians[d], self.bends[d]
                )


@subroutine
def _through_curves(
    curves: Array, plan: Array, sensitivity: Array, curvature: Array, jacobians: Array, bends: Array
) -> None:
    """Turn derivatives along what the inputs deliver into the first and second along the inputs themselves."""
    states = jacobians.shape[1]
    for j in range(len(plan)):
        for k in range(len(curves)):
            (slope, bend), column = planning_slopes(curves[k], plan[j, k]), j * len(curves) + k
            for row in range(len(sensitivity)):
                curvature[row, column] = bend * sensitivity[row, column]
                sensitivity[row, column] *= slope
            for i in range(states):
                bends[j, i, k] = bend * jacobians[j, i, states + k]
                jacobians[j, i, states + k] *= slope


@compiled
def simulate(
    model: Ensemble, device: int, seconds: float, past: Estimate, inputs: Array, disturbances: Array, held: int
) -> Array:
    """The outputs (batch, steps, ·), with `past.state` moved on. Loads are `held` for so many steps, and then fade."""
    outputs, none = np.empty((len(inputs), inputs.shape[1], model.noise.shape[2])), np.empty((1, 0, 0))
    for b in range(len(inputs)):
        v = _ahead(model, device, past.inputs[b], inputs[b], disturbances[b], past.time[b], seconds)
        _roll(model, device, past.state[b], v, held, outputs[b], none[0], none[:0])
    return outputs


@subroutine
def _ahead(
    model: Ensemble, d: int, applied: Array, plan: Array, disturbances: Array, time: float, seconds: float
) -> Array:
    """The scaled v of each step."""
    v = np.empty((len(plan), model.exogenous_scale.shape[2]))
    inputs = np.empty((len(applied) + len(plan), plan.shape[1]))
    for row in range(len(inputs)):
        for i in range(plan.shape[1]):
            inputs[row, i] = applied[row, i] if row < len(applied) else plan[row - len(applied), i]
    for j in range(len(plan)):
        fill_exogenous(model.delays[d], inputs, len(applied) + j, disturbances[j], time + j * seconds, v[j])
        scale_exogenous(model, d, v[j], v[j])
    return v


@subroutine
def _roll(
    model: Ensemble, d: int, means: Array, v: Array, held: int, outputs: Array, sensitivity: Array, jacobians: Array
) -> None:
    """Take `means` through the steps. Fill `outputs` and, unless they are empty, `sensitivity` and `jacobians`."""
    (_, members, order, n_inputs), n_outputs, columns = model.loading.shape, outputs.shape[1], sensitivity.shape[1]
    size, scale = order + n_inputs + n_outputs, model.output_scale[d]
    features = np.empty(max(model.weights.transition.shape[3], model.weights.output.shape[3]))
    slopes, predicted = np.empty((max(order, n_outputs), order + n_inputs)), np.empty(n_outputs)
    seen = np.empty((n_outputs, columns))
    for j in range(len(v)):
        for o in range(n_outputs):
            outputs[j, o] = scale[0, o]
            for c in range(columns):
                sensitivity[j * n_outputs + o, c] = 0.0
            for c in range(jacobians.shape[2] if len(jacobians) else 0):
                jacobians[j, o, c] = 0.0
    for m in range(members):
        weights, state = member_of(model.weights, d, m), means[m * size : (m + 1) * size]
        loads, tangents = state[order:], np.zeros((2, order, columns))
        for j in range(len(v)):
            if j >= held:
                add_scaled(loads, -1 / held, loads)
            layer(weights.transition, weights.hidden, state, v[j], features, state)
            for i in range(order):
                state[i] += dot(model.loading[d, m, i], loads)
            now, causal = tangents[j & 1], (j + 1) * n_inputs
            if columns or len(jacobians):
                layer_slopes(weights.transition, weights.hidden, features, order + n_inputs, slopes)
            if len(jacobians):
                _member_jacobian(model, d, n_outputs + m * order, slopes, jacobians[j])
            if columns:
                multiply(slopes, tangents[~j & 1], causal, now)
                for k in range(n_inputs):
                    for i in range(order if j >= model.delays[d, k] else 0):
                        column = (j - model.delays[d, k]) * n_inputs + k
                        now[i, column] += slopes[i, order + k] * model.exogenous_scale[d, 2, k]
            layer(weights.output, weights.output_hidden, state, predicted[:0], features, predicted)
            if columns or len(jacobians):
                layer_slopes(weights.output, weights.output_hidden, features, order, slopes)
            for o in range(n_outputs if len(jacobians) else 0):
                for i in range(order):
                    if slopes[o, i] != 0:
                        share = scale[1, o] / members * slopes[o, i]
                        add_scaled(jacobians[j, o], share, jacobians[j, n_outputs + m * order + i])
            if columns:
                multiply(slopes, now, causal, seen)
            for o in range(n_outputs):
                outputs[j, o] += scale[1, o] / members * (predicted[o] + loads[n_inputs + o])
                for c in range(causal if columns else 0):
                    sensitivity[j * n_outputs + o, c] += scale[1, o] / members * seen[o, c]


def stage_states(model: Ensemble) -> tuple[int, int]:
    """The outputs, which no step reads, then each member's x, then the inputs of the last steps, newest first."""
    (_, members, order, inputs), outputs = model.loading.shape, model.noise.shape[2]
    return outputs + members * order + int(model.delays.max(initial=0)) * inputs, outputs


@kernel
def _member_jacobian(model: Ensemble, d: int, first: int, slopes: Array, jacobian: Array) -> None:
    """The rows of a member's x, which begin at `first`, and those of the last inputs."""
    (_, members, order, n_inputs), states = model.loading.shape, len(jacobian)
    waiting = model.noise.shape[2] + members * order
    for i in range(order):
        for c in range(order):
            jacobian[first + i, first + c] = slopes[i, c]
        for k in range(n_inputs):
            column = waiting + (model.delays[d, k] - 1) * n_inputs if model.delays[d, k] else states
            jacobian[first + i, column + k] = slopes[i, order + k] * model.exogenous_scale[d, 2, k]
    for i in range(waiting, states):
        jacobian[i, i - n_inputs if i - n_inputs >= waiting else states + i - waiting] = 1.0
