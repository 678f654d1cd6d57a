"""MPC with the default solver: a few SQP iterations on the inputs alone, from the shifted last plan."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from gpmpc import settings
from gpmpc.binding import bound
from gpmpc.control.base import BUDGET_USED, CONVERGED, FAILED, Briefing, Observation, Status
from gpmpc.control.planner import Planner
from gpmpc.control.qp.solver import Solver
from gpmpc.control.sqp import Horizon, empty_qp, move_plan, pose_qp
from gpmpc.dynamics import Linearisation
from gpmpc.errors import InputError
from gpmpc.matrices import Squares
from gpmpc.task import Task


class MPC(Planner):
    """Model predictive control by sequential quadratic programming."""

    class Settings(settings.Settings):
        iterations: PositiveInt = 2
        """Most SQP iterations in a step. An affine model with a quadratic cost needs one."""
        tolerance: PositiveFloat = 1e-4
        """The plan has converged when no input moves by more than this share of its range."""
        confidence: float | None = Field(None, ge=0.5, lt=1)
        """Tighten each output bound so that it holds with this probability, by the model's own uncertainty."""

    solver = "sqp"

    def __init__(self, settings: Any, briefing: Briefing) -> None:
        super().__init__(settings, briefing)
        (devices, steps, outputs), inputs = self.predicted.shape, len(briefing.signals.inputs)
        self._linearisation = Linearisation.zeros(devices, steps, outputs, inputs, modes=self.model.has_modes)
        self._linearisation.outputs[:] = np.nan
        self.predicted = self._linearisation.outputs
        self._margin = np.zeros_like(self.predicted)
        self._horizon_cost = math.nan

    def bind(self, task: Task) -> None:
        super().bind(task)
        (past, plan, expected, bounds, _, _), model = self.memory, self._linearisation
        self._linearise = self.model.lineariser(past, plan, expected, model)
        qp = empty_qp(model, task)
        horizon = Horizon(plan, bounds, expected, self.load, self._margin, float(self.briefing.terminal_weight))
        room = Squares.empty(*qp.rows.shape[1:]), np.zeros(qp.rows.shape[1])
        self._pose = bound(pose_qp, qp, model, task, self.discomfort.arrays, horizon, self.cost, *room)
        self._solver = Solver(qp)
        self._move = bound(move_plan, model, bounds, self._solver.x, plan)
        self._exact = self.model.affine and self.discomfort.quadratic
        # A QP that is only a real-time iteration's approximation need not be solved as finely as one that decides.
        self._qp_tolerance = self.settings.tolerance / (100 if self._exact or self.settings.iterations > 2 else 10)

    def solve(self, observation: Observation) -> tuple[Status, int]:
        step, settings = observation.step, self.settings
        if settings.confidence is not None:
            self._tighten_bounds()
        cost_to_beat, retreat = math.inf, -0.5
        for iteration in range(1, settings.iterations + 1):
            self._linearise()
            self._horizon_cost = cost = self._pose(step)
            if not math.isfinite(cost):
                return FAILED, iteration
            if cost > cost_to_beat + 1e-12 * abs(cost_to_beat):
                move, retreat = self._move(retreat), 0.5  # halfway back to the last plan that the QP started from
            elif self._solver.solve(self._qp_tolerance) >= 0:
                move, retreat = self._move(1.0), -0.5
            else:
                return FAILED, iteration
            if self._exact or move <= settings.tolerance:
                return CONVERGED, iteration
            # The shifted plan may break the power limit, so its cost is no mark to beat.
            if iteration > 1:
                cost_to_beat = min(cost_to_beat, cost)
        return BUDGET_USED, settings.iterations

    def diagnostics(self) -> dict[str, float]:
        return {"horizon_cost": self._horizon_cost}

    def _tighten_bounds(self) -> None:
        deviation = self.model.deviation(self.memory.past, self.memory.plan, self.memory.disturbances)
        if deviation is None:
            raise InputError(
                f"confidence needs a model that knows its uncertainty; {type(self.model).__name__} does not."
            )
        self._margin[:] = NormalDist().inv_cdf(self.settings.confidence) * deviation
