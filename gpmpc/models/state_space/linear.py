"""The linear model."""

import math

import numpy as np
from pydantic import Field, NonNegativeInt

from gpmpc import settings
from gpmpc.errors import InputError, require_known
from gpmpc.logs.log import Log
from gpmpc.models.signs import StatedSigns, sign_matrix
from gpmpc.models.state_space.equations import Weights
from gpmpc.models.state_space.family import LEAST_STEPS, Family
from gpmpc.models.state_space.fitting import Fit
from gpmpc.models.state_space.objective import Emphasis, Objective
from gpmpc.models.state_space.penalties import linear_part, radius
from gpmpc.models.state_space.record import SHORTEST_PIECE, Record, Timing
from gpmpc.models.state_space.search import best_order, choose, fit_linear, timings

LONG = 64  # steps of the long simulations, or four horizons
LEAST_SIMULATIONS = 6
OUTLIER = 2.0  # mean squares
GROWTH = 3.0  # of an unstable mode in a simulation


class StateSpace(Family):
    """Linear state space: subspace start, prediction-error fit and Kalman filter."""

    complexity = 2

    class Settings(settings.Settings):
        order: int | None = Field(None, ge=1, le=40)
        """States, beside those of dead times and loads. None = tuned."""
        delays: dict[str, NonNegativeInt] = Field(default_factory=dict)
        """Steps by which an input first acts later than in the next row, by name. Those not given are tuned."""
        harmonics: int | None = Field(None, ge=0, le=12)
        """Harmonics of the time of day, where the log has real dates. None = tuned."""
        signs: StatedSigns = Field(default_factory=dict)
        """Known signs of the step responses, by `INPUT` or `INPUT:OUTPUT`."""

    def timing(self, log: Log) -> Timing:
        given, names = self.settings, log.signals.inputs
        require_known(given.delays, names, "delays: there is no input")
        self._signs = sign_matrix(given.signs, log.signals)
        if len(log.origins(longest := max(given.delays.values(), default=0), SHORTEST_PIECE - 1)) < LEAST_STEPS:
            raise InputError(
                f"delays: a delay of {longest} steps leaves fewer than {LEAST_STEPS} usable steps of the log."
            )
        best = choose(log, timings(log, given.delays, given.harmonics), given.order)
        self._start, delays = best.weights, dict(zip(names, best.timing.delays, strict=True))
        self.chosen = {"order": best.weights.order, "delays": delays, "harmonics": best.timing.harmonics}
        return best.timing

    def learn(self, record: Record, device: int) -> tuple[Record, list[Weights]]:
        return record, [fit.weights for fit in self._linear_fits(record, device)]

    def _linear_fits(self, record: Record, device: int) -> list[Fit]:
        """One on the filter's errors, which is best if the order is right. One on simulations too, if it is not."""
        start = best_order(record, [self._start.order]).weights if device else self._start
        known = self._signs, self.purpose.horizon
        normal = fit_linear(record, start, (1,), 30 if self._signs.any() else 6, None, *known)
        # The few large errors after a step in a load would outweigh the rest. A coarse sensor's step is no outlier.
        outliers = np.maximum(OUTLIER * normal.run.squares[0], (2 * record.resolution) ** 2)
        near = fit_linear(record, normal.weights, (1,), 10, normal.starts, *known, Emphasis(outliers=outliers))
        far = fit_linear(
            record, normal.weights, leads := self._leads(record, normal.weights), 10, normal.starts, *known
        )
        return [near, far] if _gains_at_horizon(Objective(record, leads), normal, far) else [near]

    def _leads(self, record: Record, weights: Weights, long: int = LONG) -> tuple[int, ...]:
        """No true model of an unstable plant simulates its log for long, and a fit that must learns the controller."""
        growth, horizon = math.log(max(radius(linear_part(weights)[0]), 1 + 1e-9)), self.purpose.horizon
        longest = max(min(int(math.log(GROWTH) / growth), len(record.rows()) // LEAST_SIMULATIONS), 1)
        return 1, min(horizon, longest), min(max(long, 4 * horizon), longest)


def _gains_at_horizon(objective: Objective, near: Fit, far: Fit) -> bool:
    """Whether `far` gains more than it would by fitting the loads: Akaike's criterion, for errors that last."""
    before, lane = objective.run(near.weights, near.starts), min(len(objective.leads) - 1, 1)
    n_outputs, n_exogenous = objective.record.outputs.shape[1], objective.record.exogenous.shape[1]
    parameters = near.weights.order * (n_exogenous + n_outputs) / n_outputs
    gain = np.log(before.squares[lane] / far.run.squares[lane]).mean() / 2
    return bool(gain > parameters * before.memory[lane].mean() / objective.count)
