"""The problems that a primal-dual controller meets in closed loop, and how far an iterate is from solving one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.control.base import Observation
from gpmpc.control.primal_dual.solver import PrimalDual
from gpmpc.errors import InputError
from gpmpc.evaluation.closed_loop import run_closed_loop
from gpmpc.evaluation.study import Case

_NUDGE = 1e-3  # large enough that the rounding in a GP's slope does not swamp a difference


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


def theorem_rate(solver: PrimalDual, answer: Array) -> float:
    """ρ of eq. 3.31 for this step's problem at δ = 0, where it is least. NaN with vectors of steps, which it lacks."""
    problem, chosen = solver.problem, solver.settings
    alpha, eta, epsilon, columns = chosen.step_size, chosen.dual_ratio, chosen.regularisation, problem.primal_columns
    if isinstance(alpha, tuple) or isinstance(eta, tuple):
        return np.nan

    def gradient(move: Array) -> Array:
        point = answer.copy()
        point[:, :columns] += move.reshape(len(point), columns)
        solver.advance(point, 0)
        return np.nan_to_num(problem.gradient, neginf=0.0)  # a missing bound's constraint is −∞

    size = len(answer) * columns
    slopes = np.array([gradient(move) - gradient(-move) for move in _NUDGE * np.eye(size)]) / (2 * _NUDGE)
    hessian, jacobian = (part.reshape(size, -1) for part in np.split(slopes, [columns], axis=2))
    curvatures, coupling = np.linalg.eigvalsh(hessian + hessian.T) / 2, np.sqrt(eta) * np.linalg.norm(jacobian, 2)
    apart = max(((1 - alpha * curvatures) ** 2).max(), (1 - eta * alpha * epsilon) ** 2)
    return float(np.sqrt(apart + alpha**2 * (2 * np.abs(eta * epsilon - curvatures).max() * coupling + coupling**2)))
