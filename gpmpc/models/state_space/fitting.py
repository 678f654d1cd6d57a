"""The prediction-error fit: Levenberg-Marquardt, with second-order corrections."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dposv

from gpmpc._jit.arrays import Array
from gpmpc.models.ridge import penalised, solve_ridge
from gpmpc.models.state_space.equations import Weights
from gpmpc.models.state_space.objective import START_PRECISION, Objective, Run
from gpmpc.models.state_space.record import Record

NUDGE = 1e-6
TRIES = 8
LEAST_GAIN = 1e-4  # in the log error: three smaller ones in a row end a fit
FIRST_DAMPING = 1e-3
CORRECTIONS = 3
GOOD = 0.75  # share of the expected gain from which a step is not corrected
KEPT_SLOPES = 2e7  # most numbers in a Jacobian that is kept for corrections


@dataclass(frozen=True)
class Prior:
    """Independent and normal, on each parameter."""

    mean: Array | float = 0.0
    precision: Array | float = 0.0


@dataclass(frozen=True)
class Fit:
    parameters: Array
    weights: Weights
    starts: Array
    """The initial state of each piece."""
    run: Run
    loss: float
    """With the prior and the penalties."""
    information: Array
    """The Gauss-Newton Hessian of the loss in the parameters, at the last iteration."""
    iterations: int = 0
    penalties: tuple[tuple[Array, Array], ...] = ()
    """What each of the objective's gives."""


def settled(record: Record, weights: Weights) -> Fit:
    """The filter's run from the best initial states."""
    return refine(Objective(record), np.zeros(1), lambda _: weights, iterations=2)


def refine(
    objective: Objective,
    start: Array,
    to_weights: Weights | Callable[[Array], Weights],
    prior: Prior = Prior(),
    iterations: int = 30,
    starts: Array | None = None,
) -> Fit:
    """Lower the loss from the parameters `start`, and from these initial states.

    `to_weights` maps the parameters to a model, or is one whose shapes they fill.
    """
    problem = _Problem(objective, to_weights, prior)
    with np.errstate(all="ignore"):
        if starts is None:
            starts = np.zeros((len(objective.record.pieces), problem.weights(start).order))
        fit = problem.evaluate(start, starts, np.eye(len(start)))
        damping, small, tolerance = FIRST_DAMPING, 0, 0.1 + LEAST_GAIN * objective.count
        while fit.iterations < iterations and small < 3 and math.isfinite(fit.loss):
            try:
                around = _Linearised(problem, fit)
            except np.linalg.LinAlgError:
                break
            for attempt in range(TRIES):
                trial, expected = around.trial(damping)
                if (gain := fit.loss - trial.loss) > 0:
                    break
                damping *= 3 * 2**attempt
            else:
                break
            damping = max(damping / (5 if gain > 0.6 * expected else 1.5), 1e-10)
            fit, small = replace(trial, iterations=fit.iterations + 1), small + 1 if gain < tolerance else 0
    return fit


@dataclass(frozen=True)
class _Problem:
    objective: Objective
    to_weights: Weights | Callable[[Array], Weights]
    prior: Prior

    def weights(self, parameters: Array) -> Weights:
        return (self.to_weights.filled if isinstance(self.to_weights, Weights) else self.to_weights)(parameters)

    def evaluate(self, parameters: Array, starts: Array, information: Array) -> Fit:
        run = self.objective.run(weights := self.weights(parameters), starts)
        loss = run.loss + float(np.sum(self.prior.precision * (parameters - self.prior.mean) ** 2)) / 2
        penalties = tuple(penalty(weights) for penalty in self.objective.penalties if math.isfinite(loss))
        loss += sum(float(residuals @ residuals) / 2 for residuals, _ in penalties)
        return Fit(parameters, weights, starts, run, loss, information, penalties=penalties)

    def chain(self, fit: Fit) -> Array | None:
        """The weights' derivative in the parameters, unless they are the same."""
        if isinstance(self.to_weights, Weights):
            return None
        nudged = [self.weights(fit.parameters + nudge).flat() for nudge in NUDGE * np.eye(len(fit.parameters))]
        return np.asarray(np.transpose(nudged - fit.weights.flat()) / NUDGE)


class _Linearised:
    """The least-squares problem around a fit. Each piece's initial state is eliminated by itself."""

    def __init__(self, problem: _Problem, fit: Fit) -> None:
        self.problem, self.fit, self._chain = problem, fit, problem.chain(fit)
        self._factors, order = np.sqrt(fit.run.precision), fit.weights.order
        keeps = len(fit.weights.hidden) and fit.run.errors.size * len(fit.parameters) <= KEPT_SLOPES
        self._jacobians, gram, edges, moments = [], np.zeros(()), [], []
        jacobians = problem.objective.jacobians(fit.weights, fit.starts, self._factors)
        for residuals, jacobian in zip(self._residuals(fit), jacobians, strict=True):
            if self._chain is not None:
                jacobian = np.hstack([jacobian[:, :-order] @ self._chain, jacobian[:, -order:]])
            whole = jacobian.T @ jacobian
            gram = gram + whole[:-order, :-order]
            edges.append(whole[-order:].copy())
            moments.append(residuals @ jacobian)
            self._jacobians += [jacobian] if keeps else []
        self._gram, self._moments = penalised(gram, problem.prior.precision), np.array(moments)
        self._coupling, own = np.split(np.array(edges), [-order], axis=2)
        self._own = penalised(own, 1e-12 * np.einsum("pii->p", own)[:, None])
        self._information: Array = self._with_penalties(fit)[0] - self._eliminate(0.0, self._coupling)[1]
        # Between Marquardt's scaling, which lets idle weights run away, and none, which slow plants defeat.
        diagonal = np.abs(np.diag(self._information)) + 1e-6
        self._metric = np.sqrt(diagonal * np.median(diagonal)) + 1e-12 * diagonal.max()
        self._start_metric = np.sqrt((np.einsum("pii->pi", self._own) + START_PRECISION) * np.median(diagonal))

    def trial(self, damping: float) -> tuple[Fit, float]:
        """The damped step's end, and the gain that was expected.

        A network's valleys are narrow and curved, and penalties set in abruptly. Further steps with the same slopes
        lead back to the floor, for a tenth of an iteration's work each.
        """
        trial, expected = self.fit, 0.0
        with suppress(ValueError):  # which LinAlgError is too
            trial, expected = self._step(self.fit, self._moments, damping)
            for _ in range(CORRECTIONS if self._jacobians else 0):
                if not -math.inf < self.fit.loss - trial.loss < GOOD * expected:
                    break
                moments = np.array(list(map(np.matmul, self._residuals(trial), self._jacobians)))
                if not (corrected := self._step(trial, moments, damping)[0]).loss < trial.loss:
                    break
                trial = corrected
        return trial, expected

    def _step(self, at: Fit, moments: Array, damping: float) -> tuple[Fit, float]:
        """The damping draws it towards the fit. `moments` are each piece's slopes times its errors `at` that point."""
        (hessian, descent), order = self._with_penalties(at), at.weights.order
        ridge, start_ridge = damping * self._metric, damping * self._start_metric
        descent = descent + moments[:, :-order].sum(axis=0) - ridge * (at.parameters - self.fit.parameters)
        pulls = moments[:, -order:] - START_PRECISION * at.starts - start_ridge * (at.starts - self.fit.starts)
        solved, eliminated = self._eliminate(start_ridge, np.dstack([self._coupling, pulls]))
        _, step, failed = dposv(penalised(hessian - eliminated[:, :-1], ridge), descent - eliminated[:, -1])
        if failed or not np.isfinite(step).all():
            raise np.linalg.LinAlgError
        moves = solved[..., -1] - solved[..., :-1] @ step
        expected = (step @ (descent + ridge * step) + np.vdot(moves, pulls + start_ridge * moves)) / 2
        return self.problem.evaluate(at.parameters + step, at.starts + moves, self._information), float(expected)

    def _with_penalties(self, at: Fit) -> tuple[Array, Array]:
        """The Hessian with the initial states held, and the descent of all but the errors."""
        prior = self.problem.prior
        hessian, descent = self._gram, prior.precision * (prior.mean - at.parameters)
        for residuals, slopes in at.penalties:
            if len(residuals):
                slopes = slopes if self._chain is None else slopes @ self._chain
                hessian, descent = hessian + slopes.T @ slopes, descent - residuals @ slopes
        return hessian, descent

    def _eliminate(self, ridge: Array | float, sides: Array) -> tuple[Array, Array]:
        """The initial states' answers to these right-hand `sides`, and what they take from the parameters' own."""
        solved = solve_ridge(self._own, sides, ridge + START_PRECISION)
        return solved, self._coupling.reshape(-1, len(self._gram)).T @ solved.reshape(-1, solved.shape[2])

    def _residuals(self, at: Fit) -> list[Array]:
        return [part.ravel() for part in self.problem.objective.by_piece(at.run.errors * self._factors)]
