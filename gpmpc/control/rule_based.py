"""The controller that a site would have without MPC."""

import numpy as np

from gpmpc.control.base import Controller, Decision, Observation, Status
from gpmpc.errors import InputError
from gpmpc.problem.schedules import row_at


class RuleBased(Controller):
    """Proportional control, clipped to the input bounds."""

    def step(self, observation: Observation) -> Decision:
        if (rule := self.briefing.rule) is None:
            raise InputError("rule_based needs a plant that has a rule.")
        measured = np.isfinite(observation.outputs)
        wanted = rule(np.where(measured, observation.outputs, rule.setpoint))
        task, row = observation.task, row_at(observation.step, observation.task.price)
        inputs = np.clip(wanted, task.input_lower[:, row], task.input_upper[:, row])
        return Decision(inputs, Status.CONVERGED if measured.all() else Status.FAILED)
