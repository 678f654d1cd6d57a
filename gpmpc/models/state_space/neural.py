"""The model with hidden layers."""

from collections.abc import Iterator, Sequence
from itertools import cycle, product

import numpy as np
from pydantic import Field

from gpmpc._jit.arrays import Array
from gpmpc.logs.holdout import thin
from gpmpc.models.state_space.assembly import padded
from gpmpc.models.state_space.equations import Weights
from gpmpc.models.state_space.fitting import LEAST_SQUARE, Fit, Objective, Prior, free_run, refine
from gpmpc.models.state_space.linear import StateSpace
from gpmpc.models.state_space.penalties import Signs
from gpmpc.models.state_space.record import Record
from gpmpc.models.state_space.search import SEARCH_ITERATIONS, fit_linear, penalties_for
from gpmpc.models.state_space.subspace import Subspace
from gpmpc.settings import random_stream

EXTRA_STATES = (3, 2, 4, 1)  # beyond the number of outputs; the linear model's order comes first
MOST_EXTRA_STATES = 7
PLANNED_NETWORKS, MOST_NETWORKS, MOST_MEMBERS = 10, 12, 6
BUDGET = 1.5, 2.5e-4  # seconds of a usual core, and as many more for each row
ITERATIONS = 22, 90  # least and most, of a network
FIRST_ITERATIONS = 10
PRECISION, MOVE_PRECISION, READING_PRECISION = 0.2, 1.0, 0.5  # of the priors on most weights, on W and on W_y
LONGEST_MEMORY = 10
MARGIN = 0.7  # share of the best network's lead in the score that another may lack, and the most that it may
QUESTIONS = 30
READINGS_PER_WEIGHT = 2  # beyond those that the initial states use up; with fewer, a network fits any log
LONGER = 16
ASTRAY = 8.0  # times the least error of such longer simulations
MOST_ROWS = 8000  # beyond which more iterations are worth more than more rows
SIGN_CHECKS = 100
DOUBT = 0.5  # share of the variance between networks that their average is taken to keep
FAR = 100.0  # standard deviations


class Neural(StateSpace):
    """State space with a hidden layer in the state and one in the output."""

    complexity = 5

    class Settings(StateSpace.Settings):
        units: int = Field(6, ge=1, le=64)
        """In the state's hidden layer."""
        output_units: int = Field(4, ge=0, le=64)
        """In the output's."""

    def learn(self, record: Record, device: int) -> list[Weights]:
        linear = self._linear_fits(record, device)
        networks, share = self._good_networks(record.thinned(MOST_ROWS), linear, len(record.rows()))
        members = _mixture(linear, networks, share)
        if not device:
            self.chosen = {**self.chosen, "order": [fit.weights.order for fit in members]}
            self.chosen["networks"] = sum(len(fit.weights.hidden) > 0 for fit in members)
        return [fit.weights for fit in members]

    def _good_networks(self, record: Record, linear: tuple[Fit, Fit], rows: int) -> tuple[list[Fit], float]:
        """The best first, and the weight that linear models deserve beside them."""
        near, far = (fit.weights for fit in linear)
        leads = self._leads(record, near)[::2]  # more networks are worth more than simulations of a third length
        plain = fit_linear(record, far, leads, SEARCH_ITERATIONS // 2, None, self._signs, self.purpose.horizon)
        scored = list(self._networks(record, near, leads, memory := _memory(plain), BUDGET[0] + BUDGET[1] * rows))
        errors = [_long_run(record, fit, leads[-1]) for fit in (plain, *(fit for _, fit in scored))]
        steady = [pair for pair, error in zip(scored, errors[1:], strict=True) if error <= ASTRAY * min(errors)]
        scores, fits = zip(*sorted(steady or [(np.inf, plain)], key=lambda pair: pair[0]), strict=True)
        lead = _score(plain, memory * PRECISION) - scores[0]
        if not (lead > 0 and _filters_better(fits[0], plain, scores[0])):
            return [], 1.0
        good = sum(score <= scores[0] + MARGIN * min(lead, 1) for score in scores)
        answers = _answers(record, fits[: max(good, 2)], leads[-1])
        kept = _agreeing(answers)
        return [fits[i] for i in kept if i < good], _linear_share(plain, [fits[i] for i in kept], answers[:, kept])

    def _networks(
        self, record: Record, linear: Weights, leads: tuple[int, ...], memory: float, budget: float
    ) -> Iterator[tuple[float, Fit]]:
        """Fits of several orders and random starts, each with its score, for as long as the budget lasts."""
        given, rows, n_outputs = self.settings, len(record.rows()), record.outputs.shape[1]
        extras = int(np.clip(linear.order - n_outputs, 1, MOST_EXTRA_STATES)), *EXTRA_STATES
        orders = [given.order] if given.order else [n_outputs + extra for extra in extras]
        subspace, starts = Subspace(record, max(orders)), {}
        for member, order in zip(range(MOST_NETWORKS), cycle(orders)):
            if order not in starts:
                start = linear if order == linear.order else subspace.model(min(order, subspace.largest))
                starts[order] = fit_linear(record, start, (1,), SEARCH_ITERATIONS // 2)
            random = random_stream(self.purpose.seed, f"network {member}")
            weights, states, initial = _with_layers(record, starts[order], given.units, given.output_units, random)
            if rows * n_outputs - initial.size < READINGS_PER_WEIGHT * len(weights.flat()):
                continue
            seconds = _iteration_seconds(weights, rows * len(set(leads)))
            if member > 1 and budget < ITERATIONS[0] * seconds:
                return
            iterations = int(np.clip(budget / seconds / max(PLANNED_NETWORKS - member, 1), *ITERATIONS))
            objective = Objective(
                record, leads, penalties_for(record, weights, leads, self._signs, self.purpose.horizon, states)
            )
            # Units that have no effect yet would shrink to nothing, so at first the prior holds them where they are.
            prior = Prior(weights.flat(), memory * _precision(weights, states))
            fit = refine(
                objective, weights.flat(), weights, prior, first := min(FIRST_ITERATIONS, iterations // 3), initial
            )
            mean = weights._replace(hidden=0 * weights.hidden, output_hidden=0 * weights.output_hidden).flat()
            fit = refine(
                objective, fit.parameters, weights, Prior(mean, prior.precision), iterations - first, fit.starts
            )
            budget -= (first + fit.iterations) * seconds
            yield _score(fit, prior.precision) if self._keeps_signs(record, fit) else np.inf, fit

    def _keeps_signs(self, record: Record, fit: Fit) -> bool:
        """A network can bend round the few points at which its fit holds it to them."""
        points = np.hstack([fit.run.states, record.exogenous[record.rows()]])
        signs = Signs(self._signs, self.purpose.horizon, points[thin(np.arange(len(points)), SIGN_CHECKS)])
        return not self._signs.any() or signs.hold(fit.weights)


def _long_run(record: Record, fit: Fit, steps: int) -> float:
    """The error of simulations much longer than those of `steps` that it was fitted on."""
    with np.errstate(all="ignore"):
        squares = Objective(record, [LONGER * steps]).run(fit.weights, fit.starts).squares[-1]
        return float(np.nan_to_num(np.exp(np.log(squares).mean() / 2), nan=np.inf))


def _filters_better(network: Fit, linear: Fit, score: float) -> bool:
    """Whether its one-step errors pay for half of its complexity.

    A few long simulations are easily fitted by chance, as where loads act. The filter's errors are independent.
    """
    complexity = score - network.loss / network.run.errors[:, 0].size
    return bool(np.log(linear.run.squares[0] / network.run.squares[0]).mean() / 2 > complexity / 2)


def _memory(fit: Fit) -> float:
    """For how many rows an error of the long simulations lasts, and so how many times the loss counts it."""
    errors = fit.run.errors[:, -1]
    kept = np.sum(errors[1:] * errors[:-1], axis=0) / (np.sum(errors**2, axis=0) + 1e-30)
    return float(np.clip(np.exp(np.log((1 + kept) / (1 - kept) + 1e-9).mean()), 1, LONGEST_MEMORY))


def _answers(record: Record, networks: Sequence[Fit], steps: int) -> Array:
    """Outputs (questions, networks, steps, ·) from states of the log, under inputs from elsewhere in it."""
    rows, answers = record.rows(), []
    ramp = np.sin(np.pi * np.minimum(np.arange(steps + 1) / steps, 0.5))[:, None] ** 2
    for at, other in random_stream(0, "questions").integers(len(rows) - steps, size=(QUESTIONS, 2)):
        own, others = (record.exogenous[rows[first : first + steps + 1]] for first in (at, other))
        inputs = own + ramp * (others - own)  # a jump would be foreign to a log of smooth inputs
        answers.append([free_run(fit.weights, fit.run.states[at], inputs) for fit in networks])
    return np.clip(np.nan_to_num(answers, nan=FAR), -FAR, FAR)


def _agreeing(answers: Array) -> list[int]:
    """The networks that stay nearest to the median answer: about half of them, and at least two."""
    apart = np.mean((answers - np.median(answers, axis=1, keepdims=True)) ** 2, axis=(0, 2, 3))
    count = min(max(len(apart) * 3 // 5, 2), MOST_MEMBERS)
    return list(range(len(apart))) if len(apart) <= 2 else sorted(np.argsort(apart)[:count].tolist())


def _linear_share(linear: Fit, networks: list[Fit], answers: Array) -> float:
    """The weight that the linear model deserves: the networks' disagreement, against what they gain in the log."""
    doubt = DOUBT * np.median(answers.var(axis=1, ddof=int(len(networks) > 1)).mean(axis=1), axis=0) + LEAST_SQUARE
    gain = np.maximum(linear.run.squares[-1] - np.mean([fit.run.squares[-1] for fit in networks], axis=0), 0)
    return float(np.mean(doubt / (doubt + gain)))


def _mixture(linear: Sequence[Fit], networks: list[Fit], share: float) -> list[Fit]:
    """The best of each, in the numbers that come nearest to that `share` of linear ones."""
    counts = [(len(linear), 0), *product(range(len(linear) + 1), range(len(networks), 0, -1))]
    plain, bent = min(counts, key=lambda count: abs(count[0] / sum(count) - share) - 0.02 * count[1])
    return [*networks[:bent], *linear[len(linear) - plain :]]


def _score(fit: Fit, precision: Array | float) -> float:
    """The negative log evidence by Laplace's approximation, for each row and output."""
    rows, _, n_outputs = fit.run.errors.shape
    root = np.sqrt(np.broadcast_to(precision, len(fit.information)))
    gains = np.maximum(np.linalg.eigvalsh(fit.information / np.outer(root, root)), 1)
    return float((fit.loss + np.log(gains).sum() / 2) / (rows * n_outputs))


def _iteration_seconds(weights: Weights, errors: int) -> float:
    """Reckoned and not timed, so that fits repeat."""
    size, (order, n_outputs) = len(weights.flat()), weights.gain.shape
    each = 0.5 + 1.5e-4 * size * (order + n_outputs) * (order + 2) + 5e-5 * n_outputs * size**2
    return 1e-6 * (errors * each + 2e-5 * size**3 + 500)


def _precision(weights: Weights, states: Array) -> Array:
    """Of the prior. A hidden unit may move a state by a share of its usual change in a step."""
    precision = weights.filled(np.full(len(weights.flat()), PRECISION))
    change = np.clip(np.diff(states, axis=0).std(axis=0), 1e-3, 1)
    precision.transition[:, weights.hidden.shape[1] :] = MOVE_PRECISION / change[:, None] ** 2
    precision.output[:, weights.order + 1 :] = READING_PRECISION
    return precision.flat()


def _with_layers(
    record: Record, linear: Fit, units: int, output_units: int, random: np.random.Generator
) -> tuple[Weights, Array, Array]:
    """The same model with hidden units that have no effect yet, and its filtered and initial states, all rescaled to
    states of unit variance. The units bend at places spread over the data."""
    order, size = linear.weights.order, linear.run.states.std(axis=0) + 1e-6
    weights, states = padded(linear.weights, order, units, output_units), linear.run.states / size
    weights.transition[:, :order] *= size
    weights.output[:, :order] *= size
    weights.transition[:] /= size[:, None]
    weights.gain[:] /= size[:, None]
    weights.hidden[:] = random.normal(size=weights.hidden.shape)
    # Most sensors bend what is nearly linear in the state.
    along_outputs = random.normal(size=(output_units, len(weights.output))) @ weights.output[:, :order]
    weights.output_hidden[:, :-1] = along_outputs + 0.3 * random.normal(size=(output_units, order)) / np.sqrt(order)
    points = np.hstack([states, record.exogenous[record.rows()]])
    for inner in (weights.hidden, weights.output_hidden):
        for unit, share in zip(inner, random.permutation(np.linspace(0.05, 0.95, len(inner))), strict=True):
            values = points[:, : len(unit) - 1] @ unit[:-1]
            unit[-1] = -np.quantile(values, share)
            unit /= values.std() + 1e-3
    return weights, states, linear.starts / size
