"""The primal-dual iteration at the first step: Figures 4.8, A.5 and A.6 of Henry (2021), and section 3.3.1."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field, PositiveInt

from gpmpc._jit.arrays import Array
from gpmpc.control.primal_dual.solver import Snapshot
from gpmpc.evaluation.study import Case, MethodStudy, Rows, Study
from gpmpc.papers.studies.saddle import distance, first_problem, saddle_point, theorem_rate


def _path(solver: Snapshot, start: Array, marks: int) -> Iterator[tuple[int, Array, Array, float]]:
    """Iteration, iterate, last change and cost until the solver stops: at every iteration first, then at ever fewer."""
    chosen = solver.settings
    last = solver.advance(start.copy(), chosen.iterations, chosen.tolerance).iterations
    point, done = start.copy(), 0
    for iteration in np.unique(np.geomspace(1, max(last, 1), marks).round().astype(int)).tolist():
        solver.advance(point, iteration - done - 1)
        before, done = point.copy(), iteration
        cost = solver.advance(point, 1).cost
        yield iteration, point.copy(), point - before, cost


class Convergence(MethodStudy):
    """How the primal-dual iterate and the cost settle at the first step."""

    table = "convergence"

    def rows(self, case: Case, method: str) -> Rows:
        solver, start = first_problem(case, method)
        path, duals = list(_path(solver, start, marks=150)), solver.problem.primal_columns
        limit = saddle_point(solver, path[-1][1])
        for iteration, point, change, cost in path:
            yield {
                "iteration": iteration,
                "primal_change": float(np.linalg.norm(change[:, :duals])),
                "dual_change": float(np.linalg.norm(change[:, duals:])),
                "cost": cost,
                "distance": distance(solver, point, limit),
            }


class Iterates(MethodStudy):
    """Each primal and dual variable over the iterations of the first step."""

    class Settings(Study.Settings):
        variables: PositiveInt = 60
        """Most variables of each kind to keep, from the start of the horizon on."""

    table = "iterates"

    def rows(self, case: Case, method: str) -> Rows:
        solver, start = first_problem(case, method)
        iterations, points, *_ = zip((0, start, None, None), *_path(solver, start, marks=60), strict=True)
        kinds = np.split(np.stack(points), [solver.problem.primal_columns], axis=2)
        for kind, values in zip(("primal", "dual"), kinds, strict=True):
            kept = values[:, values.any(axis=0)][:, : self.settings.variables]  # not the duals of slack bounds
            for (row, index), value in np.ndenumerate(kept):
                yield {"iteration": iterations[row], "kind": kind, "index": index, "value": value}


class ConvergenceRate(MethodStudy):
    """The factor by which an iteration shrinks the distance to the saddle point, as measured and as in theory."""

    class Settings(Study.Settings):
        reduction: float = Field(1000.0, gt=1)
        """Iterate until the distance has shrunk by this factor. Over a short stretch any curve looks straight."""
        iterations: PositiveInt = 100_000
        """Most iterations."""

    table = "convergence_rate"

    def rows(self, case: Case, method: str) -> Rows:
        from scipy.stats import linregress

        solver, point = first_problem(case, method)
        batch = point.copy()
        stride = max(solver.advance(batch, solver.settings.iterations, solver.settings.tolerance).iterations // 50, 1)
        limit = saddle_point(solver, batch)
        distances = [distance(solver, point, limit)]
        for _ in range(0, self.settings.iterations, stride):
            solver.advance(point, stride)
            distances.append(distance(solver, point, limit))
            if not distances[-1] > distances[0] / self.settings.reduction:
                break
        iterations = stride * np.arange(len(distances))
        line = linregress(iterations, np.log(distances))
        mean_rates = (np.array(distances[1:]) / distances[0]) ** (1 / iterations[1:])
        yield {
            "rate": float(np.exp(line.slope)),
            "r2": float(line.rvalue**2),
            "bound_rate": float(mean_rates.max()),
            "theorem_rate": theorem_rate(solver, limit),
            "iterations": int(iterations[-1]),
            "reduction": distances[0] / distances[-1],
        }
