"""Starting points from long autoregressions, which feedback in the log does not bias: dead times, and linear models
by the predictor-based subspace method."""

import numpy as np
from scipy.linalg import solve_discrete_are, solve_triangular

from gpmpc._jit.arrays import Array, Indices
from gpmpc.logs.holdout import thin
from gpmpc.models.ridge import fit_ridge, penalised
from gpmpc.models.state_space.equations import Weights
from gpmpc.models.state_space.objective import LEAST_SQUARE
from gpmpc.models.state_space.penalties import radius
from gpmpc.models.state_space.record import Record

DEEPEST = 40
MOST_REGRESSORS = 240
ROWS_PER_REGRESSOR = 4
MOST_SAMPLES = 6000
RIDGE = 1e-9


class Autoregression:
    """Of the outputs on 1, the harmonics, and all other signals at lags 1, 2, … in turn."""

    def __init__(self, record: Record) -> None:
        lagged = record.exogenous.shape[1] - 2 * record.timing.harmonics
        self.record, self.signals = record, np.hstack([record.outputs, record.exogenous[:, :lagged]])
        self.fixed = np.column_stack([np.ones(len(self.signals)), record.exogenous[:, lagged:]])
        self.width, usable = self.signals.shape[1], len(record.rows())
        self.depth = max(min(DEEPEST, MOST_REGRESSORS // self.width), 2)
        while self.depth > 1 and len(record.rows(self.depth)) < max(
            ROWS_PER_REGRESSOR * self.width * self.depth, usable / 2
        ):
            self.depth -= 1
        self.rows = thin(record.rows(self.depth), MOST_SAMPLES)
        design, targets = self.design(self.rows), record.outputs[self.rows]
        self.factor = np.linalg.cholesky(penalised(design.T @ design, RIDGE * len(design)))
        self.projections = solve_triangular(self.factor, design.T @ targets, lower=True)
        left = np.sum(targets**2, axis=0) - np.cumsum(self.projections**2, axis=0)
        self.squares = np.maximum(left / len(design), LEAST_SQUARE)
        """Mean squared errors with each number of the first columns."""

    def design(self, rows: Indices) -> Array:
        past = self.signals[rows[:, None] - np.arange(1, self.depth + 1)]
        return np.hstack([self.fixed[rows], past.reshape(len(rows), -1)])

    def columns(self, depth: int) -> int:
        return int(self.fixed.shape[1] + depth * self.width)

    def criterion(self, depth: int) -> float:
        """Akaike's, corrected for short logs."""
        count, size = len(self.rows), self.columns(depth)
        return float(np.sum(count * np.log(self.squares[size - 1]) + 2 * size * count / max(count - size - 1, 1)))

    def best_depth(self) -> int:
        return min(range(1, self.depth + 1), key=self.criterion)

    def coefficients(self, depth: int) -> Array:
        size = self.columns(depth)
        return np.asarray(solve_triangular(self.factor[:size, :size], self.projections[:size], lower=True, trans="T"))

    def step_responses(self, steps: int) -> tuple[Array, Array]:
        """(steps, inputs, outputs) in standard deviations, and the standard errors of their first step."""
        depth, n_outputs, n_inputs = self.best_depth(), self.squares.shape[1], len(self.record.timing.delays)
        weights = self.coefficients(depth)[self.columns(0) :].reshape(depth, self.width, n_outputs)[::-1]
        paths = np.zeros((depth + steps, n_inputs, self.width))
        paths[depth - 1 :, :, n_outputs : n_outputs + n_inputs] = np.eye(n_inputs)
        for step in range(steps):
            paths[depth + step, :, :n_outputs] = (paths[step : step + depth] @ weights).sum(axis=0)
        size, first = self.columns(depth), self.columns(0) + n_outputs
        inverse = solve_triangular(self.factor[:size, :size], np.eye(size, n_inputs, -first), lower=True)
        return paths[depth:, :, :n_outputs], np.sqrt(np.outer(np.sum(inverse**2, axis=0), self.squares[size - 1]))

    def dead_times(self) -> tuple[int, ...]:
        """For each input, how many of its first lags are best left out. Weak first effects make it too many."""
        depth = min(self.best_depth() + 2, self.depth)
        size, n_outputs = self.columns(depth), self.squares.shape[1]
        scores = self.coefficients(depth) / np.sqrt(self.squares[size - 1])
        inverse, found = solve_triangular(self.factor[:size, :size], np.eye(size), lower=True), []
        for i in range(len(self.record.timing.delays)):
            own = self.columns(0) + n_outputs + i + self.width * np.arange(depth)
            whitened = solve_triangular(np.linalg.qr(inverse[:, own], mode="r"), scores[own], trans="T")
            losses = np.cumsum(np.r_[0, np.sum(whitened**2, axis=1) - 2 * n_outputs - 2])
            found.append(int(np.argmin(losses)) % depth)  # an input without any effect has no dead time
        return tuple(found)


class Subspace:
    """The directions of the past that matter most to the future, as states."""

    def __init__(self, record: Record, largest: int) -> None:
        regression, n_outputs = Autoregression(record), record.outputs.shape[1]
        depth = min(max(regression.best_depth(), largest // n_outputs + 1), regression.depth)
        first, width = regression.columns(0), regression.width
        lags = regression.coefficients(depth)[first:].T
        # What the past contributes to each coming output.
        ahead = np.zeros((depth, n_outputs, regression.depth * width))
        for lead in range(depth):
            ahead[lead, :, : (depth - lead) * width] = lags[:, lead * width :]
        ahead /= np.sqrt(regression.squares[regression.columns(depth) - 1])[:, None]
        rows = thin(record.rows(regression.depth), MOST_SAMPLES)
        now, following = (
            regression.design(at)[:, first:] @ np.concatenate(ahead).T
            for at in (rows, rows + 1 - (rows + 1 == len(record.outputs)))
        )
        rows, now, following = rows[:-1], now[:-1], following[:-1]
        variances, directions = np.linalg.eigh(now.T @ now / len(rows))
        self.largest = int(np.clip(np.sum(variances > 1e-13 * variances[-1]), 1, largest))
        basis = directions[:, ::-1][:, : self.largest] / np.sqrt(variances[::-1][: self.largest] + 1e-30)
        basis *= np.where(np.cos(np.arange(len(basis))) @ basis < 0, -1, 1)  # LAPACK's signs depend on rounding
        self._now, self._following = now @ basis, following @ basis
        self._outputs, self._exogenous = record.outputs[rows], record.exogenous[rows]

    def model(self, order: int) -> Weights:
        states, ones = self._now[:, :order], np.ones((len(self._now), 1))
        output = fit_ridge(design := np.hstack([states, ones]), self._outputs, RIDGE).T
        errors = self._outputs - design @ output.T
        design = np.hstack([states, self._exogenous, ones, errors])
        fitted = fit_ridge(design, self._following[:, :order], RIDGE).T
        transition, predictor_gain = np.split(fitted, [-errors.shape[1]], axis=1)
        a, c = transition[:, :order], output[:, :order]
        gain = fit_ridge(a, predictor_gain, 1e-4)
        if radius(a - a @ gain @ c) >= 1:
            noise = errors.T @ errors / len(errors) + LEAST_SQUARE * np.eye(len(c))
            covariance = solve_discrete_are(a.T, c.T, penalised(gain @ noise @ gain.T, 1e-3 * noise.max()), noise)
            gain = np.linalg.solve(c @ covariance @ c.T + noise, c @ covariance).T
        return Weights.linear(a, transition[:, order:-1], transition[:, -1], c, output[:, -1], gain)
