"""The closed loop without its start, where the first swing or cool-down can hide all that follows."""

from pydantic import NonNegativeInt

from gpmpc.errors import InputError
from gpmpc.evaluation.closed_loop import run_closed_loop
from gpmpc.evaluation.study import Case, Study, Tables
from gpmpc.problem.costs import TRACKING


class Settled(Study):
    """Each method's cost and discomfort once the start is over."""

    class Settings(Study.Settings):
        after: NonNegativeInt = 30
        """Steps to leave out."""

    def run(self, case: Case) -> Tables:
        after, steps = self.settings.after, case.scenario.steps
        if after >= steps:
            raise InputError(f"after must be less than the run's {steps} steps, but is {after}.")
        rows = []
        for method in self.settings.methods:
            costs = run_closed_loop(case.plant, case.scenario, case.entrant(method)).costs[after:]
            late = costs[:, TRACKING]
            rows.append(
                {"method": method, "cost": costs.sum(), "discomfort": late.sum(), "worst_discomfort": late.max()}
            )
        return {"settled": rows}
