"""The linear model, and how it chooses its dead times and its order."""

import math
from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field, NonNegativeInt

from gpmpc import settings
from gpmpc.errors import require_known
from gpmpc.logs.log import DAY, Log
from gpmpc.models.state_space.equations import Weights
from gpmpc.models.state_space.family import Family
from gpmpc.models.state_space.fitting import Fit, Objective, Prior, refine
from gpmpc.models.state_space.penalties import Poles, linear_part, radius
from gpmpc.models.state_space.record import Record, Timing
from gpmpc.models.state_space.subspace import Autoregression, Subspace

ORDERS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16)
HARMONICS = 3
FILTER_MEMORY = 0.1  # share of the rows in which the filter's slowest mode must decay by 1/e
GROWTH = 3.0  # of an unstable mode in a simulation
SEARCH_ITERATIONS = 8
SEARCH_ROWS = 5000
PRICE = 0.5
LONG = 64
MULTI = True
MEMBERS = 1
PRECISION = 0.01


@dataclass(frozen=True)
class Candidate:
    timing: Timing
    fit: Fit
    score: float


class StateSpace(Family):
    """Linear state space: subspace start, prediction-error fit and Kalman filter."""

    complexity = 2

    class Settings(settings.Settings):
        order: int | None = Field(None, ge=1, le=40)
        """States, beside those of dead times and loads. None = tuned."""
        delays: dict[str, NonNegativeInt] = Field(default_factory=dict)
        """Steps by which an input acts later than in the next row, by name. Those not given are tuned."""
        harmonics: int | None = Field(None, ge=0, le=12)
        """Harmonics of the time of day, where the log has real dates. None = tuned."""

    _candidates: list[Candidate]

    def timing(self, log: Log) -> Timing:
        """Search on the first device."""
        require_known(self.settings.delays, log.signals.inputs, "delays: there is no input")
        timings = self._timings(log)
        skipped = max(max(timing.delays, default=0) for timing in timings)
        orders, found = ORDERS if self.settings.order is None else (self.settings.order,), []
        for timing in timings:
            if found and self.settings.order is None:
                best = min(found, key=lambda candidate: candidate.score).fit.weights.order
                orders = tuple(order for order in ORDERS if best - 2 <= order <= best + 2)
            found += _search(Record.of(log, 0, timing, skipped), orders)
        found.sort(key=lambda candidate: candidate.score)
        timing = found[0].timing
        self._candidates = [candidate for candidate in found if candidate.timing == timing]
        delays = dict(zip(log.signals.inputs, timing.delays, strict=True))
        self.chosen = {"order": found[0].fit.weights.order, "delays": delays, "harmonics": timing.harmonics}
        return timing

    def learn(self, record: Record, device: int) -> list[Weights]:
        return [
            self._polish(record, self._first_fit(record, device, each)).weights for each in self._candidates[:MEMBERS]
        ]

    def _first_fit(self, record: Record, device: int, candidate: Candidate) -> Fit:
        """On the errors of the filter alone."""
        weights = candidate.fit.weights
        others = _search(record, (weights.order,)) if device else []
        return min([_fit(record, weights, (1,), 20), *(other.fit for other in others)], key=lambda fit: fit.loss)

    def _polish(self, record: Record, fit: Fit) -> Fit:
        if not MULTI:
            return fit
        return _fit(record, fit.weights, self._leads(record, fit), 15, fit)

    def _leads(self, record: Record, fit: Fit) -> tuple[int, ...]:
        growth = math.log(max(radius(linear_part(fit.weights)[0]), 1 + 1e-9))
        longest = max(int(math.log(GROWTH) / growth), 1)
        horizon = self.purpose.horizon
        return 1, min(horizon, longest), min(max(LONG, 4 * horizon), longest)

    def _timings(self, log: Log) -> list[Timing]:
        names, step, given = log.signals.inputs, log.signals.step_seconds, self.settings
        has_days = log.signals.calendar and step <= DAY / 12 and len(log) * step >= 6 * DAY
        options = (
            (0, HARMONICS)[: 1 + has_days] if given.harmonics is None else (given.harmonics * log.signals.calendar,)
        )
        regressions = [Autoregression(Record.of(log, 0, Timing((0,) * len(names), count))) for count in options]
        regression = min(regressions, key=lambda each: each.criterion(each.best_depth()))
        found = regression.dead_times()
        delays = (
            tuple(given.delays.get(name, max(delay - less, 0)) for name, delay in zip(names, found, strict=True))
            for less in (1, 0, 2, max(found, default=0))
        )
        return [replace(regression.record.timing, delays=each) for each in dict.fromkeys(delays)]


def poles_for(record: Record, weights: Weights) -> Poles:
    rate = min(1 / (FILTER_MEMORY * len(record.rows())), 0.05)
    return Poles(rate, radius(linear_part(weights)[0]) < 1 + 3 * rate)


def _fit(record: Record, weights: Weights, leads: tuple[int, ...], iterations: int, last: Fit | None = None) -> Fit:
    objective = Objective(record, leads, penalties=[poles_for(record, weights)])
    start, starts = weights.flat(), None if last is None else last.starts
    return refine(objective, start, weights, Prior(start, PRECISION), iterations, starts, 0.1 + 1e-4 * objective.count)


def _search(record: Record, orders: tuple[int, ...]) -> list[Candidate]:
    """Rising orders, until two in a row are no better by Schwarz's criterion."""
    subspace, found = Subspace(record, max(orders)), []
    rows, (n_outputs, n_exogenous) = len(record.rows()), (record.outputs.shape[1], record.exogenous.shape[1])
    for order in dict.fromkeys(min(order, subspace.largest) for order in orders):
        fit = _fit(record, subspace.model(order), (1,), SEARCH_ITERATIONS)
        free = order * (n_exogenous + 2 * n_outputs + len(record.pieces))
        found.append(Candidate(record.timing, fit, fit.loss + PRICE * free * math.log(rows)))
        if len(found) - np.argmin([candidate.score for candidate in found]) > 2 and order > 3:
            break
    return found
