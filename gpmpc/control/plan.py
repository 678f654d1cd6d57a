"""What a planning controller carries from step to step, and how each observation moves it on."""

import math
from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, Indices, dense
from gpmpc._jit.binding import Binding
from gpmpc._jit.compiled import compiled, kernel
from gpmpc.control.base import Briefing
from gpmpc.logs.log import Past
from gpmpc.problem.task import Task


class Memory(NamedTuple):
    past: Past
    plan: Array  # (devices, horizon, inputs)
    disturbances: Array  # (devices, horizon, disturbances) that the plan expects
    bounds: Array  # (2, devices, horizon, inputs) that the plan must keep
    rest: Array  # (devices, inputs) for a device that has long been blind
    streak: Indices  # (devices,) steps in a row with every measurement (positive) or without an output (negative)


class Measurements(NamedTuple):
    """Copies of an observation's arrays, in the one layout that compiled code reads."""

    outputs: Array
    disturbances: Array
    forecast: Array  # (devices, horizon, disturbances)


def fresh_memory(briefing: Briefing, rows: int) -> Memory:
    """A memory of `rows` past rows: the warm-up's, or else NaN until the first measurement fills them."""
    devices, horizon, signals = briefing.devices, briefing.horizon, briefing.signals
    rest = dense(0.0 if briefing.rule is None else briefing.rule.offset, (devices, len(signals.inputs)))
    plan = dense(rest[:, None], (devices, horizon, rest.shape[1]))
    expected = np.full((devices, horizon, len(signals.disturbances)), np.nan)
    past = Past(
        np.full((devices, rows, len(signals.outputs)), np.nan),
        dense(rest[:, None], (devices, rows, rest.shape[1])),
        np.full((devices, rows, expected.shape[2]), np.nan),
        np.zeros(devices),
    )
    streak = np.zeros(devices, np.int64)
    if (log := briefing.warm_up) is not None:
        last = np.array([len(log) - 1])
        pasts = [log.past(device, last, rows) for device in range(devices)]
        past = Past(*(dense(np.concatenate(signal)) for signal in zip(*pasts, strict=True)))
        plan[:], expected[:] = log.inputs[:, -1:], log.disturbances[:, -1:]
        streak[:] = np.diff(log.segments[-1])
    return Memory(past, plan, expected, np.zeros((2, *plan.shape)), rest, streak)


@kernel
def _push(signal: Array, newest: Array) -> None:
    """Age `signal` (rows, ·) by a row. Rows that were never measured take the new value too."""
    last = len(signal) - 1
    for i in range(len(newest)):
        value = newest[i] if math.isfinite(newest[i]) else signal[last, i]
        for row in range(last):
            signal[row, i] = signal[row + 1, i] if math.isfinite(signal[row + 1, i]) else value
        signal[last, i] = value


@kernel
def _all_finite(values: Array) -> bool:
    finite = True
    for value in values:
        finite &= math.isfinite(value)
    return finite


@compiled
def move_on(
    binding: Binding[Memory, Task, Measurements, Array, Array, bool], step: int, time: float, forecast_rows: int
) -> bool:
    """Take in a step's measurements and shift the plan, in one call. Says whether all measurements were there."""
    memory, task, (outputs, disturbances, forecast), predicted, trusted, delayed = binding.values
    complete = _remember(memory, time, outputs, disturbances, forecast[:, :forecast_rows], predicted, delayed)
    shift_plan(memory, task, step, trusted)
    return complete


@kernel
def _remember(
    memory: Memory, time: float, outputs: Array, disturbances: Array, forecast: Array, predicted: Array, delayed: bool
) -> bool:
    """Add a step's measurements to the past, and say whether all were there.

    A missing output is replaced by its `predicted` value for up to a horizon; anything else that is missing holds its
    last value. `forecast` may have no rows.
    """
    past, expected, complete = memory.past, memory.disturbances, True
    horizon = expected.shape[1]
    for d in range(len(outputs)):
        past.time[d] = time
        _push(past.inputs[d], memory.plan[d, 0])
        _push(past.outputs[d], outputs[d])
        known_before = not delayed and _all_finite(expected[d, 0])
        _push(past.disturbances[d], expected[d, 0] if known_before else disturbances[d])
        seen, measured = _all_finite(outputs[d]), _all_finite(disturbances[d])
        if seen:
            memory.streak[d] = max(memory.streak[d], 0) + 1 if measured else 0
        else:
            memory.streak[d] = min(memory.streak[d], 0) - 1
            for i in range(outputs.shape[1]):
                if not math.isfinite(outputs[d, i]) and math.isfinite(predicted[d, 0, i]):
                    past.outputs[d, -1, i] = (
                        predicted[d, 0, i] if -memory.streak[d] < horizon else past.outputs[d, -2, i]
                    )
        complete &= seen and measured
        for i in range(expected.shape[2]):
            value = disturbances[d, i] if math.isfinite(disturbances[d, i]) else past.disturbances[d, -1, i]
            for j in range(horizon):
                if j < forecast.shape[1] and (j > 0 or delayed):
                    complete &= math.isfinite(forecast[d, j, i])
                    value = forecast[d, j, i] if math.isfinite(forecast[d, j, i]) else value
                expected[d, j, i] = value
    return complete


@kernel
def _clip(value: float, lower: float, upper: float) -> float:
    return min(max(value, lower), upper)


@compiled
def shift_plan(memory: Memory, task: Task, step: int, trusted: Array) -> None:
    """Move the plan on by a step, set its bounds and clip it to them.

    The task's bounds come first. Within them, inputs stay where the model is `trusted` (2, devices, inputs), a device
    holds its last command until it can take a new one, and a device that was blind for a whole horizon rests.
    """
    plan = memory.plan
    devices, horizon, n_inputs = plan.shape
    for d in range(devices):
        held_steps = -step % task.command_period[d]
        for j in range(horizon):
            row = min(step + j, task.input_lower.shape[1] - 1)
            for i in range(n_inputs):
                least, most = trusted[0, d, i], trusted[1, d, i]
                if j < held_steps:
                    least = most = memory.past.inputs[d, -1, i]
                elif -memory.streak[d] >= horizon:
                    least = most = memory.rest[d, i]
                lower, upper = task.input_lower[d, row, i], task.input_upper[d, row, i]
                lower, upper = _clip(least, lower, upper), _clip(most, lower, upper)
                memory.bounds[0, d, j, i], memory.bounds[1, d, j, i] = lower, upper
                plan[d, j, i] = _clip(plan[d, min(j + 1, horizon - 1), i], lower, upper)
