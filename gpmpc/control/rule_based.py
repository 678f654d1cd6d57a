"""The controller that a site would have without MPC."""

from typing import Any

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.control.base import Briefing, Controller, Decision, Observation, Status
from gpmpc.errors import InputError
from gpmpc.plants.regulator import Regulator
from gpmpc.problem.schedules import row_at


class RuleBased(Controller):
    """The plant's own rule: P or PI control, or a schedule, clipped to the input bounds."""

    def __init__(self, settings: Any, briefing: Briefing) -> None:
        super().__init__(settings, briefing)
        if briefing.rule is None:
            raise InputError("rule_based needs a plant that has a rule.")
        self._regulator = Regulator(briefing.rule, briefing.discomfort)
        self._last: Array | None = None

    def step(self, observation: Observation) -> Decision:
        if self._last is not None:
            self._regulator.integrate(self._last if observation.applied is None else observation.applied)
        wanted = self._regulator.wanted(observation.step, observation.outputs)
        task, row = observation.task, row_at(observation.step, observation.task.price)
        self._last = np.clip(wanted, task.input_lower[:, row], task.input_upper[:, row])
        return Decision(self._last, Status.CONVERGED if np.isfinite(observation.outputs).all() else Status.FAILED)
