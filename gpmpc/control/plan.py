"""The planned inputs, and the bounds that they must keep."""

from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, Indices, dense, limits
from gpmpc._jit.binding import Binding
from gpmpc._jit.compiled import compiled, kernel
from gpmpc.control.base import Briefing
from gpmpc.problem.task import Task


class Plan(NamedTuple):
    inputs: Array  # (devices, horizon, inputs); between steps, the first are those that are being applied
    bounds: Array  # (2, devices, horizon, inputs)
    rest: Array  # (devices, inputs) for a device that has long been blind
    trusted: Array  # (2, devices, inputs): the range within which the model is trusted


def first_plan(briefing: Briefing, trusted: Array | None) -> Plan:
    """It holds the warm-up's last inputs, or else those to rest at."""
    shape = (briefing.devices, len(briefing.signals.inputs))
    rest = dense(0.0 if briefing.rule is None else briefing.rule.offset, shape)
    held = rest if briefing.warm_up is None else briefing.warm_up.inputs[:, -1]
    inputs = dense(held[:, None], (shape[0], briefing.horizon, shape[1]))
    return Plan(inputs, np.zeros((2, *inputs.shape)), rest, limits(trusted, shape))


@kernel
def _clip(value: float, lower: float, upper: float) -> float:
    return min(max(value, lower), upper)


@compiled
def shift_plan(binding: Binding[Plan, Task, Indices], step: int) -> None:
    """Move the plan on by a step, set its bounds and clip it to them.

    The task's bounds come first. Within them, inputs stay where the model is trusted, a device holds its last command
    until it can take a new one, and one whose `streak` shows a whole horizon without an output rests.
    """
    plan, task, streak = binding.values
    devices, horizon, n_inputs = plan.inputs.shape
    for d in range(devices):
        held_steps = -step % task.command_period[d]
        for i in range(n_inputs):
            applied = plan.inputs[d, 0, i]
            for j in range(horizon):
                row = min(step + j, task.input_lower.shape[1] - 1)
                least, most = plan.trusted[0, d, i], plan.trusted[1, d, i]
                if j < held_steps:
                    least = most = applied
                elif -streak[d] >= horizon:
                    least = most = plan.rest[d, i]
                lower, upper = task.input_lower[d, row, i], task.input_upper[d, row, i]
                lower, upper = _clip(least, lower, upper), _clip(most, lower, upper)
                plan.bounds[0, d, j, i], plan.bounds[1, d, j, i] = lower, upper
                plan.inputs[d, j, i] = _clip(plan.inputs[d, min(j + 1, horizon - 1), i], lower, upper)
