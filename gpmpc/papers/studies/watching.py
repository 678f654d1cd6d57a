"""A closed-loop run in which a study looks at the controller's plan after each step."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpmpc._jit.arrays import Array
from gpmpc.control.base import Decision, Observation
from gpmpc.control.planner import Planner
from gpmpc.errors import InputError
from gpmpc.evaluation.closed_loop import Entrant, Run, run_closed_loop
from gpmpc.evaluation.study import Case


def watch(case: Case, entrant: Entrant, look: Callable[[Planner, Observation], ArrayLike]) -> tuple[Run, Array]:
    """The run, and what `look` gave at each step, stacked on a first axis."""
    if not issubclass(entrant.controller, Planner):
        raise InputError(f"This study needs a controller that plans; {entrant.controller.__name__} does not.")
    seen, controller = [], entrant.controller

    def step(planner: Planner, observation: Observation) -> Decision:
        decision = controller.step(planner, observation)
        seen.append(look(planner, observation))
        return decision

    watched: Any = type(controller.__name__, (controller,), {"step": step})
    return run_closed_loop(case.plant, case.scenario, replace(entrant, controller=watched)), np.array(seen)
