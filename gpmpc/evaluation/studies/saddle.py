"""The problems that a primal-dual controller meets in closed loop, and how far an iterate is from solving one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpmpc.arrays import Array
from gpmpc.control.base import Observation
from gpmpc.control.primal_dual.solver import PrimalDual
from gpmpc.errors import InputError
from gpmpc.evaluation.closed_loop import run_closed_loop
from gpmpc.evaluation.studies.base import Case


def watch(case: Case, label: str, steps: int, look: Callable[[PrimalDual, int], None]) -> None:
    """Run a method for `steps`, and `look` at it and the step's number whenever it is about to iterate."""
    entrant = case.entrant(label)
    if not issubclass(entrant.controller, PrimalDual):
        raise InputError(f"This study is about the primal-dual solver, which '{label}' does not use.")

    class Watched(entrant.controller):  # type: ignore[name-defined]
        def warm_start(self, observation: Observation) -> None:
            super().warm_start(observation)
            look(self, observation.step)

    run_closed_loop(case.plant, replace(case.scenario, steps=steps), replace(entrant, controller=Watched))


def first_problem(case: Case, label: str) -> tuple[PrimalDual, Array]:
    """A method at its first step, and the iterate that it starts from."""
    seen: list[tuple[PrimalDual, Array]] = []
    watch(case, label, 1, lambda solver, _: seen.append((solver, solver.point.copy())))
    return seen[0]


def distance(solver: PrimalDual, point: Array, other: Array) -> float:
    """The norm of eq. 3.23, in which a dual counts 1/η. With a vector of steps, each column counts 1/step."""
    steps = solver.problem.step_size
    return float(np.sqrt(((point - other) ** 2 * steps[: solver.problem.primal_columns].max() / steps).sum()))


def with_best_duals(solver: PrimalDual, point: Array) -> tuple[Array, float]:
    """`point` with the duals that maximise the regularised Lagrangian, and that maximum: what the solver minimises."""
    problem, best = solver.problem, point.copy()
    duals = np.s_[..., problem.primal_columns :]
    cost, constraints, prior = solver.advance(best, 0).cost, problem.gradient[duals], problem.prior[duals]
    best[duals] = values = np.clip(prior + constraints / problem.regularisation, *problem.box[duals])
    priced = np.where(values != 0, constraints, 0.0) * values  # a missing bound's constraint is −∞
    return best, float(cost + priced.sum() - problem.regularisation / 2 * ((values - prior) ** 2).sum())


def saddle_point(solver: PrimalDual, near: Array) -> Array:
    """The point that the iteration tends to from `near`, found by a quasi-Newton method in far fewer steps."""
    from scipy.optimize import Bounds, minimize

    point, primal = near.copy(), np.s_[..., : solver.problem.primal_columns]

    def objective(values: Array) -> tuple[float, Array]:
        point[primal] = values.reshape(len(point), -1)
        best, value = with_best_duals(solver, point)
        solver.advance(best, 0)
        return value, solver.problem.gradient[primal].flatten()

    bounds, options = Bounds(*solver.problem.box[primal].reshape(2, -1)), {"ftol": 0, "gtol": 1e-10, "maxcor": 30}
    objective(minimize(objective, near[primal].ravel(), jac=True, bounds=bounds, options=options).x)
    return with_best_duals(solver, point)[0]
