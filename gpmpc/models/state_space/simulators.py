"""Linear models that are fitted mostly on long simulations. Networks start from them, and must beat them."""

import math
from collections.abc import Sequence

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.models.state_space.equations import Weights
from gpmpc.models.state_space.fitting import Fit, settled
from gpmpc.models.state_space.objective import Emphasis, Objective, free_run
from gpmpc.models.state_space.penalties import linear_part
from gpmpc.models.state_space.record import Record
from gpmpc.models.state_space.search import SEARCH_ITERATIONS, fit_linear
from gpmpc.models.state_space.subspace import Subspace

EXTRA_STATES = (1, 3, 2, 4)  # beyond the number of outputs; the linear model's order comes first
MOST_EXTRA_STATES = 7
FILTER_WEIGHT = 0.4
FILTER_FLOOR = 0.005  # of the simulations' mean square
LONGEST_MEMORY = 30
LONGER = 8
LEAST_STEPS = 16  # of simulations that say more of a model than its filter does
SIMULATES = 0.5  # the error, in standard deviations, up to which a model is said to simulate the log
WORSE, SLACK = 1.5, 0.05  # times that error, and more, which another may have
TAMEST = 3
WILDER = 5.0  # times its response to a pulse


class Simulators:
    """One for each of the `orders` that networks try, made when it is first asked for."""

    def __init__(
        self, record: Record, linear: Sequence[Fit], leads: Sequence[int], signs: Array, horizon: int, order: int | None
    ) -> None:
        self.record, self.leads, self.signs, self.horizon = record, leads, signs, horizon
        self.filter_squares = settled(record, linear[0].weights).run.squares[0]
        """Of the best linear filter."""
        first, n_outputs = fit_linear(record, linear[-1].weights, leads, 2), record.outputs.shape[1]
        # Of a smoothed signal, the filter's errors are so small that no step could pay for a change in them.
        self.emphasis = Emphasis(FILTER_WEIGHT, FILTER_FLOOR * np.fmin(first.run.squares[-1], 1))
        self.plain = self._refined(first)
        """That of the linear model's order."""
        self.memory = float(np.fmin(np.exp(np.log(self.plain.run.memory[-1]).mean()), LONGEST_MEMORY))
        extras = int(np.clip(first.weights.order - n_outputs, 0, MOST_EXTRA_STATES)), *EXTRA_STATES
        self.order_given = order is not None
        self.orders = [order] if order else [min(n_outputs + extra, record.largest_order) for extra in extras]
        self._subspace, self._fits = Subspace(record, max(self.orders)), {first.weights.order: self.plain}

    def of_order(self, order: int) -> Fit:
        if order not in self._fits:
            start = self._subspace.model(min(order, self._subspace.largest))
            self._fits[order] = self._refined(fit_linear(self.record, start, (1,), SEARCH_ITERATIONS // 2))
        return self._fits[order]

    def sound(self, linear: list[Fit]) -> list[Fit]:
        """Those that have not bought small one-step errors with modes that ruin a simulation, or else the tamest here.

        A narrow band of inputs invites that. Where nothing simulates the log, as of an integrator, all are kept.
        """
        best = min(self._fits.values(), key=self._criterion)
        if self.leads[-1] < LEAST_STEPS or (error := self.long_run(best.weights)) > SIMULATES:
            return linear

        def steady(fit: Fit) -> bool:
            needless = self._rings(fit.weights) and not self._rings(best.weights)
            return not needless and self.long_run(fit.weights) < WORSE * error + SLACK

        most = WILDER * self._gain(best.weights)
        if tame := [fit for fit in linear if steady(fit) and self._gain(fit.weights) <= most]:
            return tame
        others = sorted(filter(steady, self._fits.values()), key=lambda fit: self._gain(fit.weights))
        return [fit for fit in others[:TAMEST] if self._gain(fit.weights) <= most] or [best]

    def long_run(self, weights: Weights, starts: Array | None = None) -> float:
        """The error of simulations much longer than those that were fitted."""
        starts = settled(self.record, weights).starts if starts is None else starts
        with np.errstate(all="ignore"):
            squares = Objective(self.record, [LONGER * self.leads[-1]]).run(weights, starts).squares[-1]
            return float(np.nan_to_num(np.exp(np.log(squares).mean() / 2), nan=np.inf))

    def _refined(self, start: Fit) -> Fit:
        known = self.signs, self.horizon, self.emphasis
        return fit_linear(self.record, start.weights, self.leads, SEARCH_ITERATIONS, start.starts, *known)

    def _rings(self, weights: Weights) -> bool:
        """Whether it has an oscillation that outlasts the log."""
        poles = np.linalg.eigvals(linear_part(weights)[0])
        return bool(np.any((poles.imag > 0) & (np.abs(poles) > 1 - 1 / len(self.record.rows()))))

    def _gain(self, weights: Weights) -> float:
        """The root of the energy in its responses to pulses."""
        size = self.record.exogenous.shape[1]
        pulses = np.zeros((1 + size, self.leads[-1], size))
        pulses[1:, 0] = np.eye(size)
        runs = np.array([free_run(weights, np.zeros(weights.order), pulse) for pulse in pulses])
        return float(np.linalg.norm(runs[1:] - runs[0]))

    def _criterion(self, fit: Fit) -> float:
        """Schwarz's, for simulations whose errors last for `memory` rows."""
        rows, _, n_outputs = fit.run.errors.shape
        samples, parameters = rows / self.memory, fit.weights.order * (self.record.exogenous.shape[1] + n_outputs)
        value = samples * np.log(fit.run.squares[-1]).sum() + parameters * max(math.log(samples), 2)
        return float(np.nan_to_num(value, nan=np.inf))
