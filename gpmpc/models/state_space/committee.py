"""Which networks are averaged, and with how many linear models, to judge by how well they agree."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.models.state_space.fitting import Fit
from gpmpc.models.state_space.objective import LEAST_SQUARE, free_run
from gpmpc.models.state_space.record import Record
from gpmpc.settings import random_stream

MOST_MEMBERS = 6
QUESTIONS = 30
DOUBT = 0.5  # share of the variance between networks that their average is taken to keep
FAR = 100.0  # standard deviations


def answers_of(record: Record, networks: Sequence[Fit], steps: int) -> Array:
    """Outputs (questions, networks, steps, ·) from states of the log, under inputs from elsewhere in it."""
    rows, answers = record.rows(), []
    ramp = np.sin(np.pi * np.minimum(np.arange(steps + 1) / steps, 0.5))[:, None] ** 2
    for at, other in random_stream(0, "questions").integers(len(rows) - steps, size=(QUESTIONS, 2)):
        own, others = (record.exogenous[rows[first : first + steps + 1]] for first in (at, other))
        inputs = own + ramp * (others - own)  # a jump would be foreign to a log of smooth inputs
        answers.append([free_run(fit.weights, fit.run.states[at], inputs) for fit in networks])
    return np.clip(np.nan_to_num(answers, nan=FAR), -FAR, FAR)


def agreeing(answers: Array) -> list[int]:
    """The networks that stay nearest to the median answer: about half of them, and at least two."""
    apart = np.mean((answers - np.median(answers, axis=1, keepdims=True)) ** 2, axis=(0, 2, 3))
    count = min(max(len(apart) * 3 // 5, 2), MOST_MEMBERS)
    return list(range(len(apart))) if len(apart) <= 2 else sorted(np.argsort(apart)[:count].tolist())


def linear_share(linear: Fit, networks: list[Fit], answers: Array) -> float:
    """The weight that the linear model deserves: the networks' disagreement, against what they gain in the log."""
    doubt = DOUBT * np.median(answers.var(axis=1, ddof=int(len(networks) > 1)).mean(axis=1), axis=0) + LEAST_SQUARE
    gain = np.maximum(linear.run.squares[-1] - np.mean([fit.run.squares[-1] for fit in networks], axis=0), 0)
    return float(np.mean(doubt / (doubt + gain)))


def mixture(linear: Sequence[Fit], networks: list[Fit], share: float) -> list[Fit]:
    """The best of each, in the numbers that come nearest to that `share` of linear ones."""
    counts = [(len(linear), 0), *product(range(len(linear) + 1), range(len(networks), 0, -1))]
    plain, bent = min(counts, key=lambda count: abs(count[0] / sum(count) - share) - 0.02 * count[1])
    return [*networks[:bent], *linear[len(linear) - plain :]]
