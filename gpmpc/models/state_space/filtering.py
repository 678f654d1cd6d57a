"""The filter that runs in validation and in control.

The fitted gain K is right once the start is forgotten, and while no load acts. A Kalman filter on top of it covers
the rest: its covariance is that of the state beyond what K leaves. It runs in several modes, which differ in how fast
the loads drift, and mixes them by how well they predict (interacting multiple models; Blom and Bar-Shalom 1988).

A device carries each member's mean state, and then for each member the scale of its noise and a row for each mode:
its probability, state and covariance. Covariances are in units of that scale.
"""

import math

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc._jit.binding import compiled_method
from gpmpc._jit.compiled import compiled, kernel, subroutine
from gpmpc._jit.vectors import add_scaled, dot, is_finite
from gpmpc.models.state_space.equations import (
    Ensemble,
    fill_exogenous,
    layer,
    layer_slopes,
    member_of,
    multiply,
    scale_exogenous,
    standardise,
)
from gpmpc.models.stateful import Estimate

TAILS = 8.0  # degrees of freedom of the errors, so that one knock does not decide between the modes
FORGETTING = 0.02  # of the noise's scale in a step
LARGEST_SURPRISE = 9.0  # squared error, in units of that scale, that counts towards it
REST_ITERATIONS = 20
UNLIKELY = 1e-6
LEAST_SCALE = 1e-2
LOST = 1e4  # standard deviations of the log: a state beyond this is dropped


def carried_size(model: Ensemble) -> int:
    (_, members, _, size, _), modes = model.start_covariance.shape, len(model.switching)
    return int(members * (size + 1 + modes * (1 + size + size**2)))


class Filter:
    """Steps the filters of all devices, from the states `before` to those of `past`."""

    def __init__(self, model: Ensemble, step_seconds: float, past: Estimate, before: Array, readings: Array) -> None:
        self.model, self.seconds, self.past, self.before, self.readings = model, step_seconds, past, before, readings

    @compiled_method
    def update(self) -> None:
        model, past = self.model, self.past
        exogenous, last = np.empty(model.exogenous_scale.shape[2]), past.inputs.shape[1] - 1
        for d in range(len(past.time)):
            began = past.time[d] - self.seconds
            fill_exogenous(model.delays[d], past.inputs[d], last, past.disturbances[d, last], began, exogenous)
            for i in range(past.state.shape[1]):
                past.state[d, i] = self.before[d, i]
            _step(model, d, exogenous, self.readings[d], past.outputs[d, last], past.state[d])


@compiled
def track(model: Ensemble, device: int, outputs: Array, exogenous: Array, carried: Array, means: Array) -> None:
    """Filter a stretch from its start, and keep the first columns of what is `carried` at each row in `means`."""
    carried[0] = np.nan
    for row in range(len(outputs)):
        _step(model, device, exogenous[max(row - 1, 0)], outputs[row], outputs[row], carried)
        for i in range(means.shape[1]):
            means[row, i] = carried[i]


@subroutine
def _step(model: Ensemble, d: int, exogenous: Array, readings: Array, guesses: Array, carried: Array) -> None:
    """Take in `readings`, some of which may be NaN. Where there is no state to go on from, start from `guesses`."""
    (_, members, _, size, _), modes = model.start_covariance.shape, len(model.switching)
    own, known = 1 + modes * (1 + size + size**2), is_finite(carried[0])
    v, y = np.empty(len(exogenous)), np.empty(len(readings))
    scale_exogenous(model, d, exogenous, v)
    for m in range(members):
        mean, memory = carried[m * size : (m + 1) * size], carried[members * size + m * own :][:own]
        bank = memory[1:].reshape(modes, -1)
        if known:
            standardise(model.output_scale[d], readings, y)
            memory[0] = _step_member(model, d, m, v, y, mean, memory[0], bank)
        if not (known and dot(mean, mean) < LOST**2):
            standardise(model.output_scale[d], guesses, y)
            memory[0] = 1.0
            _start(model, d, m, v, y, mean, bank)


@subroutine
def _start(model: Ensemble, d: int, m: int, v: Array, y: Array, mean: Array, bank: Array) -> None:
    """Mode 0 supposes that the plant is at rest under `v`. The others know only what `y` says of its state."""
    weights, start, size = member_of(model.weights, d, m), model.start[d, m], len(mean)
    for i in range(size):
        mean[i] = dot(y, start[i]) + start[i, len(y)] if i < len(start) else 0.0
    rest, moves, outputs = mean.copy(), np.empty(len(start)), np.empty(len(y))
    features = np.empty(max(weights.transition.shape[1], weights.output.shape[1]))
    for _ in range(REST_ITERATIONS):
        layer(weights.transition, weights.hidden, rest, v, features, moves)
        add_scaled(moves, -1.0, rest)
        for i in range(len(moves)):
            rest[i] += dot(moves, model.settling[d, m, i])
    layer(weights.output, weights.output_hidden, rest, v[:0], features, outputs)
    odds = 1.0
    for o in range(len(y)):
        variance = model.noise[d, m, o, o]
        odds *= math.exp(-((y[o] - outputs[o]) ** 2) / (2 * variance)) / math.sqrt(variance)
    resting = odds > UNLIKELY
    for mode in range(len(bank)):
        bank[mode, 0], moving = UNLIKELY, mode > 0 or not resting
        for i in range(size):
            bank[mode, 1 + i] = mean[i] if moving else rest[i]
            for j in range(size):
                bank[mode, 1 + size * (1 + i) + j] = model.start_covariance[d, m, int(moving), i, j]
    share = odds / (1 + odds) if resting else 0.5
    bank[0, 0], bank[1, 0] = share, 1 - share + UNLIKELY
    for i in range(size):
        mean[i] += share * (bank[0, 1 + i] - mean[i])


@subroutine
def _step_member(model: Ensemble, d: int, m: int, v: Array, y: Array, mean: Array, scale: float, bank: Array) -> float:
    """Advance and correct `mean` and `bank`, and give the noise's new scale. All modes share one linearisation."""
    weights, loading, noise = member_of(model.weights, d, m), model.loading[d, m], model.noise[d, m]
    (order, n_inputs), size, n_outputs, modes = loading.shape, len(mean), len(y), len(bank)
    joint = size + n_outputs  # the state, and then the error that K acts on
    forward, reading, merge = np.zeros((size, size)), np.zeros((n_outputs, joint)), np.zeros((size, joint))
    features = np.empty(max(weights.transition.shape[1], weights.output.shape[1]))
    ahead, errors = mean.copy(), np.empty(n_outputs)
    layer(weights.transition, weights.hidden, mean, v, features, ahead)
    layer_slopes(weights.transition, weights.hidden, features, order, forward)
    for i in range(size):
        merge[i, i] = 1.0
        if i >= order:
            forward[i, i] = 1.0
            continue
        ahead[i] += dot(loading[i], mean[order:])
        for k in range(n_inputs):
            forward[i, order + k] = loading[i, k]
        for o in range(n_outputs):
            merge[i, size + o] = weights.gain[i, o]
    layer(weights.output, weights.output_hidden, ahead, v[:0], features, errors)
    layer_slopes(weights.output, weights.output_hidden, features, order, reading)
    for o in range(n_outputs):
        errors[o] = y[o] - errors[o] - ahead[order + n_inputs + o]
        reading[o, order + n_inputs + o] = reading[o, size + o] = 1.0

    mixed, surprises, spread = _mix(model.switching, bank, size, scale), np.empty(modes), np.empty((joint, joint))
    shift, room, best = np.empty(joint), np.empty((2, joint, joint)), -math.inf
    for mode in range(modes):
        state, covariance = mixed[mode, 1 : 1 + size], mixed[mode, 1 + size :].reshape(size, size)
        add_scaled(state, -1.0, mean)
        for i in range(order, size):
            covariance[i, i] += model.drift[d, m, mode, i - order]
        for i in range(joint):
            shift[i] = dot(state, forward[i]) if i < size else 0.0
            for j in range(joint):
                spread[i, j] = noise[i - size, j - size] if min(i, j) >= size else 0.0
        _sandwich(forward, covariance, room[0, :size], spread)
        surprise, log_size, seen = _condition(reading, errors, shift, spread, room[1, 0])
        for i in range(size):
            bank[mode, 1 + i] = ahead[i] + dot(merge[i], shift)
        _sandwich(merge, spread, room[0, :size], bank[mode, 1 + size :].reshape(size, size))
        evidence = log_size + (TAILS + seen) * math.log1p(surprise / (TAILS * scale))
        bank[mode, 0] = math.log(mixed[mode, 0]) - evidence / 2
        surprises[mode], best = surprise / seen if seen else scale, max(best, bank[mode, 0])

    total = usual = 0.0
    for mode in range(modes):
        bank[mode, 0] = math.exp(bank[mode, 0] - best)
        total += bank[mode, 0]
    for i in range(size):
        mean[i] = 0.0
    for mode in range(modes):
        bank[mode, 0] /= total
        add_scaled(mean, bank[mode, 0], bank[mode, 1:])
        usual += bank[mode, 0] * surprises[mode]
    return max(scale + FORGETTING * (min(usual, LARGEST_SURPRISE * scale) - scale), LEAST_SCALE)


@subroutine
def _mix(switching: Array, bank: Array, size: int, scale: float) -> Array:
    """The bank once its modes have had their chance to switch."""
    mixed, apart = np.zeros(bank.shape), np.empty(size)
    for mode in range(len(bank)):
        chance = 0.0
        for source in range(len(bank)):
            chance += switching[source, mode] * bank[source, 0]
        for source in range(len(bank)):
            add_scaled(mixed[mode], switching[source, mode] * bank[source, 0] / chance, bank[source])
        for source in range(len(bank)):
            share = switching[source, mode] * bank[source, 0] / chance / scale
            for i in range(size):
                apart[i] = bank[source, 1 + i] - mixed[mode, 1 + i]
            for i in range(size):
                for j in range(size):
                    mixed[mode, 1 + size * (1 + i) + j] += share * apart[i] * apart[j]
        mixed[mode, 0] = chance
    return mixed


@kernel
def _sandwich(outer: Array, inner: Array, room: Array, result: Array) -> None:
    """`outer · inner · outerᵀ`, into the corner of `result`."""
    multiply(outer, inner, len(inner), room)
    for i in range(len(outer)):
        for j in range(i + 1):
            result[i, j] = result[j, i] = dot(outer[j], room[i])


@kernel
def _condition(reading: Array, errors: Array, mean: Array, covariance: Array, room: Array) -> tuple[float, float, int]:
    """Condition a normal distribution on `reading · x = errors`, where those are known.

    Gives their squared Mahalanobis distance, the logarithm of their covariance's determinant, and their number.
    """
    surprise, log_size, seen = 0.0, 0.0, 0
    for o in range(len(errors)):
        if is_finite(errors[o]):
            for i in range(len(mean)):
                room[i] = dot(reading[o], covariance[i])
            variance, error = dot(reading[o], room), errors[o] - dot(reading[o], mean)
            add_scaled(mean, error / variance, room)
            for i in range(len(mean)):
                add_scaled(covariance[i], -room[i] / variance, room)
            surprise, log_size, seen = surprise + error**2 / variance, log_size + math.log(variance), seen + 1
    return surprise, log_size, seen
