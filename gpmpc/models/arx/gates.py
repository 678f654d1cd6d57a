"""Finding the thresholds on disturbances at which the inputs' effect changes."""

import numpy as np

from gpmpc._jit.arrays import Array, Indices
from gpmpc.logs.log import Future, Past
from gpmpc.models.arx.regressors import Regressors
from gpmpc.models.ridge import Standard, fit_ridge, on_slopes, solve_ridge

Gate = tuple[int, float]
"""A disturbance, by its place among the regressors' channels, and a threshold."""
LAG_ORDER = 2  # lags of the one-step fit whose residual is split
LEAST_ROWS = 20  # on each side of a threshold; a cold spell may be short
LEAST_GAIN = 0.02  # share of the held-out squared error that each gate must remove
RIDGE = 1e-4


def with_gates(regressors: Regressors, gates: list[list[Gate]]) -> Regressors:
    """The regressors with each device's gates."""
    most = max(map(len, gates))
    table = np.array([own + [(0, np.inf)] * (most - len(own)) for own in gates]).reshape(len(gates), 1, most, 2)
    return regressors._replace(gate_channel=table[..., 0].astype(np.int64), gate_threshold=table[..., 1].copy())


def find_gates(
    regressors: Regressors, past: Past, future: Future, parts: tuple[Indices, Indices], most: int
) -> list[Gate]:
    """Greedily, as a tree finds splits, but on a one-step regression's residual. Held-out rows decide how many."""
    base, known = regressors._replace(lag_order=min(LAG_ORDER, regressors.lag_order), clock=False), parts[0]
    changes = future.outputs[:, 0] - past.outputs[:, -1]
    changes = Standard.of(changes).scores(changes)
    inputs = Standard.of(future.inputs[known, 0]).design(future.inputs[known, 0])
    values = future.disturbances[known, 0][:, regressors.channels]

    def residuals(gates: list[Gate]) -> Array:
        gated = with_gates(base, [gates])
        matrix = gated.matrix(past, future.inputs[:, :1], future.disturbances[:, :1])
        design = Standard.of(matrix).design(matrix)
        return changes - design @ fit_ridge(design[known], changes[known], on_slopes(RIDGE, design.shape[1]))

    splitters = [_Splitter(channel, column, inputs) for channel, column in enumerate(values.T)]
    splitters = [splitter for splitter in splitters if len(splitter.places)]
    gates: list[Gate] = []
    residual = residuals(gates)
    best, least_errors = gates, _mean_squares(residual, parts)
    # One edge of a band may explain little without the other, so the search goes one step past a failure.
    while splitters and len(gates) < min(most, len(best) + 2):
        gates = [*gates, max(splitter.best(residual[known]) for splitter in splitters)[1]]
        residual = residuals(gates)
        errors, added = _mean_squares(residual, parts), len(gates) - len(best)
        fitted_gain, held_out_gain = (1 - errors / least_errors) / added
        # A rare regime may miss the held-out rows. It counts if it does no harm there, and explains more than chance.
        chance = 2 * (1 + base.lag_order) * inputs.shape[1] * np.log(len(known)) / len(known)
        if held_out_gain > LEAST_GAIN or (fitted_gain > max(chance, LEAST_GAIN) and held_out_gain > -LEAST_GAIN / 4):
            best, least_errors = gates, errors
    return best


def _mean_squares(residual: Array, parts: tuple[Indices, Indices]) -> Array:
    return np.array([np.mean(residual[part] ** 2) for part in parts]) + 1e-300


class _Splitter:
    """Scores every threshold on one disturbance by how much of a residual the inputs explain on its two sides."""

    def __init__(self, channel: int, values: Array, inputs: Array) -> None:
        self._channel, self._order = channel, np.argsort(values, kind="stable")
        ordered, self._inputs = values[self._order], inputs[self._order]
        least, rows = LEAST_ROWS, np.arange(1, len(values))
        places = np.flatnonzero((np.diff(ordered) > 1e-9 * np.ptp(ordered)) & (rows >= least) & (rows[::-1] >= least))
        self.places = places[:: 1 + len(places) // 2000]
        self._thresholds = (ordered[self.places] + ordered[self.places + 1]) / 2
        grams = self._sides(self._inputs[:, :, None] * self._inputs[:, None])
        self._inverses = solve_ridge(grams, np.eye(inputs.shape[1])[None, None], 1.0)

    def _sides(self, terms: Array) -> Array:
        sums = np.cumsum(terms, axis=0)
        return np.stack([sums[self.places], sums[-1] - sums[self.places]])

    def best(self, residual: Array) -> tuple[float, Gate]:
        moments = self._sides(self._inputs[:, :, None] * residual[self._order, None])
        gains = np.sum(moments * (self._inverses @ moments), axis=(0, 2, 3))
        return gains.max(), (self._channel, float(self._thresholds[np.argmax(gains)]))
