"""What a fit lowers: the errors of the filter, and of simulations from its state."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gpmpc._jit.arrays import Array, dense
from gpmpc.models.state_space.equations import Weights
from gpmpc.models.state_space.record import Record
from gpmpc.models.state_space.sensitivities import run_lanes
from gpmpc.settings import random_stream

LEAST_SQUARE = 1e-8  # of an output's variance: errors below it are rounding
START_PRECISION = 0.1  # of the prior on each piece's initial state

Penalty = Callable[[Weights], tuple[Array, Array]]
"""Further residuals, and their derivatives (residuals, flattened weights)."""


@dataclass(frozen=True)
class Emphasis:
    """How much errors count."""

    filter: float = 1.0
    """The weight of the filter's, if each simulation's is 1."""
    floor: Array | float = 0.0
    """The mean square, by output, below which the filter gains little."""
    outliers: Array | None = None
    """The square, by output, beyond which an error counts only by its logarithm, as in Student's t."""


EVEN = Emphasis()


@dataclass(frozen=True)
class Run:
    """A model's errors (rows, lanes, outputs) and filtered states, over the rows of the record's pieces."""

    errors: Array
    states: Array
    squares: Array
    """Mean squares (lanes, outputs)."""
    loss: float
    precision: Array
    """Of each error, in the least-squares problem that has the same gradient as the loss."""

    @property
    def memory(self) -> Array:
        """(lanes, outputs): for how many rows an error lasts, and so how many times the loss counts it."""
        kept = np.sum(self.errors[1:] * self.errors[:-1], axis=0) / (np.sum(self.errors**2, axis=0) + 1e-30)
        return np.asarray(np.maximum((1 + kept) / (1 - kept), 1))


class Objective:
    """Half the rows times the sum over outputs of the log mean squared error, averaged over the `leads`.

    Lead 1 is the filter's, which makes this a negative log likelihood. For each other, the record is covered by
    simulations of about that length.
    """

    def __init__(
        self,
        record: Record,
        leads: Sequence[int] = (1,),
        penalties: Sequence[Penalty] = (),
        emphasis: Emphasis = EVEN,
    ) -> None:
        self.record, self.leads, self.penalties, self.emphasis = record, sorted({1, *leads}), penalties, emphasis
        shares = np.r_[emphasis.filter, np.ones(len(self.leads) - 1)]
        self.count, self.shares = len(record.rows()), shares / shares.sum()
        self._ends = np.cumsum(np.diff(record.pieces)[:, 0])
        restarts, random = np.zeros((self.count, len(self.leads)), bool), random_stream(0, "simulations")
        for lane, lead in enumerate(self.leads):
            # Even lengths could lock onto the day.
            rows = np.cumsum(random.integers(lead - lead // 3, lead + lead // 3 + 1, 2 * self.count // lead + 1))
            restarts[rows[rows < self.count], lane] = True
        self._pieces = [
            (record.outputs[first:end], record.exogenous[first:end], own)
            for (first, end), own in zip(record.pieces, np.split(restarts, self._ends[:-1]), strict=True)
        ]

    def run(self, weights: Weights, starts: Array) -> Run:
        unweighted, none = np.empty((0, 0, 0)), np.empty((0, 0))
        runs = [run_lanes(weights, x, *piece, unweighted, none) for x, piece in zip(starts, self._pieces, strict=True)]
        errors, states = map(np.concatenate, zip(*runs, strict=True))
        squares = counted = np.einsum("rlo,rlo->lo", errors, errors) / self.count + LEAST_SQUARE
        slopes: Array | float = 1.0
        if (outliers := self.emphasis.outliers) is not None:
            ratios = errors**2 / outliers
            counted, slopes = outliers * np.log1p(ratios).mean(axis=0) + LEAST_SQUARE, 1 / (1 + ratios)
        counted = np.vstack([counted[0] + self.emphasis.floor, counted[1:]])
        loss = (self.count * np.log(counted).sum(axis=1) @ self.shares + START_PRECISION * np.sum(starts**2)) / 2
        precision = np.broadcast_to(slopes * self.shares[:, None] / counted, errors.shape)
        return Run(errors, states, squares, loss if math.isfinite(loss) else math.inf, precision)

    def by_piece(self, values: Array) -> list[Array]:
        """From an array with the rows of a `Run`."""
        return [values[end - len(piece[0]) : end] for piece, end in zip(self._pieces, self._ends, strict=True)]

    def jacobians(self, weights: Weights, starts: Array, factors: Array) -> Iterator[Array]:
        """For each piece, the predictions' derivatives along the weights and its initial state, times `factors`."""
        columns = len(weights.flat()) + weights.order
        for start, piece, own in zip(starts, self._pieces, self.by_piece(factors), strict=True):
            run_lanes(weights, start, *piece, dense(own), jacobian := np.empty((own.size, columns)))
            yield jacobian


def free_run(weights: Weights, start: Array, exogenous: Array) -> Array:
    """The outputs (rows, ·) from the state `start`, without any reading."""
    blind, rows = weights._replace(gain=np.zeros_like(weights.gain)), len(exogenous)
    silence, restarts = np.zeros((rows, len(weights.output))), np.zeros((rows, 1), bool)
    return -run_lanes(blind, start, silence, exogenous, restarts, np.empty((0, 0, 0)), np.empty((0, 0)))[0][:, 0]
