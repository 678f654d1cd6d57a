"""How the dead times, the harmonics and the order of a linear model are chosen."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.logs.log import DAY, Log
from gpmpc.models.state_space.equations import Weights
from gpmpc.models.state_space.fitting import Fit, Prior, refine
from gpmpc.models.state_space.objective import EVEN, Emphasis, Objective, Penalty
from gpmpc.models.state_space.penalties import MeanPoles, Poles, Signs, linear_part, radius
from gpmpc.models.state_space.record import Record, Timing
from gpmpc.models.state_space.subspace import Autoregression, Subspace

ORDERS: tuple[int, ...] = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16)
HARMONICS = 3
SEARCH_ROWS = 2500
SEARCH_ITERATIONS = 8
CLEAR_GAIN = 0.005  # relative fall in an output's error that pays for a state, however long the log
FILTER_MEMORY = 0.1  # share of the rows in which the filter's slowest mode must decay by 1/e
PRECISION = 0.01  # of the prior that holds a linear fit to its start, in directions that the log says nothing of
SLOWEST = 64  # steps: the time constant up to which a network's linear part may slow down
SIGN_POINTS, SLOPE_POINTS = 8, 200
CHECK_STEPS = 8
PLAINLY_BETTER = 0.1  # relative fall in the error of such short simulations that overrules dead times


@dataclass(frozen=True)
class Candidate:
    timing: Timing
    weights: Weights
    score: float


def timings(log: Log, delays: Mapping[str, int], harmonics: int | None) -> list[Timing]:
    """Those worth a fit, for the first device, with the likeliest first. What is given stays."""
    names, step = log.signals.inputs, log.signals.step_seconds
    has_days = log.signals.calendar and step <= DAY / 12 and len(log) * step >= 6 * DAY
    options = (0, HARMONICS)[: 1 + has_days] if harmonics is None else (harmonics * log.signals.calendar,)
    regressions = [Autoregression(Record.of(log, 0, Timing((0,) * len(names), count))) for count in options]
    regression = min(regressions, key=lambda each: each.criterion(each.best_depth()))
    found = regression.dead_times()
    shortened = (
        tuple(delays.get(name, max(delay - less, 0)) for name, delay in zip(names, found, strict=True))
        for less in (1, 0, 2, max(found, default=0))
    )
    return [replace(regression.record.timing, delays=each) for each in dict.fromkeys(shortened)]


def choose(log: Log, options: Sequence[Timing], order: int | None) -> Candidate:
    """The best for the first device. Only the first and the promptest timing try orders far from the best so far."""
    skipped, promptest = max(max(timing.delays, default=0) for timing in options), min(options, key=_total_delay)
    records = {timing: Record.of(log, 0, timing, skipped) for timing in (options[0], promptest, *options)}
    possible = tuple(each for each in ORDERS if each <= records[options[0]].largest_order)
    orders, found = possible if order is None else (order,), dict[Timing, Candidate]()
    for timing, record in records.items():
        if order is None and timing not in (options[0], promptest):
            at = int(np.searchsorted(ORDERS, min(found.values(), key=attrgetter("score")).weights.order))
            orders = possible[max(at - 1, 0) : at + 1 + (ORDERS[at] < 6)]
        found[timing] = best_order(record, orders)
    best = min(found.values(), key=attrgetter("score"))
    if best.timing == promptest or radius(linear_part(best.weights)[0]) >= 1:
        return best
    # An input that already shows in its own row seems idle to the filter, which sees it in that reading.
    late, prompt = (
        fit_linear(records[each.timing].thinned(SEARCH_ROWS), each.weights, (1, CHECK_STEPS), SEARCH_ITERATIONS).run
        for each in (best, found[promptest])
    )
    return found[promptest] if np.log(late.squares[-1] / prompt.squares[-1]).mean() > 2 * PLAINLY_BETTER else best


def _total_delay(timing: Timing) -> int:
    return sum(timing.delays)


def best_order(record: Record, orders: Sequence[int]) -> Candidate:
    """By Schwarz's criterion on the filter's errors. The `orders` rise until two in a row are no better."""
    subspace, record, found = Subspace(record, max(orders)), record.thinned(SEARCH_ROWS), []
    rows, (n_outputs, n_exogenous) = len(record.rows()), (record.outputs.shape[1], record.exogenous.shape[1])
    for order in dict.fromkeys(min(order, subspace.largest) for order in orders):
        fit = fit_linear(record, subspace.model(order), (1,), SEARCH_ITERATIONS)
        price = max((n_exogenous + 2 * n_outputs + len(record.pieces)) * math.log(rows) / 2, CLEAR_GAIN * rows)
        # Of two that fit as well, the one with dead times has no first effects that are mere noise.
        score = fit.loss + order * price - min(2 * sum(record.timing.delays), 4)
        found.append(Candidate(record.timing, fit.weights, score))
        if len(found) - np.argmin([candidate.score for candidate in found]) > 2 and order > 3:
            break
    return min(found, key=lambda candidate: candidate.score)


def penalties_for(
    record: Record, weights: Weights, leads: Sequence[int], signs: Array | None, steps: int, states: Array
) -> list[Penalty]:
    """For a fit that starts from `weights`, whose filter goes through `states`.

    Simulations say little of modes that are slower than they are long. So they may not make a model less stable than
    it starts, or a network much slower. The filter's errors alone may overrule stability, if they clearly do.
    """
    rate, start = min(1 / (FILTER_MEMORY * len(record.rows())), 0.05), radius(linear_part(weights)[0])
    bends = len(weights.hidden) > 0

    def points(count: int) -> Array:
        at = np.linspace(0, len(states) - 1, count).astype(np.int64)
        return np.hstack([states[at], record.exogenous[record.rows()[at]]])

    found: list[Penalty]
    if start > 1 + 3 * rate:
        found = [Poles(rate)]
    elif max(leads) == 1:
        found = [Poles(rate, 1.0, rate)]
    elif not bends:
        found = [Poles(rate, max(start, 1.0), rate / 10)]
    else:
        far = Poles(rate, max(start, math.exp(-1 / min(max(leads), SLOWEST))), rate / 10)
        found = [far, MeanPoles(max(start, 1 - rate), rate, np.c_[points(SLOPE_POINTS), np.ones(SLOPE_POINTS)])]
    if signs is not None and signs.any():
        found.append(Signs(signs, steps, points(SIGN_POINTS if bends else 1)))
    return found


def fit_linear(
    record: Record,
    weights: Weights,
    leads: Sequence[int],
    iterations: int,
    starts: Array | None = None,
    signs: Array | None = None,
    steps: int = 1,
    emphasis: Emphasis = EVEN,
) -> Fit:
    """From `weights`, with step responses of these `signs` for so many `steps`."""
    penalties = penalties_for(record, weights, leads, signs, steps, np.zeros((1, weights.order)))
    start = weights.flat()
    objective = Objective(record, leads, penalties, emphasis)
    return refine(objective, start, weights, Prior(start, PRECISION), iterations, starts)
