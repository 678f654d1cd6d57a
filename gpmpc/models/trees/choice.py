"""The settings that the four tree models share, chosen once for all of them on held-out training data."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, Indices
from gpmpc.errors import InputError
from gpmpc.logs.holdout import hold_out, hold_out_weeks, thin
from gpmpc.logs.lags import Lags
from gpmpc.logs.log import Log
from gpmpc.models.base import Purpose
from gpmpc.models.trees.growing import GROWING_ROWS, count_pairs
from gpmpc.models.trees.samples import Samples, row_shares

LEAST_WINDOWS = 20
LEAF_SIZES = (25, 50, 100, 200, 400, 800, 1600)
RIDGES = (1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)
DISTURBANCE_LAGS = (0, 2, 6)


class Choice(NamedTuple):
    output_lags: int
    disturbance_lags: int
    leaf_size: int
    ridge: float

    def lags(self, delayed: bool) -> Lags:
        return Lags(1 + self.output_lags, 0, self.disturbance_lags + delayed)


def choose(log: Log, settings: Any, purpose: Purpose) -> Choice:
    """Fill in what `settings` leaves open. Neither the kind of model nor its forecast has a say, so all four agree."""
    horizon, delayed = purpose.horizon, purpose.delayed
    reach = _reach(log, horizon, (settings.disturbance_lags or 0) + delayed, settings)
    lag_counts = [count for count in DISTURBANCE_LAGS if count + delayed <= reach] if log.disturbances.size else [0]
    lag_counts = lag_counts if settings.disturbance_lags is None else [settings.disturbance_lags]
    leaf_sizes = LEAF_SIZES if settings.leaf_size is None else (settings.leaf_size,)
    ridges = RIDGES if settings.ridge is None else (settings.ridge,)
    best = Choice(min(settings.output_lags, reach), lag_counts[0], leaf_sizes[0], ridges[0])
    if len(lag_counts) == len(leaf_sizes) == len(ridges) == 1:
        return best
    origins = log.origins(best._replace(disturbance_lags=lag_counts[-1]).lags(delayed).rows_before, horizon)
    parts = hold_out_weeks(log, origins, horizon)
    parts = parts if len(parts[0]) else hold_out(origins, [origins[len(origins) // 2]])

    @cache
    def samples(lags: Lags) -> list[Samples]:
        kept = (thin(part, GROWING_ROWS) for part in parts)
        return [Samples(log, 0, part, lags, horizon, not delayed, settings) for part in kept]

    @cache
    def trial(count: int, leaf_size: int) -> tuple[float, Choice]:
        choice = best._replace(disturbance_lags=count, leaf_size=leaf_size)
        known, held_out = samples(choice.lags(delayed))
        errors = _errors(known, held_out, leaf_size, ridges)
        return float(errors.min()), choice._replace(ridge=ridges[int(errors.argmin())])

    # Walk downhill from the middle: first along the leaf sizes, then along the lags.
    count, size = lag_counts[0], leaf_sizes[min(2, len(leaf_sizes) - 1)]
    for onward in ([s for s in leaf_sizes if s > size], [s for s in leaf_sizes[::-1] if s < size]):
        for other in onward:
            if not trial(count, other)[0] < trial(count, size)[0]:
                break
            size = other
    for other in lag_counts[1:]:
        if not trial(other, size)[0] < trial(count, size)[0]:
            break
        count = other
    return trial(count, size)[1]


def _reach(log: Log, horizon: int, least: int, settings: Any) -> int:
    """How many rows the lags may read: as many as leave most of the windows, which matters in short episodes."""
    windows = len(log.origins(least, horizon))
    if windows < LEAST_WINDOWS:
        raise InputError(
            f"The tree models need {LEAST_WINDOWS + least + horizon} rows without a gap, or {LEAST_WINDOWS} windows of"
            f" {least + horizon + 1} rows; the log has {windows} such windows."
        )
    wanted = range(least, max(least, settings.output_lags, DISTURBANCE_LAGS[-1]) + 1)
    return max(rows for rows in wanted if len(log.origins(rows, horizon)) >= max(LEAST_WINDOWS, 0.6 * windows))


def _errors(known: Samples, held_out: Samples, leaf_size: int, ridges: tuple[float, ...]) -> Array:
    """By ridge, the mean log squared error of the shared first step, and of sa, sa_forecast and omjs at the last."""
    _, horizon, outputs = known.targets.shape
    last, errors = horizon - 1, []

    def score(step: int, output: int, candidates: list[Array], leaves: Indices) -> Array:
        target = held_out.targets[:, step, output]
        squares = np.array([np.mean((held_out.evaluate(weights, leaves) - target) ** 2) for weights in candidates])
        return np.log(squares + 1e-12 * target.var() + np.finfo(float).tiny)

    for output in range(outputs):
        for step, columns in dict.fromkeys([(0, known.measured), (last, known.measured), (last, known.foreseen(last))]):
            modes = known.partition(step, output, columns, leaf_size)
            candidates = [modes.weights(ridge) for ridge in ridges]
            errors.append(score(step, output, candidates, modes.tree.apply(held_out.features)))
        if last:
            # One Π serves every ridge: that grown on the fitted values of the best.
            fitted = known.evaluate(candidates[int(errors[-1].argmin())], modes.leaf_of_sample)
            gate = known.grower.regress(fitted, known.measured, leaf_size)
            counts = count_pairs(gate.apply(known.features), modes.leaf_of_sample, (gate.leaves, modes.tree.leaves))
            mixed = [row_shares(counts) @ weights for weights in candidates]
            errors.append(score(last, output, mixed, gate.apply(held_out.features)))
    return np.mean(errors, axis=0)
