"""How closely the online primal-dual solver follows the batch one: eqs. 3.23, 3.24 and C.8 of Henry (2021)."""

import numpy as np
from pydantic import PositiveInt

from gpmpc._jit.arrays import Array
from gpmpc.control.base import Observation
from gpmpc.control.primal_dual.solver import PrimalDual
from gpmpc.evaluation.study import Case, MethodStudy, Rows, Study
from gpmpc.papers.studies.saddle import distance, with_best_duals


class TrackingError(MethodStudy):
    """Tracking error, temporal variability and regret against the iteration budget."""

    class Settings(Study.Settings):
        period: PositiveInt = 48
        """Steps between two comparisons, each of which costs two batch solves."""
        batch_iterations: PositiveInt = 2000
        """Most iterations of a batch solve."""

    table = "tracking"

    def rows(self, case: Case, method: str) -> Rows:
        steps, period = case.scenario.steps, self.settings.period
        regular = list(range(min(period, steps - 1) // 2, steps, period))
        # The batch answer moves fastest where the task jumps, which evenly spaced steps would miss.
        jumps = np.flatnonzero(np.diff(case.scenario.task.power_reference[:steps])) + 1
        moves = {*(step + 1 for step in regular if step + 1 < steps), *jumps[: len(regular)].tolist()}
        answers: dict[int, Array] = {}
        errors, regrets, settled, speeds = {}, {}, {}, []

        def compare(controller: PrimalDual, observation: Observation) -> None:
            step = observation.step
            if not (step in regular or step in moves or step + 1 in moves):
                return
            solver, online = controller.snapshot(), controller.point.copy()
            batch, tolerance = solver.initial.copy(), solver.settings.tolerance
            settled[step] = solver.advance(batch, self.settings.batch_iterations, tolerance).change < tolerance
            answers[step], errors[step] = batch, distance(solver, online, batch)
            regrets[step] = with_best_duals(solver, online)[1] - with_best_duals(solver, batch)[1]
            if step in moves:
                speeds.append(distance(solver, batch, answers[step - 1]))

        entrant = case.entrant(method)
        case.observe(entrant, PrimalDual, compare)
        yield {
            "iterations": (entrant.settings or PrimalDual.Settings()).iterations,
            "tracking_error": float(np.mean([errors[step] for step in regular])),
            "worst_tracking_error": float(np.max(list(errors.values()))),
            "variability": float(np.max(speeds)) if speeds else np.nan,
            "regret": float(np.mean([regrets[step] for step in regular])),
            "batch_converged": float(np.mean(list(settled.values()))),
        }
