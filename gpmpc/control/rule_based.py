"""The controller that a site would have without MPC."""

import numpy as np

from gpmpc.control.base import Controller, Decision, Observation, Status
from gpmpc.errors import InputError


class RuleBased(Controller):
    """Proportional control, clipped to the input bounds."""

    def step(self, observation: Observation) -> Decision:
        rule, task = self.briefing.rule, observation.task
        if rule is None:
            raise InputError("rule_based needs a plant that has a rule.")
        measured = np.isfinite(observation.outputs)
        wanted = rule(np.where(measured, observation.outputs, rule.setpoint))
        row = min(observation.step, task.input_lower.shape[1] - 1)
        inputs = np.clip(wanted, task.input_lower[:, row], task.input_upper[:, row])
        return Decision(inputs, Status.CONVERGED if measured.all() else Status.FAILED)
