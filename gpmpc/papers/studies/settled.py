"""The closed loop without its start, where the first swing or cool-down can hide all that follows."""

from pydantic import NonNegativeInt

from gpmpc.errors import InputError
from gpmpc.evaluation.closed_loop import run_closed_loop
from gpmpc.evaluation.study import Case, MethodStudy, Rows, Study
from gpmpc.problem.costs import TRACKING


class Settled(MethodStudy):
    """Each method's cost and discomfort once the start is over."""

    class Settings(Study.Settings):
        after: NonNegativeInt = 30
        """Steps to leave out."""

    table = "settled"

    def rows(self, case: Case, method: str) -> Rows:
        after, steps = self.settings.after, case.scenario.steps
        if after >= steps:
            raise InputError(f"after must be less than the run's {steps} steps, but is {after}.")
        costs = run_closed_loop(case.plant, case.scenario, case.entrant(method)).costs[after:]
        yield {
            "cost": costs.sum(),
            "discomfort": costs[:, TRACKING].sum(),
            "worst_discomfort": costs[:, TRACKING].max(),
        }
