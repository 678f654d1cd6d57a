"""The controller that a site would have without MPC."""

import numpy as np

from gpmpc.control.base import Controller, Decision, Observation, Status
from gpmpc.errors import InputError


class RuleBased(Controller):
    """Proportional control, clipped to the input bounds."""

    def step(self, observation: Observation) -> Decision:
        if (rule := self.briefing.rule) is None:
            raise InputError("rule_based needs a plant that has a rule.")
        measured = np.isfinite(observation.outputs)
        wanted = rule(np.where(measured, observation.outputs, rule.setpoint))
        now = self.preview(observation, 1)
        inputs = np.clip(wanted, now.input_lower[:, 0], now.input_upper[:, 0])
        return Decision(inputs, Status.CONVERGED if measured.all() else Status.FAILED)
