"""The search for networks: many starts, of which the good ones that agree are kept."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.logs.holdout import thin
from gpmpc.models.state_space.committee import agreeing, answers_of, linear_share
from gpmpc.models.state_space.equations import Weights
from gpmpc.models.state_space.fitting import Fit, Prior, refine
from gpmpc.models.state_space.layers import PRECISION, iteration_seconds, prior_precision, random_start, with_layers
from gpmpc.models.state_space.objective import Objective
from gpmpc.models.state_space.penalties import Signs
from gpmpc.models.state_space.search import penalties_for
from gpmpc.models.state_space.simulators import Simulators
from gpmpc.settings import random_stream

PLANNED_NETWORKS, MOST_NETWORKS = 12, 20
TRIAL_NETWORKS, TRIAL_SHARE = 4, 0.15  # the share is of the budget; by then, one network must have shown promise
PROMISING = 1.0  # merit
ITERATIONS = 16, 36  # least and most, of a network
FIRST_ITERATIONS = 8
FIRST_LEAD = 8  # longer simulations of a poor model lose their phase, and their slopes then lead nowhere
MARGIN = 0.7  # share of the best network's lead in the score that another may lack, and the most that it may
READINGS_PER_WEIGHT = 2  # beyond those that the initial states use up; with fewer, a network fits any log
AMPLE = 4000  # readings; with fewer, every other network has half the units
PIECE_ROWS = 16  # on average; in fewer, a network with fitted initial states learns no filter
UNEXPLAINED = 0.5  # the linear simulations' mean square beyond which most networks get random starts
LOST = 100.0  # a mean square from which no fit recovers
LACKING = 4.0  # times the linear model's mean squares
ASTRAY, USEFUL = 3.0, 0.3  # in longer simulations, a network's error is within such times the least, or the linear one
SIGN_CHECKS = 100


@dataclass(frozen=True)
class Network:
    fit: Fit
    lead: float
    """In log evidence over the linear model, for each row and output."""
    merit: float
    """What its filter gains on the linear one, over Akaike's price for its weights. Without a lead, it has none.

    A few long simulations are easily fitted by chance, as where loads act. The filter's errors are independent.
    """


class Networks:
    def __init__(self, simulators: Simulators, units: tuple[int, int], seed: int) -> None:
        self.simulators, self.record, self.units, self.seed = simulators, simulators.record, units, seed
        self._plain_score = _score(simulators.plain, _gains(simulators.plain, simulators.memory * PRECISION))

    def best(self, budget: float) -> tuple[list[Fit], float]:
        """The best first, and the weight that linear models deserve beside them."""
        if len(self.record.rows()) < PIECE_ROWS * len(self.record.pieces):
            return [], 1.0
        found, plain = list(self._search(budget)), self.simulators.plain
        if not _convincing([each.merit for each in found], len(self.record.rows())):
            return [], 1.0
        errors = [self.simulators.long_run(fit.weights, fit.starts) for fit in (plain, *(each.fit for each in found))]
        limit = max(ASTRAY * min(errors), USEFUL * errors[0])
        steady = [each for each, error in zip(found, errors[1:], strict=True) if error <= limit]
        if not (lead := max((each.lead for each in steady), default=0)) > 0:
            return [], 1.0
        good = sum(each.lead >= lead - MARGIN * min(lead, 1) for each in steady)
        fits = [each.fit for each in sorted(steady, key=lambda each: -each.lead)]
        kept = agreeing(answers := answers_of(self.record, fits[: max(good, 2)], self.simulators.leads[-1]))
        return [fits[i] for i in kept if i < good], linear_share(plain, [fits[i] for i in kept], answers[:, kept])

    def _search(self, budget: float) -> Iterator[Network]:
        """Fits of several orders, sizes and starts, for as long as the budget of seconds lasts."""
        simulators, trial_end, promising = self.simulators, (1 - TRIAL_SHARE) * budget, False
        rows, lanes, n_outputs = simulators.plain.run.errors.shape
        blind = bool(simulators.plain.run.squares[-1].min() > UNEXPLAINED)
        scarce = rows * n_outputs < AMPLE
        for member, order in zip(range(MOST_NETWORKS * (1 + blind)), cycle(simulators.orders)):
            if member >= TRIAL_NETWORKS * (1 + 2 * blind) and budget < trial_end and not promising:
                return
            random = random_stream(self.seed, f"network {member}")
            if guessed := blind and member % 3 > 0:
                start = random_start(
                    self.record, order if simulators.order_given else max(order, n_outputs + 2), random
                )
            else:
                start = simulators.of_order(order)
            if not start.run.squares.max() < LOST or (member and not blind and self._too_few_states(start)):
                continue
            units, output_units = (math.ceil(count / (1 + member % 2 * scarce)) for count in self.units)
            weights, states, starts = with_layers(self.record, start, units, output_units, random)
            if rows * n_outputs - starts.size < READINGS_PER_WEIGHT * len(weights.flat()):
                continue
            seconds = iteration_seconds(weights, rows * lanes, len(starts))
            if member > 1 and budget < ITERATIONS[0] * seconds:
                return
            iterations = int(np.clip(budget / seconds / max(PLANNED_NETWORKS - member, 1), *ITERATIONS))
            # A filter on random modes would learn to follow the readings, and not the inputs.
            first_lead = simulators.leads[-1] if guessed else min(FIRST_LEAD, simulators.leads[-1])
            network = self._fitted(weights, states, starts, iterations, first_lead)
            budget -= (FIRST_ITERATIONS + network.fit.iterations) * seconds
            promising |= network.merit > PROMISING
            yield network

    def _too_few_states(self, start: Fit) -> bool:
        """Hidden units cannot make up for a missing mode."""
        ratios = start.run.squares / self.simulators.plain.run.squares
        return bool(np.log(ratios).mean(axis=1).min() > math.log(LACKING))

    def _fitted(self, weights: Weights, states: Array, starts: Array, iterations: int, first_lead: int) -> Network:
        given = self.simulators

        def objective(leads: Sequence[int], states: Array) -> Objective:
            penalties = penalties_for(self.record, weights, given.leads, given.signs, given.horizon, states)
            return Objective(self.record, leads, penalties, given.emphasis)

        precision = given.memory * prior_precision(weights, states)
        # Units that have no effect yet would shrink to nothing, so at first the prior holds them where they are.
        prior = Prior(weights.flat(), precision)
        fit = refine(objective([first_lead], states), weights.flat(), weights, prior, FIRST_ITERATIONS, starts)
        mean = weights._replace(hidden=0 * weights.hidden, output_hidden=0 * weights.output_hidden).flat()
        whole, left = objective(given.leads, fit.run.states), iterations - FIRST_ITERATIONS
        fit = refine(whole, fit.parameters, weights, Prior(mean, precision), left, fit.starts)
        if not (math.isfinite(score := _score(fit, gains := _gains(fit, precision))) and self._keeps_signs(fit)):
            return Network(fit, -math.inf, 0.0)
        gain = whole.count * np.log(given.filter_squares / fit.run.squares[0]).sum() / 2
        lead = self._plain_score - score
        return Network(fit, lead, float(gain / max(np.sum(1 - 1 / gains), 1)) if lead > 0 else 0.0)

    def _keeps_signs(self, fit: Fit) -> bool:
        """A network can bend round the few points at which its fit holds it to them."""
        given, points = self.simulators, np.hstack([fit.run.states, self.record.exogenous[self.record.rows()]])
        signs = Signs(given.signs, given.horizon, points[thin(np.arange(len(points)), SIGN_CHECKS)])
        return not given.signs.any() or signs.hold(fit.weights)


def _convincing(merits: list[float], rows: int) -> bool:
    """The best of many starts passes Akaike's price by chance, and plans pay dearly for a needless network.

    So one must pass Schwarz's price, or two that of Hannan and Quinn.
    """
    schwarz, hannan_quinn = math.log(rows) / 2, math.log(math.log(rows))
    return any(merit > schwarz for merit in merits) or sum(merit > hannan_quinn for merit in merits) > 1


def _score(fit: Fit, gains: Array) -> float:
    """The negative log evidence by Laplace's approximation, for each row and output."""
    return float((fit.loss + np.log(gains).sum() / 2) / fit.run.errors[:, 0].size)


def _gains(fit: Fit, precision: Array | float) -> Array:
    """By what factors the log has raised the prior's precision, along the principal directions."""
    root = np.sqrt(np.broadcast_to(precision, len(fit.information)))
    scaled = fit.information / np.outer(root, root)
    return np.maximum(np.linalg.eigvalsh(scaled), 1) if np.isfinite(scaled).all() else np.full(len(root), np.inf)
