"""DeePC. Its Hankel equations reduce to a predictor and a quadratic penalty, so the default solver plans with them."""

from dataclasses import replace
from typing import Any

from gpmpc.control.base import Briefing, Controller, Decision, Observation
from gpmpc.control.mpc import MPC
from gpmpc.errors import InputError
from gpmpc.logs.log import Log
from gpmpc.models.base import Purpose
from gpmpc.models.hankel.model import Hankel


class DeePC(Controller):
    """Data-enabled predictive control (causal γ-DDPC), regularised by the variance of its own predictions."""

    Settings = MPC.Settings
    solver = MPC.solver

    def __init__(self, settings: Any, briefing: Briefing) -> None:
        super().__init__(settings, briefing)
        if not isinstance(briefing.model, Hankel | None):
            raise InputError(f"deepc predicts from the log itself, and cannot use a {type(briefing.model).__name__}.")
        self._planner = None if briefing.model is None else MPC(self.settings, briefing)

    def fit(self, log: Log) -> None:
        """Factorise the log, unless the briefing holds that already as the model `deepc`."""
        if self.briefing.model is None:
            model = Hankel(purpose=Purpose(self.briefing.horizon, delayed=self.briefing.delayed)).fit(log)
            self._planner = MPC(self.settings, replace(self.briefing, model=model))

    @property
    def planner(self) -> MPC:
        if self._planner is None:
            raise InputError("deepc needs the training log: call its fit before the first step.")
        return self._planner

    def step(self, observation: Observation) -> Decision:
        return self.planner.step(observation)

    def diagnostics(self) -> dict[str, float]:
        return self.planner.diagnostics()
