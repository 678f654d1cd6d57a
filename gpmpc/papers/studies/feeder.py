"""Whether a fleet's plans respect the feeder's limit, and whether any device gets trapped, at each iteration budget."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field, PositiveFloat, PositiveInt

from gpmpc._jit.arrays import Array, Mask
from gpmpc.control.base import Observation
from gpmpc.control.planner import Planner
from gpmpc.evaluation.closed_loop import Run
from gpmpc.evaluation.study import Case, MethodStudy, Rows, Study
from gpmpc.problem.schedules import rows_from
from gpmpc.settings import checked

_SLACK = 1e-3  # in units of power: a plan this near a limit is at it


class Feeder(MethodStudy):
    """Planned power against the feeder's limit, and trapped devices, by iteration budget."""

    class Settings(Study.Settings):
        iterations: tuple[PositiveInt, ...] = Field((1, 2, 8), min_length=1)
        """The budgets to try."""
        trap_distance: PositiveFloat = 1.5
        """A trapped device's output is this far from what its user prefers, with an input that drives it further."""
        trap_steps: PositiveInt = 12
        """It stays so for this many steps in a row, in none of which the feeder's limit is to blame."""

    table = "feeder"

    def rows(self, case: Case, method: str) -> Rows:
        for budget in self.settings.iterations:
            entrant = case.entrant(method)
            chosen = dict(entrant.settings or {}) | {"iterations": budget}
            entrant = replace(entrant, settings=checked(entrant.controller.Settings, chosen))
            run, seen = case.observe(entrant, Planner, _against_limit)
            beyond, unavoidable = np.transpose(seen)
            limited, feasible = beyond > -_SLACK, unavoidable <= 0
            yield {
                "iterations": budget,
                "cost": float(run.costs.sum()),
                "limited_steps": int(limited.sum()),
                "infeasible_steps": int((~feasible).sum()),
                "planned_excess": float(beyond[feasible].max(initial=0.0)),
                "trapped": self.trapped(case, run, limited),
            }

    def trapped(self, case: Case, run: Run, limited: Mask) -> int:
        """How many devices got trapped. An input drives away if half a standard deviation off its training mean."""
        reference, usual = case.scenario.discomfort.arrays.reference, case.training.inputs
        error = run.outputs - rows_from(reference, 0, len(run.time))
        far = np.where(np.abs(error) > self.settings.trap_distance, error, 0.0)
        remedy = np.sign(far @ case.plant.rule.gain.T)
        wrong = remedy * (run.inputs - usual.mean(axis=1, keepdims=True)) < -usual.std(axis=1, keepdims=True) / 2
        stuck = wrong.any(axis=2) & ~limited
        spells = sliding_window_view(stuck, min(self.settings.trap_steps, len(limited)), axis=1)
        return int(np.any(spells.all(axis=2), axis=1).sum())


def _against_limit(planner: Planner, observation: Observation) -> list[float]:
    """How far the plan goes beyond a limit at its worst step, and how far the best possible plan would."""
    task, plan = observation.task.during(observation.step, planner.briefing.horizon), planner.plan

    def beyond(most: Array, least: Array) -> float:
        most, least = (planner.load + power.sum(axis=(0, 2)) for power in (most, least))
        return float(np.maximum(task.power_lower - most, least - task.power_upper).max())

    planned, extremes = plan.inputs * task.power, plan.bounds * task.power
    return [beyond(planned, planned), beyond(extremes.max(axis=0), extremes.min(axis=0))]
