"""The problems that a primal-dual controller meets in closed loop, and how far an iterate is from solving one."""

from dataclasses import replace

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.control.primal_dual.solver import PrimalDual, Snapshot
from gpmpc.evaluation.study import Case

_NUDGE = 1e-3  # large enough that the rounding in a GP's slope does not swamp a difference


def first_problem(case: Case, label: str) -> tuple[Snapshot, Array]:
    """A method's first step, and the iterate that it starts from."""
    one_step = replace(case, scenario=replace(case.scenario, steps=1))
    _, (solver,) = one_step.observe(case.entrant(label), PrimalDual, lambda controller, _: controller.snapshot())
    return solver, solver.initial.copy()


def distance(solver: Snapshot, point: Array, other: Array) -> float:
    """The norm of eq. 3.23, in which a dual counts 1/η. With a vector of steps, each column counts 1/step."""
    steps = solver.problem.step_size
    return float(np.sqrt(((point - other) ** 2 * steps[: solver.problem.primal_columns].max() / steps).sum()))


def with_best_duals(solver: Snapshot, point: Array) -> tuple[Array, float]:
    """`point` with the duals that maximise the regularised Lagrangian, and that maximum: what the solver minimises."""
    problem, best = solver.problem, point.copy()
    duals = np.s_[..., problem.primal_columns :]
    cost, constraints, prior = solver.advance(best, 0).cost, problem.gradient[duals], problem.prior[duals]
    best[duals] = values = np.clip(prior + constraints / problem.regularisation, *problem.box[duals])
    priced = np.where(values != 0, constraints, 0.0) * values  # a missing bound's constraint is −∞
    return best, float(cost + priced.sum() - problem.regularisation / 2 * ((values - prior) ** 2).sum())


def saddle_point(solver: Snapshot, near: Array) -> Array:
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


def theorem_rate(solver: Snapshot, answer: Array) -> float:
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
