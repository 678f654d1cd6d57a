"""A rule at work, in a log or in the closed loop."""

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.plants.base import Rule
from gpmpc.problem.costs import Discomfort, Tracking
from gpmpc.problem.schedules import row_at
from gpmpc.problem.task import Task


class Regulator:
    """Runs a `Rule` through one episode. Its integral stands still while that would only push against a limit."""

    def __init__(self, rule: Rule, discomfort: Discomfort | None = None) -> None:
        self._rule, self._setpoints = rule, rule.setpoint[:, None]
        if rule.follows_reference and isinstance(discomfort, Tracking):
            tracked = np.maximum(discomfort.arrays.weight_above, discomfort.arrays.weight_below) > 0
            self._setpoints = np.where(tracked[:, None], discomfort.arrays.reference, self._setpoints)
        self._offsets = rule.offset[:, None] if rule.schedule is None else rule.schedule
        self._integral = self._increment = self._wanted = np.zeros_like(rule.offset, np.float64)

    def wanted(self, step: int, outputs: Array) -> Array:
        """The inputs (devices, inputs) before clipping. A missing output is taken to be at its set point."""
        offset, setpoint = (table[:, row_at(step, table)] for table in (self._offsets, self._setpoints))
        error = np.where(np.isfinite(outputs), outputs - setpoint, 0.0)
        if self._rule.integral is not None:
            self._increment = error @ self._rule.integral.T
        self._wanted = offset + error @ self._rule.gain.T + self._integral
        return self._wanted

    def integrate(self, granted: Array) -> None:
        """End the step, in which the limits left `granted` of what was wanted."""
        blocked = (self._wanted - granted) * self._increment > 0
        self._integral = self._integral + np.where(blocked, 0.0, self._increment)

    def act(self, step: int, outputs: Array, task: Task) -> Array:
        """A whole step, within the task's bounds."""
        row = row_at(step, task.price)
        self.integrate(inputs := self.wanted(step, outputs).clip(task.input_lower[:, row], task.input_upper[:, row]))
        return inputs

    def handed_over(self, rule: Rule) -> Rule:
        """A rule for the steps that follow, whose offset holds the integral so far."""
        schedule = None if rule.schedule is None else rule.schedule + self._integral[:, None]
        return rule._replace(offset=rule.offset + self._integral, schedule=schedule)
